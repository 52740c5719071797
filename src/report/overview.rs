//! The summaries that the terminal, Markdown and HTML all show, as plain text.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Report, RunReport,
    text::{counted, some_of},
};
use crate::{check::Status, snapshot::review::Review, verdict::Verdict};

/// One cell of the matrix, over all its repetitions.
pub struct Cell {
    pub name: String,
    /// One for each of the grid's axes.
    pub values: Vec<String>,
    pub verdict: Verdict,
    /// The verdict, or `flaky` for a cell that both passed and failed.
    pub standing: String,
    pub reason: String,
    pub seconds: f64,
}

pub struct Grid {
    pub axes: Vec<String>,
    pub cells: Vec<Cell>,
}

impl Grid {
    pub fn of(report: &Report) -> Self {
        let by_cell = report.by_cell();
        let axes: BTreeSet<_> = report.runs.iter().flat_map(|run| run.record.matrix.keys()).collect();
        let is_one_suite = report.runs.iter().all(|run| run.record.suite == report.runs[0].record.suite);
        let values = |run: &RunReport| -> Vec<_> {
            axes.iter().map(|&axis| run.record.matrix.get(axis).cloned().unwrap_or_default()).collect()
        };
        let axes_tell_all = by_cell.iter().map(|runs| values(runs[0])).collect::<BTreeSet<_>>().len() == by_cell.len();
        if is_one_suite && !axes.is_empty() && axes_tell_all {
            let cells = by_cell.iter().map(|runs| Cell::of(runs, values(runs[0]))).collect();
            Self { axes: axes.into_iter().cloned().collect(), cells }
        } else {
            let cells = by_cell.iter().map(|runs| Cell::of(runs, vec![runs[0].name.clone()])).collect();
            Self { axes: vec!["run".into()], cells }
        }
    }

    /// Such as `3 cells: 2 fail, 1 pass`.
    pub fn tally(&self) -> String {
        let mut counts = BTreeMap::new();
        self.cells.iter().for_each(|cell| *counts.entry(&cell.standing).or_insert(0) += 1);
        let counts: Vec<_> = counts.iter().map(|(standing, count)| format!("{count} {standing}")).collect();
        if counts.is_empty() {
            "no cells".into()
        } else {
            format!("{}: {}", counted(self.cells.len(), "cell"), counts.join(", "))
        }
    }
}

impl Cell {
    fn of(runs: &[&RunReport], values: Vec<String>) -> Self {
        let worst = runs.iter().rev().max_by_key(|run| run.verdict).unwrap_or(&runs[0]);
        let count = |verdict| runs.iter().filter(|run| run.verdict == verdict).count();
        let (failed, passed) = (count(Verdict::Fail), count(Verdict::Pass));
        let is_flaky = worst.verdict == Verdict::Fail && passed > 0;
        let repetitions = match (runs.len(), worst.verdict) {
            (1, _) => String::new(),
            (all, Verdict::Pass) => format!("passed all {all} runs: "),
            (all, Verdict::Fail) if is_flaky => format!("failed {failed} of {all} runs: "),
            (all, Verdict::Fail) => format!("broken in all {all} runs: "),
            (all, Verdict::Error) => format!("{passed} passed and {failed} failed of {all} runs: "),
        };
        Self {
            name: worst.name.clone(),
            values,
            verdict: worst.verdict,
            standing: if is_flaky { "flaky".into() } else { worst.verdict.to_string() },
            reason: repetitions + &worst.reason,
            seconds: runs.iter().map(|run| run.seconds()).sum(),
        }
    }
}

impl Report {
    /// The reason for the verdict, with what it does not rest on at the end of its first line.
    pub(super) fn headline(&self) -> String {
        let reason = match self.runs.as_slice() {
            [run] => run.reason.clone(),
            _ => Grid::of(self).tally(),
        };
        let limits: Vec<_> =
            self.unseen.iter().cloned().chain(self.shard.map(|shard| format!("shard {shard}"))).collect();
        let (first, rest) = reason.split_at(reason.find('\n').unwrap_or(reason.len()));
        if limits.is_empty() { reason } else { format!("{first} ({}){rest}", limits.join("; ")) }
    }

