//! Each finding once, however many cells and repetitions had it.

use std::{cmp::Reverse, collections::HashMap};

use super::{Report, RunReport, text::some_of};
use crate::model::Finding;

pub struct Occurrence<'a> {
    /// As the first run had it.
    pub finding: &'a Finding,
    pub is_baselined: bool,
    /// The names of the cells that had it.
    pub cells: Vec<&'a str>,
    /// Which cells and repetitions had it, in words; empty for a single run.
    pub extent: String,
}

impl<'a> Occurrence<'a> {
    /// Errors first, and the findings of one check together.
    pub fn all(report: &'a Report) -> Vec<Self> {
        let mut seen: Vec<(&Finding, Vec<&RunReport>)> = Vec::new();
        let mut places = HashMap::new();
        for run in &report.runs {
            // Findings of one run may share a fingerprint, and must not hide each other.
            let mut namesakes = HashMap::new();
            for finding in &run.findings {
                let nth = *namesakes.entry(&finding.fingerprint).and_modify(|nth| *nth += 1).or_insert(0);
                let place = *places.entry((&finding.fingerprint, finding.severity, nth)).or_insert(seen.len());
                if place == seen.len() {
                    seen.push((finding, Vec::new()));
                }
                seen[place].1.push(run);
            }
        }
        let mut first_of_check = HashMap::new();
        for (place, (finding, _)) in seen.iter().enumerate() {
            first_of_check.entry(finding.check.as_str()).or_insert(place);
        }
        seen.sort_by_key(|(finding, _)| (Reverse(finding.severity), first_of_check[finding.check.as_str()]));
        let cells = report.by_cell();
        seen.into_iter().map(|(finding, runs)| Self::of(finding, &runs, &cells)).collect()
    }

    fn of(finding: &'a Finding, runs: &[&'a RunReport], all: &[Vec<&'a RunReport>]) -> Self {
        let hit: Vec<_> = all.iter().filter(|cell| runs.iter().any(|run| run.name == cell[0].name)).collect();
        let cells: Vec<_> = hit.iter().map(|cell| cell[0].name.as_str()).collect();
        let mut extent = match all.len() {
            1 => Vec::new(),
            count if count == cells.len() => vec![format!("all {count} cells")],
            _ => vec![some_of(&cells, 4)],
        };
        // A repetition that the harness could not finish says nothing either way.
        let chances = hit.iter().copied().flatten().filter(|run| run.record.error.is_none()).count();
        if runs.len() < chances {
            extent.push(format!("only {} of {chances} runs: flaky", runs.len()));
        } else if runs.len() > cells.len() {
            extent.push("every repetition".into());
        }
        let is_baselined = runs.iter().all(|run| run.baselined.contains(&finding.fingerprint));
        Self { finding, is_baselined, cells, extent: extent.join(", ") }
    }

    /// Whether two findings belong under one heading.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.finding.check, self.finding.severity) == (&other.finding.check, other.finding.severity)
    }
}

/// A finding as plain text, for the formats that have no layout of their own.
pub fn described(finding: &Finding) -> String {
    const MOST_CHANGES: usize = 20;
    let mut lines = vec![finding.message.clone()];
    lines.extend(finding.observed.iter().map(|observed| format!("observed: {observed}")));
    lines.extend(finding.diff.iter().take(MOST_CHANGES).map(|change| format!("changed: {change}")));
    if finding.diff.len() > MOST_CHANGES {
        lines.push(format!("changed: {} more", finding.diff.len() - MOST_CHANGES));
    }
    lines.extend(finding.help.iter().map(|help| format!("help: {help}")));
    lines.join("\n")
}
