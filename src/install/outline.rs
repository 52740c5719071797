//! Puts large CRDs on a new cluster at a fraction of the cost.
//!
//! The server writes a new CRD two or three more times to fill in its status and its CA, each time at the cost of the
//! whole schema. So a large CRD is preceded by its *outline*, which has empty schemas and serves no version. Replacing
//! that is validated as strictly as a creation, since the server only forgives what the old object got wrong too.

use std::time::Duration;

use serde_json::{Value, json};

use super::{InstallError, Site, error::answer, order, readiness::definition_fault, send::Sent};
use crate::{
    cluster::WriteOptions,
    model::{ApplyMode, Field, Object, Objects, diff, hook::Hook},
};

/// Below this [weight](order::weight), an outline costs more than it saves.
const LARGE: usize = 400;
/// Not waiting for an outline's status costs only time.
const PATIENCE: Duration = Duration::from_secs(5);

impl Site<'_> {
    /// Returns the outlines that the server took.
    pub(super) async fn send_outlines(&self, definitions: &[Object]) -> Result<Objects, InstallError> {
        let is_large = |crd: &&Object| crd.api_version().ends_with("/v1") && order::weight(crd.json()) >= LARGE;
        let outlines: Vec<_> = definitions.iter().filter(is_large).filter_map(outline).collect();
        let sent = self.send(&outlines, ApplyMode::ServerSide).await?;
        Ok(sent.into_iter().filter(|sent| sent.refusal.is_none()).map(|sent| sent.object).collect())
    }

    /// Sends CRDs whole, and returns what was accepted. The rest is left as if it had never been sent.
    pub(super) async fn fill_in(&self, definitions: &[Object], outlines: &Objects) -> Result<Vec<Sent>, InstallError> {
        let outlined = || definitions.iter().filter_map(|crd| outlines.get(crd.id()));
        let has_status = |outline: &Object| {
            let live = self.recorder.get(outline.id());
            live.is_some_and(|live| live.has_condition("Established") || definition_fault(&live).is_some())
        };
        self.recorder.until(PATIENCE, || outlined().all(has_status)).await;
        let whole: Vec<_> = definitions.iter().map(|crd| self.sparing_injection(crd)).collect();
        let mut accepted = Vec::new();
        for (sent, definition) in self.send(&whole, ApplyMode::ServerSide).await?.into_iter().zip(definitions) {
            if sent.refusal.is_none() && sent.conflict.is_none() {
                accepted.push(Sent { object: definition.clone(), ..sent });
            } else if let Some(outline) = outlines.get(definition.id()) {
                _ = answer(self.api.delete(outline, WriteOptions::default()).await)?;
                // There are no objects to clean up, and with a conversion webhook the server could not even tell.
                let release = json!({"metadata": {"finalizers": null}});
                _ = answer(self.api.patch(outline, &release, WriteOptions::default()).await)?;
            }
        }
        Ok(accepted)
    }

    /// If a CRD's own `caBundle` was replaced in its outline, it is not sent a second time. The field then has the
    /// value and the owner that it would have after an injection into the whole CRD.
    fn sparing_injection(&self, definition: &Object) -> Object {
        match self.replaced_bundle(definition) {
            Some(own) => definition.edited(|json| diff::remove(json, &own.pointer)),
            None => definition.clone(),
        }
    }

    /// A CRD's own `caBundle`, if the cluster has another in its place.
    pub(super) fn replaced_bundle<'o>(&self, definition: &'o Object) -> Option<Field<'o>> {
        let own = Hook::of(definition).first()?.ca_bundle();
        let live = self.recorder.get(definition.id())?;
        (own.exists() && ![own.text(), ""].contains(&live.at(&own.pointer).text())).then_some(own)
    }

    /// A kind that only the whole CRD serves appears some time after `Established`, which is what settling looks at.
    pub(super) async fn await_filled_in(&self, outlines: &Objects) -> Result<(), InstallError> {
        self.recorder.catch_up(|resource| resource.kind == "CustomResourceDefinition").await?;
        let live = outlines.iter().filter_map(|outline| self.recorder.get(outline.id()));
        for crd in live.filter(|crd| crd.has_condition("Established") && !crd.is_deleted()) {
            for version in crd.at("/spec/versions").items().filter(|entry| entry.get("served").bool() == Some(true)) {
                let api_version = format!("{}/{}", crd.at("/spec/group").text(), version.get("name").text());
                self.api.until_listed(&api_version, crd.at("/spec/names/kind").text()).await?;
            }
        }
        Ok(())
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
