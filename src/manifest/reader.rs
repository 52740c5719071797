//! The text of files, URLs and standard input.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use futures::StreamExt;
use sha2::{Digest, Sha256};

use super::{
    InputError, LoadError,
    decode::{MOST_BYTES, decode_lossily, too_large},
};
use crate::{
    host::{self, Progress, timeouts},
    model::SourceFile,
};

const STANDARD_INPUT: &str = "<stdin>";

/// Reads each input once, so that a pipe serves every run of a matrix, and keeps its SHA-256 sum.
#[derive(Clone)]
pub struct Reader {
    pub progress: Progress,
    read: Arc<tokio::sync::Mutex<BTreeMap<String, (SourceFile, String)>>>,
    digests: Arc<Mutex<BTreeMap<String, String>>>,
    noted: Arc<Mutex<BTreeSet<String>>>,
}

pub fn is_remote(location: &str) -> bool {
    ["http://", "https://", "oci://"].iter().any(|scheme| location.starts_with(scheme))
}

impl Reader {
    pub fn new(progress: Progress) -> Self {
        Self { progress, read: Arc::default(), digests: Arc::default(), noted: Arc::default() }
    }

    /// A reader that shares what was read, and keeps its own list of sums.
    pub fn fork(&self) -> Self {
        Self { digests: Arc::default(), ..self.clone() }
    }

    /// The SHA-256 sum of each input that this reader was asked for.
    pub fn digests(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.digests.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Tells the user once, however many runs read the same.
    pub fn note(&self, text: String) {
        if self.noted.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).insert(text.clone()) {
            self.progress.note(text);
        }
    }

    /// Keeps the sum of a file that another part reads.
    pub fn note_file(&self, path: &Path) -> Result<(), InputError> {
        let bytes = std::fs::read(path).map_err(|error| InputError::unreadable(path.display(), error))?;
        self.note_digest(&path.to_string_lossy(), &bytes);
        Ok(())
    }

    pub(super) fn note_digest(&self, name: &str, bytes: &[u8]) {
        self.digests().insert(name.into(), hex::encode(Sha256::digest(bytes)));
    }

    /// The text of a file, a URL, or `-`.
    pub async fn text(&self, location: &str) -> Result<SourceFile, LoadError> {
        let mut read = self.read.lock().await;
        if !read.contains_key(location) {
            let name = shown(location);
            let bytes = if is_remote(location) { download(location, &name).await? } else { slurp(location).await? };
            read.insert(location.into(), (decode_lossily(&name, &bytes)?, hex::encode(Sha256::digest(&bytes))));
        }
        let (file, digest) = &read[location];
        self.digests().insert(file.name.to_string(), digest.clone());
        Ok(file.clone())
    }
}

/// A location without a URL's password and query, which may be secrets.
pub fn public(location: &str) -> String {
    match url::Url::parse(location) {
        Ok(url) if location.starts_with("http") => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        _ => location.into(),
    }
}

/// The name in messages and reports.
pub(super) fn shown(location: &str) -> String {
    if location == "-" { STANDARD_INPUT.into() } else { public(location) }
}

async fn slurp(location: &str) -> Result<Vec<u8>, InputError> {
    let path = location.to_owned();
    let read = tokio::task::spawn_blocking(move || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    });
    let bytes = read.await.unwrap_or_else(|error| Err(error.into()));
    bytes.map_err(|error| InputError::unreadable(shown(location), error))
}

async fn download(url: &str, name: &str) -> Result<Vec<u8>, LoadError> {
    let failed = |error: reqwest::Error| LoadError::Download {
        what: name.into(),
        cause: host::root_cause(&error.without_url()),
    };
    let client = host::http_client().timeout(timeouts().program).build().map_err(failed)?;
    let response = client.get(url).send().await.map_err(failed)?;
    if matches!(response.status().as_u16(), 404 | 410) {
        return Err(InputError::unreadable(name, response.status()).into());
    }
    let mut body = response.error_for_status().map_err(failed)?.bytes_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = body.next().await {
        bytes.extend_from_slice(&chunk.map_err(failed)?);
        if bytes.len() > MOST_BYTES {
            return Err(too_large(name).into());
        }
    }
    Ok(bytes)
}
