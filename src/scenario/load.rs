//! Reading the files that steps name, and filling in their variables.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

use super::{
    context::{Attempt, World},
    error::Stop,
};
use crate::{
    evidence::Resource,
    manifest::{self, InputError, Numbers},
    model::{Object, SourceFile},
    suite::{self, Port, Step, Suite, step::Subject},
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
pub fn written(suite: &Suite, subject: Subject<'_>, namespace: &str) -> Result<Vec<Value>, Stop> {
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

/// A step with `${namespace}` filled in and, where pods will read it, `${gateway}`.
pub fn fill_step(suite: &Suite, step: &Step, namespace: &str) -> Result<Step, Stop> {
    // Neither value holds a character that JSON escapes.
    let mut text = serde_json::to_string(step).map_err(Stop::mistake)?.replace("${namespace}", namespace);
    if text.contains(GATEWAY) {
        let inside = gateway_inside(suite).ok_or_else(|| Stop::mistake("${gateway} needs the suite's `gateway`"))?;
        if step.action.subject().is_some() {
            text = text.replace(GATEWAY, &inside);
        }
    }
    serde_json::from_str(&text).map_err(Stop::mistake)
}

impl Attempt<'_, '_> {
    pub fn written(&self, subject: Subject<'_>) -> Result<Vec<Value>, Stop> {
        written(self.world.suite, subject, &self.context.namespace)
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
