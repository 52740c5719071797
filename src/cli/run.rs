//! `shakedown run` and `shakedown lint`.

use std::{
    ffi::OsString,
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
};

use super::exit::Exit;
use crate::{
    host::with_causes,
    model::Depth,
    report::{self, Input, Report, Shard},
    run::{self, Batch, ClusterOptions, Context, Failure, Finished, Options, Plan, StackOptions},
    triage,
};

const REPORT_DIR: &str = "shakedown-report";

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    /// How many runs go side by side, each on a cluster of its own
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Do each run this often, to tell flaky from broken
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub struct LintArgs {
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
struct OutputArgs {
    /// Do only this share of the matrix's runs. In a Kubernetes Indexed Job, give N alone
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Where report.json and the other reports go
    #[arg(long, value_name = "DIR", default_value = REPORT_DIR)]
    report_dir: PathBuf,
}

fn shard(text: &str) -> Result<Shard, String> {
    let index = std::env::var("JOB_COMPLETION_INDEX").ok().and_then(|index| index.parse::<u32>().ok());
    let text = index
        .filter(|_| !text.contains('/'))
        .map_or(text.to_owned(), |index| format!("{}/{text}", u64::from(index) + 1));
    text.parse::<Shard>().map_err(|error| error.to_string())
}

/// A shard whose flags cannot be parsed has failed too, and must not leave an earlier report for `merge` to take.
pub fn supersede_shard(args: &[OsString]) {
    let value_of = |flag: &str| {
        let joined = args.iter().find_map(|arg| Some(arg.to_str()?.strip_prefix(flag)?.strip_prefix('=')?.into()));
        joined.or_else(|| args.windows(2).find(|pair| pair[0] == flag).map(|pair| PathBuf::from(&pair[1])))
    };
    if value_of("--shard").is_some() {
        _ = report::begin(&value_of("--report-dir").unwrap_or(REPORT_DIR.into()));
    }
}

pub async fn run(args: RunArgs, context: &Context) -> Result<Exit, Failure> {
    let options = Options { stack: args.stack, cluster: Some(args.cluster) };
    execute(&options, (args.jobs.get(), args.repeat.get()), args.output, context).await
}

pub async fn lint(args: LintArgs, context: &Context) -> Result<Exit, Failure> {
    execute(&Options { stack: args.stack, cluster: None }, (1, 1), args.output, context).await
}

async fn execute(
    options: &Options,
    (jobs, repeat): (usize, u32),
    output: OutputArgs,
    context: &Context,
) -> Result<Exit, Failure> {
    report::begin(&output.report_dir)?;
    let plans = context.unless_interrupted(run::plan(options, &context.reader)).await?;
    let cells = plans.iter().map(|plan| plan.name.clone()).collect();
    let sums = context.reader.digests().clone().into_iter();
    let suites = sums.filter(|(name, _)| plans.iter().any(|plan| plan.file.as_ref() == Some(name)));
    let inputs = suites.map(|(name, sha256)| Input { name, sha256 }).collect();
    let cell_inputs = run::digests::of_cells(if output.shard.is_some() { &plans } else { &[] }, &context.reader);
    let cell_inputs = context.interrupt.run_until_cancelled(cell_inputs).await.ok_or(Failure::Interrupted)?;
    let plans = run::select(plans, output.shard);
    let batch = Batch { plans: &plans, jobs, repeat };
    context.unless_interrupted(batch.validate(context)).await?;

    let save_bundle = |plan: &Plan, run: &mut Finished| match triage::save(&output.report_dir, plan, run) {
        Ok(bundle) => run.report.record.bundle = bundle.map(|dir| dir.display().to_string()),
        Err(error) => context.progress.note(format!("no bundle was saved: {}", with_causes(&error))),
    };
    let (runs, failures) = batch.run(context, save_bundle).await;
    let bad_input = failures.iter().find(|failure| matches!(failure, Failure::Input(_)));
    let has_results = failures.len() < runs.len() || runs.iter().any(|run| run.depth > Depth::Manifests);
    if let Some(failure) = bad_input.filter(|_| !has_results) {
        return Err(failure.clone());
    }
    let mut report = if output.shard.is_some() { Report::new(runs) } else { Report::of_whole(runs) };
    (report.shard, report.cells, report.inputs) = (output.shard, cells, inputs);
    (report.settings, report.cell_inputs) = (Some(options.settings()), cell_inputs);
    let written = report::write(&output.report_dir, &report);
    report::print(&report, written.is_ok().then_some(&output.report_dir));
    written?;
    Ok(match bad_input {
        _ if context.interrupt.is_cancelled() => Exit::Interrupted,
        Some(failure) if failures.len() == report.runs.len() => return Err(failure.clone()),
        Some(_) => Exit::BadInput,
        None => report.verdict.into(),
    })
}
