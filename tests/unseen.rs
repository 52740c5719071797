//! Nothing passes that was not seen.

mod common;

use common::{Desk, SUITE};
use rstest::rstest;

const QUICK: &str = "--skip reinstall,uninstall";

#[rstest]
#[case::no_version("no-apiversion", "svc.yaml:1: this document is not a Kubernetes object")]
#[case::misspelt_version("typo-apiversion", "it has no `apiVersion`")]
#[case::misspelt_kind("typo-kind", "it has no `kind`")]
fn a_broken_manifest_in_a_folder_is_refused(#[case] folder: &str, #[case] cause: &str) {
    Desk::with("faults/folder-drops-files").sh(&format!("lint {folder}")).exits(2).says(cause);
}

#[test]
fn a_folder_is_read_whole_and_what_is_passed_over_is_counted() {
    let desk = Desk::with("faults/folder-drops-files");
    desk.sh("lint junit-beside").exits(1).says("1 file (junit-beside/app/junit.xml)");
    desk.write("kind-config/values.yaml", "replicas: 1").write("kind-config/.git/HEAD", "");
    desk.write("kind-config/admin.yaml", "{apiVersion: v1, kind: Config, clusters: []}");
    let ran =
        desk.sh("lint kind-config").says("2 files (kind-config/admin.yaml, kind-config/values.yaml) and 1 folder");
    assert_eq!(ran.runs()[0]["objects"], 2);
}

#[rstest]
#[case::refused("refused.yaml", "failed")]
#[case::by_helm("chart", "not-checked")]
fn no_check_passes_on_a_stack_that_was_not_installed(#[case] input: &str, #[case] refused: &str) {
    let ran = Desk::with("faults/passed-without-running").run(["run", input]).exits(1);
    assert_eq!(ran.status("install/refused"), refused);
    for check in ["install/unsettled", "idempotency/changed", "idempotency/refused", "uninstall/leftover"] {
        assert_eq!(ran.status(check), "not-checked", "{check}");
    }
}

#[test]
fn snapshots_are_compared_beside_a_waived_refusal() {
    let desk = Desk::with("faults/waiver-turns-snapshots-off");
    desk.sh(&format!("run good.yaml --snapshots sn --update-snapshots {QUICK}")).exits(0);
    let ran = desk.sh(&format!("run suite.yaml {QUICK}")).exits(1).says("web:2");
    assert_eq!(ran.only("snapshot/changed").name(), "web");
}

#[rstest]
#[case::pod_security("lint {} --profile restricted", "ps1.yaml", "ps2.yaml")]
#[case::more_than_are_told("lint {} --profile restricted", "ps2.yaml", "ps3.yaml")]
#[case::refusal("run {} --skip reinstall,uninstall", "r1.yaml", "r2.yaml")]
fn a_baseline_excuses_only_the_cause_that_it_saw(#[case] line: &str, #[case] known: &str, #[case] other: &str) {
    let desk = Desk::with("faults/baseline-hides-new-fault");
    desk.write("ps3.yaml", desk.read("ps2.yaml") + "      hostIPC: true\n");
    let mut report = desk.sh(&line.replace("{}", known)).exits(1).report;
    desk.write("listed.json", report.to_string());
    report["runs"][0]["findings"][0].as_object_mut().unwrap().remove("causes").unwrap();
    desk.write("unlisted.json", report.to_string());
    for baseline in ["listed.json", "unlisted.json"] {
        desk.sh(&format!("{} --baseline {baseline}", line.replace("{}", known))).exits(0).says("1 in the baseline");
        desk.sh(&format!("{} --baseline {baseline}", line.replace("{}", other))).exits(1);
    }
}

#[rstest]
#[case::stage("install: [manifests: [r.yaml], command: sh fail]")]
#[case::step("install: [manifests: [r.yaml]]\nscenarios: [{name: a, steps: [command: sh fail]}]")]
fn a_baseline_tells_two_failures_of_one_command_apart(#[case] suite: &str) {
    let desk = Desk::new();
    desk.write("r.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
        .write("suite.yaml", [SUITE, suite].concat());
    desk.write("fail", "echo no dashboard for job-$$ >&2; echo 'make: *** [deploy] Error 1' >&2; false");
    let again = format!("run suite.yaml {QUICK} --baseline known/report.json");
    desk.sh(&format!("run suite.yaml {QUICK} --report-dir known")).exits(1);
    desk.sh(&again).exits(0);
    desk.edit("fail", "no dashboard", "no database").sh(&again).exits(1);
}

#[test]
fn a_step_does_not_pass_on_its_own_slip() {
    const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.a.test}
spec:
  group: a.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer, minimum: 1}}}
            status: {type: object, properties: {approved: {type: boolean}}}
";
    const SCENARIOS: &str = "
