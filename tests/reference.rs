//! The reference stack with real pods: healthy, and with each of its faults.

mod common;

use common::{RunOutput, TestEnv, project, runs_pods, skip};
use rstest::rstest;

/// Runs a suite, and expects it to pass.
fn run(suite: &str, flags: &str) -> Option<RunOutput> {
    if !runs_pods() {
        return None;
    }
    let (env, suite) = (TestEnv::new(), project(&format!("suites/{suite}.yaml")));
    let ran = env.run(["run", &suite].into_iter().chain(flags.split_whitespace())).exits(0);
    assert_eq!(env.leftovers(), Vec::<String>::new());
    Some(ran)
}

#[track_caller]
fn assert_sound(ran: &RunOutput) {
    assert!(ran.findings().is_empty(), "{}", ran.stdout);
    let must_have_run = [
        "webhook/unreachable",
        "webhook/mutation-not-idempotent",
        "port/not-listening",
        "identity/runs-as-root",
        "rbac/refused",
        "inference/wrong-answer",
        "idempotency/outage",
        "snapshot/changed",
    ];
    for check in must_have_run {
        assert_eq!((check, ran.status(check)), (check, "passed"));
    }
}

#[rstest]
#[case::default("--profile default")]
#[case::restricted("--profile restricted --skip resilience,uninstall")]
#[case::openshift("--profile openshift --skip uninstall")]
fn the_healthy_stack_conforms(#[case] flags: &str) {
    // What is skipped counts as not checked, which `--require` does not accept.
    let require = if flags.contains("--skip") { "" } else { "--require pods" };
    if let Some(ran) = run("reference", &format!("{flags} {require}")) {
        assert_sound(&ran);
    }
}

#[test]
fn without_pods_the_healthy_stack_matches_the_snapshots_of_the_demo() {
    let (suite, snapshots) = (project("suites/reference.yaml"), project("snapshots/reference-api"));
    let ran = TestEnv::new().run(["run", &suite, "--cluster", "control-plane", "--snapshots", &snapshots]).exits(0);
    assert_eq!(ran.status("snapshot/changed"), "passed");
}

#[test]
fn the_healthy_stack_conforms_on_kind() {
    if std::env::var_os("SHAKEDOWN_ENGINE").is_none() {
        return skip("kind takes a Docker engine: run under scripts/engine");
    }
    if let Some(ran) = run("reference", "--cluster kind --profile openshift --require pods") {
        assert_sound(&ran);
    }
}

#[rstest]
#[case::privileged_port("privileged-port", &["port/privileged"])]
#[case::stale_target_port("stale-target-port", &["webhook/target-port"])]
#[case::no_finalizers_rule("no-finalizers-rule", &["rbac/finalizers"])]
#[case::no_initializer_uid("no-initializer-uid", &["identity/init-blocked-by-mesh"])]
#[case::dropped_annotation("dropped-annotation", &["scenario/step-failed"])]
#[case::wrong_ca_namespace("wrong-ca-namespace", &["webhook/ca-source-missing"])]
#[case::fixed_node_port("fixed-node-port", &["port/fixed-node-port"])]
#[case::creating_installer("creating-installer", &["idempotency/already-exists"])]
fn a_fault_comes_and_goes_with_its_overlay(#[case] name: &str, #[case] checks: &[&str]) {
    let suite = format!("reproductions/{name}");
    let skip = if name == "creating-installer" { "--skip uninstall" } else { "--skip reinstall,uninstall" };
    let Some(faulty) = run(&suite, skip) else { return };
    let mut found: Vec<_> = faulty.findings().into_iter().map(|finding| finding.check).collect();
    found.sort();
    assert_eq!(found, checks, "{}", faulty.stdout);

    // Without its overlay each is the healthy stack, so only those with steps or an installer of their own run again.
    if !["dropped-annotation", "creating-installer", "no-initializer-uid"].contains(&name) {
        return;
    }
    let mended = run(&suite, &format!("{skip} --set overlay=base --expect absent")).unwrap();
    assert!(mended.findings().is_empty(), "{}", mended.stdout);
}

#[rstest]
// `upgrade-not-ready` is left out: the harness gives an old object two minutes to recover.
#[case::careless_operator("careless-operator", 4)]
#[case::careless_pods("careless-pods", 6)]
#[case::keeps_certificate("keeps-certificate", 1)]
#[case::upgrade_not_editable("upgrade-not-editable", 1)]
#[case::upgrade_not_deletable("upgrade-not-deletable", 1)]
#[case::upgrade_outage("upgrade-outage", 1)]
fn a_variant_shows_its_faults_and_no_more(#[case] name: &str, #[case] findings: usize) {
    if let Some(ran) = run(&format!("variants/{name}"), "--skip reinstall,uninstall") {
        assert_eq!(ran.findings().len(), findings, "{}", ran.stdout);
    }
}
