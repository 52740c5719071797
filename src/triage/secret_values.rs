//! The values that a chart puts into its Secrets and nowhere else, in whatever shape.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::model::{Objects, diff::WITHHELD};

/// A shorter one turns up anywhere.
const SHORTEST: usize = 4;

pub struct SecretValues {
    of_secrets: String,
    of_others: String,
}

impl SecretValues {
    pub fn of(objects: &Objects) -> Self {
        let secrets = || objects.of_kind("Secret");
        let decoded = secrets()
            .flat_map(|secret| secret.at("/data").entries())
            .filter_map(|(_, value)| BASE64_STANDARD.decode(value.text()).ok());
        let plain = secrets()
            .flat_map(|secret| secret.at("/stringData").entries())
            .map(|(_, value)| value.str().map_or(value.value.to_string(), Into::into));
        let of_secrets: String =
            decoded.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain(plain).collect();
        let others = objects
            .iter()
            .filter(|object| !of_secrets.is_empty() && !object.is("Secret") && !object.is("CustomResourceDefinition"));
        Self { of_others: others.map(|object| object.json().to_string()).collect(), of_secrets }
    }

    pub fn has(&self, text: &str) -> bool {
        let as_float = text.parse().ok().and_then(as_go_prints);
        let mut forms = text.lines().map(str::trim).map(String::from).chain(as_float);
        forms.any(|form| form.len() >= SHORTEST && self.of_secrets.contains(&form) && !self.of_others.contains(&form))
    }

    /// Tells whether it changed anything.
    pub fn redact(&self, value: &mut Value) -> bool {
        match value {
            Value::Array(items) => items.iter_mut().fold(false, |any, item| self.redact(item) | any),
            Value::Object(map) => map.values_mut().fold(false, |any, item| self.redact(item) | any),
            Value::String(text) if self.has(text) => std::mem::replace(value, WITHHELD.into()).is_string(),
            Value::Number(number) if self.has(&number.to_string()) => std::mem::replace(value, 0.into()).is_number(),
            _ => false,
        }
    }
}

/// Helm reads each number as a float, and Go prints a large or a small one with an exponent of two digits or more.
fn as_go_prints(number: f64) -> Option<String> {
    let text = format!("{number:e}");
    let (digits, exponent) = text.split_once('e')?;
    Some(format!("{digits}e{:+03}", exponent.parse::<i32>().ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::check::fixtures;

    #[test]
    fn a_part_of_a_secret_is_one_unless_other_objects_show_it() {
        let stack = fixtures::named(
            "v1",
            "Secret",
            "stringData: {a: 'u:robot-7@mail pin=1.2345678e+07 card=1.2345678901e+10'}",
        ) + &fixtures::named("v1", "ConfigMap", "data: {a: mail}");
        let mut values = json!({"login": "robot-7", "host": "mail", "pin": 12345678, "card": 12345678901_u64});
        assert!(SecretValues::of(&fixtures::objects(&stack)).redact(&mut values));
        assert_eq!(values, json!({"login": WITHHELD, "host": "mail", "pin": 0, "card": 0}));
    }
}
