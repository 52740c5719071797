//! What suite, overlay and scenario files share: one versioned document, whose variables are still open.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Cell, ClusterSpec, ImageSpec, StageSpec, Waiver, stage::locate, vars};
use crate::{
    manifest::{self, Document, InputError, Numbers},
    model::{Field, KubeVersion, Origin, SourceFile},
};

pub const API_VERSION: &str = "shakedown/v1";
/// The keys that hold stages, in a list or by name.
const STAGE_KEYS: [&str; 4] = ["given", "upgradeFrom", "install", "swap"];

#[derive(Clone, Debug)]
pub(super) struct Template {
    pub masked: SourceFile,
    pub origin: Origin,
    /// The document with every scalar as text.
    pub raw: Value,
}

impl Template {
    pub fn read(file: &SourceFile, kind: &str) -> Result<Self, InputError> {
        let masked = vars::mask(file);
        let Document { value: raw, lines, .. } = only(&masked, manifest::documents(&masked, Numbers::Text)?)?;
        let read = Self { masked, origin: Origin::new(file, lines), raw };
        match (read.raw["apiVersion"].as_str(), read.raw["kind"].as_str()) {
            (Some(API_VERSION), found) if found == Some(kind) => Ok(read),
            (Some(API_VERSION), found) => {
                let mut error = read.error("/kind", format!("`kind` must be `{kind}`"));
                error.help = match found {
                    Some("Overlay") => Some("name a suite, and this file with --overlay".into()),
                    Some("Scenario") => Some("name a suite that lists this file under `scenarios`".into()),
                    _ => None,
                };
                Err(error)
            }
            (version, _) => {
                let cause = format!("unknown {} version `{}`", kind.to_lowercase(), version.unwrap_or_default());
                Err(read.error("/apiVersion", cause).help(format!("this release reads `apiVersion: {API_VERSION}`")))
            }
        }
    }

    pub fn error(&self, pointer: &str, cause: impl std::fmt::Display) -> InputError {
        InputError::at(self.origin.source_at(pointer), cause)
    }

    /// Whether `${name}` stands anywhere in the file.
    pub fn uses(&self, name: &str) -> bool {
        self.masked.text.contains(&format!("\u{e000}{name}\u{e001}"))
    }

    /// The folder that its paths are relative to.
    pub fn dir(&self) -> PathBuf {
        let dir = Path::new(&*self.masked.name).parent().filter(|_| !manifest::is_remote(&self.masked.name));
        manifest::tidy(dir.unwrap_or(Path::new(".")))
    }

    pub fn vars(&self, pinned: &Cell) -> Result<BTreeMap<String, String>, InputError> {
        let newest = KubeVersion::NEWEST.to_string();
        let mut vars = BTreeMap::new();
        for (axis, default) in [("provider", "control-plane"), ("kubernetes", &newest), ("profile", "default")] {
            vars.insert(
                axis.to_owned(),
                self.raw["cluster"][axis].as_str().filter(|own| !own.contains(axis)).unwrap_or(default).to_owned(),
            );
        }
        vars.extend(crate::host::cache_dir().ok().map(|cache| ("cache".to_owned(), cache.to_string_lossy().into())));
        let own: BTreeMap<String, Option<String>> = self.section("/vars")?;
        vars.extend(own.into_iter().map(|(name, value)| (name, value.unwrap_or_default())));
        vars.extend(pinned.clone());
        Ok(vars)
    }

    /// The whole document, with these variables filled in.
    pub fn filled(&self, open: &Cell) -> Result<Value, InputError> {
        let read = |numbers| {
            only(&self.masked, manifest::documents_with(&self.masked, numbers, &|text| vars::fill(text, open))?)
        };
        let (mut value, text) = (read(Numbers::AsWritten)?.value, read(Numbers::Text)?.value);
        keep_as_text(&mut value, &text);
        Ok(value)
    }

    /// Checks the stage at `pointer`, and gives it its line and its folder.
    pub fn anchor_stage(&self, pointer: &str, stage: &mut StageSpec) -> Result<(), InputError> {
        stage.fault().map_or(Ok(()), |cause| Err(self.error(pointer, cause)))?;
        stage.anchor(&self.dir(), self.origin.source_at(pointer));
        Ok(())
    }

