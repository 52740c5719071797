//! The keys of the steps that act on Kubernetes objects.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::short::Shorthand;
use crate::suite::{Condition, Timeout};

/// Where a step's objects are written.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub file: Option<&'a Path>,
    pub resource: Option<&'a Map<String, Value>>,
    pub substitute: bool,
}

/// Declares a step that takes a file or an inline object, and more keys. serde's `flatten` would spoil its errors.
macro_rules! object_step {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields, default)]
        pub struct $name {
            /// A YAML file of one or more objects, relative to the suite.
            pub file: Option<PathBuf>,
            /// One object, inline. It needs `apiVersion` only where its kind is ambiguous.
            pub resource: Option<Map<String, Value>>,
            /// Fill in variables in the file. Off by default, since manifests hold shell text.
            pub substitute: bool,
            $($fields)*
        }

        impl $name {
            pub fn subject(&self) -> Subject<'_> {
                Subject { file: self.file.as_deref(), resource: self.resource.as_ref(), substitute: self.substitute }
            }

            /// Also takes over the `substitute` that was written beside the step's kind.
            pub(super) fn validate(&mut self, substitute: bool) -> Result<(), &'static str> {
                self.substitute |= substitute;
                match (&self.file, &self.resource) {
                    (Some(_), None) => Ok(()),
                    (None, Some(object)) if object.get("kind").is_some_and(Value::is_string) => Ok(()),
                    (None, Some(_)) => Err("`resource` needs a `kind`"),
                    _ => Err("give either `file` or `resource`"),
                }
            }
        }

        impl Shorthand for $name {
            const TEXT: &'static str = "a file's name";
            const OBJECT: bool = true;

            fn from_text(file: String) -> Self {
                Self { file: Some(file.into()), ..Self::default() }
            }
        }
    };
}

object_step! {
    /// Objects in a file, or one inline.
    Objects {}
}

object_step! {
    /// Fields to merge into objects.
    Patch {
        /// Send them to this subresource, such as `scale`, `status` or `resize`.
        pub subresource: Option<String>,
    }
}

object_step! {
    /// Objects to delete.
    Delete {
        /// Delete all of the kind, in the namespace, that have these labels.
        pub selector: Option<Selector>,
    }
}

object_step! {
    /// What objects must come to look like. Maps are subsets, and lists mean "contains".
    Assert {
        /// Look only at objects with these labels.
        pub selector: Option<Selector>,
        /// Exactly this many must match; 0 means that none may. Default: at least one.
        pub count: Option<usize>,
        /// A CEL expression over `object` that must hold too.
        pub that: Option<Condition>,
        /// With `false`, a status counts even if its `observedGeneration` is behind the object's generation.
        pub fresh: Option<bool>,
        /// Once it holds, it must go on holding for this long.
        pub consistently: Option<Timeout>,
    }
}

object_step! {
    /// Objects that must be refused. They are sent as a dry run, so that nothing is made if they are not.
    Reject {
        /// Text that the refusal must contain.
        pub message: Option<String>,
        /// Send them as this ServiceAccount, written as NAME or NAMESPACE/NAME. A refusal by RBAC then counts.
        #[serde(rename = "as")]
        pub account: Option<String>,
        /// Send them as this user. A refusal by RBAC then counts.
        pub as_user: Option<String>,
        /// That user's groups.
        pub as_groups: Vec<String>,
    }
}

/// A label selector: a map of labels, or text as `kubectl -l` takes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(extend("type" = ["string", "object"]))]
pub struct Selector(pub String);

impl TryFrom<Value> for Selector {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let term = |(key, value): (&String, &Value)| match value {
            Value::String(text) => Ok(format!("{key}={text}")),
            Value::Number(_) | Value::Bool(_) => Ok(format!("{key}={value}")),
            _ => Err("a selector's values are plain text; write expressions as one text, such as `tier in (a, b)`"),
        };
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Object(labels) => Ok(Self(labels.iter().map(term).collect::<Result<Vec<_>, _>>()?.join(","))),
            _ => Err("a selector is a map of labels, or text such as `app=web`"),
        }
    }
}
