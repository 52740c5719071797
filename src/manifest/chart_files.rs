//! The files that a chart's folder consists of.

use std::{
    fs,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobSet};
use walkdir::{DirEntry, WalkDir};

use super::InputError;

/// All that Helm would package, less the history of a repository and the harness's own reports.
pub fn of(chart: &Path) -> Result<Vec<PathBuf>, InputError> {
    let ignored = ignored(&fs::read_to_string(chart.join(".helmignore")).unwrap_or_default());
    let belongs = |entry: &DirEntry| {
        let (path, name) = (entry.path(), entry.file_name());
        let is_report = name == "shakedown-report" || path.join("report.json").is_file();
        let is_ignored = ignored.is_match(name) || path.strip_prefix(chart).is_ok_and(|inner| ignored.is_match(inner));
        entry.depth() == 0 || !(name == ".git" || is_report || is_ignored)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(chart).follow_links(true).sort_by_file_name().into_iter().filter_entry(belongs) {
        let entry = entry.map_err(|error| InputError::new(chart.display(), format!("cannot be read: {error}")))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// With an exception among the rules nothing is ignored, since a sum too many does no harm.
fn ignored(rules: &str) -> GlobSet {
    let rules = rules.lines().map(str::trim).filter(|rule| !rule.is_empty() && !rule.starts_with('#'));
    let glob = |rule: &str| Glob::new(rule.trim_matches('/')).ok().filter(|_| !rule.starts_with('!'));
    rules.map(glob).collect::<Option<Vec<_>>>().and_then(|globs| GlobSet::new(globs).ok()).unwrap_or_default()
}
