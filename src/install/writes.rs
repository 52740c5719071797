//! From the recorder's log to who wrote what.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{incidental::is_incidental, recorder::Transition};
use crate::{
    evidence::install::{Pass, Verb, Write},
    manifest,
    model::{Object, Objects, diff},
};

/// The writes that changed more than a status. Of what Kubernetes makes by itself, only pods that
/// come and go are kept: they are how a restart shows.
pub fn of(transitions: &[Transition], stack: &Objects) -> Vec<Write> {
    let write = |transition: &Transition| {
        let object = transition.after.as_ref().or(transition.before.as_ref())?;
        let (verb, changes) = match (&transition.before, &transition.after) {
            (Some(before), Some(after)) if before.uid() == after.uid() => {
                let changes = diff::of_content(before, after);
                (Verb::Updated, Some(changes).filter(|changes| !changes.is_empty() && !after.is_deleted())?)
            }
            (_, Some(_)) => (Verb::Created, Vec::new()),
            (_, None) => (Verb::Deleted, Vec::new()),
        };
        let is_restart = object.is("Pod") && verb != Verb::Updated && !object.is_of_harness();
        (stack.contains(object.id()) || is_restart || !is_incidental(object)).then(|| Write {
            object: object.id().clone(),
            verb,
            manager: manager(transition).map(Into::into),
            owned: object.owners().next().is_some(),
            changes,
        })
    };
    transitions.iter().filter_map(write).collect()
}

/// A write stamps or grows its manager's entry, and can only shrink the others.
fn manager(transition: &Transition) -> Option<&str> {
    fn entries(object: &Option<Object>) -> impl Iterator<Item = &Value> {
        object.iter().flat_map(|object| object.json()["metadata"]["managedFields"].as_array().into_iter().flatten())
    }
    let size = |entry: &Value| entry["fieldsV1"].to_string().len();
    let has_grown = |entry: &&Value| {
        let same = |old: &&Value| ["manager", "operation", "subresource"].iter().all(|key| old[key] == entry[key]);
        entries(&transition.before).find(same).is_none_or(|old| old["time"] != entry["time"] || size(old) < size(entry))
    };
    entries(&transition.after).find(has_grown)?["manager"].as_str()
}

/// What an installer command wrote, each object as it last left it.
pub fn written_by_command(transitions: &[Transition], pass: &Pass) -> Objects {
    let mut written = BTreeMap::new();
    for (order, transition) in transitions.iter().enumerate() {
        match (&transition.before, &transition.after) {
            (Some(before), None) => _ = written.remove(before.id()),
            (before, Some(after)) if !is_incidental(after) && after.owners().next().is_none() => {
                let manager = manager(transition);
                let is_write = before
                    .as_ref()
                    .is_none_or(|before| manager.is_some() && !diff::of_content(before, after).is_empty());
                if is_write && !manager.is_some_and(Write::is_system) {
                    written.insert(after.id(), (order, manager, after));
                }
            }
            _ => {}
        }
    }
    // The other writers are controllers that the command started. With no audit log, and none of the usual tools at
    // work, nothing tells them from the command.
    let by_tool = |manager: Option<&str>| manager.is_none_or(|manager| pass.is_installer(manager));
    let uses_tools = written.values().any(|(_, manager, _)| manager.is_some() && by_tool(*manager));
    let mut written: Vec<_> =
        written.into_values().filter(|(_, manager, _)| !uses_tools || by_tool(*manager)).collect();
    written.sort_by_key(|(order, ..)| *order);
    written.into_iter().map(|(.., object)| object.edited(as_written)).collect()
}

/// Takes out what the server filled in, above all node ports that it chose itself.
fn as_written(json: &mut Value) {
    let managed = json["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    let is_service = json["kind"] == "Service";
    let ports = json.pointer_mut("/spec/ports").and_then(Value::as_array_mut).filter(|_| is_service);
    for port in ports.into_iter().flatten() {
        let key = format!(r#"k:{{"port":{},"protocol":{}}}"#, port["port"], port["protocol"]);
        if !managed.iter().any(|entry| entry["fieldsV1"]["f:spec"]["f:ports"][&key].get("f:nodePort").is_some()) {
            diff::remove(port, "/nodePort");
        }
    }
    manifest::strip_server_fields(json);
}
