//! Kustomizations: rendered by the real kustomize, and traced back to the files that the user edits.

use std::{
    collections::BTreeSet,
    path::{Component, Path, PathBuf},
    process::Command,
    sync::Arc,
};

use serde_json::Value;

use super::{
    Document, InputError, LoadError, Numbers, Reader,
    decode::{MOST_BYTES, decode},
    documents,
    folder::KUSTOMIZATION_FILES,
    parse,
};
use crate::{
    host::{self, RunOptions, programs},
    model::{Field, HelmMajor, Lines, Object, Origin, SourceFile},
};

pub async fn build(reader: &Reader, folder: &Path, args: &[String]) -> Result<Vec<Object>, LoadError> {
    let mut command = Command::new(programs::kustomize(&reader.progress).await?);
    command.arg("build").arg(Path::new(".").join(folder));
    if args.iter().any(|arg| arg == "--enable-helm") {
        command.arg("--helm-command").arg(programs::Helm::find(None, HelmMajor::NEWEST, &reader.progress).await?.path);
    }
    command.args(args);
    let finished = host::run(command, RunOptions { capture: MOST_BYTES + 1, ..RunOptions::default() }).await?;
    if !finished.success() {
        return Err(InputError::new(folder.display(), format!("kustomize failed: {}", finished.complaint())).into());
    }
    let name = format!("{} (rendered)", folder.display());
    reader.note_digest(&name, &finished.stdout.bytes);
    let mut parts = Parts::default();
    parts.gather(folder);
    Ok(parse(&decode(&name, &finished.stdout.bytes)?)?.iter().map(|object| parts.trace(object)).collect())
}

/// A document of the user's that went into the rendering.
struct Part {
    file: SourceFile,
    document: Document,
    /// For a patch, the kind and name that it is meant for; either may be empty.
    target: Option<(String, String)>,
}

/// Bases first, then what patches them.
#[derive(Default)]
struct Parts {
    list: Vec<Part>,
    visited: BTreeSet<PathBuf>,
}

impl Parts {
    /// What cannot be read here is only left untraced: kustomize has accepted it already.
    fn gather(&mut self, folder: &Path) {
        let found = KUSTOMIZATION_FILES.iter().find_map(|name| read(&folder.join(name)).into_iter().next());
        let Some((file, kustomization)) = found.filter(|_| self.visited.insert(tidy(folder))) else { return };
        let entries = |key| kustomization.value[key].as_array().into_iter().flatten().enumerate();
        for (_, entry) in ["bases", "resources", "components"].into_iter().flat_map(entries) {
            let path = folder.join(entry.as_str().unwrap_or_default());
            self.gather(&path);
            self.list.extend(read(&path).into_iter().map(|(file, document)| Part { file, document, target: None }));
        }
        for key in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
            for (index, entry) in entries(key) {
                let found = match (entry["patch"].as_str(), entry.as_str().or(entry["path"].as_str())) {
                    (Some(text), _) => {
                        inline(&file, text, kustomization.lines.nearest(&format!("/{key}/{index}/patch")))
                    }
                    (None, path) => read(&folder.join(path.unwrap_or_default())),
                };
                for (file, document) in found {
                    let word = |target: &Value, own: &Value| {
                        (if entry["target"].is_object() { target } else { own }).as_str().unwrap_or_default().to_owned()
                    };
                    let kind = word(&entry["target"]["kind"], &document.value["kind"]);
                    let name = word(&entry["target"]["name"], &document.value["metadata"]["name"]);
                    self.list.push(Part { file, document, target: Some((kind, name)) });
                }
            }
        }
    }

    /// The object with the lines of its base, and of the patches that set its fields.
    fn trace(&self, object: &Object) -> Object {
        // Prefixes and suffixes may have been added, so the longest name that is contained wins.
        let fit = |part: &Part| {
            let name = part.document.value["metadata"]["name"].as_str()?;
            let same_namespace = part.document.value["metadata"]["namespace"] == *object.namespace();
            (part.target.is_none() && part.document.value["kind"] == *object.id().kind && object.name().contains(name))
                .then_some((name.len(), same_namespace))
        };
        let Some((_, base)) = self.list.iter().filter_map(|part| Some((fit(part)?, part))).max_by_key(|(fit, _)| *fit)
        else {
            return object.clone();
        };
        let exported_by = object.origin().and_then(|origin| origin.exported_by.clone());
        let mut origin = Origin { exported_by, ..Origin::new(&base.file, Lines::default()) };
        graft(object.json(), &mut origin.lines, (&base.document.value, &base.document.lines), 0);
        for patch in &self.list {
            let Some((kind, name)) = &patch.target else { continue };
            if (kind.is_empty() || *kind == object.id().kind) && object.name().contains(name) {
                origin.files.push(patch.file.clone());
                patch_lines(object.json(), &mut origin.lines, &patch.document, (origin.files.len() - 1) as u16);
            }
        }
        Object::with_origin(object.json().clone(), Some(Arc::new(origin)))
    }
}

