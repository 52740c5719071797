//! `shakedown diff`.

use std::path::{Path, PathBuf};

use super::exit::{Exit, say};
use crate::{
    manifest::InputError,
    model::Objects,
    redact::Redactor,
    report::{self, Changes},
    run::Failure,
    snapshot::{self, review},
};

/// Of one object, unless `--all` is given.
const MOST_CHANGES: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier state: a folder of snapshots, a report folder or a report.json
    a: PathBuf,
    /// The later state, likewise
    b: PathBuf,
    /// Which run of a report that has several; given twice, A's and then B's. Without it, their findings and verdicts are compared
    #[arg(long, value_name = "NAME")]
    run: Vec<String>,
    /// Show every changed field, however many an object has
    #[arg(long)]
    all: bool,
    /// Print the differences as JSON
    #[arg(long)]
    json: bool,
}

/// Exits as diff(1) does: 1 if there is a difference.
pub fn run(args: &Args) -> Result<Exit, Failure> {
    let is_report = |path: &&PathBuf| path.is_file() || path.join(report::REPORT).exists();
    if args.run.is_empty() && [&args.a, &args.b].iter().all(is_report) {
        let (a, b) = (report::read(&args.a)?, report::read(&args.b)?);
        if [&a, &b].iter().any(|report| report.runs.iter().any(|run| run.name != report.runs[0].name)) {
            return Ok(matrices(&Changes::between(&a, &b), args.json));
        }
    }
    let states = [state(&args.a, args.run.first())?, state(&args.b, args.run.last())?];
    // What is stored may hold a credential that was not known for one when it was written.
    let redactor = Redactor::default();
    redactor.learn_objects(states.iter().flatten());
    let [a, b] = states.map(|state| redactor.objects(&state));
    let review = review::between(&a, &b);
    let exit = if review.is_empty() { Exit::Conforms } else { Exit::Findings };
    if args.json {
        let mut json = serde_json::json!(review);
        json["schemaVersion"] = 1.into();
        say(format_args!("{json:#}"));
    } else {
        report::print_review(&if args.all { review } else { review.abridged(MOST_CHANGES) });
    }
    Ok(exit)
}

fn matrices(changes: &Changes, as_json: bool) -> Exit {
    if as_json {
        let mut json = serde_json::json!(changes);
        json["schemaVersion"] = 1.into();
        say(format_args!("{json:#}"));
    } else {
        report::print_changes(changes);
    }
    if changes.is_empty() { Exit::Conforms } else { Exit::Findings }
}

fn state(path: &Path, run: Option<&String>) -> Result<Objects, Failure> {
    let error = |cause: &str| InputError::new(path.display(), cause);
    if path.is_dir() && !path.join(report::REPORT).exists() {
        let snapshots = Some(snapshot::load(path)?).filter(|objects| !objects.is_empty());
        return Ok(snapshots.ok_or_else(|| error("it holds neither snapshots nor a report"))?);
    }
    let mut runs = report::read_with_resources(path)?.runs;
    runs.dedup_by(|a, b| a.name == b.name);
    let names = runs.iter().map(|run| format!("`{}`", run.name)).collect::<Vec<_>>().join(", ");
    if let Some(wanted) = run.filter(|_| runs.len() > 1) {
        let is_exact = runs.iter().any(|run| run.name == *wanted);
        runs.retain(|run| if is_exact { run.name == *wanted } else { run.name.contains(wanted) });
    }
    let [run] = <[_; 1]>::try_from(runs)
        .map_err(|_| error("name one of its runs with --run").help(format!("it has {names}")))?;
    let help = "they lie in resources/ beside report.json, after a run that installed the stack on a cluster";
    Ok(run.record.resources.ok_or_else(|| error("this run's resources were not stored").help(help))?)
}
