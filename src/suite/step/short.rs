//! The short forms of a step: `apply: iris.yaml` for `apply: {file: iris.yaml}`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, Error},
};
use serde_json::{Value, json};

/// A step's keys, which may also be written as one text.
pub trait Shorthand: DeserializeOwned + JsonSchema {
    /// What the text is.
    const TEXT: &'static str;
    /// Whether a Kubernetes object may stand in place of `{resource: OBJECT}`.
    const OBJECT: bool = false;

    fn from_text(text: String) -> Self;
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Short<T>(pub T);

impl<'de, T: Shorthand> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let keys = match Value::deserialize(deserializer)? {
            Value::String(text) => return Ok(Self(T::from_text(text))),
            Value::Object(object) if T::OBJECT && object.contains_key("kind") => json!({"resource": object}),
            keys @ Value::Object(_) => keys,
            _ => return Err(D::Error::custom(format_args!("expected {} or a map", T::TEXT))),
        };
        serde_path_to_error::deserialize(keys).map(Self).map_err(D::Error::custom)
    }
}

impl<T: Shorthand> JsonSchema for Short<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut forms = vec![json_schema!({"type": "string", "description": T::TEXT}), generator.subschema_for::<T>()];
        if T::OBJECT {
            forms.push(json_schema!({"type": "object", "required": ["kind"], "description": "a Kubernetes object"}));
        }
        json_schema!({"anyOf": forms})
    }
}
