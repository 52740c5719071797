//! The machine's own programs that providers drive.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use super::ClusterError;
use crate::{
    host::{RunOptions, run},
    model::ProviderKind,
};

/// Looks on `PATH`, and where administrators' programs are kept, which `sudo` and `su` may leave off it.
pub fn find(program: &str, install: &str) -> Result<PathBuf, ClusterError> {
    which::which(program)
        .or_else(|_| which::which_in(program, Some("/usr/local/sbin:/usr/sbin:/sbin"), "/"))
        .map_err(|_| ClusterError::Missing { what: program.to_owned(), install: install.to_owned() })
}

/// What the run in `folder` calls the things that it makes outside it, so that `clean` needs no record of them.
pub fn name_of(folder: &Path) -> String {
    let name = folder.file_name().expect("a run's folder has a name");
    name.to_string_lossy().to_lowercase()
}

/// What a command prints. Its failure is the provider's, told with what it was `doing`.
pub async fn output(provider: ProviderKind, doing: &str, command: Command) -> Result<String, ClusterError> {
    let finished = run(command, RunOptions { capture: 1 << 28, ..RunOptions::default() }).await?;
    if !finished.success() {
        return Err(ClusterError::provider(provider, format!("{doing}: {}", finished.complaint())));
    }
    Ok(finished.stdout.text())
}
