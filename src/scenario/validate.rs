//! Finding a suite's mistakes before a cluster is started.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    error::{ScenarioError, Stop},
    infer,
    load::written,
};
use crate::{
    manifest::InputError,
    model::Source,
    suite::{Condition, Step, Suite, step::Action},
};

/// Steps that run one after the other.
struct List<'a> {
    steps: &'a [Step],
    source_at: &'a dyn Fn(&str) -> Option<Source>,
    key: &'a str,
}

/// Reads every file that a step names, and holds every expression against the variables that it will have.
pub fn validate(suite: &Suite) -> Result<(), ScenarioError> {
    let mut scope = suite.variables();
    (scope["upgrade"], scope["saved"], scope["params"]) = (false.into(), json!({}), json!({}));
    let setup = List { steps: &suite.spec.setup, source_at: &|pointer| suite.source_at(pointer), key: "setup" };
    setup.read_files(suite, &scope)?;
    setup.check_variables(&mut scope)?;
    // After a command, or under a condition, a file that is missing now may be no mistake.
    let is_generated = suite.spec.setup.iter().any(is_command);
    let mut names = BTreeSet::new();
    for scenario in &suite.spec.scenarios {
        if !names.insert(&scenario.name) {
            let cause = format!("two scenarios are named {}", scenario.name);
            return Err(InputError::at(scenario.source_at("/name"), cause).into());
        }
        let mut scope = scope.clone();
        scope["params"] = scenario.params();
        scenario.when.iter().try_for_each(|when| known(when, &scope, &[], scenario.source_at("/when")))?;
        let mut is_certain = !is_generated && scenario.when.is_none();
        for (key, steps) in scenario.lists() {
            let list = List { steps, source_at: &|pointer| scenario.source_at(pointer), key };
            if is_certain {
                list.read_files(suite, &scope)?;
            }
            is_certain &= !steps.iter().any(is_command);
            list.check_variables(&mut scope)?;
        }
    }
    Ok(())
}

fn is_command(step: &Step) -> bool {
    matches!(step.action, Action::Command(_))
}

impl List<'_> {
    fn source(&self, index: usize, pointer: &str) -> Option<Source> {
        (self.source_at)(&format!("/{}/{index}{pointer}", self.key))
    }

    fn read_files(&self, suite: &Suite, scope: &Value) -> Result<(), ScenarioError> {
        let certain = self.steps.iter().take_while(|step| !is_command(step)).enumerate();
        for (index, step) in certain.filter(|(_, step)| step.when.is_none() && step.reads_saved().is_empty()) {
            let read = match &step.action {
                Action::Infer(step) => infer::prepare(suite, step).map(drop),
                action => {
                    action.subject().map_or(Ok(()), |subject| written(suite, subject, "namespace", scope).map(drop))
                }
            };
            match read {
                Err(Stop::Abort(error)) => return Err(error),
                Err(Stop::Mistake(cause)) => return Err(InputError::at(self.source(index, ""), cause).into()),
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds to `scope` the names that the steps save.
    fn check_variables(&self, scope: &mut Value) -> Result<(), InputError> {
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(name) = step.reads_saved().iter().find(|name| scope["saved"].get(name).is_none()) {
                let cause = format!("unknown variable `saved.{name}`: no earlier step saves it");
                return Err(InputError::at(self.source(index, ""), cause));
            }
            for (pointer, expression, own) in step.expressions() {
                known(expression, scope, own, self.source(index, &pointer))?;
            }
            step.save.keys().for_each(|name| scope["saved"][name] = true.into());
        }
        Ok(())
    }
}

fn known(expression: &Condition, scope: &Value, own: &[&str], source: Option<Source>) -> Result<(), InputError> {
    let names: Vec<_> =
        own.iter().copied().chain(scope.as_object().into_iter().flatten().map(|(name, _)| &**name)).collect();
    if let Some(name) = expression.variables().into_iter().find(|name| !names.contains(&name.as_str())) {
        let error = InputError::at(source, format!("unknown variable `{name}`"));
        return Err(error.help(format!("this expression has {}", names.join(", "))));
    }
    for map in ["vars", "params", "saved"] {
        if let Some(key) = expression.keys_of(map).find(|key| scope[map].get(key).is_none()) {
            return Err(InputError::at(source, format!("unknown variable `{map}.{key}`")));
        }
    }
    Ok(())
}
