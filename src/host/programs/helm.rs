//! Which Helm runs: the user's own, a pinned one, the one on `PATH`, or its makers' release.

use std::{env, path::PathBuf, process::Command};

use super::{
    makers::Makers,
    pins::Pin,
    store::{ProgramError, Store},
};
use crate::{
    host::{Progress, RunOptions, run},
    model::HelmMajor,
};

#[derive(Clone, Debug)]
pub struct Helm {
    pub path: PathBuf,
    /// Such as `4.2.0`.
    pub version: String,
}

impl Helm {
    const VARIABLE: &str = "SHAKEDOWN_HELM";

    /// `asked` must be met. Without it, `usual` only chooses among the pinned ones.
    pub async fn find(asked: Option<HelmMajor>, usual: HelmMajor, progress: &Progress) -> Result<Self, ProgramError> {
        let prefix = format!("{}.", asked.unwrap_or(usual));
        let pin = Pin::of("kubernetes-helm").find(|pin| pin.version.starts_with(&prefix));
        let on_path = which::which("helm").ok().filter(|_| pin.is_none() && asked.is_none());
        let path = match (env::var_os(Self::VARIABLE), on_path) {
            (Some(own), _) => std::path::absolute(&own).unwrap_or(own.into()),
            (None, Some(path)) => path,
            (None, None) => {
                let (download, version) = pin
                    .map_or_else(|| Makers::here().helm(asked.unwrap_or(usual)), |pin| (pin.download(), pin.version));
                return Ok(Self {
                    path: Store::in_cache()?.program(&download, "helm", progress).await?,
                    version: version.into(),
                });
            }
        };
        let mut command = Command::new(&path);
        command.args(["version", "--template={{.Version}}"]);
        let version = run(command, RunOptions::default()).await?.stdout.text().trim_start_matches('v').to_owned();
        if version.is_empty() || (asked.is_some() && !version.starts_with(&prefix)) {
            let reason = format!("{} is version `{version}`: name another with {}", path.display(), Self::VARIABLE);
            return Err(ProgramError::Unavailable { program: format!("helm {}", asked.unwrap_or(usual)), reason });
        }
        Ok(Self { path, version })
    }

    /// Helm 3 merges on the client and runs any program as a post-renderer. Helm 4 applies server-side, and takes plugins.
    pub fn is_v3(&self) -> bool {
        self.version.starts_with("3.")
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        // Collecting garbage is a third of its work on a chart with large CRDs.
        command.env("GOGC", "400").env_remove("HELM_DEBUG");
        command
    }

    /// A `PATH` for the user's commands, on which they find `tools`, and a Helm: the one asked for, or else their own.
    pub async fn path_with(
        tools: Option<PathBuf>,
        asked: Option<HelmMajor>,
        progress: &Progress,
    ) -> std::ffi::OsString {
        let own = env::var_os("PATH").unwrap_or_default();
        // Most commands need none, so one that cannot be had is left to the shell to miss.
        let helm = match asked.is_none() && env::var_os(Self::VARIABLE).is_none() && which::which("helm").is_ok() {
            true => None,
            false => Self::find(asked, HelmMajor::NEWEST, progress).await.ok().map(|helm| helm.path),
        };
        let folders = tools.iter().chain(&helm).filter_map(|program| program.parent().map(PathBuf::from));
        env::join_paths(folders.chain(env::split_paths(&own))).unwrap_or(own.clone())
    }
}
