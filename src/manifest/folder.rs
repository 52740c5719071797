//! What a path is, and which files of a folder are manifests.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use walkdir::WalkDir;

use super::{Document, InputError, LoadError, Reader, kubectl, objects::from_documents};
use crate::{
    host::OwnFolder,
    model::{Object, ObjectId, SourceFile},
};

pub(super) const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The groups of files that look like objects and configure a tool instead.
const TOOL_GROUPS: [&str; 7] =
    ["shakedown", "kustomize.config.k8s.io", "kind.x-k8s.io", "k3d.io", "skaffold", "kuttl.dev", "chainsaw.kyverno.io"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Also a URL, or standard input.
    File,
    Folder,
    Kustomization(PathBuf),
    Chart(PathBuf),
}

impl Shape {
    pub fn of(location: &str) -> Self {
        let path = Path::new(location);
        let parent = || path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new(".")).to_owned();
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if location.starts_with("oci://") || name.ends_with(".tgz") || path.join("Chart.yaml").is_file() {
            Self::Chart(path.into())
        } else if KUSTOMIZATION_FILES.iter().any(|file| path.join(file).is_file()) {
            Self::Kustomization(path.into())
        } else if path.is_dir() {
            Self::Folder
        } else if name == "Chart.yaml" && path.is_file() {
            Self::Chart(parent())
        } else if KUSTOMIZATION_FILES.contains(&name) && path.is_file() {
            Self::Kustomization(parent())
        } else {
            Self::File
        }
    }
}

/// All that a folder holds, by name.
#[derive(Default)]
pub struct Content {
    /// YAML and JSON.
    pub files: Vec<PathBuf>,
    /// Charts and kustomizations.
    pub rendered: Vec<PathBuf>,
    /// Hidden files, and those of other types.
    other_files: Vec<PathBuf>,
    /// Hidden folders, packages and bundles.
    other_folders: Vec<PathBuf>,
}

pub fn yaml_files(folder: &Path) -> Result<Content, InputError> {
    let mut content = Content::default();
    let mut walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(is_stray_link) => continue,
            Err(error) => return Err(InputError::unreadable(folder.display(), error)),
        };
        let path = entry.path().strip_prefix("./").unwrap_or(entry.path());
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let list = match entry.file_type().is_dir() {
            false if !hidden && entry.file_type().is_file() && has_yaml_extension(path) => &mut content.files,
            false => &mut content.other_files,
            true if hidden || entry.file_name() == "node_modules" || is_export(path) => &mut content.other_folders,
            true if Shape::of(&path.to_string_lossy()) != Shape::Folder => &mut content.rendered,
            true => continue,
        };
        list.push(path.to_owned());
        if entry.file_type().is_dir() {
            walk.skip_current_dir();
        }
    }
    Ok(content)
}

/// Whether a folder holds the harness's copies of manifests. Uploads drop hidden files.
fn is_export(folder: &Path) -> bool {
    OwnFolder::is_one(folder) || ["bundle.json", "evidence.json"].iter().all(|name| folder.join(name).is_file())
}

fn has_yaml_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|e| extension.eq_ignore_ascii_case(e)))
}

/// A broken link that could not have been a manifest, such as an editor's lock.
fn is_stray_link(path: &Path) -> bool {
    let hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.is_symlink() && (hidden || !has_yaml_extension(path))
}

pub(super) async fn objects(reader: &Reader, folder: &Path) -> Result<Vec<Object>, LoadError> {
    let Content { files, rendered, other_files, other_folders } = yaml_files(folder)?;
    for path in rendered {
        reader.note(format!("{} is left out: name a chart or kustomization as an input", path.display()));
    }
    let (mut objects, mut passed_over) = (Vec::new(), Vec::new());
    for path in files {
        let file = reader.text(&path.to_string_lossy()).await?;
        let is_snapshot = file.text.starts_with("# shakedown snapshot");
        let parsed = if is_snapshot { Ok(Vec::new()) } else { kubectl::documents(&file) };
        let documents = match parsed {
            Err(error) if seems_manifest(&file) => return Err(error.into()),
            parsed => parsed.unwrap_or_default(),
        };
        if documents.iter().any(is_manifest) {
            objects.extend(from_documents(&file, documents)?);
        } else {
            reader.digests().remove(&*file.name);
            passed_over.push(path);
        }
    }
    passed_over.extend(other_files);
    let parts: Vec<_> = [(passed_over, "file"), (other_folders, "folder")].iter().filter_map(listed).collect();
    if !parts.is_empty() {
        reader.note(format!("{}: passed over, as no manifests: {}", folder.display(), parts.join(" and ")));
    }
    Ok(objects)
}

/// Such as `5 files (a, b, c, ...)`.
fn listed((paths, noun): &(Vec<PathBuf>, &str)) -> Option<String> {
    const MOST: usize = 5;
    let names = paths.iter().take(MOST).map(|path| path.display().to_string());
    let names: Vec<_> = names.chain((paths.len() > MOST).then(|| "...".into())).collect();
    let plural = if paths.len() == 1 { "" } else { "s" };
    (!paths.is_empty()).then(|| format!("{} {noun}{plural} ({})", paths.len(), names.join(", ")))
}

/// For a file that does not parse: whether it has two of an object's keys.
fn seems_manifest(file: &SourceFile) -> bool {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i-u)\b(apiVersion|kind|metadata)["']?\s*:"#).expect("a valid pattern"));
    KEY.captures_iter(&file.text).map(|found| found[1].to_lowercase()).collect::<BTreeSet<_>>().len() >= 2
}

/// Whether a document means to be an object, even with a key misspelt or missing.
fn is_manifest(document: &Document) -> bool {
    let first = document.value.get(0).unwrap_or(&document.value);
    let keys = first.as_object().into_iter().flat_map(|map| map.keys());
    let keys: BTreeSet<_> = keys.map(|key| key.trim().to_lowercase()).collect();
    let count = |names: &[&str]| names.iter().filter(|name| keys.contains(**name)).count();
    let is_of_tool = first["apiVersion"].as_str().is_some_and(|v| TOOL_GROUPS.contains(&ObjectId::group_of(v)));
    let is_kubeconfig = first["kind"] == "Config" && count(&["metadata", "spec"]) == 0;
    let has_content = count(&["spec", "data", "stringdata", "rules", "roleref", "webhooks"]) > 0;
    let is_object = match count(&["apiversion", "kind"]) {
        0 => first["metadata"]["name"].is_string() && has_content,
        1 => count(&["metadata", "spec", "items"]) > 0,
        _ => true,
    };
    is_object && !is_of_tool && !is_kubeconfig
}
