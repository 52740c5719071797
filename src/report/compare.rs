//! Finds the [`Changes`] between two reports of a matrix.

use std::collections::BTreeMap;

use super::{
    Report, RunReport,
    changes::{Changes, Entry, Turn},
    overview::Grid,
};
use crate::{check::Status, model::Finding, verdict::Baseline};

impl Changes {
    pub fn between(earlier: &Report, later: &Report) -> Self {
        let mut changes = Self { since: earlier.created.clone(), ..Self::default() };
        let (old_cells, anywhere) = (earlier.by_cell(), earlier.baseline());
        for runs in later.by_cell() {
            let name = &runs[0].name;
            let old = old_cells.iter().find(|old| old[0].name == *name).map_or(&[][..], Vec::as_slice);
            let known: Baseline = old.iter().flat_map(|run| &run.findings).collect();
            for finding in runs.iter().flat_map(|run| &run.findings) {
                // Where this cell could not tell before, only what no cell had is news.
                let known = if old.iter().any(|run| run.has_judged(finding)) { &known } else { &anywhere };
                if !known.covers(finding) {
                    add(&mut changes.new, finding, name);
                }
            }
            for finding in old.iter().flat_map(|run| &run.findings) {
                if runs.iter().all(|run| run.has_judged(finding) && !run.has(finding)) {
                    add(&mut changes.fixed, finding, name);
                }
            }
        }
        changes.new.sort_by_key(|entry| std::cmp::Reverse(entry.severity));
        let standings = |report| -> BTreeMap<_, _> {
            Grid::of(report).cells.into_iter().map(|cell| (cell.name, cell.standing)).collect()
        };
        let (mut before, after) = (standings(earlier), standings(later));
        for (name, after) in after {
            changes.cells.push(Turn { before: before.remove(&name), name, after: Some(after) });
        }
        changes.cells.extend(before.into_iter().map(|(name, before)| Turn { name, before: Some(before), after: None }));
        changes.cells.retain(|turn| turn.before != turn.after);
        changes
    }
}

fn add(entries: &mut Vec<Entry>, finding: &Finding, cell: &String) {
    match entries
        .iter_mut()
        .find(|entry| entry.fingerprint == finding.fingerprint && entry.severity == finding.severity)
    {
        Some(entry) if entry.cells.contains(cell) => {}
        Some(entry) => entry.cells.push(cell.clone()),
        None => {
            let Finding { check, severity, fingerprint, message, source, .. } = finding.clone();
            entries.push(Entry { check, severity, fingerprint, message, source, cells: vec![cell.clone()] });
        }
    }
}

impl RunReport {
    /// Whether it would have shown this finding.
    fn has_judged(&self, finding: &Finding) -> bool {
        let is_unchecked =
            self.checks.iter().any(|check| check.id == finding.check && check.status == Status::NotChecked);
        self.record.error.is_none() && !is_unchecked
    }

    /// A waiver fixes nothing.
    fn has(&self, finding: &Finding) -> bool {
        let mut all = self.findings.iter().chain(self.waivers.iter().flat_map(|waiver| &waiver.findings));
        all.any(|own| own.fingerprint == finding.fingerprint)
    }
}
