//! From a recording of the cache to who wrote what.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{InstallError, Target};
use crate::{
    client::{Recording, Transition},
    evidence::{
        Writer, Writers,
        install::{ApplyResult, Verb, Write},
    },
    host::timeouts,
    manifest,
    model::{Lineage, Object, ObjectId, Objects, diff},
};

/// Puts the writes of the second install into its evidence. With pods, the stack's controllers first get time to put
/// back what it has overwritten.
pub async fn keep(
    target: &Target<'_>,
    recording: &Recording,
    stack: &Objects,
    pass: &mut ApplyResult,
) -> Result<(), InstallError> {
    let writers = target.inventory.read_writers().await?;
    let is_put_back = || {
        let mut writes = of(&recording.transitions());
        writes.retain(|write| stack.contains(&write.object));
        writes.iter().enumerate().all(|(index, write)| {
            let later: Vec<_> = writes[index + 1..].iter().filter(|other| other.object == write.object).collect();
            write.manager.as_deref().is_some_and(|manager| writers.of(manager) != Writer::Installer)
                || write.is_undone_by(&later)
        })
    };
    if target.cluster.runs_pods() {
        target.cache.wait(timeouts().controller_retry).until(is_put_back).await;
    }
    let transitions = recording.transitions();
    let mut known = target.cache.objects();
    known.extend(transitions.iter().filter_map(|change| change.after.clone().or(change.before.clone())));
    (pass.writes, pass.gap) = (of(&transitions), recording.gap());
    if target.cluster.guard().is_some() {
        // Other tenants' writes are not the stack's.
        let (foreign, lineage) = (target.inventory.foreign(&known), Lineage::new(stack, &known));
        let is_of_stack = |id: &ObjectId| known.get(id).and_then(|object| lineage.shipped_ancestor(object)).is_some();
        pass.writes.retain(|write| !foreign.contains(&write.object) || is_of_stack(&write.object));
    }
    let others: BTreeMap<_, _> = pass.writes.iter().filter_map(|w| Some((&w.object, known.get(&w.object)?))).collect();
    pass.written = others.into_values().filter(|object| !stack.contains(object.id())).map(Object::metadata).collect();
    Ok(())
}

/// The writes that changed more than a status, but for those to Events and Leases, which never rest.
fn of(transitions: &[Transition]) -> Vec<Write> {
    let write = |transition: &Transition| {
        let object = transition.after.as_ref().or(transition.before.as_ref());
        let object = object.filter(|object| !object.is("Event") && !object.is("Lease"))?;
        let (verb, changes) = match (&transition.before, &transition.after) {
            (Some(before), Some(after)) if before.uid() == after.uid() => {
                let changes = diff::of_content(before, after);
                (Verb::Updated, Some(changes).filter(|changes| !changes.is_empty() && !after.is_deleted())?)
            }
            (_, Some(_)) => (Verb::Created, Vec::new()),
            (_, None) => (Verb::Deleted, Vec::new()),
        };
        let (manager, owned) = (manager(transition).map(Into::into), object.owners().next().is_some());
        Some(Write { object: object.id().clone(), verb, manager, owned, changes })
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
pub fn by_command(transitions: &[Transition], writers: &Writers) -> Objects {
    let mut written = BTreeMap::new();
    for (order, transition) in transitions.iter().enumerate() {
        match (&transition.before, &transition.after) {
            (Some(before), None) => _ = written.remove(before.id()),
            (before, Some(after)) if !writers.is_incidental(after) && after.owners().next().is_none() => {
                let manager = manager(transition);
                let is_write = before
                    .as_ref()
                    .is_none_or(|before| manager.is_some() && !diff::of_content(before, after).is_empty());
                if is_write && manager.is_none_or(|manager| writers.of(manager) != Writer::System) {
                    written.insert(after.id(), (order, manager, after));
                }
            }
            _ => {}
        }
    }
    // The other writers are controllers that the command started. With no audit log, and none of the usual tools at
    // work, nothing tells them from the command.
    let by_tool = |manager: Option<&str>| manager.is_none_or(|manager| writers.of(manager) == Writer::Installer);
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
