//! One complaint of one container, across all of its pods.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{
    check::{Facts, Outcome, logs},
    evidence::runtime::{Cause, Complaint, ContainerLog},
    model::{Finding, Severity},
};

pub struct Recurring<'f> {
    pub log: &'f ContainerLog,
    pub complaint: &'f Complaint,
    /// In order.
    pub times: Vec<Timestamp>,
}

/// Those of the stack's own workloads, each without the times that `excuses` account for. What a scenario's pods say
/// is about the scenario's input.
pub fn all<'f>(facts: &'f Facts<'_>, out: &mut Outcome, excuses: &[Cause]) -> Vec<Recurring<'f>> {
    let mut all = BTreeMap::new();
    for log in facts.runtime.logs.iter().filter(|log| facts.shipped_ancestor(&log.workload).is_some()) {
        out.judged();
        for complaint in &log.complaints {
            let key = (&log.workload, &log.container, &complaint.gist);
            let one = all.entry(key).or_insert(Recurring { log, complaint, times: Vec::new() });
            one.times.extend(complaint.times.iter().filter(|at| !facts.runtime.was_disturbed(**at, excuses)));
            one.times.sort();
        }
    }
    all.into_values().collect()
}

impl Recurring<'_> {
    pub fn finding(&self, facts: &Facts<'_>, severity: Severity, what: &str) -> Finding {
        let finding = logs::about_container(facts, self.log, severity, what);
        finding.observed(format!("{} times:\n{}", self.times.len(), self.complaint.lines.join("\n")))
    }
}

/// Of each container the most frequent, since one cause is often logged in several ways.
pub fn commonest(mut all: Vec<Recurring<'_>>) -> Vec<Recurring<'_>> {
    all.sort_by_key(|one| (&one.log.workload, &one.log.container, std::cmp::Reverse(one.times.len())));
    all.dedup_by_key(|one| (&one.log.workload, &one.log.container));
    all
}
