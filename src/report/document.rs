//! All the runs of one invocation: `report.json`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use super::{Changes, Input, RunReport};
use crate::verdict::{Baseline, Verdict};

/// It rises only when a reader of the older version would misread the newer.
pub(super) const SCHEMA_VERSION: u32 = 1;

/// What one or more runs came to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Report {
    /// The version of this format.
    pub schema_version: u32,
    /// The gravest of the runs' verdicts.
    pub verdict: Verdict,
    /// What the verdict does not rest on, such as `no pods ran`.
    pub(crate) unseen: Vec<String>,
    /// Whether a later run began in the same folder, and left no report.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) superseded: bool,
    /// The version of shakedown that made the runs.
    pub tool_version: String,
    /// When the report was made, in RFC 3339.
    pub created: String,
    /// Which part of the matrix this is, if not all of it.
    pub(crate) shard: Option<Shard>,
    /// The names of all the matrix's cells, in order, those of other shards too.
    pub(crate) cells: Vec<String>,
    /// What every shard has read, whichever cells fell to it.
    pub(crate) inputs: Vec<Input>,
    /// The flags that change what a cell does or how it is judged.
    pub(crate) settings: Option<Vec<String>>,
    /// In a shard, a sum of each cell's inputs as this shard found them, for the cells of other shards too.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) cell_inputs: BTreeMap<String, String>,
    /// Against the earlier report that `merge --against` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) changes: Option<Changes>,
    /// One for each cell and repetition.
    pub runs: Vec<RunReport>,
}

impl Report {
    /// The report of a whole matrix. For one shard, set `shard` and what the shards share afterwards.
    pub(crate) fn new(runs: Vec<RunReport>) -> Self {
        let mut report = Self {
            schema_version: SCHEMA_VERSION,
            verdict: runs.iter().map(|run| run.verdict).max().unwrap_or(Verdict::Pass),
            tool_version: env!("CARGO_PKG_VERSION").into(),
            created: format!("{:.0}", jiff::Timestamp::now()),
            unseen: unseen_in(&runs),
            runs,
            ..Self::default()
        };
        report.cells = report.by_cell().iter().map(|runs| runs[0].name.clone()).collect();
        report
    }

    /// The same for runs that are all of their matrices, so that it is known which waivers no cell needs.
    pub(crate) fn of_whole(mut runs: Vec<RunReport>) -> Self {
        let mut settled: BTreeSet<_> =
            runs.iter().flat_map(|run| run.waivers.iter().map(|it| (run.record.suite.clone(), it.subject()))).collect();
        let unfinished: BTreeSet<_> =
            runs.iter().filter(|run| run.record.error.is_some()).map(|run| run.record.suite.clone()).collect();
        for run in &mut runs {
            for (subject, finding) in std::mem::take(&mut run.unused_here) {
                if !unfinished.contains(&run.record.suite) && settled.insert((run.record.suite.clone(), subject)) {
                    run.warn_of_waiver(finding);
                }
            }
        }
        Self::new(runs)
    }

    /// The repetitions of each cell that ran, in order.
    pub(super) fn by_cell(&self) -> Vec<Vec<&RunReport>> {
        let mut cells: Vec<Vec<&RunReport>> = Vec::new();
        for run in &self.runs {
            match cells.iter_mut().find(|cell| cell[0].name == run.name) {
                Some(cell) => cell.push(run),
                None => cells.push(vec![run]),
            }
        }
        cells
    }

    /// What `--baseline` takes from this report. Waived findings are no part of it: dropping a waiver is meant to show.
    pub(crate) fn baseline(&self) -> Baseline {
        self.runs.iter().flat_map(|run| &run.findings).collect()
    }
}

fn unseen_in(runs: &[RunReport]) -> Vec<String> {
    let mut counts = BTreeMap::new();
    runs.iter().flat_map(|run| &run.unseen).for_each(|what| *counts.entry(what).or_insert(0) += 1);
    // A cell that was lost has judged nothing.
    let all = runs.iter().filter(|run| !run.checks.is_empty() || !run.unseen.is_empty()).count();
    let told = |(what, count): (&String, usize)| match count == all {
        true => what.clone(),
        false => format!("{what} in {count} of {all} runs"),
    };
    counts.into_iter().map(told).collect()
}

/// One of several parts of a matrix, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count }).filter(|s| (1..=s.count).contains(&s.index));
        shard.ok_or_else(|| format!("`{text}` is not a shard: write I/N with I from 1 to N, such as 2/6"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
