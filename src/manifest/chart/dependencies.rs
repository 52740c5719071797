//! A chart's dependencies: where each lies, and building those that are missing in a copy.

use std::path::Path;

use serde_json::Value;

use super::files::Files;
use crate::{
    manifest::{Numbers, documents},
    model::SourceFile,
};

/// A small YAML file of the chart, or null. Helm reports what is wrong with it.
pub fn metadata(files: &Files, path: &str) -> Value {
    let file = SourceFile::new(path, files.get(path).map(|bytes| String::from_utf8_lossy(bytes)).unwrap_or_default());
    documents(&file, Numbers::AsWritten)
        .ok()
        .and_then(|all| all.into_iter().next())
        .map_or(Value::Null, |one| one.value)
}

/// The file that lists the dependencies of the chart in `folder`, with its lock file.
fn list_of(files: &Files, folder: &str) -> (String, String) {
    let stem = if files.contains_key(&format!("{folder}requirements.yaml")) { "requirements" } else { "Chart" };
    (format!("{folder}{stem}.yaml"), format!("{folder}{stem}.lock"))
}

fn declared(list: &Value) -> impl Iterator<Item = &Value> {
    list["dependencies"].as_array().into_iter().flatten()
}

/// The folder, ending in a slash, of the dependency that the chart in `folder` knows by this name or alias.
pub fn folder_of(files: &Files, folder: &str, known_as: &str) -> Option<String> {
    let list = metadata(files, &list_of(files, folder).0);
    let name = declared(&list).find(|one| one["alias"] == known_as).map_or(known_as.into(), |one| one["name"].clone());
    let inside = format!("{folder}charts/");
    let is_own = |path: &&String| {
        path.strip_prefix(&inside).and_then(|rest| rest.split_once('/')).is_some_and(|p| p.1 == "Chart.yaml")
    };
    let found = files.keys().filter(is_own).find(|path| metadata(files, path)["name"] == name)?;
    Some(found.trim_end_matches("Chart.yaml").to_owned())
}

/// If a dependency is not built: the files on which `helm dependency update` does in any folder what `helm dependency
/// build` would do in the chart's own, and needs no `helm repo add`.
pub fn to_build(files: &Files, chart: &Path) -> Option<Files> {
    let (list_file, lock_file) = list_of(files, "");
    let (mut list, lock) = (metadata(files, &list_file), metadata(files, &lock_file));
    declared(&list).find(|one| folder_of(files, "", one["name"].as_str().unwrap_or_default()).is_none())?;
    for dependency in list["dependencies"].as_array_mut()? {
        if let Some(relative) = dependency["repository"].as_str().and_then(|url| url.strip_prefix("file://")) {
            dependency["repository"] =
                format!("file://{}", std::path::absolute(chart.join(relative)).ok()?.display()).into();
        } else if let Some(locked) = declared(&lock).find(|locked| locked["name"] == dependency["name"]) {
            dependency["version"] = locked["version"].clone();
        }
    }
    let mut copy = files.clone();
    copy.remove(&lock_file);
    copy.insert(list_file, list.to_string().into_bytes().into());
    Some(copy)
}
