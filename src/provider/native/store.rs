//! Where images stay between runs.
//!
//! One containerd at a time can own a store, so the cache has as many as nodes ever ran side by side, and a node takes
//! the first that is free. Layers and pulled images stay. The names of loaded images do not, so that no run finds an
//! image that only an earlier one loaded.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::machine::Machine;
use crate::{
    host::{FileError, cache_dir},
    model::ProviderKind,
    provider::{ClusterError, tool::output},
};

/// Lists the names that were loaded. It exists from a node's start until the store is scrubbed.
const USED: &str = "used";

#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    lock: File,
}

impl Store {
    /// Takes a store with nothing of an earlier run in it.
    pub async fn claim(machine: &Machine) -> Result<Self, ClusterError> {
        let mut number = 0;
        loop {
            if let Some(store) = Self::take(stores()?.join(number.to_string()))? {
                store.scrub(machine).await?;
                store.note_names([])?;
                return Ok(store);
            }
            number += 1;
        }
    }

    /// Scrubs the stores of runs that were killed or kept, and have ended.
    pub async fn scrub_idle(machine: &Machine) -> Result<(), ClusterError> {
        for entry in fs::read_dir(stores()?).into_iter().flatten().flatten() {
            if entry.path().join(USED).exists()
                && let Some(store) = Self::take(entry.path())?
            {
                store.scrub(machine).await?;
            }
        }
        Ok(())
    }

    fn take(folder: PathBuf) -> Result<Option<Self>, FileError> {
        let failed = FileError::at("use the image store", &folder);
        fs::create_dir_all(&folder).map_err(&failed)?;
        // Layers hold set-user-ID programs, and containers their secrets.
        DirBuilder::new().recursive(true).mode(0o700).create(folder.join("root")).map_err(&failed)?;
        let lock = File::open(&folder).map_err(&failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    /// containerd's `root`.
    pub fn root(&self) -> PathBuf {
        self.folder.join("root")
    }

    /// The store stays taken while any process has this open.
    pub fn share_lock(&self) -> Result<File, FileError> {
        self.lock.try_clone().map_err(FileError::at("lock", &self.folder))
    }

    /// Notes names before images get them, for [`Store::scrub`] to take away.
    pub fn note_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<(), FileError> {
        let path = self.folder.join(USED);
        let lines: String = names.into_iter().flat_map(|name| [name, "\n"]).collect();
        let file = OpenOptions::new().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).map_err(FileError::at("write", &path))
    }

    /// Removes what a node left. That node's containerd must have ended.
    pub async fn scrub(&self, machine: &Machine) -> Result<(), ClusterError> {
        if !self.folder.join(USED).exists() {
            return Ok(());
        }
        let mut command = Command::new(machine.program("unshare"));
        command.args(["--net", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", include_str!("scrub.sh")]);
        command.arg("scrub").arg(&self.folder).env_clear().env("PATH", machine.path());
        match output(ProviderKind::Native, "scrubbing the image store", command).await {
            Ok(_) => Ok(()),
            // It is only a cache, and a damaged one must not fail every later run.
            Err(error) => {
                tracing::warn!(?error, store = %self.folder.display(), "starting it afresh");
                Ok(empty(&self.root(), &self.folder.join(USED))?)
            }
        }
    }
}

fn empty(root: &Path, used: &Path) -> Result<(), FileError> {
    let afresh = fs::remove_dir_all(root).and_then(|()| DirBuilder::new().mode(0o700).create(root));
    afresh.and_then(|()| fs::remove_file(used)).map_err(FileError::at("empty", root))
}

fn stores() -> Result<PathBuf, FileError> {
    Ok(cache_dir()?.join("native-v1"))
}
