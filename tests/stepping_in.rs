//! What is reported when the harness must step in to go on, and when it would be easy to overlook a fault.

mod common;

use common::TestEnv;
use rstest::rstest;

#[rstest]
#[case("pod-before-sa.yaml", 1, "error install/needed-retry migrate")]
#[case("pod-before-limitrange.yaml --skip reinstall,uninstall", 0, "")]
#[case("short-name.yaml", 1, "error install/unsettled larges.shop.example")]
#[case("cluster-ip.yaml", 1, "error install/refused api")]
#[case("conflict.suite.yaml", 0, "warning install/conflict shared")]
#[case("exported.yaml", 0, "warning install/server-fields a")]
#[case("stage1.yaml stage2.yaml", 0, "warning install/unsettled web")]
#[case("cluster-kind.suite.yaml", 0, "")]
#[case("kube-prefix.suite.yaml", 0, "warning uninstall/leftover stays")]
#[case("put-back.suite.yaml", 1, "error idempotency/changed token")]
#[case("reject-typo.suite.yaml", 1, "error scenario/not-rejected a")]
fn the_only_finding_is(#[case] args: &str, #[case] code: i32, #[case] expected: &str) {
    let output = TestEnv::with("faults/differs-from-kubectl").sh(&format!("run {args}")).exits(code);
    let found = Vec::from_iter(output.findings().iter().map(|f| format!("{} {} {}", f.severity, f.check, f.name())));
    assert_eq!(found.join("; "), expected, "{}", output.stdout);
}

#[test]
fn a_kind_that_a_stand_in_serves_is_named_and_its_fields_are_not_checked() {
    let output = TestEnv::with("faults/differs-from-kubectl").sh("run certificate-typo.yaml").exits(0);
    assert_eq!(output.only("install/needs-cert-manager").severity, "warning");
    assert_eq!((output.findings().len(), output.status("install/unknown-field")), (1, "not-checked"));
}

#[test]
fn the_pod_of_a_cron_job_is_admitted_and_its_image_read_before_it_is_due() {
    let output = TestEnv::with("faults/misses").sh("run app.yaml --skip reinstall,uninstall").exits(1);
    assert!(output.only("install/missing-reference").observed().contains("no PriorityClass with name nope"));
    assert_eq!((output.only("install/invalid-image").name(), output.errors().len()), ("dep-badimage", 2));
}

#[test]
fn a_legacy_certificate_does_not_hide_the_current_one() {
    let output = TestEnv::with("faults/differs-from-kubectl").sh("lint two-groups.yaml");
    assert_eq!(output.status("webhook/ca-source-missing"), "passed");
}

#[test]
fn what_plain_apply_cannot_send_is_a_warning_unless_the_mode_is_chosen() {
    let env = TestEnv::with("cases/crd-too-large");
    assert_eq!(env.sh("lint broken.yaml").exits(0).only("install/too-large").severity, "warning");
    env.sh("lint broken.yaml --apply server-side --fail-on warning").exits(0);
}

#[test]
fn the_head_start_changes_no_finding() {
    let env = TestEnv::with("faults/differs-from-kubectl");
    let stage = ["short-name.yaml", "cluster-both.yaml", "namespace-late.yaml"].map(|name| env.read(name));
    env.write("all.yaml", stage.join("---\n"))
        .write("nothing.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: default}}");
    let findings = |args: &str| {
        let output = env.sh(&format!("run all.yaml --skip reinstall,uninstall{args}")).exits(1);
        Vec::from_iter(output.findings().into_iter().map(|finding| finding.message))
    };
    // With something given, the stack is not the first to reach the cluster.
    assert_eq!(findings(""), findings(" --given nothing.yaml"));
}
