use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::RoundTrip,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/unreachable",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A model is ready, and cannot be reached by the address that it publishes",
    cause: "Its object says Ready and gives a `status.url`, but the gateway has no route for that host, or the route \
            leads to no listening pod. Every user who follows the documentation fails at the first request.",
    remediation: "compare the gateway's routes with `status.url`, and their ports with the pod's",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    let Some(url) = &trip.published else { return };
    notes.judged();
    for call in &trip.calls {
        if let Some(fault) = call.outcome.as_ref().err().filter(|fault| fault.is_gateway_error()) {
            let message = "is ready, and cannot be reached by its published address";
            notes.fault(Severity::Error, message, format!("{call}: {url}: {fault}"));
        }
    }
}
