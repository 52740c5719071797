//! One step of a scenario: which kind it is, and the keys that all kinds share.

mod containers;
mod objects;
mod requests;
mod short;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::short::Short;
pub use self::{
    containers::{Command, Exec, Logs, Pods},
    objects::{Assert, Delete, Objects, Patch, Reject, Selector, Subject},
    requests::{Address, Http, Infer, Load, Route},
};
use super::{Condition, Expression, Timeout, vars};

/// One thing to do or to see. It has exactly one of the keys from `apply` to `command`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "StepKeys", into = "StepKeys")]
pub struct Step {
    pub name: Option<String>,
    pub timeout: Option<Timeout>,
    pub when: Option<Condition>,
    pub save: BTreeMap<String, Expression>,
    pub action: Action,
}

impl Step {
    /// Each of its CEL expressions, with a pointer to it and the variables that it has beyond the scenario's.
    pub fn expressions(&self) -> Vec<(String, &Condition, &'static [&'static str])> {
        let (key, that, load) = match &self.action {
            Action::Assert(step) => ("assert", step.that.as_ref(), None),
            Action::Http(step) => ("http", step.that.as_ref(), step.load.as_ref()),
            Action::Infer(step) => ("infer", None, step.load.as_ref()),
            Action::Exec(step) => ("exec", step.that.as_ref(), None),
            _ => ("", None, None),
        };
        let (result, of_load) = (self.action.result(), load.and_then(|load| load.that.as_ref()));
        let own = [
            ("/when".into(), self.when.as_ref(), &[][..]),
            (format!("/{key}/that"), that, result),
            (format!("/{key}/load/that"), of_load, Load::VARIABLES),
        ];
        let saved = self.save.iter().map(|(name, value)| (format!("/save/{name}"), Some(&value.0), result));
        own.into_iter()
            .chain(saved)
            .filter_map(|(pointer, expression, own)| Some((pointer, expression?, own)))
            .collect()
    }

    /// The saved values that it needs.
    pub fn reads_saved(&self) -> BTreeSet<String> {
        let in_cel = self.expressions().into_iter().flat_map(|(_, expression, _)| expression.keys_of("saved"));
        in_cel.map(str::to_owned).chain(vars::saved_in(&serde_json::json!(self).to_string())).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Action {
    Apply(Objects),
    Patch(Patch),
    Delete(Delete),
    Assert(Assert),
    Reject(Reject),
    Http(Http),
    Infer(Infer),
    Logs(Logs),
    Exec(Exec),
    Command(Command),
}

impl Action {
    /// The variables in which `save` and `that` find what came of it.
    fn result(&self) -> &'static [&'static str] {
        match self {
            Self::Apply(_) | Self::Patch(_) => &["object"],
            Self::Assert(_) => &["object", "self"],
            Self::Delete(_) => &[],
            Self::Reject(_) => &["message"],
            Self::Http(_) => &["status", "headers", "body", "json"],
            Self::Infer(_) => &["outputs"],
            Self::Logs(_) => &["line"],
            Self::Exec(_) | Self::Command(_) => &["stdout", "stderr", "exitCode"],
        }
    }

    /// The objects of a step that acts on objects.
    pub fn subject(&self) -> Option<Subject<'_>> {
        match self {
            Self::Apply(step) => Some(step.subject()),
            Self::Patch(step) => Some(step.subject()),
            Self::Delete(step) => Some(step.subject()),
            Self::Assert(step) => Some(step.subject()),
            Self::Reject(step) => Some(step.subject()),
            Self::Http(_) | Self::Infer(_) | Self::Logs(_) | Self::Exec(_) | Self::Command(_) => None,
        }
    }

    /// The file that it reads, relative to the suite.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Infer(step) => step.input.as_str().filter(|input| !input.starts_with("${saved.")).map(Path::new),
            _ => self.subject()?.file,
        }
    }

    /// Has it read another file instead.
    pub fn set_file(&mut self, path: &str) {
        match self {
            Self::Apply(step) => step.file = Some(path.into()),
            Self::Patch(step) => step.file = Some(path.into()),
            Self::Delete(step) => step.file = Some(path.into()),
            Self::Assert(step) => step.file = Some(path.into()),
            Self::Reject(step) => step.file = Some(path.into()),
            Self::Infer(step) => step.input = path.into(),
            Self::Http(_) | Self::Logs(_) | Self::Exec(_) | Self::Command(_) => {}
        }
    }

    /// Whether doing it again changes nothing in the cluster.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Assert(_) | Self::Reject(_) | Self::Infer(_) | Self::Logs(_) => true,
            Self::Http(http) => http.method().is_safe(),
            Self::Apply(_) | Self::Patch(_) | Self::Delete(_) | Self::Exec(_) | Self::Command(_) => false,
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(inline)]
struct StepKeys {
    /// What reports call the step. Default: its kind and subject.
    name: Option<String>,
    /// How long the step may take. Default: 5m for `assert`, `logs` and `eventually`; 30m for `command`; else 1m.
    timeout: Option<Timeout>,
    /// The step runs only if this CEL expression holds.
    when: Option<Condition>,
    /// Values for later steps, each a CEL expression over this step's result. They are `${saved.NAME}`, and in CEL `saved.NAME`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    save: BTreeMap<String, Expression>,
    /// Fill in variables in the step's file. Off by default, since manifests hold shell text.
    #[serde(default)]
    substitute: bool,
    /// Creates or updates objects, by server-side apply.
    apply: Option<Short<Objects>>,
    /// Merges some fields into objects that exist, as `kubectl patch` does. A null removes a field.
    patch: Option<Short<Patch>>,
    /// Deletes objects, and waits until they are gone.
    delete: Option<Short<Delete>>,
    /// Waits until objects match.
    assert: Option<Short<Assert>>,
    /// Expects the API server or a webhook to refuse objects.
    reject: Option<Short<Reject>>,
    /// Sends an HTTP request.
    http: Option<Short<Http>>,
    /// Sends one input to a model in each protocol, and checks the answers and the protocols' duties.
    infer: Option<Infer>,
    /// Waits for text in a container's log, or makes sure that it is not there.
    logs: Option<Logs>,
    /// Runs a program in a container.
    exec: Option<Exec>,
    /// Runs a program with KUBECONFIG set.
    command: Option<Short<Command>>,
}

