//! The Docker engine, through its command line, so that the user's contexts and credentials apply.

use std::{ffi::OsStr, process::Command};

use crate::{
    host::{Progress, RunOptions, run, timeouts},
    model::ProviderKind,
    provider::{ClusterError, tool},
};

pub fn docker(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new("docker");
    command.args(args);
    command
}

/// Tells one engine from another, and fails if none answers.
pub async fn engine_id() -> Result<String, ClusterError> {
    tool::find("docker", "apt-get install docker.io")?;
    let options = RunOptions { timeout: timeouts().step, ..RunOptions::default() };
    let info = run(docker(["info", "--format", "{{.ID}}"]), options).await?;
    match info.stdout.text().trim() {
        id if info.success() && !id.is_empty() => Ok(id.to_owned()),
        _ => Err(ClusterError::Missing {
            what: "a Docker engine that answers this user".into(),
            install: format!("systemctl start docker, or set DOCKER_HOST ({})", info.stderr.text().trim()),
        }),
    }
}

/// Fetches an image unless the engine has it. This is the long wait, so it comes before anything is made.
pub async fn pull(provider: ProviderKind, image: &str, progress: &Progress) -> Result<(), ClusterError> {
    if !run(docker(["image", "inspect", "--", image]), RunOptions::default()).await?.success() {
        progress.stage(format_args!("pulling {image}"));
        tool::output(provider, &format!("pulling {image}"), docker(["pull", "--quiet", "--", image])).await?;
    }
    Ok(())
}
