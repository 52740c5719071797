//! A cursor into an object that remembers the way it came, so that a finding can point at its line.

use serde::Deserialize;
use serde_json::Value;

use super::{Object, Source};

/// A place in an object. Stepping into what is absent gives an absent field, never an error: the
/// objects are the user's, of any API version, and may be malformed.
#[derive(Clone, Debug)]
pub struct Field<'a> {
    pub object: &'a Object,
    /// A JSON pointer.
    pub pointer: String,
    /// `Null` where the field is absent.
    pub value: &'a Value,
}

impl Object {
    /// The field at a JSON pointer. It need not exist.
    pub fn at(&self, pointer: &str) -> Field<'_> {
        Field { object: self, pointer: String::new(), value: self.json() }.at(pointer)
    }
}

impl<'a> Field<'a> {
    /// One key of a JSON pointer.
    pub fn escape(key: &str) -> String {
        key.replace('~', "~0").replace('/', "~1")
    }

    /// The key that one step of a JSON pointer stands for.
    pub fn unescape(step: &str) -> String {
        step.replace("~1", "/").replace("~0", "~")
    }

    fn step(&self, key: &str, value: &'a Value) -> Self {
        let escaped = key.bytes().any(|byte| matches!(byte, b'~' | b'/')).then(|| Self::escape(key));
        Self { object: self.object, pointer: [&self.pointer, "/", escaped.as_deref().unwrap_or(key)].concat(), value }
    }

    pub fn get(&self, key: &str) -> Self {
        self.step(key, &self.value[key])
    }

    /// Follows a JSON pointer from here.
    pub fn at(&self, pointer: &str) -> Self {
        // `Value::pointer` copies each key twice to unescape it.
        let step = |value: &'a Value, key: &str| match value {
            Value::Object(map) if !key.contains('~') => map.get(key),
            other => other.pointer(&format!("/{key}")),
        };
        let value = pointer.split('/').skip(1).try_fold(self.value, step).unwrap_or(&Value::Null);
        Self { object: self.object, pointer: [&self.pointer, pointer].concat(), value }
    }

    /// This field if it exists, else the other.
    pub fn or(self, other: Self) -> Self {
        if self.exists() || !other.exists() { self } else { other }
    }

    pub fn items(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let list = self.clone();
        let items = self.value.as_array().into_iter().flatten().enumerate();
        items.map(move |(index, value)| list.step(&index.to_string(), value))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Field<'a>)> + use<'a> {
        let map = self.clone();
        self.value.as_object().into_iter().flatten().map(move |(key, value)| (key.as_str(), map.step(key, value)))
    }

    /// The strings of a list.
    pub fn strings(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.value.as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn exists(&self) -> bool {
        !self.value.is_null()
    }

    pub fn str(&self) -> Option<&'a str> {
        self.value.as_str()
    }

    /// The string here, or an empty one.
    pub fn text(&self) -> &'a str {
        self.str().unwrap_or_default()
    }

    pub fn int(&self) -> Option<i64> {
        self.value.as_i64()
    }

    pub fn bool(&self) -> Option<bool> {
        self.value.as_bool()
    }

    /// The value as a Kubernetes type, if it has that shape.
    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        T::deserialize(self.value).ok()
    }

    pub fn source(&self) -> Option<Source> {
        self.object.source_at(&self.pointer)
    }
}