    /// What was tested, on what, and how much was not checked, each with its heading.
    pub(super) fn scope(&self) -> Vec<(&'static str, String)> {
        let all =
            |of: &dyn Fn(&RunReport) -> Vec<String>| some_of(self.runs.iter().flat_map(of).collect::<BTreeSet<_>>(), 8);
        let cluster = |run: &RunReport| {
            let version = run.record.server_version.as_ref()?;
            Some(format!("Kubernetes {version} on {}", run.record.provider?))
        };
        let unchecked: BTreeSet<_> = self.unchecked().into_values().flatten().collect();
        let families: BTreeSet<_> = unchecked.iter().filter_map(|id| id.split('/').next()).collect();
        let unchecked = (!unchecked.is_empty())
            .then(|| format!("{}, of {}", counted(unchecked.len(), "check"), some_of(families, 14)));
        let lines = [
            ("Tested", all(&|run| run.releases.clone())),
            ("Upgraded from", all(&|run| run.upgraded_from.clone())),
            ("On", all(&|run| Vec::from_iter(cluster(run)))),
            ("Not checked", unchecked.unwrap_or_default()),
        ];
        lines.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    /// The ids of the checks that some run left wholly or partly undecided, by reason.
    pub(super) fn unchecked(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut by_reason: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for check in self.runs.iter().flat_map(|run| &run.checks).filter(|c| c.status != Status::NotApplicable) {
            if let Some(reason) = &check.reason {
                by_reason.entry(reason.as_str()).or_default().insert(check.id.as_str());
            }
        }
        by_reason
    }

    /// What the upgrade changed, if the report has just one. Several are too long for a summary.
    pub(super) fn upgrade(&self) -> Option<&Review> {
        let mut upgrades = self.runs.iter().filter_map(|run| run.upgrade.as_ref());
        upgrades.next().filter(|_| upgrades.next().is_none())
    }

    pub(super) fn stand_ins(&self) -> Vec<&str> {
        let names: BTreeSet<_> = self.runs.iter().flat_map(|run| &run.stand_ins).map(String::as_str).collect();
        names.into_iter().collect()
    }

    /// Each waiver that was used, once: what it names, and its reason.
    pub(super) fn waivers(&self) -> BTreeSet<(String, &str)> {
        self.runs.iter().flat_map(|run| &run.waivers).map(|waiver| (waiver.subject(), waiver.reason.as_str())).collect()
    }
}

impl RunReport {
    pub(super) fn seconds(&self) -> f64 {
        self.record.phases.iter().map(|phase| phase.start + phase.seconds).fold(0.0, f64::max)
    }

    /// The name, with the number of the repetition.
    pub(super) fn title(&self) -> String {
        self.record.repeat.map_or_else(|| self.name.clone(), |repeat| format!("{} #{repeat}", self.name))
    }

    /// What ran where, in one line.
    pub(super) fn conditions(&self) -> String {
        let version = self.record.server_version.as_ref().unwrap_or(&self.kubernetes);
        let mut parts =
            vec![counted(self.objects, "object"), format!("depth {}", self.depth), format!("Kubernetes {version}")];
        parts.extend(self.record.provider.map(|provider| provider.to_string()));
        parts.push(format!("profile {}", self.profile));
        parts.extend(self.record.apply.map(|apply| format!("apply {apply}")));
        parts.extend(self.helm.iter().map(|version| format!("Helm {version}")));
        parts.join(", ")
    }

    /// Such as `30 passed, 1 failed, 12 not checked`.
    pub(super) fn check_tally(&self) -> String {
        let mut counts = BTreeMap::new();
        self.checks.iter().for_each(|check| *counts.entry(check.status).or_insert(0) += 1);
        counts.iter().map(|(&status, count)| format!("{count} {}", spelled(status))).collect::<Vec<_>>().join(", ")
    }
}

pub fn spelled(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Failed => "failed",
        Status::Warned => "warned",
        Status::Waived => "waived",
        Status::NotChecked => "not checked",
        Status::NotApplicable => "not applicable",
    }
}
