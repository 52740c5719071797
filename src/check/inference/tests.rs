//! Each check against a sound round trip with one thing changed.

use rstest::rstest;
use serde_json::{Value, json};

use super::CHECKS;
use crate::{
    check::{
        Judgement, Status, judge,
        scenario::steps::{run_with, step},
    },
    evidence::{
        inference::{Answer, Call, Duty, Fault, Output, Pacing, Probe, Protocol, RoundTrip},
        scenario::{StepKind, StepRecord},
    },
    model::Severity::{self, Error, Warning},
};

fn http(status: u16, well_formed: bool) -> Fault {
    Fault::Http { status, body: String::new(), well_formed }
}

fn sound() -> RoundTrip {
    let call = |protocol| Call {
        protocol,
        streamed: false,
        request: "POST /infer".into(),
        id: Some("a".into()),
        outcome: Ok(Answer {
            id: Some("a".into()),
            outputs: vec![Output { shape: Some(vec![1]), values: vec![json!(1)], ..Output::default() }],
            pacing: Some(Pacing { pieces: 6, first_ms: 200, last_ms: 600, sized: false, done: true }),
            finish_reason: None,
        }),
        latencies_ms: vec![5],
        first_failure: None,
    };
    let probe = |duty, outcome| Probe { protocol: Protocol::V2, duty, request: "GET /".into(), outcome };
    RoundTrip {
        model: "iris".into(),
        expected: Some(json!([1])),
        tolerance: None,
        deterministic: true,
        published: Some("http://iris.test".into()),
        calls: vec![call(Protocol::V2), call(Protocol::Grpc)],
        probes: vec![
            probe(Duty::ModelReady, Ok(Value::Null)),
            probe(Duty::ModelMetadata, Ok(json!({"name": "iris", "platform": "", "inputs": []}))),
            probe(Duty::BadInput, Err(http(400, true))),
        ],
    }
}

fn judged(change: fn(&mut RoundTrip)) -> Judgement {
    let mut trip = sound();
    change(&mut trip);
    let evidence = run_with(StepRecord { round_trip: Some(trip), ..step(StepKind::Infer, None) });
    judge(&evidence, &CHECKS.iter().collect::<Vec<_>>())
}

fn answer(trip: &mut RoundTrip) -> &mut Answer {
    trip.calls[0].outcome.as_mut().unwrap()
}

fn pacing(trip: &mut RoundTrip) -> &mut Pacing {
    answer(trip).pacing.as_mut().unwrap()
}

#[test]
fn a_sound_round_trip_passes_every_check() {
    let checks = judged(|_| ()).checks;
    assert!(checks.iter().all(|check| check.status == Status::Passed), "{checks:#?}");
}

#[rstest]
#[case("wrong-answer", Error, |t: &mut RoundTrip| answer(t).outputs[0].values[0] = json!(2))]
#[case("wrong-answer", Error, |t: &mut RoundTrip| t.expected = Some(json!([2])))]
#[case("protocols-disagree", Error, |t: &mut RoundTrip| (t.expected, answer(t).outputs[0].values[0]) = (None, json!(2)))]
#[case("request-failed", Error, |t: &mut RoundTrip| t.calls[0].outcome = Err(http(500, true)))]
#[case("request-failed", Error, |t: &mut RoundTrip| (t.published, t.calls[0].outcome) = (None, Err(http(404, false))))]
#[case("unreachable", Error, |t: &mut RoundTrip| t.calls[0].outcome = Err(http(404, false)))]
#[case("first-request-failed", Warning, |t: &mut RoundTrip| t.calls[0].first_failure = Some("HTTP 503".into()))]
#[case("malformed-reply", Error, |t: &mut RoundTrip| answer(t).outputs[0].values.clear())]
#[case("malformed-reply", Error, |t: &mut RoundTrip| pacing(t).done = false)]
#[case("id-not-echoed", Error, |t: &mut RoundTrip| answer(t).id = None)]
#[case("health", Error, |t: &mut RoundTrip| t.probes[0].outcome = Err(http(503, false)))]
#[case("metadata", Error, |t: &mut RoundTrip| t.probes[1].outcome = Ok(json!({"name": "iris"})))]
#[case("metadata", Warning, |t: &mut RoundTrip| t.probes[1].outcome = Ok(json!({"name": "b", "platform": ""})))]
#[case("error-reply", Error, |t: &mut RoundTrip| t.probes[2].outcome = Ok(Value::Null))]
#[case("error-reply", Error, |t: &mut RoundTrip| t.probes[2].outcome = Err(http(400, false)))]
#[case("error-reply", Warning, |t: &mut RoundTrip| t.probes[2].outcome = Err(http(500, true)))]
#[case("error-reply", Warning, |t: &mut RoundTrip| t.probes[2].outcome = Err(http(500, false)))]
#[case("stream-buffered", Error, |t: &mut RoundTrip| pacing(t).last_ms = 200)]
#[case("stream-buffered", Warning, |t: &mut RoundTrip| (pacing(t).first_ms, pacing(t).last_ms) = (3, 4))]
fn one_fault_gives_one_finding(#[case] name: &str, #[case] severity: Severity, #[case] change: fn(&mut RoundTrip)) {
    let found: Vec<_> = judged(change).findings.into_iter().map(|finding| (finding.check, finding.severity)).collect();
    assert_eq!(found, [(format!("inference/{name}"), severity)]);
}

#[test]
fn a_duty_behind_an_access_rule_is_not_checked() {
    let judgement = judged(|trip| trip.probes[0].outcome = Err(http(403, false)));
    let health = judgement.checks.iter().find(|check| check.id == "inference/health").unwrap();
    assert_eq!(health.status, Status::NotChecked);
}
