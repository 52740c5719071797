//! `shakedown replay`, `shrink` and `bisect`.

use std::path::PathBuf;

use super::exit::{Exit, say};
use crate::{
    manifest::InputError,
    model::KubeVersion,
    report::{self, Report},
    run::{self, ClusterOptions, Context, Failure, Options, StackOptions},
    triage::{self, Bisection, Target},
};

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// The folder that a failed run saved
    bundle: PathBuf,
    /// Where report.json and the other reports go
    #[arg(long, value_name = "DIR", default_value = "shakedown-report")]
    report_dir: PathBuf,
}

#[derive(clap::Args)]
pub struct ShrinkArgs {
    #[command(flatten)]
    chase: Chase,
    /// The folder for the smallest stack and its suite
    #[arg(long, short, value_name = "DIR", default_value = "shakedown-shrunk")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct BisectArgs {
    #[command(flatten)]
    chase: Chase,
    /// The variable or axis, with its values in order: release=v1,v2,v3 or kubernetes=1.29..1.34. With a name
    /// alone, the values are those of the suite's matrix
    #[arg(long, value_name = "NAME[=VALUES]")]
    over: String,
}

#[derive(clap::Args)]
struct Chase {
    #[command(flatten)]
    stack: StackOptions,
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    target: Target,
}

impl Chase {
    fn options(&self) -> Result<Options, InputError> {
        if self.cluster.keep || self.cluster.update_snapshots {
            return Err(InputError::new("", "--keep and --update-snapshots make no sense over many runs"));
        }
        Ok(Options { stack: self.stack.clone(), cluster: Some(self.cluster.clone()) })
    }
}

pub fn replay(args: &ReplayArgs) -> Result<Exit, Failure> {
    let report = Report::new(vec![triage::replay(&args.bundle)?]);
    report::write(&args.report_dir, &report)?;
    report::print(&report, Some(&args.report_dir));
    Ok(report.verdict.into())
}

pub async fn shrink(args: ShrinkArgs, context: &Context) -> Result<Exit, Failure> {
    let plans = context.unless_interrupted(run::plan(&args.chase.options()?, &context.reader)).await?;
    let Ok([plan]) = <[_; 1]>::try_from(plans) else {
        return Err(InputError::new("", "only one run can be shrunk").help("pin the matrix's axes with flags").into());
    };
    let shrunk = triage::shrink(plan, &args.chase.target, &args.output, context).await;
    context.progress.finish();
    let shrunk = shrunk?;
    say(format!("{}: {}", shrunk.finding.check, shrunk.finding.message));
    say(format!(
        "shows with {} of {} objects, after {} runs:",
        shrunk.objects.len(),
        shrunk.objects_before,
        shrunk.clusters
    ));
    shrunk.objects.iter().for_each(|id| say(format!("  {id}")));
    shrunk.caveats.iter().for_each(|caveat| say(format!("note: {caveat}")));
    let suite = args.output.join("suite.yaml");
    say(format!("reproduce it with: shakedown run {}", shlex::try_quote(&suite.to_string_lossy()).unwrap_or_default()));
    Ok(Exit::Conforms)
}

pub async fn bisect(args: BisectArgs, context: &Context) -> Result<Exit, Failure> {
    let options = args.chase.options()?;
    let (name, listed) =
        args.over.split_once('=').map_or((args.over.as_str(), None), |(name, list)| (name, Some(list)));
    if options.pinned().contains_key(name) {
        return Err(InputError::new("", format!("`{name}` is pinned by a flag, so it cannot be bisected")).into());
    }
    let mut values: Vec<String> = match listed {
        Some(list) => minors(list).unwrap_or_else(|| list.split(',').map(Into::into).collect()),
        None => run::plan(&options, &context.reader)
            .await?
            .into_iter()
            .filter_map(|mut plan| plan.cell.remove(name))
            .collect(),
    };
    values.dedup();
    if values.len() < 2 {
        return Err(InputError::new("", format!("`{name}` needs two values or more"))
            .help(format!("write --over {name}=A,B,C"))
            .into());
    }
    let found = triage::bisect(&options, name, &values, &args.chase.target, context).await;
    context.progress.finish();
    let Bisection { before, skipped, after, is_fix, fault } = found?;
    let (was, is) = if is_fix { ("bad", "good") } else { ("good", "bad") };
    let doubt = if skipped.is_empty() {
        String::new()
    } else {
        format!(", or one that cannot be judged: {}", skipped.join(", "))
    };
    say(format!("the first {is} {name} is {after}{doubt}; {before} is {was}\n{fault}"));
    Ok(if skipped.is_empty() { Exit::Conforms } else { Exit::Harness })
}

/// `1.29..1.34` as each minor version.
fn minors(range: &str) -> Option<Vec<String>> {
    let (from, to) = range.split_once("..")?;
    let (from, to) = (from.parse::<KubeVersion>().ok()?, to.parse::<KubeVersion>().ok()?);
    Some((from.minor..=to.minor).map(|minor| KubeVersion::minor(minor).to_string()).collect())
}
