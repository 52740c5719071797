use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Fault, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/malformed-reply",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A reply breaks its protocol's form",
    cause: "A required field is missing, a value is not of its datatype, a tensor's data does not fill its shape, or a \
            stream is not one. Strict clients fail on such a reply, and lax ones misread it.",
    remediation: "build replies with the protocol's own types, and take each shape from its data",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for call in &trip.calls {
        if let Err(Fault::Malformed(problem)) = &call.outcome {
            notes.fault(Severity::Error, "sends a malformed reply", format!("{call}: {problem}"));
        }
    }
    for (call, answer) in trip.answers() {
        notes.judged();
        for output in answer.outputs.iter().filter(|output| !output.fills_its_shape()) {
            let (count, shape) = (output.values.len(), output.shape.as_deref().unwrap_or_default());
            let observed = format!("{call}: {} has {count} values and the shape {shape:?}", output.name);
            notes.fault(Severity::Error, "sends data that does not fill its shape", observed);
        }
        if answer.pacing.as_ref().is_some_and(|pacing| !pacing.done) {
            notes.fault(Severity::Error, "ends its stream without [DONE]", format!("{call}: {}", call.request));
        }
    }
}
