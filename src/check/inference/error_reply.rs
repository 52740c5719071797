use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Duty, Fault, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/error-reply",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A bad request does not get a well-formed error",
    cause: "A request for an unknown model, or with a tensor that does not fill its shape, must get an error status and \
            an error object. A status that blames the server makes clients try again and wakes its operators.",
    remediation: "answer with status 400 or 404 and {\"error\": \"…\"}; over gRPC, with InvalidArgument or NotFound",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for probe in notes.probes(trip, &[Duty::UnknownModel, Duty::BadInput]) {
        let what = if probe.duty == Duty::UnknownModel { "a request for an unknown model" } else { "a bad input" };
        let blames_itself = || (Severity::Warning, format!("treats {what} as the server's fault"));
        let (severity, message) = match &probe.outcome {
            Ok(_) | Err(Fault::Malformed(_)) => (trips::weight(probe), format!("answers {what} with success")),
            Err(Fault::Http { status: 400..=499, well_formed: true, .. }) => continue,
            Err(Fault::Http { status: 500.., well_formed: true, .. }) => blames_itself(),
            // The specification does not say that a server must notice such a tensor before its model fails on it.
            Err(Fault::Http { status: 500, .. }) if probe.duty == Duty::BadInput => blames_itself(),
            Err(Fault::Grpc { code, .. }) if code == "Unknown" || code == "Internal" => blames_itself(),
            Err(Fault::Grpc { .. }) => continue,
            Err(_) => (trips::weight(probe), format!("answers {what} without a well-formed error")),
        };
        let reply = probe.outcome.as_ref().map_or_else(Fault::to_string, |_| "success".into());
        notes.fault(severity, message, format!("{}: {}: {reply}", probe.protocol, probe.request));
    }
}
