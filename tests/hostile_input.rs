//! Files as people really save them, files that are too much, and text that would rather be a command.
#![cfg(test)]
#![cfg(all(unix, feature = "cli"))]

use std::{fs, io::Write, process::Command};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A sample of each kind of file, and a command that reads it as `file`.
const READERS: [(&str, &str); 4] = [
    ("policy", "scan --policy file --sandbox sandbox"),
    ("sandbox", "scan --policy policy --sandbox file"),
    ("event", "invoke --policy policy --sandbox sandbox file"),
    ("rules", "diff no-rules file"),
];

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("policy", include_str!("../demo/policy.yaml"));
        folder.write("sandbox", include_str!("../demo/sandbox.json"));
        folder.write("event", include_str!("../events/3-filter-dropped.json"));
        folder.write("no-rules", r#"{"Rules": []}"#);
        folder.write(
            "rules",
            format!(
                "{:#}",
                json!({"Rules": [{"Status": "Enabled", "Expiration": {"Days": 3}}]})
            ),
        );
        folder
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// The exit status and all the output of the command line, run with 128 MB of memory.
    fn run(&self, arguments: &str) -> (i32, String) {
        self.run_within(125_000, arguments)
    }

    fn run_within(&self, kibibytes: u32, arguments: &str) -> (i32, String) {
        let script = format!("ulimit -d {kibibytes}; exec \"$0\" {arguments} 2>&1");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_bucketwatch")])
            .current_dir(&self.0)
            .env_clear();
        // Colour is on, so that nothing strips what a file smuggles in.
        let output = shell.env("CLICOLOR_FORCE", "1").output().unwrap();
        (
            output.status.code().unwrap_or(-1),
            String::from_utf8(output.stdout).unwrap(),
        )
    }

    #[track_caller]
    fn assert_refused(&self, command: &str, file: impl AsRef<[u8]>, cause: &str) {
        self.write("file", file);
        let (status, said) = self.run(command);
        assert!(
            status == 2 && said.contains(cause) && said.len() < 100_000,
            "{command}: {status}, {said:.2000}"
        );
    }
}

