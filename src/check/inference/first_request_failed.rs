use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::RoundTrip,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/first-request-failed",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A model answers only when it is asked again",
    cause: "The step has `eventually`, and its first request failed. A cold start that drops requests, or readiness \
            that comes before the route or the model, looks like this.",
    remediation: "report readiness only once the model is loaded and routed, and hold requests while it starts",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for call in trip.calls.iter().filter(|call| trip.complaint(call).is_none()) {
        notes.judged();
        if let Some(first) = &call.first_failure {
            let observed = format!("{call}: {first}; attempt {} succeeded", call.latencies_ms.len());
            notes.fault(Severity::Warning, "fails its first request", observed);
        }
    }
}
