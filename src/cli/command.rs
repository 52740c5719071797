//! The subcommands, and the way from `main` to each.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{EnvFilter, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

use super::exit::{Exit, complain, say};
use crate::{
    cluster,
    host::{self, Progress, TimeoutScale},
    run::{Context, Failure},
};

const EXAMPLES: &str = "\
Examples:
  shakedown run install.yaml                        install twice on a real API server, and judge
  shakedown run crds/ chart/ --profile openshift    two stages, under OpenShift's rules
  shakedown run new.yaml --upgrade-from old.yaml    qualify an upgrade
  shakedown run suite.yaml --shard 2/6              one sixth of a nightly matrix
  shakedown lint overlays/prod                      what the files alone prove
  shakedown explain port/privileged                 the cause and fix of a finding

Exit codes:
  0 conforms, 1 findings, 2 bad input or usage, 3 the harness could not do its job, 130 interrupted";

/// Puts a Kubernetes stack through what breaks it for its users, on a real cluster, and says what broke and where.
#[derive(Parser)]
#[command(name = "shakedown", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// On a slow machine, multiply every timeout that no flag or suite sets [default: 1]
    #[arg(long, global = true, value_name = "FACTOR", env = TimeoutScale::VARIABLE, help_heading = "Machine")]
    timeout_scale: Option<TimeoutScale>,
}

#[derive(Subcommand)]
enum Command {
    /// Install a stack on a real cluster, exercise it, and judge it
    #[command(after_help = EXAMPLES)]
    Run(Box<super::run::RunArgs>),
    /// Judge a stack's files, with no cluster
    Lint(Box<super::run::LintArgs>),
    /// Write a suite for the manifests, kustomization or chart in a folder
    Init(super::init::Args),
    /// Print the JSON Schema of a suite file
    Schema,
    /// Give the cause and fix of a check's findings, or list the checks
    Explain(super::explain::Args),
    /// List the cells of a suite's matrix
    Matrix(Box<super::matrix::Args>),
    /// Judge the bundle of a failed run again, with no cluster
    Replay(super::triage::ReplayArgs),
    /// Cut a failing stack down to the fewest objects that still give a finding
    Shrink(Box<super::triage::ShrinkArgs>),
    /// Find the first bad or the first good value of an ordered variable or axis
    Bisect(Box<super::triage::BisectArgs>),
    /// Say which providers work on this machine, and what each of the others lacks
    Doctor(super::doctor::Args),
    /// Remove the clusters and files that kept or killed runs left; live runs are not touched
    Clean,
    /// Serve the stand-ins and the profile of a kept cluster
    #[command(name = cluster::DAEMON_COMMAND, hide = true)]
    Daemon { folder: std::path::PathBuf },
    /// Join the reports of a matrix's shards
    Merge(super::merge::Args),
    /// Compare the resources of two snapshot folders or runs, or the findings of two matrices
    Diff(super::diff::Args),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    async fn execute(self, context: &Context) -> Result<Exit, Failure> {
        match self {
            Self::Run(args) => super::run::run(*args, context).await,
            Self::Lint(args) => super::run::lint(*args, context).await,
            Self::Init(args) => super::init::run(&args, &context.reader).await,
            Self::Schema => Ok(super::schema::run()),
            Self::Explain(args) => super::explain::run(&args),
            Self::Matrix(args) => super::matrix::run(*args, context).await,
            Self::Replay(args) => super::triage::replay(&args),
            Self::Shrink(args) => super::triage::shrink(*args, context).await,
            Self::Bisect(args) => super::triage::bisect(*args, context).await,
            Self::Doctor(args) => context.unless_interrupted(super::doctor::run(&args, &context.progress)).await,
            Self::Clean => super::clean::run().await,
            Self::Daemon { folder } => {
                context.unless_interrupted(cluster::run_daemon(&folder)).await.map(|()| Exit::Conforms)
            }
            Self::Merge(args) => super::merge::run(&args),
            Self::Diff(args) => super::diff::run(&args),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "shakedown", &mut script);
                say(String::from_utf8_lossy(&script));
                Ok(Exit::Conforms)
            }
        }
    }
}

/// Runs the `shakedown` program with this process's arguments.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let Cli { command, timeout_scale } = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() {
            super::run::supersede_shard(&Vec::from_iter(std::env::args_os()));
        }
        error.exit()
    });
    timeout_scale.into_iter().for_each(TimeoutScale::put_in_force);
    host::install_crypto();
    let filter = EnvFilter::try_from_env("SHAKEDOWN_LOG").unwrap_or_else(|_| EnvFilter::new("shakedown=warn"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(false);
    // The libraries would log whole requests and replies.
    log.finish().with(filter_fn(|entry| entry.target().starts_with("shakedown"))).init();
    let outcome = tokio::runtime::Runtime::new().and_then(|runtime| {
        let outcome = runtime.block_on(async {
            let context = Context::new(Progress::stderr());
            interrupt_on_signals(&context)?;
            Ok(Box::pin(command.execute(&context)).await)
        });
        // A read of standard input cannot be cancelled, and must not keep the process alive.
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        outcome
    });
    let outcome = outcome.unwrap_or_else(|error| Err(Failure::Machine(format!("cannot start: {error}"))));
    let exit = outcome.unwrap_or_else(|failure| {
        complain(&failure);
        Exit::from(&failure)
    });
    ExitCode::from(exit as u8)
}

/// The first signal ends the runs in good order. A second one ends the process, and its children with it.
fn interrupt_on_signals(context: &Context) -> std::io::Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, interrupt) = (signal(kind)?, context.interrupt.clone());
        tokio::spawn(async move {
            signals.recv().await;
            interrupt.cancel();
            // `timeout` and CI runners signal the process and then its group, which is one request.
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            if let Ok(mut later) = signal(kind) {
                later.recv().await;
                std::process::exit(Exit::Interrupted as i32);
            }
        });
    }
    Ok(())
}
