//! Nothing passes that was not seen.

mod common;

use common::{SUITE, TestEnv};
use rstest::rstest;

const QUICK: &str = "--skip reinstall,uninstall";

#[rstest]
#[case::no_version("no-apiversion", "svc.yaml:1: this document is not a Kubernetes object")]
#[case::misspelt_version("typo-apiversion", "it has no `apiVersion`")]
#[case::misspelt_kind("typo-kind", "it has no `kind`")]
fn a_broken_manifest_in_a_folder_is_refused(#[case] folder: &str, #[case] cause: &str) {
    TestEnv::with("faults/folder-drops-files").sh(&format!("lint {folder}")).exits(2).says(cause);
}

#[test]
fn a_folder_is_read_whole_and_what_is_passed_over_is_counted() {
    let env = TestEnv::with("faults/folder-drops-files");
    env.sh("lint junit-beside").exits(1).says("1 file (junit-beside/app/junit.xml)");
    env.write("kind-config/values.yaml", "replicas: 1").write("kind-config/.git/HEAD", "");
    env.write("kind-config/admin.yaml", "{apiVersion: v1, kind: Config, clusters: []}");
    let ran = env.sh("lint kind-config").says("2 files (kind-config/admin.yaml, kind-config/values.yaml) and 1 folder");
    assert_eq!(ran.runs()[0]["objects"], 2);
}

#[rstest]
#[case::refused("refused.yaml")]
#[case::by_helm("chart")]
fn no_check_passes_on_a_stack_that_was_not_installed(#[case] input: &str) {
    let ran = TestEnv::with("faults/passed-without-running").run(["run", input]).exits(1);
    assert_eq!(ran.status("install/refused"), "failed");
    for check in ["install/unsettled", "idempotency/changed", "idempotency/refused", "uninstall/leftover"] {
        assert_eq!(ran.status(check), "not-checked", "{check}");
    }
}

#[test]
fn snapshots_are_compared_beside_a_waived_refusal() {
    let env = TestEnv::with("faults/waiver-turns-snapshots-off");
    env.sh(&format!("run good.yaml --snapshots sn --update-snapshots {QUICK}")).exits(0);
    let ran = env.sh(&format!("run suite.yaml {QUICK}")).exits(1).says("web:2");
    assert_eq!(ran.only("snapshot/changed").name(), "web");
}

#[rstest]
#[case::pod_security("lint {} --profile restricted", "ps1.yaml", "ps2.yaml")]
#[case::more_than_are_told("lint {} --profile restricted", "ps2.yaml", "ps3.yaml")]
#[case::refusal("run {} --skip reinstall,uninstall", "r1.yaml", "r2.yaml")]
fn a_baseline_excuses_only_the_cause_that_it_saw(#[case] line: &str, #[case] known: &str, #[case] other: &str) {
    let env = TestEnv::with("faults/baseline-hides-new-fault");
    env.write("ps3.yaml", env.read("ps2.yaml") + "      hostIPC: true\n");
    let mut report = env.sh(&line.replace("{}", known)).exits(1).report;
    env.write("listed.json", report.to_string());
    report["runs"][0]["findings"][0].as_object_mut().unwrap().remove("causes").unwrap();
    env.write("unlisted.json", report.to_string());
    for baseline in ["listed.json", "unlisted.json"] {
        env.sh(&format!("{} --baseline {baseline}", line.replace("{}", known))).exits(0).says("1 in the baseline");
        env.sh(&format!("{} --baseline {baseline}", line.replace("{}", other))).exits(1);
    }
}

