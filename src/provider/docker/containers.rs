//! The containers of one cluster, which are removed however the run ends.

use std::{
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    thread::{self, JoinHandle},
    time::Duration,
};

use tokio::sync::oneshot;

use super::engine::docker;
use crate::{
    host::{RunOptions, Scratch, run, timeouts, with_causes},
    model::ProviderKind,
    provider::{ClusterError, tool},
};

/// Every container that bears the cluster's label. Dropping it removes them, unless the folder was kept.
pub struct Containers {
    pub provider: ProviderKind,
    pub scratch: Scratch,
    making: Option<JoinHandle<()>>,
}

impl Containers {
    pub fn new(provider: ProviderKind) -> Result<Self, ClusterError> {
        Ok(Self { provider, scratch: Scratch::new(&provider.to_string())?, making: None })
    }

    /// The cluster's name, which is also the value of its label.
    pub fn name(&self) -> String {
        tool::name_of(self.scratch.path())
    }

    /// kind puts its own on its nodes, and would take a k3s container with that label for one of them.
    pub fn label(provider: ProviderKind) -> &'static str {
        if provider == ProviderKind::Kind { "io.x-k8s.kind.cluster" } else { "shakedown.cluster" }
    }

    /// Runs the work that makes the containers. It is never cancelled, since the engine would go on making a container
    /// that nobody could see yet, and leave it. Dropping `self` makes it fail instead, by removing what it makes.
    pub async fn make<T: Send + 'static, F: Future<Output = Result<T, ClusterError>>>(
        &mut self,
        work: impl FnOnce() -> F + Send + 'static,
    ) -> Result<T, ClusterError> {
        let failed = |error: io::Error| ClusterError::provider(self.provider, error);
        let (done, outcome) = oneshot::channel();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let making = thread::Builder::new().spawn(move || {
            let _ = done.send(runtime.enable_all().build().map(|runtime| runtime.block_on(work())));
        });
        self.making = Some(making.map_err(failed)?);
        outcome.await.map_err(io::Error::other).flatten().map_err(failed)?
    }

    /// Their names, in order.
    pub async fn list(&self) -> Result<Vec<String>, ClusterError> {
        let listed =
            tool::output(self.provider, "listing containers", listing(self.provider, self.scratch.path())).await?;
        let mut names: Vec<_> = listed.lines().map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }

    /// Adds the last words of each node to an error, since the nodes are about to go.
    pub async fn explain(&self, error: ClusterError) -> ClusterError {
        if matches!(error, ClusterError::Input(_)) {
            return error;
        }
        let mut story = match &error {
            ClusterError::Provider { source, .. } => with_causes(&**source),
            other => with_causes(other),
        };
        for node in self.list().await.unwrap_or_default() {
            let console = docker(["logs", "--tail=15", &node]);
            let journal = docker(["exec", &node, "journalctl", "--quiet", "--output=cat", "--lines=15"]);
            for (source, command) in [("output", console), ("journal", journal)] {
                let options = RunOptions { timeout: timeouts().answer, capture: 4096, ..RunOptions::default() };
                if let Some(log) = run(command, options).await.ok().filter(|log| log.success()) {
                    let words = log.stdout.text() + &log.stderr.text();
                    story += &format!("\nthe {source} of {node} ends:\n{}", console::strip_ansi_codes(words.trim()));
                }
            }
        }
        ClusterError::provider(self.provider, story)
    }

    /// Removes the containers of the run in `folder`, with their volumes.
    pub fn remove_of(provider: ProviderKind, folder: &Path) -> Result<(), ClusterError> {
        let remove = || {
            let names = blocking_output(listing(provider, folder))?;
            if names.trim().is_empty() {
                return Ok(());
            }
            blocking_output(docker(["rm", "--force", "--volumes"].into_iter().chain(names.lines()))).map(drop)
        };
        remove().map_err(|error: io::Error| ClusterError::provider(provider, format!("removing containers: {error}")))
    }
}

impl Drop for Containers {
    fn drop(&mut self) {
        if self.scratch.is_kept() {
            return;
        }
        while self.making.as_ref().is_some_and(|making| !making.is_finished()) {
            let _ = Self::remove_of(self.provider, self.scratch.path());
            thread::sleep(Duration::from_millis(200));
        }
        if let Err(error) = Self::remove_of(self.provider, self.scratch.path()) {
            tracing::warn!(?error, "left for `shakedown clean`");
            let _ = self.scratch.keep();
        }
    }
}

fn listing(provider: ProviderKind, folder: &Path) -> Command {
    let filter = format!("label={}={}", Containers::label(provider), tool::name_of(folder));
    docker(["ps", "--all", "--format", "{{.Names}}", "--filter", &filter])
}

/// For where nothing can be awaited. In a group of its own, a second Ctrl-C does not cut it short.
fn blocking_output(mut command: Command) -> io::Result<String> {
    let output = command.stdin(Stdio::null()).process_group(0).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