impl TryFrom<StepKeys> for Step {
    type Error = String;

    fn try_from(keys: StepKeys) -> Result<Self, String> {
        let actions = [
            keys.apply.map(|short| Action::Apply(short.0)),
            keys.patch.map(|short| Action::Patch(short.0)),
            keys.delete.map(|short| Action::Delete(short.0)),
            keys.assert.map(|short| Action::Assert(short.0)),
            keys.reject.map(|short| Action::Reject(short.0)),
            keys.http.map(|short| Action::Http(short.0)),
            keys.infer.map(Action::Infer),
            keys.logs.map(Action::Logs),
            keys.exec.map(Action::Exec),
            keys.command.map(|short| Action::Command(short.0)),
        ];
        let mut actions = actions.into_iter().flatten();
        let (Some(mut action), None) = (actions.next(), actions.next()) else {
            return Err(
                "a step has exactly one of apply, patch, delete, assert, reject, http, infer, logs, exec and command"
                    .into(),
            );
        };
        let is_name = |name: &&String| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(name) = keys.save.keys().find(|name| !is_name(name)) {
            return Err(format!("`{name}` cannot be saved: a name is a letter, and then letters, digits and `_`"));
        }
        match &mut action {
            Action::Apply(step) => step.validate(keys.substitute)?,
            Action::Patch(step) => step.validate(keys.substitute)?,
            Action::Delete(step) => step.validate(keys.substitute)?,
            Action::Assert(step) => step.validate(keys.substitute)?,
            Action::Reject(step) => step.validate(keys.substitute)?,
            _ if keys.substitute => return Err("`substitute` is for steps that read objects from a file".into()),
            Action::Http(step) => step.validate()?,
            Action::Infer(step) => step.validate()?,
            Action::Logs(step) => step.validate()?,
            Action::Exec(step) => step.validate()?,
            Action::Command(step) if step.run.trim().is_empty() => return Err("the command is empty".into()),
            Action::Command(_) => {}
        }
        match &action {
            Action::Delete(Delete { selector: Some(Selector(labels)), .. }) if labels.trim().is_empty() => {
                return Err("an empty `selector` selects every object".into());
            }
            Action::Reject(step) if step.account.is_some() && step.as_user.is_some() => {
                return Err("give either `as` or `asUser`".into());
            }
            Action::Reject(step) if step.as_user.is_none() && !step.as_groups.is_empty() => {
                return Err("`asGroups` needs `asUser`".into());
            }
            _ => {}
        }
        Ok(Self { name: keys.name, timeout: keys.timeout, when: keys.when, save: keys.save, action })
    }
}

