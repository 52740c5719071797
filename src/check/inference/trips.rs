//! What the inference checks share: going over the round trips, and making one finding of one cause.

use std::collections::BTreeSet;

use crate::{
    check::{Facts, Outcome, scenario::steps},
    evidence::{
        inference::{Duty, Fault, Probe, RoundTrip},
        scenario::{StepKind, StepOutcome},
    },
    model::{Finding, Severity},
};

/// Gathers what a rule sees in one round trip.
#[derive(Default)]
pub struct Notes {
    judged: bool,
    undecided: Option<String>,
    /// Severity, message, and one line of evidence.
    faults: Vec<(Severity, String, String)>,
}

impl Notes {
    pub fn judged(&mut self) {
        self.judged = true;
    }

    pub fn fault(&mut self, severity: Severity, message: impl Into<String>, observed: String) {
        self.faults.push((severity, message.into(), observed));
    }

    /// The probes of these duties that reached the server. An access rule may let only predictions through.
    pub fn probes<'a>(&mut self, trip: &'a RoundTrip, duties: &[Duty]) -> Vec<&'a Probe> {
        let asked = trip.probes.iter().filter(|probe| duties.contains(&probe.duty));
        let (denied, reached): (Vec<_>, Vec<_>) =
            asked.partition(|probe| probe.outcome.as_ref().is_err_and(Fault::is_denial));
        self.undecided = denied.first().map(|probe| format!("an access rule denies {}", probe.request));
        self.judged |= !reached.is_empty();
        reached
    }
}

/// Runs `rule` on each round trip. Faults with one message become one finding, whatever their protocols.
pub fn each(facts: &Facts<'_>, out: &mut Outcome, rule: fn(&RoundTrip, &mut Notes)) {
    for place in steps::that_ran(facts, out, &[StepKind::Infer]) {
        let Some(trip) = &place.step.round_trip else {
            out.not_checked(format!("scenario {}: no request could be sent", place.scenario));
            continue;
        };
        let mut notes = Notes::default();
        rule(trip, &mut notes);
        if notes.judged {
            out.judged();
        }
        notes.undecided.into_iter().for_each(|reason| out.not_checked(reason));
        // Events and logs go with the fault that failed the step.
        let context = match &place.step.outcome {
            StepOutcome::Failed(failure) if failure.unanswered => failure.observed.as_deref(),
            _ => None,
        };
        for message in notes.faults.iter().map(|(_, message, _)| message).collect::<BTreeSet<_>>() {
            let same = notes.faults.iter().filter(|(_, other, _)| other == message);
            let severity = same.clone().map(|(severity, ..)| *severity).fold(Severity::Warning, Ord::max);
            let lines = same.map(|(.., line)| line.as_str()).chain(context.filter(|_| severity == Severity::Error));
            let finding = Finding::new(severity, format!("the model {} {message}", trip.model));
            out.report(place.pin(finding.observed(lines.collect::<Vec<_>>().join("\n")).key(message)));
        }
    }
}

/// What the Open Inference Protocol requires is an error; V1 and OpenAI only have customs.
pub fn weight(probe: &Probe) -> Severity {
    if probe.protocol.is_open_inference() { Severity::Error } else { Severity::Warning }
}
