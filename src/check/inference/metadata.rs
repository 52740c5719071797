use serde_json::Value;

use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::{Duty, Probe, Protocol, RoundTrip},
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/metadata",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A server's or model's metadata is missing or incomplete",
    cause: "Clients learn a server's extensions and a model's platform and tensors from its metadata, and fail to \
            start where a required field is absent.",
    remediation: "serve the metadata routes with every required field",
    rule: |facts, out| trips::each(facts, out, rule),
};

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for probe in notes.probes(trip, &[Duty::ServerMetadata, Duty::ModelMetadata]) {
        let problem = match &probe.outcome {
            Err(fault) => Some((trips::weight(probe), fault.to_string())),
            Ok(metadata) => flaw(probe, metadata, &trip.model),
        };
        if let Some((severity, problem)) = problem {
            notes.fault(severity, "has missing or wrong metadata", format!("{}: {problem}", probe.request));
        }
    }
}

fn flaw(probe: &Probe, metadata: &Value, model: &str) -> Option<(Severity, String)> {
    if probe.protocol == Protocol::Openai {
        let listed = metadata["data"].as_array().is_some_and(|models| models.iter().any(|entry| entry["id"] == model));
        return (!listed).then(|| (Severity::Warning, "the model is not listed".into()));
    }
    let lacks = |key: &str| Some((Severity::Error, format!("`{key}` is missing or of the wrong type")));
    let second = if probe.duty == Duty::ServerMetadata { "version" } else { "platform" };
    if let Some(key) = ["name", second].into_iter().find(|key| !metadata[key].is_string()) {
        return lacks(key);
    }
    if probe.duty == Duty::ServerMetadata {
        return lacks("extensions").filter(|_| !metadata["extensions"].is_array());
    }
    let whole =
        |tensor: &Value| tensor["name"].is_string() && tensor["datatype"].is_string() && tensor["shape"].is_array();
    if ["inputs", "outputs"].iter().flat_map(|key| metadata[key].as_array()).flatten().any(|tensor| !whole(tensor)) {
        return Some((Severity::Error, "a tensor lacks its name, datatype or shape".into()));
    }
    (metadata["name"] != model).then(|| (Severity::Warning, format!("it names the model {}", metadata["name"])))
}
