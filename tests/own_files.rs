//! The harness replaces and deletes only the files that it wrote.

mod common;

use common::{Desk, SUITE, files_in};
use rstest::rstest;

const REFUSED: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 99999}]}}";
const SOUND: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
const QUICK: &str = "--skip reinstall,uninstall";

#[rstest]
fn a_file_of_the_users_in_the_report_folder_stops_the_run(
    #[values("summary.md", "junit.xml", "report.json", "report.html", "report.sarif")] name: &str,
) {
    let desk = Desk::new();
    desk.write("app.yaml", SOUND).write(name, "mine");
    desk.sh("lint app.yaml --report-dir .").exits(2).says(&format!("{name} would be replaced"));
    assert_eq!(Vec::from_iter(files_in(&desk.path("")).into_values()), [SOUND, "mine"]);
}

#[test]
fn reports_replace_their_own_and_spare_a_namesake_among_the_resources() {
    let desk = Desk::new();
    desk.write("app.yaml", SOUND).write("resources/app.json", "mine");
    desk.sh("lint app.yaml --report-dir .").exits(0);
    desk.sh("lint app.yaml --report-dir .").exits(0);
    desk.sh(&format!("run app.yaml --report-dir . {QUICK}")).exits(2).says("app.json would be replaced").says("pass");
    assert_eq!(desk.read("resources/app.json"), "mine");
}

#[test]
fn a_bundle_that_is_run_or_changed_where_it_was_saved_stays() {
    let desk = Desk::new();
    let (run, bundle) = (format!("run bad.yaml {QUICK}"), desk.path("shakedown-report/bundles/bad"));
    desk.write("bad.yaml", REFUSED).sh(&run).exits(1);
    let saved = files_in(&bundle);
    desk.sh(&format!("run shakedown-report/bundles/bad/suite.yaml {QUICK}")).exits(0).says("reproduced");
    assert_eq!(files_in(&bundle), saved);

    desk.write("shakedown-report/bundles/bad/notes.txt", "mine");
    let noted = files_in(&bundle);
    assert_eq!(desk.sh(&run).exits(1).runs()[0]["bundle"], "shakedown-report/bundles/bad+2");
    desk.write("bad.yaml", SOUND).sh(&run).exits(0);
    assert_eq!(files_in(&bundle), noted);
    assert!(!desk.path("shakedown-report/bundles/bad+2").exists(), "an untouched bundle goes with its fault");
}

#[test]
fn a_second_shrink_keeps_what_was_added_and_stops_at_what_was_edited() {
    let desk = Desk::new();
    desk.write("bad.yaml", REFUSED).sh("shrink bad.yaml").exits(0);
    desk.write("shakedown-shrunk/notes.txt", "mine").sh("shrink bad.yaml").exits(0);
    assert_eq!(desk.read("shakedown-shrunk/notes.txt"), "mine");
    desk.write("shakedown-shrunk/install/1.yaml", "edited")
        .sh("shrink bad.yaml")
        .exits(2)
        .says("1.yaml would be replaced");
    assert_eq!(desk.read("shakedown-shrunk/install/1.yaml"), "edited");
}

#[test]
fn an_update_stops_at_a_file_that_is_no_snapshot_and_the_findings_are_kept() {
    let desk = Desk::new();
    let stack =
        format!("{SOUND}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: undefined}}}}");
    desk.write("app.yaml", stack).write("kept/ConfigMap_default_settings.yaml", SOUND);
    let ran = desk.sh("run app.yaml --snapshots kept --update-snapshots").exits(2).says("would be replaced");
    assert_eq!(Vec::from_iter(files_in(&desk.path("kept")).into_values()), [SOUND]);
    assert_eq!((ran.report["verdict"].as_str(), ran.of("install/namespace-missing").len()), (Some("error"), 1));
    let statuses = ["idempotency/changed", "snapshot/changed", "uninstall/stuck"].map(|check| ran.status(check));
    assert_eq!(statuses, ["passed", "not-checked", "passed"]);
}

#[test]
fn a_run_of_some_scenarios_or_with_a_failed_one_deletes_no_snapshot() {
    let desk = Desk::new();
    let scenario = |name: &str| format!("  - {{name: {name}, steps: [command: 'test ! -e fail && sh make {name}']}}\n");
    let suite = format!("{SUITE}install: [manifests: [app.yaml]]\nsnapshots: {{dir: kept}}\nscenarios:\n");
    let kubectl = common::kubectl();
    desk.write("make", format!("{} -n default create configmap $1", kubectl.display()));
    desk.write("app.yaml", SOUND).write("suite.yaml", suite + &scenario("one") + &scenario("two"));
    let run = |flags: &str| desk.sh(&format!("run suite.yaml {QUICK} {flags}"));
    run("--update-snapshots").exits(0);
    let accepted = files_in(&desk.path("kept"));
    assert!(accepted.contains_key("ConfigMap_default_two.yaml"));

    assert_eq!(run("--filter one").exits(0).status("snapshot/removed"), "not-checked");
    run("--filter one --update-snapshots").exits(0).says("0 removed");
    desk.write("fail", "");
    run("--update-snapshots").exits(1);
    assert_eq!(files_in(&desk.path("kept")), accepted);
}
