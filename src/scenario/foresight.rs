//! What the steps would do to the objects that a cluster of the user's has already.

use serde_json::{Value, json};

use super::{
    context::World,
    error::{ScenarioError, Stop},
    load,
};
use crate::{
    client::WriteOptions,
    suite::{Condition, Scenario, Step, step::Action},
};

/// Stands for a namespace that the harness will make, and in which nothing can be yet.
const NEW: &str = "shakedown-not-yet-made";

impl World<'_> {
    /// Sends the steps' writes, for a guard that only rehearses. What cannot be told yet is left to the step's turn.
    pub async fn foresee(&self, scenarios: impl Iterator<Item = &Scenario>) -> Result<(), ScenarioError> {
        let mut outcomes = Vec::new();
        for step in &self.suite.spec.setup {
            outcomes.push(self.rehearse(step, "default", Value::Null).await);
        }
        for scenario in scenarios.filter(|scenario| self.may_hold(scenario.when.as_ref())) {
            if scenario.namespace.name.is_some() {
                outcomes.push(self.open_namespace(scenario).await.map(drop));
            }
            for step in scenario.all_steps() {
                outcomes.push(
                    self.rehearse(step, scenario.namespace.name.as_deref().unwrap_or(NEW), scenario.params()).await,
                );
            }
        }
        outcomes.into_iter().try_for_each(|outcome| match outcome {
            Err(Stop::Abort(error @ ScenarioError::Api(_))) => Err(error),
            _ => Ok(()),
        })
    }

    fn may_hold(&self, when: Option<&Condition>) -> bool {
        when.is_none_or(|when| when.holds(&self.suite.variables()).unwrap_or(true))
    }

    async fn rehearse(&self, step: &Step, namespace: &str, params: Value) -> Result<(), Stop> {
        let scope = json!({"params": params, "saved": {}});
        let action = load::fill_step(self.suite, step, namespace, &scope)?.action;
        let is_due = !action.is_read_only() && self.may_hold(step.when.as_ref());
        let Some(subject) = action.subject().filter(|_| is_due) else { return Ok(()) };
        for json in load::written(self.suite, subject, namespace, &scope)? {
            let Ok((resource, object)) = self.place(json, namespace).await else { continue };
            let options = WriteOptions::default();
            // The guard notes each, whatever the reply.
            _ = match &action {
                Action::Patch(step) => self.patch(&object, step.subresource.as_deref()).await.map(drop),
                Action::Delete(step) => {
                    for live in self.to_delete(step, &resource, &object).await? {
                        _ = self.api.delete(&live, options).await;
                    }
                    Ok(())
                }
                _ => self.api.apply(&object, WriteOptions { force: true, ..options }).await.map(drop),
            };
        }
        Ok(())
    }
}