/// A report gives its policy's name and the hash of its text, and those do depend on how it was saved.
fn without_hash((status, output): (i32, String)) -> (i32, String) {
    let others = output
        .lines()
        .filter(|line| !line.starts_with("Judged by "));
    (status, others.collect())
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved_or_says_why_not() {
    let folder = Folder::new();
    for (sample, command) in READERS {
        let text = fs::read_to_string(folder.0.path().join(sample)).unwrap();
        let result = |bytes: &[u8]| {
            folder.write("file", bytes);
            without_hash(folder.run(command))
        };
        let (plain, from_windows) = (
            result(text.as_bytes()),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        );
        assert!(plain.0 < 2, "{}", plain.1);
        assert_eq!(result(from_windows.as_bytes()), plain);
        assert_eq!(result(&gzipped(text.as_bytes())), plain);
        assert_eq!(
            without_hash(folder.run(&command.replace("file", "- <file"))),
            plain
        );
        let from_powershell: Vec<u8> = from_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        folder.assert_refused(command, from_powershell, "UTF-16");
        folder.assert_refused(
            command,
            gzipped(text.as_bytes()).split_at(40).0,
            "cannot read file",
        );
    }
}

#[test]
fn standard_input_stands_for_one_file_only() {
    Folder::new().assert_refused("diff - - <file", "{}", "only one file");
}

#[test]
fn a_file_past_its_size_is_refused_even_if_it_is_packed() {
    let (folder, mebibyte) = (Folder::new(), gzipped(&[b' '; 1 << 20]));
    for ((_, command), limit) in READERS.into_iter().zip([1, 16, 64, 16]) {
        let cause = format!("limit of {limit} MiB");
        folder.assert_refused(command, mebibyte.repeat(1000), &cause);
        fs::File::create(folder.0.path().join("sparse"))
            .unwrap()
            .set_len(1 << 30)
            .unwrap();
        assert!(
            folder
                .run(&command.replace("file", "sparse"))
                .1
                .contains(&cause)
        );
    }
}

#[test]
fn deep_nesting_and_bombs_are_refused() {
    let folder = Folder::new();
    let [policy, sandbox, event, rules] = READERS.map(|(_, command)| command);
    let deep = "[".repeat(500_000);
    folder.assert_refused(policy, &deep, "file:1:");
    folder.assert_refused(policy, "- ".repeat(400_000), "32 levels deep");
    folder.assert_refused(event, format!(r#"{{"Records": {deep}"#), "recursion limit");
    folder.assert_refused(sandbox, format!(r#"{{"buckets": {deep}"#), "expected a map");
    folder.assert_refused(
        rules,
        format!(r#"{{"Rules": [{{"Expiration": {{"Date": {deep}"#),
        "expected a date",
    );
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    folder.assert_refused(
        policy,
        (1..40).fold("a0: &a0 x\n".to_owned(), |file, n| file + &level(n)),
        "aliases",
    );
    folder.assert_refused(
        rules,
        format!(
            r#"{{"Rules": [{}"#,
            r#"{"Status":"Enabled"},"#.repeat(700_000)
        ),
        "at most 1000",
    );
    let keys: String = (0..100_000).map(|n| format!("k{n}: 1,")).collect();
    folder.assert_refused(policy, format!("{{{keys}}}"), "100,002 mistakes");
}

/// With the longest prefixes, which differ only at the end, the longest tags, and every action.
fn a_thousand_long_rules(days: u32) -> String {
    let classes = [
        "STANDARD_IA",
        "INTELLIGENT_TIERING",
        "ONEZONE_IA",
        "GLACIER_IR",
        "GLACIER",
        "DEEP_ARCHIVE",
    ];
    let moves = |unit: &str| classes.map(|class| json!({unit: days, "StorageClass": class}));
    let tags: Vec<Value> = (0..10)
        .map(|n| json!({"Key": format!("{n:k>128}"), "Value": "v".repeat(256)}))
        .collect();
    let rule = |n| {
        json!({
            "Status": "Enabled", "Filter": {"And": {"Prefix": format!("{n:0>1024}"), "Tags": tags}},
            "Expiration": {"Days": days + 9}, "NoncurrentVersionExpiration": {"NoncurrentDays": days + 9},
            "Transitions": moves("Days"), "NoncurrentVersionTransitions": moves("NoncurrentDays"),
        })
    };
    json!({"Rules": (0..1000).map(rule).collect::<Vec<_>>()}).to_string()
}

#[test]
fn the_largest_jobs_fit_the_memory() {
    let folder = Folder::new();
    folder.write("before", a_thousand_long_rules(30));
    folder.write("after", a_thousand_long_rules(3));
    let (status, said) = folder.run("diff before after");
    assert!(
        status == 1 && said.contains("and 997 more actions"),
        "{said}"
    );

    let (status, said) = folder.run_within(64 * 1024, "explain after");
    assert!(
        status == 1 && said.contains("minimum duration"),
        "{said:.500}"
    );

    let entry =
        |n| json!({"name": n, "lifecycle": {"keep": {"prefix": format!("{n:0>900}"), "days": 30}}});
    folder.write(
        "policy",
        json!({"version": 1, "policies": (0..1000).map(entry).collect::<Vec<_>>()}).to_string(),
    );
    folder.write(
        "sandbox",
        r#"{"buckets": {"a": {"Lifecycle": {"Rules": [{"Status": "Enabled", "Expiration": {"Days": 3}}]}}}}"#,
    );
    let (status, said) = folder.run("scan --policy policy --sandbox sandbox");
    assert_eq!(
        (status, said.matches("expires-too-soon").count()),
        (1, 1000)
    );
}

#[test]
fn other_peoples_text_cannot_write_to_the_terminal() {
    const TEXT: &str = "\u{1b}[2J\u{9b}2J\u{7}\r\u{202e}\nFORGED $(id) `id`";
    let folder = Folder::new();
    let rule = json!({"ID": TEXT, "Status": "Enabled", "Filter": {"And": {"Prefix": TEXT}}, "Expiration": {"Days": 1}});
    let tagged = json!({"Status": "Enabled", "Filter": {"Tag": {"Key": TEXT, "Value": TEXT}}, "Transitions": [{"Days": 0, "StorageClass": TEXT}]});
    let bucket = json!({"Lifecycle": {"Rules": [rule, tagged]}, "Tagging": {"TagSet": [{"Key": "k", "Value": TEXT}]}});
    let entry = json!({
        "name": TEXT, "lifecycle": {"keep": {"prefix": TEXT, "days": 9}, "protect": true},
        "tags": {"require": {TEXT: TEXT, "k": "v"}},
    });
    let exemption = json!({"match": {"names": "other"}, "reason": TEXT});
    let record = |name: &str| {
        json!({
            "eventSource": "s3.amazonaws.com", "eventName": name, "eventID": TEXT, "userAgent": TEXT,
            "userIdentity": {"arn": format!("arn:aws:sts::111122223333:assumed-role/{TEXT}/{TEXT}")},
            "requestParameters": {"bucketName": "new", "LifecycleConfiguration": {"Rule": rule}},
        })
    };
    // JSON may hold these as they are, and YAML may not.
    let write =
        |name, file: Value| folder.write(name, file.to_string().replace('\u{9b}', "\\u009b"));
    write(
        "policy",
        json!({"version": 1, "policies": [entry], "exemptions": [exemption]}),
    );
    write("sandbox", json!({"buckets": {"a": bucket}}));
    write(
        "event",
        json!({"Records": [record("PutBucketLifecycle"), record(TEXT)]}),
    );
    write("rules", json!({"Rules": [rule]}));
    write("moves", json!({"Rules": [tagged]}));
    write("odd", json!({TEXT: TEXT}));
    let commands = [
        "scan --policy policy --sandbox sandbox",
        "invoke --policy policy event",
        "diff no-rules rules",
        "diff no-rules moves",
        "diff no-rules odd",
        "validate odd",
        "scan --policy policy --sandbox odd",
    ];
    for command in commands {
        let (_, said) = folder.run(command);
        let is_colour = |code: &&str| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .starts_with('m')
        };
        assert!(
            said.contains("FORGED") && !said.contains("\nFORGED"),
            "{command}: {said}"
        );
        assert!(
            !said.contains(['\u{9b}', '\u{7}', '\r', '\u{202e}']),
            "{command}: {said:?}"
        );
        assert_eq!(
            said.split("\u{1b}[").skip(1).find(|code| !is_colour(code)),
            None,
            "{command}"
        );
    }
}
