//! The healthy stacks of `fixtures/quiet`, each of which does something that looks like a fault.

mod common;

use std::{fs, path::PathBuf};

use common::TestEnv;
use rstest::rstest;
use serde::Deserialize;

#[derive(Deserialize)]
struct Label {
    args: Vec<String>,
    /// The checks that must find nothing.
    absent: Vec<String>,
    passes: bool,
}

#[rstest]
fn it_raises_no_false_alarm(#[files("fixtures/quiet/*/case.json")] label: PathBuf) {
    let env = TestEnv::with(&format!("quiet/{}", label.parent().unwrap().file_name().unwrap().display()));
    let Label { args, absent, passes } = serde_json::from_slice(&fs::read(label).unwrap()).unwrap();
    let output = env.run(["run".into()].into_iter().chain(args)).exits(i32::from(!passes));
    assert!(absent.iter().all(|check| output.of(check).is_empty()), "{}", output.stdout);
    assert!(output.findings().len() <= 1, "one cause is one finding:\n{}", output.stdout);
}
