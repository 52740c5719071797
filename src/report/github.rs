//! What GitHub Actions shows of a run: annotations, and the job's summary.

use std::{env, fs::OpenOptions, io::Write, path::Path};

use super::{
    Report, markdown,
    occurrence::{Occurrence, described},
    text::printable,
};
use crate::{host::FileError, verdict::Verdict};

pub fn is_running() -> bool {
    env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// One workflow command for each new finding, and for each run that could not be finished.
pub fn annotations(report: &Report) -> String {
    let mut commands = String::new();
    for run in report.runs.iter().filter(|run| run.verdict == Verdict::Error) {
        commands += &format!("::error title={}::{}\n", property(&run.title()), data(&run.reason));
    }
    for Occurrence { finding, extent, .. } in
        Occurrence::all(report).iter().filter(|occurrence| !occurrence.is_baselined)
    {
        let place = finding
            .source
            .iter()
            .map(|s| format!("file={},line={},", property(s.file.trim_start_matches("./")), s.line));
        let extent = if extent.is_empty() { String::new() } else { format!("\nin: {extent}") };
        let (place, text) = (place.collect::<String>(), data(&(described(finding) + &extent)));
        commands += &format!("::{} {place}title={}::{text}\n", finding.severity, property(&finding.check));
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