    /// Gives these top-level keys their lines and their folder.
    pub fn anchor(&self, cluster: &mut ClusterSpec, images: &mut [ImageSpec], waivers: &mut [Waiver]) {
        cluster.config.iter_mut().for_each(|path| locate(&self.dir(), path));
        for (index, image) in images.iter_mut().enumerate() {
            locate(&self.dir(), &mut image.archive);
            [image.archive_source, image.replace_source] =
                ["archive", "replace"].map(|key| self.origin.source_at(&format!("/images/{index}/{key}")));
        }
        for (index, waiver) in waivers.iter_mut().enumerate() {
            waiver.source = self.origin.source_at(&format!("/waive/{index}/check"));
        }
    }

    pub fn section<T: DeserializeOwned + Default>(&self, pointer: &str) -> Result<T, InputError> {
        let section = self.raw.pointer(pointer).filter(|section| !section.is_null());
        section.map_or_else(|| Ok(T::default()), |section| self.typed(pointer, section))
    }

    /// Reads the value that stands at the pointer `base`.
    pub fn typed<T: DeserializeOwned>(&self, base: &str, value: &Value) -> Result<T, InputError> {
        use serde_path_to_error::Segment;
        serde_path_to_error::deserialize(value).map_err(|error| {
            let steps = error.path().iter().map(|segment| match segment {
                Segment::Seq { index } => format!("/{index}"),
                Segment::Map { key } | Segment::Enum { variant: key } => format!("/{}", Field::escape(key)),
                Segment::Unknown => String::new(),
            });
            let cause = error.inner().to_string();
            let mut refusal =
                self.error(&format!("{base}{}", steps.collect::<String>()), cause.replacen("field", "key", 1));
            refusal.help = nearest_word(&cause).map(|word| format!("did you mean `{word}`?"));
            refusal
        })
    }
}

/// From serde's "unknown field `a`, expected one of `b`, `c`": the expected word that is like the unknown one.
fn nearest_word(cause: &str) -> Option<&str> {
    let mut quoted = cause.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let unknown = quoted.next()?;
    quoted
        .min_by_key(|word| strsim::osa_distance(word, unknown))
        .filter(|word| strsim::osa_distance(word, unknown) <= 2)
}

fn only(file: &SourceFile, documents: Vec<Document>) -> Result<Document, InputError> {
    let mut documents = documents.into_iter();
    let document = documents.next().ok_or_else(|| InputError::new(&file.name, "is empty"))?;
    if let Some((key, line)) = document.repeated.first() {
        return Err(InputError::new(&file.name, format!("duplicate key `{key}`")).line(*line));
    }
    match documents.next() {
        Some(second) => Err(InputError::new(&file.name, "a suite file holds one document").line(second.lines.line)),
        None => Ok(document),
    }
}

/// Versions and variables are words, however much they look like numbers: 1.30 is not 1.3.
fn keep_as_text(value: &mut Value, text: &Value) {
    let mut pointers = ["/name", "/vars", "/matrix", "/cluster/kubernetes"].map(String::from).to_vec();
    for key in STAGE_KEYS {
        let numbered = (0..text[key].as_array().map_or(0, Vec::len)).map(|index| index.to_string());
        let named = text[key].as_object().into_iter().flatten().map(|(name, _)| Field::escape(name));
        for stage in numbered.chain(named).map(|place| format!("/{key}/{place}")) {
            pointers.extend(["name", "helm/version", "helm/set", "env"].map(|key| format!("{stage}/{key}")));
            if let Some(one @ Value::String(_)) = value.pointer_mut(&format!("{stage}/manifests")) {
                *one = Value::Array(vec![one.take()]);
            }
        }
    }
    for pointer in pointers {
        if let (Some(slot), Some(words)) = (value.pointer_mut(&pointer), text.pointer(&pointer)) {
            *slot = words.clone();
            slot.as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(_, word)| word.is_null())
                .for_each(|(_, word)| *word = "".into());
        }
    }
    // A key with nothing under it, as when all its entries are commented out.
    value.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, section| !section.is_null()));
}
