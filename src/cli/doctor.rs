//! `shakedown doctor`: which providers work on this machine.

use clap::ValueEnum;
use console::style;
use futures::future::join_all;

use super::exit::{Exit, say};
use crate::{
    host::{self, Progress, programs, with_causes},
    model::{KubeVersion, ProviderKind},
    provider::{self, ClusterError},
    run::Failure,
};

#[derive(clap::Args)]
pub struct Args {
    /// First download all that runs on these versions need, so that they work offline
    #[arg(long, value_name = "VERSION,...", value_delimiter = ',')]
    fetch: Vec<KubeVersion>,
    /// Also download the programs that the native provider needs
    #[arg(long, requires = "fetch")]
    with_node: bool,
}

/// A provider that lacks something is no failure: few machines have them all.
pub async fn run(args: &Args, progress: &Progress) -> Result<Exit, Failure> {
    if !args.fetch.is_empty() {
        programs::prefetch(&args.fetch, args.with_node, progress).await.map_err(ClusterError::from)?;
    }
    let providers = ProviderKind::value_variants();
    let outcomes = join_all(providers.iter().map(|&provider| provider::prerequisites(provider))).await;
    for (&provider, outcome) in providers.iter().zip(outcomes) {
        let (state, detail) = match outcome {
            Ok(()) if provider == ProviderKind::Kubeconfig => {
                (style("ready").green(), "for a cluster that you name".into())
            }
            Ok(()) => (style("ready").green(), format!("depth {}", provider.depth())),
            Err(error) => (style("not ready").yellow(), with_causes(&error)),
        };
        say(format_args!("{provider:14} {state:10} {detail}"));
    }
    say(format_args!("\npinned versions  {}", listed(&programs::pinned_versions())));
    say(format_args!("downloaded       {}", listed(&programs::cached_versions())));
    say(format_args!("cache            {}", host::cache_dir()?.display()));
    Ok(Exit::Conforms)
}

fn listed(versions: &[KubeVersion]) -> String {
    let names: Vec<_> = versions.iter().map(ToString::to_string).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(" ") }
}
