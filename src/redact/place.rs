//! What a value in a JSON document is, by the way that leads to it.

use serde_json::{Map, Value};

use super::names::{Sign, is_setting, sign};
use crate::model::Field;

/// Maps whose keys are the user's, so that a `name` or a `key` in them is one value among others.
const FREE_MAPS: [&str; 9] = ["annotations", "binaryData", "data", "env", "headers", "labels", "matrix", "set", "vars"];
/// Fields of reports and evidence that hold the harness's own words, sums and times.
const OWN_WORDS: [&str; 25] = [
    "apply",
    "baselined",
    "check",
    "depth",
    "failOn",
    "file",
    "fingerprint",
    "id",
    "installer",
    "kind",
    "kubernetes",
    "last",
    "now",
    "outcome",
    "phase",
    "presence",
    "profile",
    "protocol",
    "provider",
    "workaround",
    "severity",
    "sha256",
    "status",
    "topic",
    "verdict",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Text,
    /// Schemas and bookkeeping, which are large and hold no values, and the harness's own words.
    Fixed,
    /// A name, a key, an image or a port. It is never changed, and nor is any part of it elsewhere.
    Name,
    /// Names, at any depth.
    Selector,
    Secret {
        is_encoded: bool,
        sign: Option<Sign>,
        is_setting: bool,
    },
    Credential(Sign),
    /// One word of a command line, which may be `--flag=` and all that follows.
    Argument,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub role: Role,
    /// In a Kubernetes object, which must keep its meaning, fewer values are searched for.
    pub is_in_object: bool,
    /// What a cluster says teaches nothing.
    pub is_said: bool,
    has_free_keys: bool,
}

pub fn is_object(map: &Map<String, Value>) -> bool {
    map.get("kind").is_some_and(Value::is_string) && map.get("metadata").is_some_and(Value::is_object)
}

impl Place {
    pub fn entry(self, map: &Map<String, Value>, key: &str) -> Self {
        let text = |key: &str| map.get(key).and_then(Value::as_str).unwrap_or_default();
        let has = |keys: &[&str]| keys.iter().any(|key| map.contains_key(*key));
        let is_in_object = self.is_in_object || is_object(map);
        let is_scalar = map.get(key).is_some_and(|value| !value.is_object() && !value.is_array());
        let by = |name: &str| match sign(name) {
            Some(Sign::Weak | Sign::Faint) if has(&["secretName", "remoteRef"]) => Role::Name,
            sign => sign.map_or(Role::Text, Role::Credential),
        };
        let role = match key {
            _ if matches!(self.role, Role::Fixed | Role::Selector) => self.role,
            _ if let Role::Secret { is_encoded, .. } = self.role => {
                Role::Secret { is_encoded, sign: sign(key), is_setting: is_setting(key) }
            }
            // Any other key too, since a misspelt `stringData` holds the same.
            _ if text("kind") == "Secret"
                && (is_object(map) || has(&["data", "stringData"]))
                && !text("apiVersion").contains('/')
                && !matches!(key, "apiVersion" | "kind" | "metadata" | "type" | "immutable") =>
            {
                Role::Secret { is_encoded: key == "data", sign: None, is_setting: false }
            }
            _ if self.has_free_keys => by(key),
            "openAPIV3Schema" | "managedFields" => Role::Fixed,
            "origin" if !is_in_object => Role::Fixed,
            _ if !is_in_object && OWN_WORDS.contains(&key) && (is_scalar || key == "baselined") => Role::Fixed,
            "value" if matches!(self.role, Role::Credential(_)) => self.role,
            "value" => by(text("name")),
            "before" | "after" => by(&Field::unescape(text("path").rsplit('/').next().unwrap_or_default())),
            "matchLabels" | "matchExpressions" | "selector" | "nodeSelector" => Role::Selector,
            "args" | "command" if !is_scalar => Role::Argument,
            "key" if has(&["name", "operator", "path", "effect"]) => Role::Name,
            "name" | "namespace" | "group" if is_in_object || has(&["kind"]) => Role::Name,
            "apiVersion" | "kind" | "image" | "port" => Role::Name,
            _ if is_in_object
                && ["Name", "Namespace", "Port", "Policy", "mountPath"].iter().any(|end| key.ends_with(end)) =>
            {
                Role::Name
            }
            _ => by(key),
        };
        let is_said = self.is_said || (is_object(map) && (key == "status" || text("kind") == "Event"));
        Self { role, is_in_object, is_said, has_free_keys: FREE_MAPS.contains(&key) }
    }

    /// The place of a list's item, which may be the value of the flag before it.
    pub fn item(self, previous: Option<&Value>, item: &Value) -> Self {
        let flag = previous.and_then(Value::as_str).filter(|flag| flag.starts_with('-') && !flag.contains('='));
        let role = match flag.and_then(sign).filter(|_| !item.as_str().is_some_and(|item| item.starts_with('-'))) {
            _ if matches!(self.role, Role::Fixed | Role::Selector | Role::Secret { .. }) => self.role,
            Some(sign) => Role::Credential(sign),
            None if matches!(self.role, Role::Argument | Role::Credential(Sign::Strong)) => self.role,
            None => Role::Text,
        };
        Self { role, has_free_keys: false, ..self }
    }
}

/// Where the value begins, if a whole argument assigns a credential: it may then hold spaces.
pub fn assigned(argument: &str) -> Option<(usize, Sign)> {
    let argument_end = argument.strip_prefix("--set=").unwrap_or(argument);
    let (name, value) = argument_end.split_once('=')?;
    let is_script = value.contains('\n') || name.contains(char::is_whitespace);
    // `PASSWORD=x ./run` is a line of shell.
    let is_shell = !name.contains(char::is_lowercase) && value.contains(' ');
    let sign = sign(name).filter(|sign| !is_script && !is_shell && sign.fits(value))?;
    Some((argument.len() - value.len(), sign))
}
