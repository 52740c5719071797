//! Where a finding is shown in a repository.

use std::{
    env,
    path::{self, Path},
};

use super::Report;
use crate::{manifest, model::Source};

impl Report {
    /// The line itself if it is in a file here, and else the suite's line that names the URL or the chart.
    pub(super) fn local<'a>(&'a self, source: &'a Source) -> Option<&'a Source> {
        let named_at = self.runs.iter().find_map(|run| run.named_at.get(&source.file));
        Some(named_at.unwrap_or(source)).filter(|source| !source.file.contains("://"))
    }
}

/// GitHub wants paths from the root of the checkout, whichever folder a step runs in.
pub fn from_root(file: &str) -> String {
    let below =
        |root| Some(manifest::tidy(&path::absolute(file).ok()?).strip_prefix(Path::new(&root)).ok()?.to_owned());
    let below = env::var_os("GITHUB_WORKSPACE").filter(|root| !root.is_empty()).and_then(below);
    below.map_or_else(|| file.trim_start_matches("./").to_owned(), |path| path.to_string_lossy().into())
}
