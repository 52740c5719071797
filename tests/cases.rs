//! Every stack in `fixtures/cases` is caught with its fault and passes without it, on a real API server.

mod common;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use common::{Desk, Finding, Ran, project};
use rstest::rstest;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    families: Vec<String>,
    object: String,
    args: Vec<String>,
}

impl Case {
    /// The case's `args` then hold all that its run needs.
    fn read(label: &Path) -> Self {
        let mut case: Self = serde_json::from_slice(&fs::read(label).unwrap()).unwrap();
        for (flag, file) in [("--given", "given.yaml"), ("--upgrade-from", "previous.yaml")] {
            if label.with_file_name(file).exists() {
                case.args.extend([flag.into(), beside(label, file)]);
            }
        }
        case
    }

    fn is_about(&self, finding: &Finding) -> bool {
        let is_of = |family: &String| finding.check.starts_with(&format!("{family}/"));
        finding.name() == self.object && self.families.iter().any(is_of)
    }
}

fn beside(label: &Path, name: &str) -> String {
    label.with_file_name(name).display().to_string()
}

fn run(stacks: Vec<String>, args: &[String]) -> Ran {
    Desk::new().run(["run", "--skip", "uninstall"].map(String::from).iter().chain(&stacks).chain(args))
}

#[rstest]
fn a_broken_stack_is_caught(#[files("fixtures/cases/*/case.json")] label: PathBuf) {
    let case = Case::read(&label);
    let ran = run(vec![beside(&label, "broken.yaml")], &case.args);
    assert!(
        ran.findings().iter().any(|found| case.is_about(found) && found.line() > 0),
        "{}\n{}",
        ran.stderr,
        ran.stdout
    );
    assert!(ran.errors().len() <= 1, "one cause is one finding:\n{}", ran.stdout);
}

/// Starting a cluster is most of the cost, so the stacks that need the same flags share one.
#[test]
fn every_fixed_stack_is_clean() {
    let mut by_args: BTreeMap<Vec<String>, Vec<(String, Case)>> = BTreeMap::new();
    for folder in fs::read_dir(project("fixtures/cases")).unwrap().flatten().filter(|entry| entry.path().is_dir()) {
        let label = folder.path().join("case.json");
        let case = Case::read(&label);
        by_args.entry(case.args.clone()).or_default().push((beside(&label, "fixed.yaml"), case));
    }
    assert!(!by_args.is_empty());
    for (args, mut cases) in by_args {
        cases.sort_by(|a, b| a.0.cmp(&b.0));
        let ran = run(cases.iter().map(|(stack, _)| stack.clone()).collect(), &args).exits(0);
        let is_labelled = |found: &Finding| cases.iter().any(|(_, case)| case.is_about(found));
        assert!(!ran.findings().iter().any(is_labelled), "{}", ran.stdout);
    }
}
