//! The files that a chart consists of, from a folder or an archive.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use globset::{GlobBuilder, GlobSet};
use walkdir::{DirEntry, WalkDir};

use crate::{
    host::{FileError, Scratch},
    manifest::{InputError, decode::MOST_BYTES},
};

pub type Files = BTreeMap<String, Arc<[u8]>>;

/// Archives within archives.
const MOST_LEVELS: usize = 10;

pub fn read(chart: &Path) -> Result<Files, InputError> {
    let (mut files, mut room) = (Files::new(), MOST_BYTES as u64);
    if chart.is_file() {
        fs::File::open(chart)
            .and_then(|archive| unpack("", archive, &mut files, &mut room))
            .map_err(|error| InputError::unreadable(chart.display(), error))?;
        return Ok(files);
    }
    for path in in_folder(chart)? {
        let name = path.strip_prefix(chart).unwrap_or(&path).to_string_lossy();
        fs::File::open(&path)
            .and_then(|file| add(&name, file, &mut files, &mut room))
            .map_err(|error| InputError::unreadable(path.display(), error))?;
    }
    Ok(files)
}

fn add(name: &str, content: impl Read, files: &mut Files, room: &mut u64) -> io::Result<()> {
    let mut bytes = Vec::new();
    let size = content.take(*room + 1).read_to_end(&mut bytes)? as u64;
    let too_large = || io::Error::other(format!("the chart is larger than the limit of {} MiB", MOST_BYTES >> 20));
    *room = room.checked_sub(size).ok_or_else(too_large)?;
    let is_dependency =
        name.ends_with(".tgz") && Path::new(name).parent().is_some_and(|folder| folder.ends_with("charts"));
    match is_dependency && name.matches(".tgz/").count() < MOST_LEVELS {
        true => unpack(&format!("{name}/"), &*bytes, files, room),
        false => Ok(_ = files.insert(name.into(), bytes.into())),
    }
}

fn unpack(prefix: &str, archive: impl Read, files: &mut Files, room: &mut u64) -> io::Result<()> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(Box::new(archive) as Box<dyn Read>)).entries()? {
        let entry = entry?;
        let path: PathBuf = entry.path()?.components().skip(1).collect();
        if entry.header().entry_type().is_file() && path.components().all(|part| matches!(part, Component::Normal(_))) {
            add(&format!("{prefix}{}", path.display()), entry, files, room)?;
        }
    }
    Ok(())
}

/// Where a file goes in a folder that Helm is to read, since it takes any `NAME.tgz` in `charts` for an archive.
pub fn unpacked(path: &str) -> String {
    path.replace(".tgz/", "/")
}

/// Returns the chart's folder.
pub fn write(files: &Files, scratch: &Scratch) -> Result<PathBuf, FileError> {
    let folder = scratch.path().join("chart");
    for (path, bytes) in files {
        let path = folder.join(unpacked(path));
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, bytes))
            .map_err(FileError::at("write", &path))?;
    }
    Ok(folder)
}

/// All that Helm would package, less the history of a repository and the harness's own reports.
pub fn in_folder(chart: &Path) -> Result<Vec<PathBuf>, InputError> {
    let ignored = ignored(&fs::read_to_string(chart.join(".helmignore")).unwrap_or_default());
    let belongs = |entry: &DirEntry| {
        let (path, name) = (entry.path(), entry.file_name());
        let is_report = name == "shakedown-report" || path.join("report.json").is_file();
        let is_ignored = path.strip_prefix(chart).is_ok_and(|inner| ignored.is_match(inner));
        entry.depth() == 0 || !(name == ".git" || is_report || is_ignored)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(chart).follow_links(true).sort_by_file_name().into_iter().filter_entry(belongs) {
        let entry = entry.map_err(|error| InputError::unreadable(chart.display(), error))?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// With an exception among the rules nothing is ignored, since a file too many does no harm. A rule with a slash is for
/// a path from the chart's root, and any other for a name at any depth.
fn ignored(rules: &str) -> GlobSet {
    let rules = rules.lines().map(str::trim).filter(|rule| !rule.is_empty() && !rule.starts_with('#'));
    let glob = |rule: &str| {
        let rule = Some(rule.trim_end_matches('/')).filter(|rule| !rule.starts_with('!'))?;
        let pattern = if rule.contains('/') { rule.trim_start_matches('/').to_owned() } else { format!("**/{rule}") };
        GlobBuilder::new(&pattern).literal_separator(true).build().ok()
    };
    rules.map(glob).collect::<Option<Vec<_>>>().and_then(|globs| GlobSet::new(globs).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_with_a_slash_holds_at_the_root_only() {
        let rules = ignored("/config\n/*.yml\n*.bak\n");
        let paths = ["config", "a.yml", "templates/a.bak", "templates/config", "templates/a.yml"];
        assert_eq!(paths.map(|path| rules.is_match(path)), [true, true, true, false, false]);
    }
}
