use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::RoundTrip,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/id-not-echoed",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A reply does not carry its request's id",
    cause: "The Open Inference Protocol requires a server to return the id that a request gives. Clients, batchers and \
            payload loggers pair requests and replies by it.",
    remediation: "copy the request's `id` into the reply",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for (call, answer) in trip.answers() {
        let Some(sent) = &call.id else { continue };
        notes.judged();
        if answer.id.as_ref() != Some(sent) {
            let observed = format!("{call}: sent {sent}, got {}", answer.id.as_deref().unwrap_or("none"));
            notes.fault(Severity::Error, "does not echo the request's id", observed);
        }
    }
}
