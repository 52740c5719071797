//! `shakedown merge`.

use std::path::PathBuf;

use super::exit::Exit;
use crate::{manifest::InputError, report, run::Failure};

#[derive(clap::Args)]
pub struct Args {
    /// Each shard's report folder, or its report.json
    #[arg(value_name = "REPORT", required = true)]
    shards: Vec<PathBuf>,
    /// Where the reports of the whole matrix go
    #[arg(long, value_name = "DIR", default_value = "shakedown-report")]
    report_dir: PathBuf,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), report::read_with_resources(path)?));
    let shards = args.shards.iter().map(read).collect::<Result<_, InputError>>()?;
    let report = report::merge(shards).map_err(|error| InputError::at(None, error))?;
    report::write(&args.report_dir, &report)?;
    report::print(&report, Some(&args.report_dir));
    Ok(report.verdict.into())
}
