//! Every stack in `fixtures/cases` is caught with its fault and passes without it, on a real API server.

mod common;

use std::{
    fs,
    path::{Path, PathBuf},
};

use common::{Desk, Finding, Ran};
use rstest::rstest;
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    families: Vec<String>,
    object: String,
    args: Vec<String>,
}

impl Case {
    /// Runs one of the case's stacks, and picks the findings that its label asks for.
    fn run(label: &Path, stack: &str) -> (Ran, Vec<Finding>) {
        let case: Self = serde_json::from_slice(&fs::read(label).unwrap()).unwrap();
        let beside = |name| label.with_file_name(name).display().to_string();
        let mut args = vec!["run".into(), beside(stack), "--skip".into(), "uninstall".into()];
        args.extend(case.args.iter().cloned());
        for (flag, file) in [("--given", "given.yaml"), ("--upgrade-from", "previous.yaml")] {
            if label.with_file_name(file).exists() {
                args.extend([flag.into(), beside(file)]);
            }
        }
        let ran = Desk::new().run(args);
        let findings = ran.findings().into_iter().filter(|finding| case.is_about(finding)).collect();
        (ran, findings)
    }

    fn is_about(&self, finding: &Finding) -> bool {
        let is_of = |family: &String| finding.check.starts_with(&format!("{family}/"));
        finding.name() == self.object && self.families.iter().any(is_of)
    }
}

#[rstest]
fn a_broken_stack_is_caught(#[files("fixtures/cases/*/case.json")] label: PathBuf) {
    let (ran, findings) = Case::run(&label, "broken.yaml");
    assert!(findings.iter().any(|finding| finding.line() > 0), "{}\n{}", ran.stderr, ran.stdout);
    assert!(ran.errors().len() <= 1, "one cause is one finding:\n{}", ran.stdout);
}

#[rstest]
fn a_fixed_stack_is_clean(#[files("fixtures/cases/*/case.json")] label: PathBuf) {
    let (ran, findings) = Case::run(&label, "fixed.yaml");
    assert!(findings.is_empty(), "{}", ran.stdout);
    ran.exits(0);
}
