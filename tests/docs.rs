//! The manual, held against the code.
#![cfg(test)]

use std::{
    fs,
    path::{Path, PathBuf},
};

use bucketwatch::Policy;
use serde_json::Value;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(page: &Path) -> String {
    fs::read_to_string(page).unwrap_or_else(|error| panic!("{}: {error}", page.display()))
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(path("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.chain(["README.md", "CHANGELOG.md"].map(path))
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
}

/// A block of YAML as a whole policy file, if it is one or a part of one. Workflows and the like are not.
fn as_policy(block: &str) -> Option<String> {
    let margin = block
        .lines()
        .next()?
        .chars()
        .take_while(|c| *c == ' ')
        .count();
    let lines = || {
        block
            .lines()
            .map(|line| line.get(margin..).unwrap_or_default())
    };
    let (head, indent) = match lines()
        .find(|line| !line.starts_with('#'))?
        .split_once(':')?
        .0
    {
        "version" => ("", ""),
        "policies" => ("version: 1\n", ""),
        "exemptions" => ("version: 1\npolicies: {name: example}\n", ""),
        "match" | "versioning" | "lifecycle" | "tags" => {
            ("version: 1\npolicies:\n  name: example\n", "  ")
        }
        _ => return None,
    };
    Some(lines().fold(head.to_owned(), |file, line| file + indent + line + "\n"))
}

#[test]
fn every_policy_in_the_manual_is_valid() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut found = 0;
    for page in pages() {
        let text = read(&page);
        for policy in text
            .split("```yaml\n")
            .skip(1)
            .filter_map(|rest| as_policy(rest.split_once("```")?.0))
        {
            fs::write(&file, policy).unwrap();
            Policy::load(&file).unwrap_or_else(|error| panic!("{}: {error}", page.display()));
            found += 1;
        }
    }
    assert!(found >= 10, "only {found} policies were found");
}

#[test]
fn the_bundled_policies_are_valid() {
    for name in ["policy.yaml", "demo/policy.yaml"] {
        Policy::load(path(name)).unwrap_or_else(|error| panic!("{error:#}"));
    }
}

#[test]
fn every_check_has_a_row_an_example_and_a_remedy() {
    let (schema, page) = (schemars::schema_for!(Policy), read(&path("docs/checks.md")));
    let checks: Vec<&str> = schema.as_value()["$defs"]["Check"]["enum"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str)
        .collect();
    let sections: Vec<(&str, &str)> = page
        .split("\n## `")
        .skip(1)
        .filter_map(|rest| rest.split_once('`'))
        .collect();
    assert_eq!(
        sections.iter().map(|(check, _)| *check).collect::<Vec<_>>(),
        checks
    );
    for (check, section) in sections {
        assert!(
            page.contains(&format!("| [`{check}`](#{check}) |")),
            "{check} is not in the table"
        );
        assert!(
            section.contains("**Example.**") && section.contains("**Remedy.**"),
            "{check}"
        );
    }
}

#[test]
fn every_key_of_the_policy_is_described() {
    let (schema, page) = (schemars::schema_for!(Policy), read(&path("docs/policy.md")));
    let types = schema.as_value()["$defs"]
        .as_object()
        .unwrap()
        .values()
        .chain([schema.as_value()]);
    for key in types
        .filter_map(|kind| kind["properties"].as_object())
        .flat_map(|keys| keys.keys())
    {
        assert!(
            page.contains(&format!("{key}`")) || page.contains(&format!("{key}:")),
            "{key}"
        );
    }
}

/// The lines of a page that are inside its code blocks, or those that are outside.
fn lines_of(text: &str, in_code: bool) -> impl Iterator<Item = &str> {
    let parts = text.split("```").skip(usize::from(in_code));
    parts.step_by(2).flat_map(str::lines)
}

/// Whether a file exists and, after a `#`, has the heading to which GitHub gives that anchor.
fn leads_somewhere(from: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => from.to_owned(),
        _ => from.with_file_name(file),
    };
    if !target.exists() || anchor.is_empty() {
        return target.exists();
    }
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
    lines_of(&read(&target), false)
        .filter(|line| line.starts_with('#'))
        .map(|heading| heading.chars().filter(is_kept).collect::<String>())
        .any(|words| words.trim().replace(' ', "-").to_lowercase() == anchor)
}

#[test]
fn every_link_leads_to_a_page_and_its_heading() {
    for page in pages() {
        let text = read(&page);
        let rests = lines_of(&text, false).flat_map(|line| line.split("](").skip(1));
        for (link, _) in rests.filter_map(|rest| rest.split_once(')')) {
            let is_sound = link.starts_with("https://") || leads_somewhere(&page, link);
            assert!(is_sound, "{}: {link}", page.display());
        }
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read(&path("README.md"));
    for entry in fs::read_dir(path("docs")).unwrap() {
        let link = format!("(docs/{})", entry.unwrap().file_name().display());
        assert!(readme.contains(&link), "{link}");
    }
}

#[test]
fn every_parameter_of_the_stack_has_a_row() {
    let template = read(&path("template.yaml"));
    let page = read(&path("docs/stack.md"));
    let (_, rest) = template.split_once("\nParameters:\n").unwrap();
    let names: Vec<&str> = rest
        .lines()
        .take_while(|line| !line.starts_with(char::is_alphabetic))
        .filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':'))
        .filter(|name| name.starts_with(char::is_alphabetic))
        .collect();
    assert!(names.contains(&"Brake"));
    for name in names {
        assert!(page.contains(&format!("| `{name}` |")), "{name}");
    }
}

/// With `--help` at its end, a command stops once its options and their values have been read.
#[cfg(feature = "cli")]
#[test]
fn every_command_in_the_manual_has_options_that_exist() {
    let mut found = 0;
    for page in pages() {
        let text = read(&page).replace("\\\n", "");
        for line in lines_of(&text, true) {
            let line = line.trim_start_matches([' ', '$']);
            let Some(arguments) = line.strip_prefix("bucketwatch ") else {
                continue;
            };
            let words = shlex::split(arguments).unwrap();
            let done = std::process::Command::new(env!("CARGO_BIN_EXE_bucketwatch"))
                .args(words.iter().take_while(|word| !word.starts_with('>')))
                .arg("--help")
                .output()
                .unwrap();
            let refusal = String::from_utf8_lossy(&done.stderr);
            assert!(
                done.status.success(),
                "{}: {line}\n{refusal}",
                page.display()
            );
            found += 1;
        }
    }
    assert!(found >= 30, "only {found} commands were found");
}
