//! `shakedown merge`.

use std::path::{Path, PathBuf};

use super::exit::Exit;
use crate::{
    manifest::InputError,
    report::{self, Changes},
    run::Failure,
    triage,
};

#[derive(clap::Args)]
pub struct Args {
    /// Each shard's report folder, or its report.json
    #[arg(value_name = "REPORT", required = true)]
    shards: Vec<PathBuf>,
    /// Tell what is new and what was fixed since this earlier report of the matrix
    #[arg(long, value_name = "REPORT")]
    against: Option<PathBuf>,
    /// Where the reports of the whole matrix go
    #[arg(long, value_name = "DIR", default_value = "shakedown-report")]
    report_dir: PathBuf,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let earlier = args.against.as_deref().map(report::read).transpose()?;
    let mut shards = Vec::new();
    let (found, missing): (Vec<_>, Vec<_>) =
        args.shards.iter().partition(|path| path.is_file() || path.join(report::REPORT).exists());
    for path in found {
        shards.push((path.display().to_string(), report::read_with_resources(path)?));
    }
    let mut report = report::merge(shards.clone()).map_err(|error| InputError::at(None, error))?;
    // Where a shard is lost, that is what the path stands for.
    let is_whole = report.runs.iter().all(|run| !run.checks.is_empty());
    if let Some(path) = missing.first().filter(|_| is_whole) {
        return Err(InputError::new(path.display(), "there is no report here").into());
    }
    report.changes = earlier.map(|earlier| Changes::between(&earlier, &report));
    for run in &mut report.runs {
        let has_run = |shard: &&(String, report::Report)| {
            !shard.1.superseded && shard.1.runs.iter().any(|own| own.name == run.name)
        };
        let Some(path) = shards.iter().find(has_run).map(|(path, _)| Path::new(path)) else { continue };
        triage::gather(if path.is_dir() { path } else { path.parent().unwrap_or(path) }, &args.report_dir, run)?;
    }
    report::write(&args.report_dir, &report)?;
    report::print(&report, Some(&args.report_dir));
    Ok(report.verdict.into())
}
