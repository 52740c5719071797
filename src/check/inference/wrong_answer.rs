use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Output, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/wrong-answer",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A model's answer is not the expected one",
    cause: "The server holds another model or version than the suite expects, or reads the input wrongly in a protocol: \
            with another datatype, shape or order.",
    remediation: "see which model is loaded; if only the last digits differ, set `tolerance`",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    let whole = trip.answers().filter(|(_, answer)| answer.outputs.iter().all(Output::fills_its_shape));
    for (call, answer) in whole.filter(|_| trip.expected.is_some()) {
        notes.judged();
        if let Some(mistake) = trip.mistake(answer) {
            notes.fault(Severity::Error, "gives the wrong answer", format!("{call}: {mistake}"));
        }
    }
}
