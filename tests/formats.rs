//! What the first release stored gives the same results today.

mod common;

use common::{Desk, files_in};
use serde_json::Value;

fn stored() -> (Desk, Value) {
    let desk = Desk::with("formats/release-0.1");
    let report: Value = serde_json::from_str(&desk.read("report/report.json")).unwrap();
    (desk, report["runs"][0].clone())
}

/// The statuses that a stored run has, as another run has them.
fn same_checks(stored: &Value, run: &Value) {
    let status = |run: &Value, id: &Value| {
        run["checks"].as_array().unwrap().iter().find(|check| check["id"] == *id).map(|check| check["status"].clone())
    };
    for id in stored["checks"].as_array().unwrap().iter().map(|check| &check["id"]) {
        assert_eq!(status(run, id), status(stored, id), "{id}");
    }
}

#[test]
fn its_suite_passes_against_its_snapshots_and_leaves_them_as_they_are() {
    let (desk, _) = stored();
    let snapshots = files_in(&desk.path("snapshots"));
    let ran = desk.sh("run suite.yaml").exits(0).says("no findings");
    assert_eq!(["changed", "added", "removed"].map(|name| ran.status(&format!("snapshot/{name}"))), ["passed"; 3]);
    assert_eq!(files_in(&desk.path("snapshots")), snapshots);
    desk.sh("diff snapshots shakedown-report").exits(0);

    let ran = desk.edit("stack.yaml", "web:1", "web:2").sh("run suite.yaml --skip reinstall,uninstall").exits(1);
    assert_eq!(ran.only("snapshot/changed").name(), "web");
}

#[test]
fn its_report_is_a_baseline_and_a_shard_and_its_folder_can_be_used_again() {
    let (desk, old) = stored();
    desk.sh("merge report").exits(1);
    let ran = desk.sh("run bad.yaml --baseline report/report.json").exits(0).says("1 in the baseline");
    assert_eq!(ran.runs()[0]["findings"], old["findings"]);
    same_checks(&old, &ran.runs()[0]);
    desk.sh("diff report shakedown-report").exits(0);

    let bundle = files_in(&desk.path("report/bundles/bad"));
    desk.sh("run bad.yaml --report-dir report --skip reinstall,uninstall").exits(1);
    assert_eq!(files_in(&desk.path("report/bundles/bad")), bundle);
}

#[test]
fn its_bundle_replays_and_reproduces() {
    let (desk, old) = stored();
    let ran = desk.sh("replay report/bundles/bad").exits(1);
    assert_eq!(ran.runs()[0]["findings"], old["findings"]);
    same_checks(&old, &ran.runs()[0]);
    desk.sh("run report/bundles/bad/suite.yaml --skip reinstall,uninstall").exits(0).says("reproduced");
}
