//! A suite's scenarios, and the gateway through which their requests go.

use std::{collections::BTreeMap, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::{Map, Value};

use super::{Condition, Step, Timeout};
use crate::model::{Origin, Source};

/// For the schema only: one of a suite's `scenarios`.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "an entry is read as the scenarios that it stands for")]
pub enum ScenarioEntry {
    /// A file with `kind: Scenario` and a scenario's keys, or a folder of such files.
    File(String),
    Inline(Box<Scenario>),
}

/// Steps that show that the stack does its job. Scenarios run side by side, each in a namespace of its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Scenario {
    /// Names the scenario in reports, and is what `--filter` searches.
    pub name: String,
    /// Words by which `--tag` selects it.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The namespace of objects that name none; `${namespace}` in steps.
    #[serde(default)]
    pub namespace: ScenarioNamespace,
    /// Runs alone, after those that run side by side.
    #[serde(default)]
    pub serial: bool,
    /// The scenario runs only if this CEL expression holds.
    pub when: Option<Condition>,
    /// How long all of its steps may take together.
    pub timeout: Option<Timeout>,
    /// The scenario runs once for each of these rows. A row's values are `${params.NAME}`, and in CEL `params.NAME`.
    #[serde(default)]
    pub parameters: Vec<Map<String, Value>>,
    /// Steps that run on the previous release. Their objects must survive the upgrade.
    #[serde(default)]
    pub before_upgrade: Vec<Step>,
    /// Run in order until one fails. The trailing read-only ones are repeated around the second install, and while the stack is shaken.
    pub steps: Vec<Step>,
    /// Steps that run after the others, each of them whatever has failed.
    #[serde(default)]
    pub finally: Vec<Step>,
    /// Its file, and its place there.
    #[serde(skip)]
    pub home: Option<(Arc<Origin>, String)>,
}

impl Scenario {
    pub fn source_at(&self, pointer: &str) -> Option<Source> {
        let (origin, own) = self.home.as_ref()?;
        origin.source_at(&format!("{own}{pointer}"))
    }

    pub fn file(&self) -> Option<&str> {
        Some(&self.home.as_ref()?.0.files.first()?.name)
    }

    /// Its own row of parameters.
    pub fn params(&self) -> Value {
        self.parameters.first().cloned().unwrap_or_default().into()
    }

    /// Its lists of steps with their keys, in the order in which they run.
    pub fn lists(&self) -> [(&'static str, &[Step]); 3] {
        [("beforeUpgrade", &self.before_upgrade), ("steps", &self.steps), ("finally", &self.finally)]
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.lists().into_iter().flat_map(|(_, steps)| steps)
    }

    pub fn all_steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.before_upgrade.iter_mut().chain(&mut self.steps).chain(&mut self.finally)
    }
}

/// The namespace in which a scenario runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ScenarioNamespace {
    /// Use this namespace, made if it is missing, instead of one with a generated name.
    pub name: Option<String>,
    /// Labels to put on it.
    pub labels: BTreeMap<String, String>,
    /// Annotations to put on it.
    pub annotations: BTreeMap<String, String>,
    /// Its OpenShift UID range, such as 1000720000/10000.
    pub uid_range: Option<String>,
}

/// The stack's front door. Requests to a `target` go here, with the host of the target's `status.url`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gateway {
    /// Its Service, as NAMESPACE/NAME.
    pub service: String,
    /// The Service's port, by number or name. Default: its only port, else 80.
    pub port: Option<Port>,
    /// The Service's port for gRPC, if that is another.
    pub grpc_port: Option<Port>,
    /// Connect to that port's nodePort, as a client outside the cluster would, instead of to one of its pods.
    #[serde(default)]
    pub node_port: bool,
    /// Speak TLS to it. Its certificate is not verified.
    #[serde(default)]
    pub tls: bool,
}

/// A port of a Service, by number or by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value", into = "String")]
#[schemars(extend("type" = ["integer", "string"]))]
pub enum Port {
    Number(u16),
    Name(String),
}

impl TryFrom<serde_json::Value> for Port {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            _ if value.is_string() && text.contains(|c: char| c.is_ascii_alphabetic()) => Ok(Self::Name(text)),
            _ => Err(format!("`{text}` is not a port: write a number from 1 to 65535, or a port's name")),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl From<Port> for String {
    fn from(port: Port) -> Self {
        port.to_string()
    }
}
