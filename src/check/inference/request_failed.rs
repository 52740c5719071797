use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Fault, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/request-failed",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A model does not answer",
    cause: "The request was refused, was cut off, took too long or brought too large a reply.",
    remediation: "read the server's log; if the model starts on demand, give the step a longer `timeout`",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for call in &trip.calls {
        notes.judged();
        match &call.outcome {
            Ok(_) | Err(Fault::Malformed(_)) => {}
            Err(fault) if trip.published.is_some() && fault.is_gateway_error() => {}
            Err(fault) => notes.fault(Severity::Error, "does not answer", format!("{call}: {}: {fault}", call.request)),
        }
    }
}
