//! A module imports only from those that `docs/architecture.md` lists below it.

mod common;

use std::{collections::BTreeMap, fs, path::Path};

use common::{files_in, project};
use regex::Regex;

#[test]
fn imports_point_down_the_table() {
    let page = fs::read_to_string(project("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let rank: BTreeMap<_, _> =
        rows.zip(0..).flat_map(|(row, at)| row.0.split("`, `").map(move |name| (name, at))).collect();
    // The first name after `crate::`, or at the start of a line of a grouped import.
    let group = Regex::new(r"(?s)\nuse crate::\{\n.*?\n\};|crate::\{[^\n]+|crate::\w+").unwrap();
    let name = Regex::new(r"(?:crate::\{?|\n    |, )(\w+)(?:::|$)").unwrap();
    let mut upward = Vec::new();
    for (path, text) in files_in(Path::new(&project("src"))).iter().filter(|(path, _)| path.ends_with(".rs")) {
        let Some((module, _)) = path.split_once('/').filter(|_| !path.contains("tests")) else { continue };
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in group.find_iter(code).flat_map(|import| name.captures_iter(import.as_str())) {
            upward.extend(
                rank.get(&found[1]).filter(|other| **other < rank[module]).map(|_| format!("{path}: {}", &found[1])),
            );
        }
    }
    assert_eq!(upward, [""; 0]);
}
