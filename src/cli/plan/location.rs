//! Where a resource is written, as SARIF wants it.

use std::{
    env,
    path::{Component, Path},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::tools::plan::{Origin, terraform::SourceFiles};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub uri: String,
    pub line: usize,
}

impl Location {
    /// Code scanning drops a result that has no location, so the `plan` stands in for a block that is not found.
    pub fn of(origin: &Origin, source_files: &SourceFiles, plan: &Path) -> Self {
        let at = |file: &Path, line| Self {
            uri: uri(file),
            line,
        };
        match (origin, source_files.block(origin)) {
            (Origin::Line(file, line), _) => at(file, *line),
            (_, Some(block)) => at(&block.file, block.line),
            (_, None) => at(plan, 1),
        }
    }
}

/// All that RFC 3986 does not let stand as it is in every part of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Relative to the working directory, which in CI is the repository's root.
fn uri(path: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    let mut parts: Vec<String> = Vec::new();
    for part in path.strip_prefix(here).unwrap_or(path).components() {
        match part {
            Component::ParentDir if parts.last().is_some_and(|last| last != "..") => {
                _ = parts.pop()
            }
            Component::ParentDir | Component::Normal(_) => {
                let bytes = part.as_os_str().as_encoded_bytes();
                parts.push(percent_encode(bytes, RESERVED).to_string());
            }
            _ => {}
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_a_relative_uri() {
        assert_eq!(
            uri(Path::new("./live/prod/../../my modules/./ü.tf")),
            "my%20modules/%C3%BC.tf"
        );
        assert_eq!(uri(&env::current_dir().unwrap().join("a/b.tf")), "a/b.tf");
    }
}
