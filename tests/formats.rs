//! What the first release stored gives the same results today.

mod common;

use common::{TestEnv, files_in};
use serde_json::Value;

fn stored() -> (TestEnv, Value) {
    let env = TestEnv::with("formats/release-0.1");
    let report: Value = serde_json::from_str(&env.read("report/report.json")).unwrap();
    (env, report["runs"][0].clone())
}

/// The statuses that a stored run has, as another run has them. A check may have come to apply to more.
fn same_checks(stored: &Value, run: &Value) {
    let status = |run: &Value, id: &Value| {
        run["checks"].as_array().unwrap().iter().find(|check| check["id"] == *id).map(|check| check["status"].clone())
    };
    for id in stored["checks"].as_array().unwrap().iter().map(|check| &check["id"]) {
        let (then, now) = (status(stored, id).unwrap(), status(run, id).unwrap());
        assert!(now == then || (then == "not-applicable" && now == "passed"), "{id} was {then} and is {now}");
    }
}

#[test]
fn its_suite_passes_against_its_snapshots_and_leaves_them_as_they_are() {
    let (env, _) = stored();
    let snapshots = files_in(&env.path("snapshots"));
    let ran = env.sh("run suite.yaml").exits(0).says("no findings");
    assert_eq!(["changed", "added", "removed"].map(|name| ran.status(&format!("snapshot/{name}"))), ["passed"; 3]);
    assert_eq!(files_in(&env.path("snapshots")), snapshots);
    env.sh("diff snapshots shakedown-report").exits(0);

    let ran = env.edit("stack.yaml", "web:1", "web:2").sh("run suite.yaml --skip reinstall,uninstall").exits(1);
    assert_eq!(ran.only("snapshot/changed").name(), "web");
}

#[test]
fn its_report_is_a_baseline_and_a_shard_and_its_folder_can_be_used_again() {
    let (env, old) = stored();
    env.sh("merge report").exits(1);
    let ran = env.sh("run bad.yaml --baseline report/report.json").exits(0).says("1 in the baseline");
    assert_eq!(ran.runs()[0]["findings"], old["findings"]);
    same_checks(&old, &ran.runs()[0]);
    env.sh("diff report shakedown-report").exits(0);

    let bundle = files_in(&env.path("report/bundles/bad"));
    env.sh("run bad.yaml --report-dir report --skip reinstall,uninstall").exits(1);
    assert_eq!(files_in(&env.path("report/bundles/bad")), bundle);
}

#[test]
fn its_bundle_replays_and_reproduces() {
    let (env, old) = stored();
    let ran = env.sh("replay report/bundles/bad").exits(1);
    assert_eq!(ran.runs()[0]["findings"], old["findings"]);
    same_checks(&old, &ran.runs()[0]);
    env.sh("run report/bundles/bad/suite.yaml --skip reinstall,uninstall").exits(0).says("reproduced");
}
