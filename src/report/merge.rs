//! Joins the reports of a matrix's shards, if they belong together.

use std::collections::{BTreeMap, BTreeSet};

use super::{Report, RunReport, Shard, text::some_of};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error("{first} and {second} come from different inputs: {what}")]
    Unlike { first: String, second: String, what: String },
    #[error("{first} and {second} are both shard {shard}")]
    Twice { first: String, second: String, shard: Shard },
    #[error("there is no report to merge: each is missing, or an earlier run's")]
    Nothing,
}

/// Each report comes with the name of its file. One that is no shard is the only one of its matrix.
/// A cell that none has run is in error.
pub fn merge(mut parts: Vec<(String, Report)>) -> Result<Report, MergeError> {
    // The latest run in such a folder left no report.
    parts.retain(|(_, part)| !part.superseded);
    let shard_of = |report: &Report| report.shard.unwrap_or(Shard { index: 1, count: 1 });
    let (first, whole) = parts.first().ok_or(MergeError::Nothing)?;
    let count = shard_of(whole).count;
    let (mut shards, mut digests, mut cell_inputs) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (name, part) in &parts {
        let unlike =
            |first: &String, what: String| MergeError::Unlike { first: first.clone(), second: name.clone(), what };
        let shard = shard_of(part);
        if part.tool_version != whole.tool_version {
            return Err(unlike(first, format!("shakedown {} and {}", whole.tool_version, part.tool_version)));
        } else if shard.count != count {
            return Err(unlike(first, format!("the matrix was split in {count} and in {}", shard.count)));
        } else if part.cells != whole.cells {
            return Err(unlike(first, "their matrices have different cells".into()));
        }
        for (input, digest) in part.digests() {
            let (other, known) = digests.entry(input).or_insert((name, digest));
            if *other != name && *known != digest {
                return Err(unlike(other, format!("the content of {input} differs")));
            }
        }
        if let Some((own, others)) = part.settings.as_ref().zip(whole.settings.as_ref()).filter(|(a, b)| a != b) {
            let only = |these: &[String], those: &[String]| {
                let flags = some_of(these.iter().filter(|flag| !those.contains(flag)), 4);
                if flags.is_empty() { "without".into() } else { format!("with {flags}") }
            };
            return Err(unlike(first, format!("one ran {}, the other {}", only(others, own), only(own, others))));
        }
        for (cell, sum) in &part.cell_inputs {
            let (other, known) = cell_inputs.entry(cell).or_insert((name, sum));
            if *known != sum {
                return Err(unlike(other, format!("the files of {cell} changed between the two")));
            }
        }
        // Paths may differ from machine to machine.
        let sums = |report: &Report| report.inputs.iter().map(|input| input.sha256.clone()).collect::<BTreeSet<_>>();
        if sums(part) != sums(whole) {
            return Err(unlike(first, "they were given different files".into()));
        }
        if let Some(other) = shards.insert(shard.index, name) {
            return Err(MergeError::Twice { first: other.clone(), second: name.clone(), shard });
        }
    }
    let present: BTreeSet<_> = shards.into_keys().collect();

    let (cells, inputs, tool_version) = (whole.cells.clone(), whole.inputs.clone(), whole.tool_version.clone());
    let settings = whole.settings.clone();
    let mut runs: Vec<_> = parts.into_iter().flat_map(|(_, part)| part.runs).collect();
    for (cell, place) in cells.iter().zip(0..) {
        if !runs.iter().any(|run| run.is_of(cell)) {
            let shard = Shard { index: place % count.max(1) + 1, count };
            let what = if present.contains(&shard.index) { "has not run it" } else { "left no report" };
            runs.push(RunReport::lost(cell, format!("shard {shard} {what}")));
        }
    }
    runs.sort_by_cached_key(|run| (cells.iter().position(|cell| run.is_of(cell)), run.record.repeat));
    Ok(Report { cells, inputs, settings, tool_version, ..Report::of_whole(runs) })
}

impl RunReport {
    /// A cell with a previous release has a second run, whose name adds a word in brackets.
    fn is_of(&self, cell: &str) -> bool {
        self.name.strip_prefix(cell).is_some_and(|rest| rest.is_empty() || rest.starts_with(" ("))
    }
}

impl Report {
    fn digests(&self) -> impl Iterator<Item = (&str, &str)> {
        let inputs = self.inputs.iter().chain(self.runs.iter().flat_map(|run| &run.record.inputs));
        inputs.map(|input| (input.name.as_str(), input.sha256.as_str()))
    }
}