fn patch_lines(rendered: &Value, lines: &mut Lines, patch: &Document, file: u16) {
    let Some(operations) = patch.value.as_array() else {
        return graft(rendered, lines, (&patch.value, &patch.lines), file);
    };
    for (index, operation) in operations.iter().enumerate() {
        let (Some(path), Some(value)) = (operation["path"].as_str(), operation.get("value")) else { continue };
        // The operation becomes the merge patch that has the same effect.
        let (mut value, mut written) = (value.clone(), patch.lines.nearest(&format!("/{index}/value")).clone());
        for step in path.rsplit('/').take(path.matches('/').count()) {
            let key = Field::unescape(step);
            value = Value::Object([(key.clone(), value)].into_iter().collect());
            written = Lines { line: written.line, file, children: vec![(key.into(), written)] };
        }
        graft(rendered, lines, (&value, &written), file);
    }
}

/// Copies the lines of a written document onto the parts of the rendered object that it stands for.
/// A patch takes only the values that it really set, and not the names by which it finds its place.
fn graft(rendered: &Value, lines: &mut Lines, (written, written_lines): (&Value, &Lines), file: u16) {
    let is_leaf = !rendered.is_object() && !rendered.is_array();
    if lines.line == 0 || (is_leaf && rendered == written) {
        (lines.line, lines.file) = (written_lines.line, file);
    }
    for (key, child_lines) in &written_lines.children {
        let Some(child) = written.get(&**key).or_else(|| written.get(key.parse::<usize>().ok()?)) else { continue };
        let place = match rendered {
            Value::Array(items) => {
                let named = |item: &Value| item == child || (!child["name"].is_null() && item["name"] == child["name"]);
                let index = items.iter().position(named).or(key.parse().ok());
                index.and_then(|index| Some((index.to_string(), items.get(index)?)))
            }
            _ => rendered.get(&**key).map(|value| (key.to_string(), value)),
        };
        let Some((key, value)) = place else { continue };
        match lines.children.iter_mut().find(|(name, _)| **name == key) {
            Some(_) if matches!(key.as_str(), "name" | "kind" | "apiVersion") => {}
            Some((_, known)) => graft(value, known, (child, child_lines), file),
            None => {
                let mut new = Lines::default();
                graft(value, &mut new, (child, child_lines), file);
                lines.children.push((key.into(), new));
            }
        }
    }
}

fn read(path: &Path) -> Vec<(SourceFile, Document)> {
    let file = std::fs::read(path).ok().and_then(|bytes| decode(&tidy(path).to_string_lossy(), &bytes).ok());
    let Some(file) = file else { return Vec::new() };
    documents(&file, Numbers::AsKubernetes).into_iter().flatten().map(|document| (file.clone(), document)).collect()
}

/// A patch that stands in the kustomization itself, as a block that starts below its key.
fn inline(file: &SourceFile, text: &str, key: &Lines) -> Vec<(SourceFile, Document)> {
    let shifted = SourceFile::new(file.name.clone(), "\n".repeat(key.line as usize) + text);
    documents(&shifted, Numbers::AsKubernetes).into_iter().flatten().map(|document| (file.clone(), document)).collect()
}

/// `overlays/prod/../../base/app.yaml` as `base/app.yaml`.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir && tidy.file_name().is_some() && !tidy.is_symlink() {
            tidy.pop();
        } else {
            tidy.push(component);
        }
    }
    if tidy.as_os_str().is_empty() { ".".into() } else { tidy }
}
