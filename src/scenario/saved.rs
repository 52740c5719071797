//! What CEL may refer to in a step, and the values that steps save for later ones.

use serde_json::{Value, json};

use super::{
    context::{Attempt, Context},
    error::Stop,
};
use crate::suite::{Condition, Step};

impl Context<'_> {
    /// What every expression of the scenario knows, and `more`.
    pub fn scope(&self, more: &Value) -> Value {
        let mut scope = self.variables.clone();
        scope["saved"] = self.history().saved.clone().into();
        more.as_object().into_iter().flatten().for_each(|(name, value)| scope[name] = value.clone());
        scope
    }

    /// Why a step's `that` does not hold of its result.
    pub fn require(&self, that: Option<&Condition>, result: &Value) -> Result<(), String> {
        that.map_or(Ok(()), |that| require(that, &self.scope(result)))
    }

    /// Why a step cannot run: the one that was to save a value for it was skipped, or not checked.
    pub fn lacks_value_for(&self, step: &Step) -> Option<String> {
        let history = self.history();
        step.reads_saved().into_iter().find(|name| !history.saved.contains_key(name)).map(|name| not_saved(&name))
    }
}

/// Why `that` does not hold of these variables.
pub fn require(that: &Condition, scope: &Value) -> Result<(), String> {
    match that.holds(scope) {
        Ok(true) => Ok(()),
        Ok(false) => Err(format!("`{}` is false", that.text)),
        Err(error) => Err(error.to_string()),
    }
}

pub fn not_saved(name: &str) -> String {
    format!("the step that saves `{name}` did not get that far")
}

impl Attempt<'_, '_> {
    pub fn save(&self, step: &Step) -> Result<(), Stop> {
        for (name, expression) in &step.save {
            let value = expression.0.evaluate(&self.context.scope(&self.result));
            let value = value.map_err(|error| Stop::failed(format!("`{name}` cannot be saved: {error}")))?;
            let redactor = &self.world.suite.redactor;
            redactor.learn_json(&json!({name: value}));
            if self.result["object"]["kind"] == "Secret" {
                redactor.learn_json(&self.result["object"]);
            }
            self.context.history().saved.insert(name.clone(), value);
        }
        Ok(())
    }
}
