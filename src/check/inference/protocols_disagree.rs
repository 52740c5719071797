use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Protocol, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/protocols-disagree",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "One input gets different answers in different protocols",
    cause: "Each protocol has its own way in and out of the server, and one of them loses precision, reorders values \
            or reaches another model. Users who change protocol get other results.",
    remediation: "decode every protocol into the same tensors before the model sees them",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    if trip.deterministic && trip.answers().filter(|(_, answer)| trip.mistake(answer).is_none()).count() > 1 {
        notes.judged();
    }
    if let Some((first, other, how)) = trip.disagreement() {
        let message = format!("answers differently in {first} and {other}");
        // A server that batches requests promises no two completions alike, even at temperature 0.
        let severity = if first.protocol == Protocol::Openai { Severity::Warning } else { Severity::Error };
        notes.fault(severity, message, format!("{other}, going by {first}: {how}"));
    }
}
