use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::*;
use crate::{
    check::{Judgement, Status, waiver},
    evidence::{Evidence, Omission},
    model::{Depth, Phase, Severity},
};

/// An error that was observed, a warning that was foreseen, a check that passed and one that needs pods.
fn judgement() -> Judgement {
    let finding = |check: &str, severity: &str, name: &str, observed: Value| {
        json!({"check": check, "severity": severity, "phase": "install", "fingerprint": name, "message": "m",
               "object": {"kind": "Service", "namespace": "mesh", "name": name}, "observed": observed})
    };
    let findings = json!([
        finding("port/taken", "error", "gateway", "port is already allocated".into()),
        finding("port/fixed", "warning", "metrics", Value::Null),
    ]);
    let checks = json!([
        {"id": "port/taken", "status": "failed"},
        {"id": "port/fixed", "status": "warned"},
        {"id": "rbac/no-role", "status": "passed"},
        {"id": "identity/root", "status": "not-checked", "reason": "needs running pods"},
        {"id": waiver::CHECK.id, "status": "not-applicable"},
    ]);
    Judgement { checks: from_value(checks).unwrap(), findings: from_value(findings).unwrap() }
}

fn at(depth: Depth) -> Evidence {
    let mut evidence = Evidence::default();
    evidence.setting.depth = depth;
    evidence
}

fn decided(policy: &Policy) -> Decision {
    decide(judgement(), &at(Depth::Api), policy, None)
}

fn waiving(check: &str, object: &str) -> Policy {
    let waivers = from_value(json!([{"check": check, "object": object, "reason": "wired to it"}])).unwrap();
    Policy { waivers, ..Policy::default() }
}

#[test]
fn an_error_fails() {
    let decision = decided(&Policy::default());
    assert_eq!((decision.verdict, decision.reason.as_str()), (Verdict::Fail, "1 error, 1 warning"));
}

#[rstest]
#[case(Severity::Error, Verdict::Pass)]
#[case(Severity::Warning, Verdict::Fail)]
fn a_waived_finding_is_kept_apart(#[case] fail_on: Severity, #[case] expected: Verdict) {
    let decision = decided(&Policy { fail_on, ..waiving("port/*", "Service/gate*") });
    assert_eq!((decision.verdict, decision.reason.as_str()), (expected, "1 warning, 1 waived"));
    assert_eq!(decision.checks[0].status, Status::Waived);
    assert_eq!(decision.waivers[0].findings[0].check, "port/taken");
    assert_eq!(decision.findings.len(), 1);
}

#[rstest]
#[case::mended("rbac/no-role", Status::Warned)]
#[case::misspelt("port/takn", Status::Warned)]
#[case::used("port/taken", Status::Passed)]
#[case::for_a_deeper_run("identity/root", Status::Passed)]
fn an_unused_waiver_is_a_warning(#[case] check: &str, #[case] expected: Status) {
    let decision = decided(&waiving(check, "*"));
    assert_eq!(decision.checks[4].status, expected);
    assert_eq!(decision.findings.iter().any(|f| f.check == waiver::CHECK.id), expected == Status::Warned);
}

#[rstest]
#[case(Severity::Error, Verdict::Pass)]
#[case::it_has_got_worse(Severity::Warning, Verdict::Fail)]
fn a_baseline_excuses_what_it_knows(#[case] known_as: Severity, #[case] expected: Verdict) {
    let mut known = judgement().findings;
    known[0].severity = known_as;
    let decision = decided(&Policy { baseline: known.iter().collect(), ..Policy::default() });
    assert_eq!((decision.verdict, decision.findings.len()), (expected, 2));
    assert!(decision.baselined.contains("metrics"));
}

#[rstest]
#[case(json!({"check": "port/taken", "observed": "Already allocated"}), Verdict::Pass, Verdict::Fail)]
#[case(json!({"check": "port/taken", "observed": "other words"}), Verdict::Fail, Verdict::Pass)]
#[case(json!({"check": "port/taken", "object": "Service/other"}), Verdict::Fail, Verdict::Pass)]
#[case(json!({"check": "rbac/no-role"}), Verdict::Fail, Verdict::Pass)]
#[case(json!({"check": "identity/root"}), Verdict::Error, Verdict::Error)]
#[case(json!({"check": "port/fixed", "observed": "denied"}), Verdict::Error, Verdict::Error)]
#[case(json!({"check": "no/such"}), Verdict::Error, Verdict::Error)]
fn expectations_alone_decide(#[case] expectation: Value, #[case] present: Verdict, #[case] absent: Verdict) {
    let expectations = vec![from_value(expectation).unwrap()];
    let verdict = |expect| decided(&Policy { expectations: expectations.clone(), expect, ..Policy::default() }).verdict;
    assert_eq!((verdict(Expect::Present), verdict(Expect::Absent)), (present, absent));
}

#[rstest]
#[case::reached(Depth::Api, Depth::Api, Verdict::Pass)]
#[case::too_shallow(Depth::Api, Depth::Pods, Verdict::Error)]
#[case::something_is_unchecked(Depth::Pods, Depth::Pods, Verdict::Error)]
fn a_required_depth_must_be_reached(#[case] reached: Depth, #[case] required: Depth, #[case] expected: Verdict) {
    let policy = Policy { require: Some(required), ..waiving("port/*", "*") };
    assert_eq!(decide(judgement(), &at(reached), &policy, None).verdict, expected);
}

#[test]
fn a_skipped_phase_does_not_meet_a_required_depth() {
    let mut evidence = at(Depth::Api);
    evidence.omitted.insert(Phase::Snapshot, Omission::NotRun("skipped".into()));
    let judgement = crate::check::judge(&evidence, &[crate::check::find("snapshot/changed").unwrap()]);
    let decision = decide(judgement, &evidence, &Policy { require: Some(Depth::Api), ..Policy::default() }, None);
    assert_eq!(decision.verdict, Verdict::Error);
    assert_eq!(decision.reason, "depth api is required, and snapshot/changed could not be checked: skipped");
}

#[test]
fn a_fault_of_the_harness_outweighs_findings_and_keeps_them() {
    let decision = decide(judgement(), &at(Depth::Api), &waiving("rbac/*", "*"), Some("etcd died"));
    assert_eq!((decision.verdict, decision.reason.as_str(), decision.findings.len()), (Verdict::Error, "etcd died", 2));
}

#[rstest]
#[case::the_first("gateway", "metrics")]
#[case::another("metrics", "gateway")]
fn a_waiver_takes_only_its_own_part_of_a_merged_finding(#[case] waived: &str, #[case] left: &str) {
    let mut judgement = judgement();
    let parts = judgement.findings.clone();
    judgement.findings.truncate(1);
    judgement.findings[0].parts = parts;
    let decision = decide(judgement, &at(Depth::Api), &waiving("port/*", &format!("Service/{waived}")), None);
    let names: Vec<_> = decision.findings.iter().flat_map(|finding| &finding.object).map(|id| &id.name).collect();
    assert_eq!(names, [left]);
}

#[test]
fn a_merged_finding_is_in_a_baseline_that_has_each_of_its_parts() {
    let parts = judgement().findings;
    let mut whole = parts[0].clone().causes(["metrics".to_owned()]);
    whole.parts = parts.clone();
    assert!(Baseline::from_iter(&parts).covers(&whole));
    assert!(!Baseline::from_iter(&parts[..1]).covers(&whole));
}
