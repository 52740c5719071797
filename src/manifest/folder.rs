//! What a path is, and which files of a folder are manifests.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Document, InputError, LoadError, Numbers, Reader, documents, objects::from_documents};
use crate::model::{Object, ObjectId};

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

/// The YAML and JSON files under a folder, by name, and the charts and kustomizations that were passed over.
/// Hidden entries and report folders are left out.
pub fn yaml_files(folder: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>), InputError> {
    let (mut files, mut passed_over) = (Vec::new(), Vec::new());
    let mut walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(is_stray_link) => continue,
            Err(error) => return Err(InputError::new(folder.display(), format!("cannot be read: {error}"))),
        };
        let path = entry.path().strip_prefix("./").unwrap_or(entry.path());
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if entry.file_type().is_dir() {
            let rendered = !hidden && Shape::of(&path.to_string_lossy()) != Shape::Folder;
            passed_over.extend(rendered.then(|| path.to_owned()));
            if hidden || rendered || path.join("junit.xml").exists() || entry.file_name() == "node_modules" {
                walk.skip_current_dir();
            }
        } else if !hidden && entry.file_type().is_file() && has_yaml_extension(path) {
            files.push(path.to_owned());
        }
    }
    Ok((files, passed_over))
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
    let (files, passed_over) = yaml_files(folder)?;
    for path in passed_over {
        reader.progress.note(format!("{} is left out: name a chart or kustomization as an input", path.display()));
    }
    let mut objects = Vec::new();
    for path in files {
        let file = reader.text(&path.to_string_lossy()).await?;
        let is_snapshot = file.text.starts_with("# shakedown snapshot");
        let has_objects = file.text.contains("apiVersion") && file.text.contains("kind") && !is_snapshot;
        let documents = if has_objects { documents(&file, Numbers::AsKubernetes)? } else { Vec::new() };
        if documents.iter().any(is_manifest) {
            objects.extend(from_documents(&file, documents)?);
        } else {
            reader.digests().remove(&*file.name);
        }
    }
    Ok(objects)
}

fn is_manifest(document: &Document) -> bool {
    let first = document.value.get(0).unwrap_or(&document.value);
    let is_of_tool = first["apiVersion"].as_str().is_some_and(|v| TOOL_GROUPS.contains(&ObjectId::group_of(v)));
    let marks = ["apiVersion", "kind", "metadata", "items"].iter().filter(|key| first.get(key).is_some()).count();
    marks >= 2 && !is_of_tool && first["kind"] != "Config"
}
