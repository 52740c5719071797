//! A scenario's namespace, and removing what a scenario has made.

use std::time::Duration;

use serde_json::{Value, json};

use super::{context::World, error::Stop};
use crate::{
    client::{MANAGER, WriteOptions},
    host::{Wait, timeouts},
    model::{Object, ObjectId},
    suite::Scenario,
};

/// The same in every run, so that snapshots and fingerprints are.
fn usual_name(scenario: &str) -> String {
    let words: Vec<_> = scenario.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("shakedown-{:.24}", words.join("-").to_lowercase()).trim_end_matches('-').to_owned()
}

impl World<'_> {
    /// Returns the namespace, and whether it was made now.
    pub async fn open_namespace(&self, scenario: &Scenario) -> Result<(Object, bool), Stop> {
        let wanted = &scenario.namespace;
        let mut marks = json!({"metadata": {"labels": wanted.labels, "annotations": wanted.annotations}});
        for key in ["uid-range", "supplemental-groups"].iter().filter(|_| wanted.uid_range.is_some()) {
            marks["metadata"]["annotations"][format!("openshift.io/sa.scc.{key}")] = json!(wanted.uid_range);
        }
        let has_marks = !wanted.labels.is_empty() || !wanted.annotations.is_empty() || wanted.uid_range.is_some();
        // The administrator of one namespace may neither create it nor change it.
        if let Some(name) = &wanted.name
            && let Ok(Some(found)) = self.get_core("Namespace", "", name).await
        {
            return Ok((if has_marks { self.mark(&found, &marks).await? } else { found }, false));
        }
        let usual = usual_name(&scenario.name);
        // Scenarios start side by side, so it is not left to them which gets a name that several would have.
        let earlier = self.suite.spec.scenarios.iter().take_while(|other| other.name != scenario.name);
        let mut number =
            1 + earlier.filter(|other| other.namespace.name.is_none() && usual_name(&other.name) == usual).count();
        loop {
            let generated = if number == 1 { usual.clone() } else { format!("{usual}-{number}") };
            let mut json = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": wanted.name.as_ref().unwrap_or(&generated), "labels": {"app.kubernetes.io/managed-by": MANAGER}}});
            json_patch::merge(&mut json, &marks);
            let namespace = Object::new(json);
            match self.api.create(&namespace, WriteOptions::default()).await {
                Ok(_) => return Ok((namespace, true)),
                Err(error) if error.code() == Some(422) => return Err(Stop::mistake(error)),
                Err(error) if error.is_forbidden() => {
                    let help = "name one that exists in the scenario's `namespace.name`";
                    return Err(Stop::NotChecked(format!("this user may not create a namespace: {help}")));
                }
                Err(error) if error.code() != Some(409) => {
                    return Err(Stop::refused("its namespace is refused", error));
                }
                Err(_) if wanted.name.is_none() => number += 1,
                Err(_) => return Ok((self.mark(&namespace, &marks).await?, false)),
            }
        }
    }

    async fn mark(&self, namespace: &Object, marks: &Value) -> Result<Object, Stop> {
        match self.api.patch(namespace, marks, WriteOptions::default()).await {
            Err(error) if error.is_forbidden() => {
                Err(Stop::NotChecked(format!("this user may not label the namespace {}", namespace.name())))
            }
            reply => Ok(reply?.object),
        }
    }

    /// Pods are refused until a namespace has its default account.
    pub async fn until_usable(&self, namespace: &str) -> Result<(), Stop> {
        let mut wait = Wait::polling(timeouts().step);
        while self.get_core("ServiceAccount", namespace, "default").await?.is_none() {
            if !wait.again().await {
                return Err(Stop::failed(format!("the namespace {namespace} gets no default ServiceAccount")));
            }
        }
        Ok(())
    }

    /// The objects as they are now, less those that are gone or cannot be read.
    pub async fn refreshed(&self, objects: &[Object]) -> Vec<Object> {
        let mut live = Vec::new();
        for object in objects {
            let Ok(resource) = self.kind(&format!("{}.{}", object.id().kind, object.id().group)).await else {
                continue;
            };
            let found = self.api.get(&resource, object.namespace(), object.name()).await.unwrap_or_default();
            live.extend(found.filter(|found| found.uid() == object.uid()));
        }
        live
    }

    /// Deletes objects, the last first, and waits while the stack's controller is still there to finalize them.
    /// Returns what a finalizer holds all the same.
    pub async fn remove(&self, objects: &[Object], limit: Duration) -> Vec<ObjectId> {
        for object in self.refreshed(objects).await.iter().rev() {
            if !self.runs_pods() && object.has_foreign_finalizer() {
                let _ =
                    self.api.patch(object, &json!({"metadata": {"finalizers": null}}), WriteOptions::default()).await;
            }
            let _ = self.api.delete(object, WriteOptions::default()).await;
        }
        let mut wait = Wait::polling_slowly(timeouts().finalizer.min(limit));
        loop {
            let mut held = self.refreshed(objects).await;
            held.retain(|object| object.is_deleted() && object.has_foreign_finalizer());
            if held.is_empty() || !wait.again().await {
                return held.iter().map(|object| object.id().clone()).collect();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("Iris, in V2!", "shakedown-iris-in-v2")]
    #[case("a scenario with a very long name", "shakedown-a-scenario-with-a-very-l")]
    #[case("模型", "shakedown")]
    fn any_name_gives_a_valid_namespace(#[case] scenario: &str, #[case] expected: &str) {
        assert_eq!(super::usual_name(scenario), expected);
    }
}
