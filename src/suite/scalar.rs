//! Values that a suite writes as one string.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A duration such as 90s or 5m.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl Timeout {
    /// Longer than any run, and short enough to add to a clock without overflow.
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
}

impl std::str::FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = humantime::parse_duration(text);
        let duration = duration.map_err(|_| format!("`{text}` is not a duration: write it like 90s or 5m"))?;
        Ok(Self(duration.min(Self::LONGEST)))
    }
}

impl TryFrom<String> for Timeout {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        humantime::format_duration(timeout.0).to_string()
    }
}

/// A CEL expression that is true or false.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    pub text: String,
    program: Arc<cel::Program>,
}

#[derive(Debug, thiserror::Error)]
#[error("`{text}` cannot be evaluated: {cause}")]
pub struct ConditionError {
    text: String,
    cause: String,
}

impl Condition {
    /// Evaluates the expression. Each key of `variables` is a variable.
    pub fn holds(&self, variables: &Value) -> Result<bool, ConditionError> {
        self.evaluate(variables)?.as_bool().ok_or_else(|| self.error("it is neither true nor false"))
    }

    pub fn evaluate(&self, variables: &Value) -> Result<Value, ConditionError> {
        let mut context = cel::Context::default();
        for (name, value) in variables.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        self.program.execute(&context).map_err(|cause| self.error(cause))?.json().map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: impl ToString) -> ConditionError {
        ConditionError { text: self.text.clone(), cause: cause.to_string() }
    }

    /// The variables that it must be given: not the names of types, nor those that a macro such as `all` binds.
    pub fn variables(&self) -> Vec<String> {
        const TYPES: [&str; 11] =
            ["bool", "bytes", "double", "google", "int", "list", "map", "null_type", "string", "type", "uint"];
        static BOUND: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)\s*,")
                .expect("a valid pattern")
        });
        let is_bound = |name: &str| BOUND.captures_iter(&self.text).any(|found| &found[1] == name);
        let references = self.program.references();
        let free = references
            .variables()
            .into_iter()
            .filter(|name| !name.starts_with('@') && !TYPES.contains(name) && !is_bound(name));
        let mut free: Vec<_> = free.map(str::to_owned).collect();
        free.sort();
        free
    }

    /// The keys that it takes for granted in one of its variables, as in `vars.size`.
    pub fn keys_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|([\w.]+?)\.(\w+)(\s*\()?"#).expect("a valid pattern")
        });
        let is_asked_first =
            self.text.contains(&format!("has({variable}.")) || self.text.contains(&format!(" in {variable}"));
        let keys =
            KEY.captures_iter(&self.text).filter(move |found| found.get(1).is_some_and(|it| it.as_str() == variable));
        keys.filter(move |found| found.get(3).is_none() && !is_asked_first)
            .filter_map(|found| Some(found.get(2)?.as_str()))
    }
}

/// Kubernetes gives whole numbers the type `int`; serde would make most of them `uint`.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Into::into),
        Value::String(text) => text.clone().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), to_cel(value)))
            .collect::<std::collections::HashMap<_, _>>()
            .into(),
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let program = cel::Program::compile(&text).map_err(|errors| format!("not a CEL expression: {errors}"))?;
        Ok(Self { text, program: Arc::new(program) })
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.text
    }
}

/// A CEL expression with any value.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Expression(#[schemars(with = "String")] pub Condition);

/// For the schema only: what is read as text need not be quoted.
#[derive(JsonSchema)]
#[schemars(description = "Read as it is written.", extend("type" = ["string", "number", "boolean"]))]
pub struct Word;
