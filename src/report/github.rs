//! What GitHub Actions shows of a run: annotations, and the job's summary.

use std::{env, fs::OpenOptions, io::Write, path::Path};

use super::{
    Report, markdown,
    occurrence::{Occurrence, described},
    place::from_root,
    text::printable,
};
use crate::{
    host::FileError,
    model::{Finding, Severity},
    redact::clip,
    verdict::Verdict,
};

/// GitHub shows so many of each severity for a step, and cuts each at 4,096 characters.
const MOST: usize = 10;
const LONGEST_OBSERVED: usize = 1500;

pub fn is_running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// One workflow command for each run that could not be finished, and for new findings: first one of each check.
pub fn annotations(report: &Report) -> String {
    let mut commands = String::new();
    for run in report.runs.iter().filter(|run| run.verdict == Verdict::Error) {
        commands += &format!("::error title={}::{}\n", property(&run.title()), data(&run.reason));
    }
    let all = Occurrence::all(report);
    let new: Vec<_> = all.iter().filter(|occurrence| !occurrence.is_baselined).collect();
    let mut ranked: Vec<_> = new.chunk_by(|a, b| a.is_like(b)).flat_map(|alike| alike.iter().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let (mut errors, mut warnings, mut unshown) = (commands.lines().count(), 0, 0);
    for (_, Occurrence { finding, extent, .. }) in ranked {
        let shown = if finding.severity == Severity::Error { &mut errors } else { &mut warnings };
        *shown += 1;
        if *shown > MOST {
            unshown += 1;
            continue;
        }
        let local = finding.source.as_ref().and_then(|source| report.local(source));
        let place =
            local.map(|at| format!("file={},line={},", property(&from_root(&at.file)), at.line)).unwrap_or_default();
        let observed = finding.observed.as_deref().map(|observed| clip(observed, LONGEST_OBSERVED));
        let mut text = described(&Finding { observed, ..(*finding).clone() });
        text.extend(
            finding.source.iter().filter(|source| Some(*source) != local).map(|source| format!("\nat: {source}")),
        );
        text.extend((!extent.is_empty()).then(|| format!("\nin: {extent}")));
        commands += &format!("::{} {place}title={}::{}\n", finding.severity, property(&finding.check), data(&text));
    }
    if unshown > 0 {
        commands += &format!("::notice title=shakedown::{unshown} more findings are in the report\n");
    }
    commands
}

/// Adds to the job's summary, which other steps' text shares.
pub fn add_summary(report: &Report) -> Result<(), FileError> {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return Ok(()) };
    let append = || writeln!(OpenOptions::new().create(true).append(true).open(&path)?, "{}", markdown::render(report));
    append().map_err(FileError::at("write", Path::new(&path)))
}

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
