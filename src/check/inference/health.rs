use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Duty, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/health",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A model answers, and its health routes say that it cannot",
    cause: "Probes, load balancers and clients ask whether the server is live and ready and whether the model is ready. \
            A route that is missing or says no keeps traffic from a working model.",
    remediation: "serve the health routes, with status 200 once the model is loaded",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for probe in notes.probes(trip, &[Duty::ServerLive, Duty::ServerReady, Duty::ModelReady]) {
        if let Err(fault) = &probe.outcome {
            notes.fault(Severity::Error, "answers, and is not reported healthy", format!("{}: {fault}", probe.request));
        }
    }
}
