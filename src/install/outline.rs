//! Puts large CRDs on a new cluster at a third of the cost.
//!
//! The server writes a new CRD two or three more times to fill in its status, each time at the cost of the whole
//! schema. So a large CRD is preceded by its *outline*, which has empty schemas and serves no version. Replacing that
//! is validated as strictly as a creation, since the server only forgives what the old object got wrong too.

use std::{collections::BTreeSet, time::Duration};

use futures::StreamExt;
use serde_json::{Value, json};

use super::{InstallError, Site, error::answer, order, readiness::definition_fault, send::Sent};
use crate::{
    cluster::{WatchEvent, WriteOptions},
    model::{ApplyMode, Object, Objects},
};

const VERSION: &str = "apiextensions.k8s.io/v1";
/// Below this [weight](order::weight), an outline costs more than it saves.
const LARGE: usize = 400;
/// Not waiting for an outline's status costs only time.
const PATIENCE: Duration = Duration::from_secs(5);

impl Site<'_> {
    /// Returns what was accepted. The rest is left as if it had never been sent.
    pub(super) async fn send_outlined(&self, definitions: &[Object]) -> Result<Vec<Sent>, InstallError> {
        let outlines = self.send_outlines(definitions).await?;
        let (accepted, others): (Vec<_>, Vec<_>) = (self.send(definitions, ApplyMode::ServerSide).await?.into_iter())
            .partition(|sent| sent.refusal.is_none() && sent.conflict.is_none());
        for outline in others.iter().filter_map(|sent| outlines.get(sent.object.id())) {
            _ = answer(self.api.delete(outline, WriteOptions::default()).await)?;
            // There are no objects to clean up, and with a conversion webhook the server could not even tell.
            let release = json!({"metadata": {"finalizers": null}});
            _ = answer(self.api.patch(outline, &release, WriteOptions::default()).await)?;
        }
        Ok(accepted)
    }

    /// Returns the outlines that are on the server, once it has filled in their status.
    async fn send_outlines(&self, definitions: &[Object]) -> Result<Objects, InstallError> {
        let large = definitions.iter().filter(|crd| crd.api_version() == VERSION && order::weight(crd.json()) >= LARGE);
        let outlines: Vec<_> = large.filter_map(outline).collect();
        let sent = self.send(&outlines, ApplyMode::ServerSide).await?;
        let placed: Objects = sent.into_iter().filter(|sent| sent.refusal.is_none()).map(|sent| sent.object).collect();
        let mut open: BTreeSet<_> = placed.iter().map(Object::id).collect();
        let filled_in = async {
            let resource = self.api.resource(VERSION, "CustomResourceDefinition").await.ok()?;
            let mut events = self.api.watch(&resource, "", &[], "0").await.ok()?;
            while !open.is_empty() {
                if let WatchEvent::Put(crd) = events.next().await?.ok()?
                    && (crd.has_condition("Established") || definition_fault(&crd).is_some())
                {
                    open.remove(crd.id());
                }
            }
            Some(())
        };
        _ = tokio::time::timeout(PATIENCE, filled_in).await;
        Ok(placed)
    }
}

fn outline(definition: &Object) -> Option<Object> {
    let all_but = |of: &Value, left_out: &[&str]| -> Option<Value> {
        let kept = of.as_object()?.iter().filter(|(key, _)| !left_out.contains(&key.as_str()));
        Some(kept.map(|(key, value)| (key, value.clone())).collect())
    };
    let version = |whole| {
        let mut version = all_but(whole, &["schema", "selectableFields"])?;
        version["served"] = false.into();
        version["schema"] = json!({"openAPIV3Schema": {"type": "object"}});
        Some(version)
    };
    let spec = &definition.json()["spec"];
    let mut outline = all_but(definition.json(), &["spec"])?;
    outline["spec"] = all_but(spec, &["versions"])?;
    outline["spec"]["versions"] = spec["versions"].as_array()?.iter().map(version).collect::<Option<_>>()?;
    Some(Object::new(outline))
}
