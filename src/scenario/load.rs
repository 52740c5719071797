//! Reading the files that steps name, and filling in their variables.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

use super::{
    context::{Attempt, World},
    error::Stop,
    saved::not_saved,
};
use crate::{
    evidence::Resource,
    manifest::{self, InputError, Numbers},
    model::{Object, SourceFile},
    suite::{
        self, Port, Step, Suite, Unknown,
        step::{Action, Subject},
    },
};

/// More than `manifest::decode` takes, so that it can say so, and less than /dev/zero has.
const MOST_BYTES: u64 = 256 << 20;
pub const GATEWAY: &str = "${gateway}";

fn read(suite: &Suite, path: &Path) -> Result<SourceFile, Stop> {
    let path = manifest::tidy(&suite.dir.join(path));
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let read = File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| Stop::Mistake(format!("cannot read {name}: {error}")))?;
    Ok(manifest::decode(&name, &bytes)?)
}

/// The one value in a JSON or YAML file.
pub fn value(suite: &Suite, path: &Path) -> Result<Value, Stop> {
    let file = read(suite, path)?;
    match <[_; 1]>::try_from(manifest::documents(&file, Numbers::AsWritten)?) {
        Ok([document]) => Ok(document.value),
        Err(documents) => Err(Stop::Mistake(format!("{} must hold one value, not {}", file.name, documents.len()))),
    }
}

/// The objects as they are written. Unlike a manifest's, they may lack a version and a name.
pub fn written(suite: &Suite, subject: Subject<'_>, namespace: &str, scope: &Value) -> Result<Vec<Value>, Stop> {
    let Some(path) = subject.file else { return Ok(subject.resource.cloned().map(Value::from).into_iter().collect()) };
    let mut file = read(suite, path)?;
    if subject.substitute {
        let mut vars = suite.vars.clone();
        vars.insert("namespace".into(), namespace.into());
        vars.extend(gateway_inside(suite).map(|gateway| ("gateway".into(), gateway)));
        file = suite::substitute(&file, &vars)?;
    }
    let mut objects = Vec::new();
    for mut document in manifest::documents(&file, Numbers::AsKubernetes)? {
        if subject.substitute {
            suite::fill_late(&mut document.value, scope).map_err(unknown)?;
        }
        let is_list = document.value["kind"] == "List";
        let items = if is_list { document.value["items"].as_array_mut().map(std::mem::take) } else { None };
        for object in items.unwrap_or_else(|| vec![document.value]) {
            if !object["kind"].is_string() || !(object["metadata"].is_object() || object["metadata"].is_null()) {
                let error = InputError::new(
                    &file.name,
                    "this is no Kubernetes object: it needs a `kind`, and `metadata` as a map",
                );
                return Err(error.line(document.lines.line).into());
            }
            // A command may have written the file since the run began.
            suite.redactor.learn_json(&object);
            objects.push(object);
        }
    }
    if objects.is_empty() {
        return Err(Stop::Mistake(format!("{} holds no object", file.name)));
    }
    Ok(objects)
}

/// The gateway's address as pods know it.
pub fn gateway_inside(suite: &Suite) -> Option<String> {
    let gateway = suite.spec.gateway.as_ref()?;
    let (namespace, name) = gateway.service.split_once('/').unwrap_or(("default", &gateway.service));
    Some(match &gateway.port {
        Some(Port::Number(port)) => format!("{name}.{namespace}.svc:{port}"),
        _ => format!("{name}.{namespace}.svc"),
    })
}

fn unknown(Unknown { name, .. }: Unknown) -> Stop {
    match name.strip_prefix("saved.") {
        Some(name) => Stop::NotChecked(not_saved(name)),
        None => Stop::Mistake(format!("unknown variable `{name}`")),
    }
}

/// The environment variable in which a command finds a saved value.
pub fn variable_for(saved: &str) -> String {
    format!("SHAKEDOWN_SAVED_{saved}")
}

/// A step with `${namespace}` and the saved values filled in and, where pods will read it, `${gateway}`.
pub fn fill_step(suite: &Suite, step: &Step, namespace: &str, scope: &Value) -> Result<Step, Stop> {
    let mut step = step.clone();
    let is_input_saved =
        matches!(&step.action, Action::Infer(infer) if infer.input.is_string() && step.action.file().is_none());
    // The shell must never read as code what the cluster has said.
    for name in step.reads_saved() {
        if let Action::Command(command) = &mut step.action {
            command.run = command.run.replace(&format!("${{saved.{name}}}"), &format!("${{{}}}", variable_for(&name)));
        }
    }
    // Neither value holds a character that JSON escapes.
    let mut text = serde_json::to_string(&step).map_err(Stop::mistake)?.replace("${namespace}", namespace);
    if text.contains(GATEWAY) {
        let inside = gateway_inside(suite).ok_or_else(|| Stop::mistake("${gateway} needs the suite's `gateway`"))?;
        if step.action.subject().is_some() {
            text = text.replace(GATEWAY, &inside);
        }
    }
    let mut keys: Value = serde_json::from_str(&text).map_err(Stop::mistake)?;
    suite::fill_late(&mut keys, scope).map_err(unknown)?;
    if is_input_saved && keys["infer"]["input"].is_string() {
        return Err(Stop::failed("a saved `input` must be a request, and not a file's name"));
    }
    // These take only text, so a saved number is written out.
    for pointer in ["/command/env", "/exec/command", "/http/headers", "/infer/headers"] {
        let values: Vec<_> = match keys.pointer_mut(pointer) {
            Some(Value::Array(items)) => items.iter_mut().collect(),
            Some(Value::Object(map)) => map.values_mut().collect(),
            _ => Vec::new(),
        };
        values.into_iter().filter(|value| !value.is_string()).for_each(|value| *value = value.to_string().into());
    }
    serde_json::from_value(keys).map_err(|error| Stop::failed(format!("a saved value does not fit: {error}")))
}

impl Attempt<'_, '_> {
    pub fn written(&self, subject: Subject<'_>) -> Result<Vec<Value>, Stop> {
        written(self.world.suite, subject, &self.context.namespace, &self.context.scope(&Value::Null))
    }

    /// Completes an object, and notes it as what the step is about.
    pub async fn place(&mut self, json: Value) -> Result<(Resource, Object), Stop> {
        let (resource, object) = self.world.place(json, &self.context.namespace).await?;
        self.record.object = Some(object.id().clone()).filter(|id| !id.name.is_empty());
        Ok((resource, object))
    }
}

impl World<'_> {
    /// Completes an object with its version and namespace.
    pub async fn place(&self, mut json: Value, namespace: &str) -> Result<(Resource, Object), Stop> {
        let kind = json["kind"].as_str().unwrap_or_default();
        let resource = match json["apiVersion"].as_str() {
            Some(version) => self.api.resource(version, kind).await?,
            None => self.kind(kind).await?,
        };
        json["apiVersion"] = resource.api_version().into();
        json["kind"] = resource.kind.as_str().into();
        if json["metadata"].is_null() {
            json["metadata"] = serde_json::Map::new().into();
        }
        let metadata = json["metadata"].as_object_mut().ok_or_else(|| Stop::mistake("`metadata` must be a map"))?;
        if resource.namespaced {
            metadata.entry("namespace").or_insert_with(|| namespace.into());
        } else {
            metadata.remove("namespace");
        }
        Ok((resource, Object::new(json)))
    }
}
