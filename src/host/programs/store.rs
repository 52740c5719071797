//! The cache of programs. A package's folder appears whole, after its sum was verified, or not at all.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use sha2::{Digest, Sha256};

use super::archive::{self, Format};
use crate::host::{FileError, Progress, RunError, cache_dir, http_client};

const ATTEMPTS: u32 = 3;
/// Far above any program, and low enough that an endless reply cannot fill the disk.
const LARGEST: u64 = 1 << 30;

/// A program could not be had.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("cannot download {url}")]
    Download { url: String, source: reqwest::Error },
    #[error("{url} is corrupt: its SHA-256 sum is {found}, not {expected}")]
    Corrupt { url: String, expected: String, found: String },
    #[error("cannot get {program}: {reason}")]
    Unavailable { program: String, reason: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Run(#[from] RunError),
}

impl ProgramError {
    fn download(url: &str) -> impl Fn(reqwest::Error) -> Self {
        move |source| Self::Download { url: url.to_owned(), source: source.without_url() }
    }

    fn may_pass(&self) -> bool {
        match self {
            Self::Download { source, .. } => source.status().is_none_or(|status| status.is_server_error()),
            Self::Corrupt { .. } => true,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Download {
    /// Of its folder in the cache.
    pub name: String,
    pub url: String,
    pub sum: Sum,
    pub format: Format,
}

/// Its SHA-256 sum.
#[derive(Clone, Debug)]
pub(super) enum Sum {
    Pinned(String),
    /// At this URL: alone, or as `sha256sum` prints it for several files.
    ListedIn(String),
}

pub(super) struct Store {
    pub root: PathBuf,
}

impl Store {
    pub fn in_cache() -> Result<Self, FileError> {
        Ok(Self { root: cache_dir()?.join("programs") })
    }

    /// The path of one program of a download. A cache that has it is only read.
    pub async fn program(&self, download: &Download, name: &str, progress: &Progress) -> Result<PathBuf, ProgramError> {
        let program = self.root.join(&download.name).join(name);
        if !program.is_file() {
            let _lock = self.lock(download).await?;
            if !program.is_file() {
                self.install(download, progress).await?;
            }
        }
        program.is_file().then_some(program).ok_or_else(|| ProgramError::Unavailable {
            program: name.to_owned(),
            reason: format!("{} does not hold it", download.url),
        })
    }

    /// Polls, because a thread blocked on the lock would keep an interrupted run from ending.
    async fn lock(&self, download: &Download) -> Result<File, FileError> {
        let failed = FileError::at("write to", &self.root);
        fs::create_dir_all(&self.root).map_err(&failed)?;
        let lock = File::create(self.root.join(format!(".{}.lock", download.name))).map_err(&failed)?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
        }
    }

    async fn install(&self, download: &Download, progress: &Progress) -> Result<(), ProgramError> {
        let mut attempt = 1;
        let file = loop {
            match self.fetch(download, progress).await {
                Err(error) if error.may_pass() && attempt < ATTEMPTS => {
                    tokio::time::sleep(Duration::from_millis(200) * attempt).await;
                    attempt += 1;
                }
                other => break other?,
            }
        };
        let folder = self.root.join(&download.name);
        let failed = FileError::at("unpack into", &folder);
        // One fixed name, so that what a killed run left is replaced by the next.
        let name = format!(".{}.partial", download.name);
        remove_if_present(&self.root.join(&name)).map_err(&failed)?;
        let draft = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempdir_in(&self.root).map_err(&failed)?;
        let (format, into) = (download.format, draft.path().to_owned());
        let unpacked = tokio::task::spawn_blocking(move || archive::unpack(file, format, &into)).await;
        unpacked.unwrap_or_else(|panic| Err(panic.into())).map_err(&failed)?;
        remove_if_present(&folder).and_then(|()| fs::rename(draft.path(), &folder)).map_err(&failed)?;
        let _renamed = draft.keep();
        Ok(())
    }

    /// A file with no name, which no kind of death can leave behind.
    pub fn draft(&self) -> Result<File, FileError> {
        let file = fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root));
        file.map_err(FileError::at("write to", &self.root))
    }

    async fn fetch(&self, download: &Download, progress: &Progress) -> Result<File, ProgramError> {
        let url = &download.url;
        let expected = match &download.sum {
            Sum::Pinned(sum) => sum.clone(),
            Sum::ListedIn(list) => {
                let (text, file) = (text(list).await?, url.rsplit('/').next().unwrap_or_default());
                let is_its = |line: &&str| {
                    line.split_whitespace().nth(1).is_none_or(|name| name.trim_start_matches('*') == file)
                };
                let sum = text.lines().filter(is_its).find_map(|line| line.split_whitespace().next());
                let reason = format!("{list} has no sum for it");
                sum.ok_or(ProgramError::Unavailable { program: file.into(), reason })?.to_owned()
            }
        };
        let unwritable = FileError::at("write to", &self.root);
        let mut file = self.draft()?;
        let mut response = get(url).await?;
        let bar = progress.download(&download.name, response.content_length());
        let mut sum = Sha256::new();
        while bar.position() < LARGEST
            && let Some(chunk) = response.chunk().await.map_err(ProgramError::download(url))?
        {
            sum.update(&chunk);
            file.write_all(&chunk).map_err(&unwritable)?;
            bar.inc(chunk.len() as u64);
        }
        let found = hex::encode(sum.finalize());
        if found != expected {
            return Err(ProgramError::Corrupt { url: url.clone(), expected, found });
        }
        file.rewind().map_err(&unwritable)?;
        Ok(file)
    }
}

fn remove_if_present(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}

async fn get(url: &str) -> Result<reqwest::Response, ProgramError> {
    let request = async { http_client().build()?.get(url).send().await?.error_for_status() };
    request.await.map_err(ProgramError::download(url))
}

pub(super) async fn text(url: &str) -> Result<String, ProgramError> {
    get(url).await?.text().await.map_err(ProgramError::download(url))
}

#[cfg(test)]
mod tests;
