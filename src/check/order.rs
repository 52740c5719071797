//! The order in which documents and keys are written changes no finding.

use std::{collections::BTreeSet, fs, path::Path, sync::LazyLock};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::{all, fixtures, judge};
use crate::model::Profile;

/// The checks for which the order is the fault.
const OF_ORDER: [&str; 2] = ["install/namespace-late", "install/races-webhook"];

/// The objects of every broken case, less one that is there for its size alone.
static STACKS: LazyLock<Vec<Vec<Value>>> = LazyLock::new(|| {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/cases")).unwrap();
    let files: BTreeSet<_> = folders.map(|folder| folder.unwrap().path().join("broken.yaml")).collect();
    let texts = files.iter().filter(|file| file.is_file()).map(|file| fs::read_to_string(file).unwrap());
    let objects = |text: String| fixtures::objects(&text).iter().map(|object| object.json().clone()).collect();
    texts.filter(|text| text.len() < 100_000).map(objects).collect()
});

fn with_shuffled_keys(value: &Value, random: &mut fastrand::Rng) -> String {
    match value {
        Value::Object(map) => {
            let entry = |(key, value): (&String, _)| format!("{key:?}: {}", with_shuffled_keys(value, random));
            let mut entries: Vec<_> = map.iter().map(entry).collect();
            random.shuffle(&mut entries);
            format!("{{{}}}", entries.join(", "))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| with_shuffled_keys(item, random)).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

/// All that `lint` says, but for the lines.
fn findings(documents: &[String], profile: Profile) -> BTreeSet<String> {
    let mut evidence = fixtures::linted(&documents.join("\n---\n"));
    evidence.setting.profile = profile;
    let findings = judge(&evidence, &all()).findings.into_iter().filter(|f| !OF_ORDER.contains(&f.check.as_str()));
    findings.map(|f| format!("{:?}", (f.check, f.severity, f.fingerprint, f.message, f.help, f.related))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn shuffling_changes_no_finding(
        stacks in prop::sample::subsequence(STACKS.clone(), 1..5),
        profile in prop::sample::select(vec![Profile::Default, Profile::Restricted, Profile::Openshift]),
        seed: u64,
    ) {
        // Leaving objects out breaks more references than the cases do by themselves.
        let mut random = fastrand::Rng::with_seed(seed);
        let objects: Vec<_> = stacks.concat().into_iter().filter(|_| random.u8(..6) > 0).collect();
        let written: Vec<_> = objects.iter().map(Value::to_string).collect();
        let mut shuffled: Vec<_> = objects.iter().map(|object| with_shuffled_keys(object, &mut random)).collect();
        random.shuffle(&mut shuffled);
        prop_assert_eq!(findings(&written, profile), findings(&shuffled, profile));
    }
}