install: [manifests: [crd.yaml]]
scenarios:
  - {name: guarded, steps: [reject: {kind: Widget, metadata: {name: w}, spec: {size: 0}}]}
  - {name: typo, steps: [reject: {resource: {kind: Widget, metadata: {name: w}, spec: {sizes: 0}}, message: size}]}
  - {name: name, steps: [reject: {kind: Widget, metadata: {name: W_}, spec: {size: 1}}]}
  - {name: meant, steps: [reject: {resource: {kind: Widget, metadata: {name: w}, spec: {x: 0}}, message: not declared}]}
  - name: status
    steps:
      - apply: {kind: Widget, metadata: {name: w}}
      - patch: {kind: Widget, metadata: {name: w}, status: {approved: true}}
      - {assert: {kind: Widget, metadata: {name: w}, status: {approved: true}}, timeout: 5s}
  - name: dropped
    steps:
      - apply: {kind: Widget, metadata: {name: w}}
      - patch: {kind: Widget, metadata: {name: w}, status: {aproved: true}}
";
    let desk = Desk::new();
    let ran = desk.write("crd.yaml", WIDGETS).write("suite.yaml", [SUITE, SCENARIOS].concat());
    let ran = ran.sh(&format!("run suite.yaml {QUICK}")).exits(1).says("a field that its kind does not have");
    let statuses: Vec<_> = ran.runs()[0]["scenarios"].as_array().unwrap().iter().map(|s| s["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "failed", "failed", "passed", "passed", "failed"], "{}", ran.stdout);
    assert_eq!(ran.report["unseen"], serde_json::json!(["no pods ran"]));
}

#[test]
fn the_last_line_and_every_report_say_what_did_not_run() {
    let desk = Desk::with("faults/merge-stale-shard");
    let ran = desk.sh(&format!("run good.yaml {QUICK}")).exits(0);
    assert_eq!(ran.stdout.lines().last(), Some("pass: no findings (no pods ran; no scenario ran)"));
    for name in ["report.json", "report.html", "summary.md", "junit.xml", "report.sarif"] {
        let text = desk.read(&format!("shakedown-report/{name}"));
        let top = &text[text.find("<body>").unwrap_or(0)..][..500];
        assert!(top.contains("no pods ran") && top.contains("no scenario ran"), "{name}: {top}");
    }
}

#[test]
fn shards_merge_only_if_they_are_of_one_matrix_as_it_is_now() {
    let desk = Desk::with("faults/merge-stale-shard");
    let shard = |n: u8, more: &str| desk.sh(format!("lint suite.yaml --shard {n}/2 --report-dir {n} {more}").trim());
    desk.write("app.yaml", desk.read("good.yaml")).edit("suite.yaml", "matrix:", "vars: {release: a}\nmatrix:");
    shard(1, "").exits(0);
    shard(2, "").exits(0);
    desk.sh("merge 1 2").exits(0);

    shard(2, "--set release=b").exits(0);
    desk.sh("merge 1 2").exits(2).says("--set release=b");
    shard(2, "").exits(0);
    desk.write("app.yaml", desk.read("bad.yaml"));
    shard(1, "").exits(0);
    desk.sh("merge 1 2").exits(2).says("the files of s [f=app] changed");

    desk.write("app.yaml", desk.read("good.yaml"));
    shard(1, "").exits(0);
    shard(1, "--no-such-flag").exits(2);
    desk.sh("merge 1 2").exits(2).says("1 is an earlier run's report");
    shard(1, "").exits(0);
    desk.write("app.yaml", "kind: [");
    shard(2, "").exits(2);
    desk.sh("merge 1 2").exits(2).says("2 is an earlier run's report");
    assert!(!desk.path("2/junit.xml").exists());
    desk.sh("lint good.yaml --baseline 2/report.json").exits(0);
}

#[test]
fn a_charts_digests_cover_every_file_and_its_values() {
    let desk = Desk::with("faults/helm-uninstall-deletes-existing");
    desk.write("chart/templates/_unused.tpl", "").write("chart/files/a.txt", "").write("chart/big/x", "");
    desk.write("chart/.helmignore", "big/\n").write("mine.yaml", "mode: a");
    desk.write("suite.yaml", format!("{SUITE}install: [helm: {{chart: chart, values: [mine.yaml], set: {{a: b}}}}]"));
    let ran = desk.sh("lint suite.yaml").exits(0);
    let names: Vec<_> =
        ran.runs()[0]["inputs"].as_array().unwrap().iter().map(|i| i["name"].as_str().unwrap()).collect();
    let expected = "chart --set a=b, chart/.helmignore, chart/Chart.yaml, chart/files/a.txt, chart/templates/_unused.tpl, \
                    chart/templates/all.yaml, chart/templates/crd.yaml, chart/values.yaml, mine.yaml, suite.yaml";
    assert_eq!(names.join(", "), expected);
}