#[rstest]
#[case::stage("install: [manifests: [r.yaml], command: sh fail]")]
#[case::step("install: [manifests: [r.yaml]]\nscenarios: [{name: a, steps: [command: sh fail]}]")]
fn a_baseline_tells_two_failures_of_one_command_apart(#[case] suite: &str) {
    let env = TestEnv::new();
    env.write("r.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
        .write("suite.yaml", [SUITE, suite].concat());
    env.write("fail", "echo no dashboard for job-$$ >&2; echo 'make: *** [deploy] Error 1' >&2; false");
    let again = format!("run suite.yaml {QUICK} --baseline known/report.json");
    env.sh(&format!("run suite.yaml {QUICK} --report-dir known")).exits(1);
    env.sh(&again).exits(0);
    env.edit("fail", "no dashboard", "no database").sh(&again).exits(1);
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
    let env = TestEnv::new();
    let ran = env.write("crd.yaml", WIDGETS).write("suite.yaml", [SUITE, SCENARIOS].concat());
    let ran = ran.sh(&format!("run suite.yaml {QUICK}")).exits(1).says("a field that its kind does not have");
    let statuses: Vec<_> = ran.runs()[0]["scenarios"].as_array().unwrap().iter().map(|s| s["status"].clone()).collect();
    assert_eq!(statuses, ["passed", "failed", "failed", "passed", "passed", "failed"], "{}", ran.stdout);
    assert_eq!(ran.report["unseen"], serde_json::json!(["no pods ran"]));
}

#[test]
fn the_last_line_and_every_report_say_what_did_not_run() {
    let env = TestEnv::with("faults/merge-stale-shard");
    let ran = env.sh(&format!("run good.yaml {QUICK}")).exits(0);
    assert_eq!(ran.stdout.lines().last(), Some("pass: no findings (no pods ran; no scenario ran)"));
    for name in ["report.json", "report.html", "summary.md", "junit.xml", "report.sarif"] {
        let text = env.read(&format!("shakedown-report/{name}"));
        let top = &text[text.find("<body>").unwrap_or(0)..][..500];
        assert!(top.contains("no pods ran") && top.contains("no scenario ran"), "{name}: {top}");
    }
}

#[test]
fn shards_merge_only_if_they_are_of_one_matrix_as_it_is_now() {
    let env = TestEnv::with("faults/merge-stale-shard");
    let shard = |n: u8, more: &str| env.sh(format!("lint suite.yaml --shard {n}/2 --report-dir {n} {more}").trim());
    env.write("app.yaml", env.read("good.yaml")).edit("suite.yaml", "matrix:", "vars: {release: a}\nmatrix:");
    shard(1, "").exits(0);
    shard(2, "").exits(0);
    env.sh("merge 1 2").exits(0);

    shard(2, "--set release=b").exits(0);
    env.sh("merge 1 2").exits(2).says("--set release=b");
    shard(2, "").exits(0);
    env.write("app.yaml", env.read("bad.yaml"));
    shard(1, "").exits(0);
    env.sh("merge 1 2").exits(2).says("the files of s [f=app] changed");

    env.write("app.yaml", env.read("good.yaml"));
    shard(1, "").exits(0);
    shard(1, "--no-such-flag").exits(2);
    env.sh("merge 1 2").exits(3).says("shard 1/2 left no report");
    shard(1, "").exits(0);
    env.write("app.yaml", "kind: [");
    shard(2, "").exits(2);
    env.sh("merge 1 2").exits(3).says("shard 2/2 left no report");
    assert!(!env.path("2/junit.xml").exists());
    env.sh("lint good.yaml --baseline 2/report.json").exits(0);
}

#[test]
fn a_charts_digests_cover_every_file_and_its_values() {
    let env = TestEnv::with("faults/helm-uninstall-deletes-existing");
    env.write("chart/templates/_unused.tpl", "").write("chart/files/a.txt", "").write("chart/big/x", "");
    env.write("chart/.helmignore", "big/\n").write("mine.yaml", "mode: a");
    env.write("suite.yaml", format!("{SUITE}install: [helm: {{chart: chart, values: [mine.yaml], set: {{a: b}}}}]"));
    let ran = env.sh("lint suite.yaml").exits(0);
    let names: Vec<_> =
        ran.runs()[0]["inputs"].as_array().unwrap().iter().map(|i| i["name"].as_str().unwrap()).collect();
    let expected = "chart --set a=b, chart/.helmignore, chart/Chart.yaml, chart/files/a.txt, chart/templates/_unused.tpl, \
                    chart/templates/all.yaml, chart/templates/crd.yaml, chart/values.yaml, mine.yaml, suite.yaml";
    assert_eq!(names.join(", "), expected);
}
