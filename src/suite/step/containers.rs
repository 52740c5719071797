//! The keys of the steps that read a container's log, and of those that run a program.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Selector, requests::validate_target, short::Shorthand};
use crate::suite::Condition;

/// The keys that `logs` and `exec` share.
#[derive(Clone, Copy)]
pub struct Pods<'a> {
    pub target: Option<&'a str>,
    pub selector: Option<&'a Selector>,
    pub namespace: Option<&'a str>,
}

impl<'a> Pods<'a> {
    pub fn title(self) -> &'a str {
        self.target.or(self.selector.map(|selector| selector.0.as_str())).unwrap_or_default()
    }

    fn validate(self, kind: &str) -> Result<(), String> {
        if self.target.is_some() == self.selector.is_some() {
            return Err(format!("`{kind}` takes either `target` or `selector`"));
        }
        self.target.map_or(Ok(()), validate_target)
    }
}

/// Declares a step that picks pods, and more keys. serde's `flatten` would spoil its errors.
macro_rules! pod_step {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            /// A pod, or a workload or Service that selects pods, as KIND/NAME.
            pub target: Option<String>,
            /// The pods' labels.
            pub selector: Option<Selector>,
            /// Default: the scenario's.
            pub namespace: Option<String>,
            $($fields)*
        }

        impl $name {
            pub fn pods(&self) -> Pods<'_> {
                Pods { target: self.target.as_deref(), selector: self.selector.as_ref(), namespace: self.namespace.as_deref() }
            }
        }
    };
}

pod_step! {
    /// Text that must, or must not, be in the logs of some pods. Give `target` or `selector`.
    Logs {
        /// Default: every container, init containers too.
        pub container: Option<String>,
        /// Text to wait for, within one line.
        pub contains: Option<String>,
        /// Text that no line may have.
        pub not_contains: Option<String>,
    }
}

pod_step! {
    /// A program to run in one of some pods, as `kubectl exec` does. Give `target` or `selector`.
    Exec {
        /// Default: the pod's default container, else its first.
        pub container: Option<String>,
        /// The program and its arguments. No shell reads them.
        pub command: Vec<String>,
        /// The exit code that it must end with. Default: 0.
        pub exit_code: Option<i32>,
        /// Text that its output must contain.
        pub contains: Option<String>,
        /// A CEL expression over `stdout`, `stderr` and `exitCode` that must hold.
        pub that: Option<Condition>,
    }
}

impl Logs {
    pub(super) fn validate(&self) -> Result<(), String> {
        self.pods().validate("logs")?;
        self.contains
            .as_ref()
            .or(self.not_contains.as_ref())
            .map(drop)
            .ok_or("`logs` needs `contains` or `notContains`".into())
    }
}

impl Exec {
    pub(super) fn validate(&self) -> Result<(), String> {
        self.pods().validate("exec")?;
        self.command.first().map(drop).ok_or("the command is empty".into())
    }
}

/// A program to run with KUBECONFIG set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Command {
    /// A command line for `sh`, run in the suite's folder.
    pub run: String,
    /// More environment variables.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// The exit code that it must end with. Default: 0.
    pub exit_code: Option<i32>,
    /// A JUnit file that the program writes. Its test cases are taken into the report.
    pub junit: Option<PathBuf>,
    /// Files and folders below the suite's folder that the program needs. A bundle takes these along, and no others.
    #[serde(default)]
    pub files: Vec<PathBuf>,
}

impl Shorthand for Command {
    const TEXT: &'static str = "a command line";

    fn from_text(run: String) -> Self {
        Self { run, ..Self::default() }
    }
}
