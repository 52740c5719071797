//! Every stack in `fixtures/cases` is caught with its fault and passes without it, on a real API server.

mod common;

use std::{collections::BTreeMap, path::PathBuf};

use common::{Case, RunOutput, TestEnv};
use rstest::rstest;

fn run(stacks: impl IntoIterator<Item = String>, flags: Vec<String>) -> RunOutput {
    TestEnv::new().run(["run".into()].into_iter().chain(stacks).chain(flags))
}

#[rstest]
fn a_broken_stack_is_caught(#[files("fixtures/cases/*/case.json")] label: PathBuf) {
    let case = Case::read(&label);
    let errors = usize::from(case.severity == "error");
    let output = run([case.file("broken.yaml")], case.flags()).exits(errors as i32);
    let found = output.only(&case.check);
    assert_eq!((found.name(), &found.severity), (&*case.object, &case.severity), "{}", output.stdout);
    assert!(found.line() > 0, "{}", output.stdout);
    assert_eq!(output.errors().len(), errors, "one cause is one finding:\n{}", output.stdout);
}

/// Starting a cluster is most of the cost, so the stacks that need the same flags share one.
#[test]
fn every_fixed_stack_is_clean() {
    let mut by_flags: BTreeMap<Vec<String>, Vec<Case>> = BTreeMap::new();
    Case::all().into_iter().for_each(|case| by_flags.entry(case.flags()).or_default().push(case));
    assert!(!by_flags.is_empty());
    for (flags, cases) in by_flags {
        let output = run(cases.iter().map(|case| case.file("fixed.yaml")), flags).exits(0);
        assert!(cases.iter().all(|case| output.of(&case.check).is_empty()), "{}", output.stdout);
    }
}
