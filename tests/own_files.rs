//! The harness replaces and deletes only the files that it wrote.

mod common;

use common::{SUITE, TestEnv, files_in};
use rstest::rstest;

const REFUSED: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 99999}]}}";
const SOUND: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
const QUICK: &str = "--skip reinstall,uninstall";

#[rstest]
fn a_file_of_the_users_in_the_report_folder_stops_the_run(
    #[values("summary.md", "junit.xml", "report.json", "report.html", "report.sarif")] name: &str,
) {
    let env = TestEnv::new();
    env.write("app.yaml", SOUND).write(name, "mine");
    env.sh("lint app.yaml --report-dir .").exits(2).says(&format!("{name} would be replaced"));
    assert_eq!(Vec::from_iter(files_in(&env.path("")).into_values()), [SOUND, "mine"]);
}

#[test]
fn reports_replace_their_own_and_spare_a_namesake_among_the_resources() {
    let env = TestEnv::new();
    env.write("app.yaml", SOUND).write("resources/app.json", "mine");
    env.sh("lint app.yaml --report-dir .").exits(0);
    env.sh("lint app.yaml --report-dir .").exits(0);
    env.sh(&format!("run app.yaml --report-dir . {QUICK}")).exits(2).says("app.json would be replaced").says("pass");
    assert_eq!(env.read("resources/app.json"), "mine");
}

#[test]
fn a_bundle_that_is_run_or_changed_where_it_was_saved_stays() {
    let env = TestEnv::new();
    let (run, bundle) = (format!("run bad.yaml {QUICK}"), env.path("shakedown-report/bundles/bad"));
    env.write("bad.yaml", REFUSED).sh(&run).exits(1);
    let saved = files_in(&bundle);
    env.sh(&format!("run shakedown-report/bundles/bad/suite.yaml {QUICK}")).exits(0).says("reproduced");
    assert_eq!(files_in(&bundle), saved);

    env.write("shakedown-report/bundles/bad/notes.txt", "mine");
    let noted = files_in(&bundle);
    assert_eq!(env.sh(&run).exits(1).runs()[0]["bundle"], "shakedown-report/bundles/bad+2");
    env.write("bad.yaml", SOUND).sh(&run).exits(0);
    assert_eq!(files_in(&bundle), noted);
    assert!(!env.path("shakedown-report/bundles/bad+2").exists(), "an untouched bundle goes with its fault");
}

#[test]
fn a_second_shrink_keeps_what_was_added_and_stops_at_what_was_edited() {
    let env = TestEnv::new();
    env.write("bad.yaml", REFUSED).sh("shrink bad.yaml").exits(0);
    env.write("shakedown-shrunk/notes.txt", "mine").sh("shrink bad.yaml").exits(0);
    assert_eq!(env.read("shakedown-shrunk/notes.txt"), "mine");
    env.write("shakedown-shrunk/install/1.yaml", "edited")
        .sh("shrink bad.yaml")
        .exits(2)
        .says("1.yaml would be replaced");
    assert_eq!(env.read("shakedown-shrunk/install/1.yaml"), "edited");
}

#[test]
fn an_update_stops_at_a_file_that_is_no_snapshot_and_the_findings_are_kept() {
    let env = TestEnv::new();
    let stack =
        format!("{SOUND}\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: undefined}}}}");
    env.write("app.yaml", stack).write("kept/ConfigMap_default_settings.yaml", SOUND);
    let ran = env.sh("run app.yaml --snapshots kept --update-snapshots").exits(2).says("would be replaced");
    assert_eq!(Vec::from_iter(files_in(&env.path("kept")).into_values()), [SOUND]);
    assert_eq!((ran.report["verdict"].as_str(), ran.of("install/namespace-missing").len()), (Some("error"), 1));
    let statuses = ["idempotency/changed", "snapshot/changed", "uninstall/stuck"].map(|check| ran.status(check));
    assert_eq!(statuses, ["passed", "not-checked", "passed"]);
}

#[test]
fn a_run_of_some_scenarios_or_with_a_failed_one_deletes_no_snapshot() {
    let env = TestEnv::new();
    let scenario = |name: &str| format!("  - {{name: {name}, steps: [command: 'test ! -e fail && sh make {name}']}}\n");
    let suite = format!("{SUITE}install: [manifests: [app.yaml]]\nsnapshots: {{dir: kept}}\nscenarios:\n");
    let kubectl = common::kubectl();
    env.write("make", format!("{} -n default create configmap $1", kubectl.display()));
    env.write("app.yaml", SOUND).write("suite.yaml", suite + &scenario("one") + &scenario("two"));
    let run = |flags: &str| env.sh(&format!("run suite.yaml {QUICK} {flags}"));
    run("--update-snapshots").exits(0);
    let accepted = files_in(&env.path("kept"));
    assert!(accepted.contains_key("ConfigMap_default_two.yaml"));

    assert_eq!(run("--filter one").exits(0).status("snapshot/removed"), "not-checked");
    run("--filter one --update-snapshots").exits(0).says("0 removed");
    env.write("fail", "");
    run("--update-snapshots").exits(1);
    assert_eq!(files_in(&env.path("kept")), accepted);
}
