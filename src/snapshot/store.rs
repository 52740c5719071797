//! A folder of snapshots: one YAML file an object, beside which anything else may lie.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{ignore, ignoring, name::file_name, normalise::SCALED, pairing::renamed_as, review};
use crate::{
    evidence::snapshot::{Drift, SnapshotEvidence},
    host::{FileError, OwnError, OwnFile},
    manifest::{self, InputError, Numbers},
    model::{Object, ObjectId, Objects, Origin, diff},
    redact::Redactor,
    suite::policy::Ignore,
};

/// The first line of each file, less its version.
const HEADER: &str = "# shakedown snapshot v";
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Own(#[from] OwnError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// A file that has the header, or the name that one of the resources would get.
struct Entry {
    path: PathBuf,
    object: Result<Object, InputError>,
}

/// The objects of a folder's snapshots.
pub fn load(dir: &Path) -> Result<Objects, SnapshotError> {
    Ok(scan(dir, &BTreeMap::new())?.into_iter().map(|entry| entry.object).collect::<Result<_, _>>()?)
}

/// A folder, and what is held against it or written to it.
pub struct Store<'a> {
    pub dir: &'a Path,
    pub rules: &'a [Ignore],
    pub redactor: &'a Redactor,
}

impl Store<'_> {
    /// Compares normalised resources with the folder. One that does not exist holds no snapshots.
    pub fn compare(&self, resources: &Objects) -> Result<SnapshotEvidence, SnapshotError> {
        let resources = ignoring(resources, self.rules);
        let stored = scan(self.dir, &by_file_name(&resources))?.into_iter().map(|entry| entry.object);
        let stored = stored.collect::<Result<_, _>>()?;
        Ok(self.differences(&stored, &renamed_as(&stored, &resources)))
    }

    /// Makes the folder match the resources, and tells what that changed. A snapshot with no resource is deleted only
    /// if `is_gone` says that the run would have shown one.
    pub fn update(
        &self,
        resources: &Objects,
        is_gone: impl Fn(&ObjectId) -> bool,
    ) -> Result<SnapshotEvidence, SnapshotError> {
        let resources = ignoring(resources, self.rules);
        let wanted = by_file_name(&resources);
        let entries = scan(self.dir, &wanted)?;
        let own = |path: PathBuf| OwnFile { path, proof: |bytes: &[u8]| version_of(bytes).is_some() };
        wanted.keys().try_for_each(|name| own(self.dir.join(name)).claim())?;
        let stored: Objects = entries.iter().filter_map(|entry| entry.object.as_ref().ok()).collect();
        for (name, object) in &wanted {
            let file = own(self.dir.join(name));
            let text = render(object).map_err(FileError::at("write", &file.path))?;
            if !fs::read(&file.path).is_ok_and(|old| old == text.as_bytes()) {
                file.replace(text)?;
            }
        }
        for entry in entries {
            if entry.object.is_ok_and(|object| !resources.contains(object.id()) && is_gone(object.id())) {
                own(entry.path).remove()?;
            }
        }
        let mut evidence = SnapshotEvidence { updated: true, ..self.differences(&stored, &resources) };
        evidence.removed.retain(|drift| is_gone(&drift.object));
        Ok(evidence)
    }

    fn differences(&self, stored: &Objects, resources: &Objects) -> SnapshotEvidence {
        let dir = self.dir.display().to_string();
        let mut evidence = SnapshotEvidence { dir, stored: stored.len(), ..Default::default() };
        // A snapshot may hold a credential that was not known for one when it was written, and the other way round.
        self.redactor.learn_objects(stored);
        let (stored, resources) = (self.redactor.objects(stored), self.redactor.objects(resources));
        let is_alike = |change: &diff::Change| match [&change.before, &change.after].map(|side| side.as_ref()?.as_str())
        {
            // An autoscaler may choose whatever number the snapshot has.
            [_, Some(SCALED)] => true,
            [Some(before), Some(after)] => self.redactor.may_stand_for(before, after),
            _ => false,
        };
        // A rule holds from the moment it is written, without an update.
        for snapshot in stored.iter().filter_map(|snapshot| ignore::kept(snapshot, self.rules)) {
            let drift = |at: &str, changes: Vec<_>| {
                let resource = resources.get(snapshot.id());
                let notes = resource
                    .into_iter()
                    .flat_map(|new| review::in_words(Some(&snapshot), Some(new)))
                    .map(|(_, text)| text);
                Drift { object: snapshot.id().clone(), source: snapshot.source_at(at), changes, notes: notes.collect() }
            };
            let changes = |resource: &Object| {
                let mut changes = diff::named_between(snapshot.json(), resource.json());
                changes.retain(|change| !is_alike(change));
                changes
            };
            match resources.get(snapshot.id()).map(changes) {
                None => evidence.removed.push(drift("/metadata/name", Vec::new())),
                Some(changes) if changes.is_empty() => {}
                Some(changes) => evidence.changed.push(drift(&changes[0].path.clone(), changes)),
            }
        }
        evidence.added = resources.iter().map(Object::id).filter(|id| !stored.contains(id)).cloned().collect();
        evidence
    }
}

