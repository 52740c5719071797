//! What a matrix shows that an earlier run of it did not, and the other way round.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Report, RunReport, overview::Grid, text::some_of};
use crate::{
    check::Status,
    model::{Finding, Severity, Source},
    verdict::Baseline,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    /// When the earlier report was made.
    pub since: String,
    pub new: Vec<Entry>,
    pub fixed: Vec<Entry>,
    pub cells: Vec<Turn>,
}

/// One finding, and the cells in which it came or went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub check: String,
    pub severity: Severity,
    pub fingerprint: String,
    pub message: String,
    pub source: Option<Source>,
    pub cells: Vec<String>,
}

/// A cell whose verdict is another. `None` where a matrix does not have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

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

    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.fixed.is_empty() && self.cells.is_empty()
    }

    pub(super) fn tally(&self) -> String {
        format!("{} new, {} fixed, {} with another verdict", self.new.len(), self.fixed.len(), self.cells.len())
    }

    /// Each change as its kind, its subject and its words.
    pub(super) fn rows(&self) -> Vec<[String; 3]> {
        let side = |side: &Option<String>| side.clone().unwrap_or("absent".into());
        let cells = self
            .cells
            .iter()
            .map(|turn| ["cell".into(), turn.name.clone(), format!("{} -> {}", side(&turn.before), side(&turn.after))]);
        let row = |kind: &str, entry: &Entry| {
            let place = entry.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
            let words = format!("{place}{} (in {})", entry.message, some_of(&entry.cells, 4));
            [kind.into(), format!("{}[{}]", entry.severity, entry.check), words]
        };
        cells
            .chain(self.new.iter().map(|entry| row("new", entry)))
            .chain(self.fixed.iter().map(|entry| row("fixed", entry)))
            .collect()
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