impl From<Step> for StepKeys {
    fn from(step: Step) -> Self {
        let mut keys =
            Self { name: step.name, timeout: step.timeout, when: step.when, save: step.save, ..Self::default() };
        match step.action {
            Action::Apply(action) => keys.apply = Some(Short(action)),
            Action::Patch(action) => keys.patch = Some(Short(action)),
            Action::Delete(action) => keys.delete = Some(Short(action)),
            Action::Assert(action) => keys.assert = Some(Short(action)),
            Action::Reject(action) => keys.reject = Some(Short(action)),
            Action::Http(action) => keys.http = Some(Short(action)),
            Action::Infer(action) => keys.infer = Some(action),
            Action::Logs(action) => keys.logs = Some(action),
            Action::Exec(action) => keys.exec = Some(action),
            Action::Command(action) => keys.command = Some(Short(action)),
        }
        keys
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn parse(yaml: &str) -> Result<Step, String> {
        let value: serde_json::Value = serde_saphyr::from_str(yaml).unwrap();
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    #[rstest]
    #[case("apply: iris.yaml", false)]
    #[case("{apply: iris.yaml, substitute: true, timeout: 3s}", false)]
    #[case("apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", false)]
    #[case("patch: {resource: {kind: Deployment, metadata: {name: a}}}", false)]
    #[case("assert: {resource: {kind: Pod}, selector: {app: a}, count: 0}", true)]
    #[case("reject: {file: bad.yaml, message: is required}", true)]
    #[case("http: http://${gateway}/healthz", true)]
    #[case("http: {service: web, port: 80, body: {a: 1}}", false)]
    #[case("infer: {target: InferenceService/iris, protocols: [v1, v2-binary], input: iris.json, expect: [1]}", true)]
    #[case("logs: {selector: app=a, contains: ready}", true)]
    #[case("command: pytest", false)]
    #[case("{exec: {target: Pod/a, command: [id, -u], exitCode: 1}, save: {uid: int(stdout)}}", false)]
    #[case("http: {url: '${saved.url}', load: {requests: 20, that: latencyMs.p99 < 500}}", true)]
    fn steps_survive_a_round_trip(#[case] yaml: &str, #[case] read_only: bool) {
        let written = serde_json::to_value(parse(yaml).unwrap()).unwrap();
        let again: Step = serde_json::from_value(written.clone()).unwrap();
        assert_eq!(again.action.is_read_only(), read_only);
        assert_eq!(serde_json::to_value(again).unwrap(), written);
    }

    #[rstest]
    #[case("timeout: 3s", "exactly one of")]
    #[case("{apply: a.yaml, delete: a.yaml}", "exactly one of")]
    #[case("apply: {flie: a.yaml}", "unknown field `flie`")]
    #[case("apply: [a.yaml]", "a file's name")]
    #[case("assert: {count: 1}", "either `file` or `resource`")]
    #[case("assert: {resource: {metadata: {name: a}}}", "needs a `kind`")]
    #[case("http: {service: a, url: 'http://b'}", "exactly one of `target`, `service` and `url`")]
    #[case("http: {service: a, port: 70000}", "is not a port")]
    #[case("http: {service: a, method: 'G T'}", "is not an HTTP method")]
    #[case("infer: {target: iris, input: a.json}", "KIND/NAME")]
    #[case("infer: {url: 'http://a', input: a.json, protocols: []}", "at least one protocol")]
    #[case("infer: {service: a, input: a.json, stream: true, protocols: [v1]}", "`stream` is for the protocol openai")]
    #[case("infer: {service: a, input: a.json, tolerance: -1}", "`tolerance`")]
    #[case("logs: {contains: a}", "either `target` or `selector`")]
    #[case("logs: {target: Pod/a}", "`contains` or `notContains`")]
    #[case("exec: {target: Pod/a, command: []}", "the command is empty")]
    #[case("{command: date, save: {the-day: stdout}}", "cannot be saved")]
    #[case("http: {service: a, load: {requests: 0}}", "from 1 to 10000")]
    #[case("delete: {resource: {kind: Pod}, selector: ''}", "selects every object")]
    #[case("reject: {file: a.yaml, as: robot, asUser: jo}", "either `as` or `asUser`")]
    fn a_bad_step_says_what_is_wrong(#[case] yaml: &str, #[case] expected: &str) {
        let error = parse(yaml).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