fn by_file_name(resources: &Objects) -> BTreeMap<String, &Object> {
    resources.iter().map(|object| (file_name(object.id()), object)).collect()
}

fn scan(dir: &Path, wanted: &BTreeMap<String, &Object>) -> Result<Vec<Entry>, SnapshotError> {
    let mut paths: Vec<_> = match fs::read_dir(dir) {
        Ok(listing) => listing.map(|e| Ok(e?.path())).collect::<io::Result<_>>().map_err(FileError::at("read", dir))?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(InputError::new(dir.display(), format!("not a folder of snapshots: {error}")).into()),
    };
    paths.sort();
    let mut entries = Vec::new();
    for path in paths.into_iter().filter(|path| path.extension().is_some_and(|e| e == "yaml") && path.is_file()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let bytes = fs::read(&path).map_err(FileError::at("read", &path))?;
        let version = version_of(&bytes);
        if let Some(newer) = version.filter(|&version| version > VERSION) {
            let cause = format!("a snapshot of version {newer}, and this shakedown reads up to {VERSION}");
            return Err(InputError::new(path.display(), cause).line(1).help("use a newer shakedown").into());
        }
        if version.is_some() || wanted.contains_key(&name) {
            let object = parse(&path, &bytes);
            // Under another name, it is a copy that somebody made.
            let is_misnamed = object.as_ref().is_ok_and(|object| file_name(object.id()) != name);
            if !is_misnamed {
                entries.push(Entry { path, object });
            } else if wanted.contains_key(&name) {
                let error = InputError::new(path.display(), "it holds another object than its name says");
                entries.push(Entry { path, object: Err(error) });
            }
        }
    }
    Ok(entries)
}

fn version_of(bytes: &[u8]) -> Option<u32> {
    let first_line = String::from_utf8_lossy(bytes.split(|&byte| byte == b'\n').next()?);
    first_line.trim_start_matches('\u{feff}').strip_prefix(HEADER)?.trim().parse().ok()
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Object, InputError> {
    let file = manifest::decode(&path.display().to_string(), bytes)?;
    match <[_; 1]>::try_from(manifest::documents(&file, Numbers::AsWritten)?) {
        Ok([document]) if document.value["metadata"].is_object() => {
            let origin = Origin::new(&file, document.lines);
            Ok(Object::with_origin(document.value, Some(Arc::new(origin))))
        }
        _ => Err(InputError::new(&file.name, "a snapshot holds exactly one object").help("use --update-snapshots")),
    }
}

fn render(object: &Object) -> io::Result<String> {
    // Folded lines would make a change of one word a change of a paragraph.
    let options = serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    let yaml = serde_saphyr::to_string_with_options(object.json(), options).map_err(io::Error::other)?;
    Ok(format!("{HEADER}{VERSION}\n{yaml}"))
}
