//! Endpoints for aggregated APIs. The API server calls none without them, and one that is down keeps every deleted
//! namespace from going.

use serde_json::{Value, json};

use super::{
    change::{Action, Change, StandIn},
    server::Server,
};
use crate::{
    client::{Kind, own},
    model::{KubeVersion, Object, Objects},
};

/// Reserved for documentation, and never dialled: calls go to the Service's own address.
const NOWHERE: &str = "192.0.2.1";

/// What the API server reads to decide whether a Service has a backend.
pub fn endpoints_kind(version: KubeVersion) -> Kind {
    match version.minor {
        ..34 => Kind::new("", "Endpoints", "endpoints"),
        _ => Kind::new("discovery.k8s.io", "EndpointSlice", "endpointslices"),
    }
}

/// Gives the server's Service a ready endpoint on each of its ports.
pub fn publish(objects: &Objects, server: &Server<'_>, version: KubeVersion) -> Option<Change> {
    let service = server.backend.service;
    let ports: Vec<_> = (service.at("/spec/ports").items())
        .map(|port| json!({"name": port.get("name").text(), "port": port.get("port").value, "protocol": port.get("protocol").value}))
        .collect();
    // The ports come back with defaults filled in and blanks left out, so a note of them is what is compared.
    let note = Value::from(ports.clone()).to_string();
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": service.name(), "uid": service.uid()});
    let mut metadata = json!({"annotations": {"shakedown/ports": note}, "ownerReferences": [owner]});
    let wanted = match endpoints_kind(version).kind {
        "Endpoints" => {
            let content = json!({"metadata": metadata, "subsets": [{"addresses": [{"ip": NOWHERE}], "ports": ports}]});
            own::object("v1", "Endpoints", service.namespace(), service.name(), content)
        }
        kind => {
            metadata["labels"]["kubernetes.io/service-name"] = service.name().into();
            metadata["labels"]["endpointslice.kubernetes.io/managed-by"] = "shakedown".into();
            let endpoints = json!([{"addresses": [NOWHERE], "conditions": {"ready": true}}]);
            let content = json!({"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints, "ports": ports});
            own::object(
                "discovery.k8s.io/v1",
                kind,
                service.namespace(),
                &format!("{}-shakedown", service.name()),
                content,
            )
        }
    };
    let is_current =
        |live: &Object| live.annotation("shakedown/ports").text() == note && live.owners().eq([service.uid()]);
    let action = match objects.get(wanted.id()) {
        None => Action::Create,
        Some(live) if is_current(live) => return None,
        Some(_) => Action::Patch(wanted.json().clone()),
    };
    Some(Change { by: StandIn::AggregatedApi, object: wanted, action })
}
