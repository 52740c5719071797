//! What the controller of an object has logged about it.

use jiff::Timestamp;

use super::Facts;
use crate::{
    evidence::runtime::{Cause, ContainerLog},
    model::{
        Field, Finding, ObjectId, Severity, Source, Workload,
        rbac::{self, Permissions, Request},
    },
};

const MOST_LINES: usize = 6;
const MOST_ERRORS: usize = 3;

/// The containers of the stack's workloads that look after objects of this kind, the latest first.
fn controllers<'f>(facts: &'f Facts<'_>, object: &ObjectId) -> Vec<&'f ContainerLog> {
    let resource = rbac::resource_of(facts.world, object);
    let request = Request::new(if object.is_built_in() { "create" } else { "watch" }, &object.group, &resource);
    let is_controller = |log: &&ContainerLog| {
        let workload = facts.shipped_ancestor(&log.workload).and(facts.world.get(&log.workload)).and_then(Workload::of);
        workload.is_some_and(|workload| Permissions::of(facts.world, &workload.account()).allows(request))
    };
    facts.runtime.logs.iter().rev().filter(is_controller).collect()
}

/// The name of a container in its workload's text, or else the workload's own.
fn place<'a>(facts: &Facts<'a>, log: &ContainerLog) -> Option<Field<'a>> {
    let shipped = facts.shipped_ancestor(&log.workload)?;
    let mut containers = Workload::of(shipped).into_iter().flat_map(|workload| workload.all_containers());
    let name = containers.find(|container| container.get("name").text() == log.container).map(|it| it.get("name"));
    name.or(Some(shipped.at("/metadata/name")))
}

/// A finding that says `what` of a container, at its line.
pub fn about_container(facts: &Facts<'_>, log: &ContainerLog, severity: Severity, what: &str) -> Finding {
    let ContainerLog { workload, container, .. } = log;
    let finding = Finding::new(severity, format!("container {container} of {workload} {what}"));
    let source = place(facts, log).and_then(|place| place.source());
    finding.about(workload).source(source).label("this container").key(container)
}

/// For an object that has no line of its own.
pub fn line_of_controller(facts: &Facts<'_>, object: &ObjectId) -> Option<Source> {
    let controllers = controllers(facts, object);
    let is_alone = controllers.iter().all(|log| log.workload == controllers[0].workload);
    let first = controllers.first().filter(|_| is_alone)?;
    // A sidecar shares the controller's account.
    let speaks_of_it = |log: &&&ContainerLog| log.tail.iter().any(|(_, line)| line.contains(&object.name));
    let is_only = controllers.iter().all(|log| log.container == first.container);
    match controllers.iter().find(speaks_of_it).or(is_only.then_some(first)) {
        Some(log) => place(facts, log)?.source(),
        None => facts.shipped_ancestor(&first.workload)?.at("/metadata/name").source(),
    }
}

/// Adds to a finding the last errors that name the object or its namespace; else the last lines that do; else the last errors.
/// What was first logged after `until` is about something else.
pub fn attach(mut finding: Finding, facts: &Facts<'_>, object: &ObjectId, until: Option<Timestamp>) -> Finding {
    let is_early = |at: &Timestamp| until.is_none_or(|until| *at <= until);
    let controllers = controllers(facts, object);
    let has = |line: &str, name: &str| {
        !name.is_empty() && line.split(|c: char| !c.is_alphanumeric() && c != '-').any(|word| word == name)
    };
    let is_near = |line: &String| has(line, if object.namespace.is_empty() { &object.name } else { &object.namespace });
    let is_about = |line: &String| is_near(line) && has(line, &object.name);
    let is_unasked =
        |at: &Timestamp| is_early(at) && !facts.runtime.was_disturbed(*at, &[Cause::BadRequest, Cause::MadeUpRequest]);
    let error = |counts: &dyn Fn(&Timestamp) -> bool, fits: &dyn Fn(&String) -> bool| {
        controllers.iter().find_map(|log| {
            let found = log.complaints.iter().filter(|it| it.times.iter().any(counts) && it.lines.iter().any(fits));
            let found: Vec<_> = found.map(|complaint| complaint.lines.clone()).collect();
            (!found.is_empty()).then(|| (*log, found[found.len().saturating_sub(MOST_ERRORS)..].concat()))
        })
    };
    let lines = |fits: &dyn Fn(&String) -> bool| {
        controllers.iter().find_map(|log| {
            let found: Vec<_> =
                log.tail.iter().filter(|(at, line)| is_early(at) && fits(line)).map(|(_, line)| line.clone()).collect();
            (!found.is_empty()).then(|| (*log, found[found.len().saturating_sub(MOST_LINES)..].to_vec()))
        })
    };
    let chosen = error(&is_early, &is_about)
        .or_else(|| lines(&is_about))
        .or_else(|| error(&is_unasked, &is_near))
        .or_else(|| lines(&is_near));
    if let Some((log, lines)) = chosen.or_else(|| error(&is_unasked, &|_| true)) {
        let excerpt = format!("log of {}/{}:\n  {}", log.pod.name, log.container, lines.join("\n  "));
        finding.observed = Some(Vec::from_iter(finding.observed.into_iter().chain([excerpt])).join("\n"));
    }
    finding
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::runtime::fixtures::{at, complaint, operator};

    #[rstest]
    #[case::its_own_error(&["sync team/iris: denied", "sync team/rose: denied"], &[], Some("sync team/iris: denied"))]
    #[case::its_own_lines(&["sync team/rose: denied"], &["waiting for team/iris", "idle"], Some("waiting for team/iris"))]
    #[case::any_error(&["no database"], &["idle"], Some("no database"))]
    #[case::nothing_of_note(&[], &["idle"], None)]
    fn the_nearest_words_are_quoted(#[case] errors: &[&str], #[case] tail: &[&str], #[case] quoted: Option<&str>) {
        let mut evidence = operator();
        evidence.runtime.logs[0].complaints = errors.iter().map(|error| complaint(false, error, &[1])).collect();
        evidence.runtime.logs[0].tail = tail.iter().map(|line| (at(1), line.to_string())).collect();
        evidence.runtime.logs[0].complaints.push(complaint(false, "team/iris: a later matter", &[3]));
        let observed = |group| {
            let object = ObjectId::new(group, "Model", "team", "iris");
            Facts::with(
                &evidence,
                |_| Vec::new(),
                |facts| attach(Finding::error(""), facts, &object, Some(at(2))).observed,
            )
        };
        assert_eq!(observed("a.test"), quoted.map(|line| format!("log of pod-x7k2p/main:\n  {line}")));
        assert_eq!(observed("other.test"), None);
    }
}
