//! From the text of a suite file to one run's suite.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Cell, Matrix, StageSpec, SuiteSpec, matrix::CLUSTER_AXES, stage::locate, vars};
use crate::{
    manifest::{self, Document, InputError, Numbers},
    model::{Field, KubeVersion, Origin, ProviderKind, Source, SourceFile},
};

pub const API_VERSION: &str = "shakedown/v1";
const STAGE_LISTS: [&str; 3] = ["given", "upgradeFrom", "install"];

/// A suite with its variables filled in, and the paths of its stages, images, snapshots and cluster
/// made relative to the working folder.
#[derive(Clone, Debug, Default)]
pub struct Suite {
    pub spec: SuiteSpec,
    /// The folder that the paths in steps are relative to.
    pub dir: PathBuf,
    /// The built-in variables too.
    pub vars: BTreeMap<String, String>,
    /// `None` if the suite was made from the command line.
    pub origin: Option<Origin>,
}

impl Suite {
    /// The suite for manifests that were named on the command line.
    pub fn of_inputs(inputs: &[String]) -> Self {
        let install: Vec<_> = inputs.iter().map(|input| StageSpec::of_input(input)).collect();
        let first = install.first().map(StageSpec::name).filter(|name| name != "-").unwrap_or("stdin".into());
        let path = std::path::absolute(&first).map_or(first.clone().into(), |path| manifest::tidy(&path));
        let name = path.file_stem().map_or(first, |stem| stem.to_string_lossy().into());
        let spec =
            SuiteSpec { api_version: API_VERSION.into(), kind: "Suite".into(), name, install, ..SuiteSpec::default() };
        Self { spec, dir: ".".into(), ..Self::default() }
    }

    pub fn source_at(&self, pointer: &str) -> Option<Source> {
        self.origin.as_ref()?.source_at(pointer)
    }

    pub fn provider(&self) -> ProviderKind {
        self.spec.cluster.provider.unwrap_or(ProviderKind::ControlPlane)
    }

    /// What a `when` may refer to.
    pub fn variables(&self) -> Value {
        let cluster = &self.spec.cluster;
        json!({
            "vars": self.vars,
            "provider": self.provider(),
            "depth": self.provider().depth(),
            "kubernetes": cluster.kubernetes.unwrap_or(KubeVersion::NEWEST),
            "profile": cluster.profile.unwrap_or_default(),
            "apply": self.spec.apply.map(|mode| mode.to_string()).unwrap_or_default(),
        })
    }

    /// Takes the values that a flag or a cell of the matrix gives for the cluster.
    pub fn pin(&mut self, values: &Cell) -> Result<(), String> {
        fn set<T: DeserializeOwned>(slot: &mut Option<T>, text: Option<&String>) -> Result<(), String> {
            if let Some(text) = text {
                *slot = Some(T::deserialize(json!(text)).map_err(|error| error.to_string())?);
            }
            Ok(())
        }
        set(&mut self.spec.cluster.provider, values.get("provider"))?;
        set(&mut self.spec.cluster.kubernetes, values.get("kubernetes"))?;
        set(&mut self.spec.cluster.profile, values.get("profile"))?;
        set(&mut self.spec.apply, values.get("apply"))
    }
}

/// A suite file whose variables are still open.
#[derive(Clone, Debug)]
pub struct SuiteFile {
    masked: SourceFile,
    origin: Origin,
    /// The document with every scalar as text.
    raw: Value,
}

impl SuiteFile {
    /// Whether a file means to be a suite, even a broken one.
    pub fn is_one(file: &SourceFile) -> bool {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^(\{?\s*"|\{)?apiVersion"?:\s*["']?shakedown/"#).expect("a valid pattern")
        });
        let has_key = |key: &str| file.text.lines().any(|line| line.starts_with(key));
        let has_shape =
            || !has_key("metadata:") && (has_key("kind: Suite") || (has_key("install:") && has_key("name:")));
        MARK.is_match(&file.text) || has_shape()
    }

    pub fn read(file: &SourceFile) -> Result<Self, InputError> {
        let masked = vars::mask(file);
        let Document { value: raw, lines, .. } = only(&masked, manifest::documents(&masked, Numbers::Text)?)?;
        let suite = Self { masked, origin: Origin { files: vec![file.clone()], lines }, raw };
        match (suite.raw["apiVersion"].as_str(), suite.raw["kind"].as_str()) {
            (Some(API_VERSION), Some("Suite")) => Ok(suite),
            (Some(API_VERSION), _) => Err(suite.error("/kind", "`kind` must be `Suite`")),
            (version, _) => {
                let cause = format!("unknown suite version `{}`", version.unwrap_or_default());
                Err(suite.error("/apiVersion", cause).help(format!("this release reads `apiVersion: {API_VERSION}`")))
            }
        }
    }

    fn error(&self, pointer: &str, cause: impl std::fmt::Display) -> InputError {
        InputError::at(self.origin.source_at(pointer), cause)
    }

    /// Whether `--set` may name this variable.
    pub fn has_variable(&self, name: &str) -> bool {
        self.raw["vars"].get(name).is_some()
            || self.masked.text.contains(&format!("\u{e000}{name}\u{e001}"))
            || self.matrix(&Cell::new()).is_ok_and(|matrix| matrix.names().any(|axis| axis == name))
    }

    /// The matrix as it is written, with `pinned` for any variables in it.
    pub fn matrix(&self, pinned: &Cell) -> Result<Matrix, InputError> {
        let mut matrix: Matrix = self.section("/matrix")?;
        let vars = self.vars(pinned)?;
        let in_cells = matrix.include.iter_mut().chain(&mut matrix.exclude).flat_map(Cell::values_mut);
        for value in matrix.axes.values_mut().flatten().chain(in_cells) {
            *value = vars::fill(value, &vars).map_err(|cause| self.error("/matrix", cause))?.into_owned();
        }
        Ok(matrix)
    }

    pub fn cells(&self, pinned: &Cell) -> Result<Vec<Cell>, InputError> {
        let matrix = self.matrix(pinned)?;
        let is_used = |axis: &str| {
            let named = |form: String| self.masked.text.contains(&form);
            CLUSTER_AXES.contains(&axis) || named(format!("\u{e000}{axis}\u{e001}")) || named(format!("vars.{axis}"))
        };
        if let Some(axis) = matrix.names().find(|axis| !is_used(axis) && self.raw["vars"].get(axis).is_none()) {
            let cause =
                format!("the axis `{axis}` is no variable of this suite, nor one of {}", CLUSTER_AXES.join(", "));
            return Err(self.error(&format!("/matrix/{}", Field::escape(axis)), cause));
        }
        matrix.cells(pinned).map_err(|cause| self.error("/matrix", cause))
    }

    fn vars(&self, pinned: &Cell) -> Result<BTreeMap<String, String>, InputError> {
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

    /// The suite of one run, given the flags' and its cell's values.
    pub fn resolve(&self, pinned: &Cell) -> Result<Suite, InputError> {
        let open = self.vars(pinned)?;
        let read = |numbers| {
            only(&self.masked, manifest::documents_with(&self.masked, numbers, &|text| vars::fill(text, &open))?)
        };
        let (mut value, text) = (read(Numbers::AsWritten)?.value, read(Numbers::Text)?.value);
        keep_as_text(&mut value, &text);
        let mut spec: SuiteSpec = self.typed("", &value)?;
        let dir = Path::new(&*self.masked.name).parent().filter(|_| !manifest::is_remote(&self.masked.name));
        let dir = manifest::tidy(dir.unwrap_or(Path::new(".")));
        if spec.install.is_empty() {
            return Err(self.error("/install", "`install` needs at least one stage"));
        }
        for (list, stages) in STAGE_LISTS.into_iter().zip([&mut spec.given, &mut spec.upgrade_from, &mut spec.install])
        {
            for (index, stage) in stages.iter_mut().enumerate() {
                let pointer = format!("/{list}/{index}");
                stage.fault().map_or(Ok(()), |cause| Err(self.error(&pointer, cause)))?;
                stage.anchor(&dir, self.origin.source_at(&pointer));
            }
        }
        let archives = spec.images.iter_mut().map(|image| &mut image.archive);
        archives.chain(&mut spec.cluster.config).for_each(|path| locate(&dir, path));
        for (index, waiver) in spec.waive.iter_mut().enumerate() {
            waiver.source = self.origin.source_at(&format!("/waive/{index}/check"));
        }
        if let Some(snapshots) = &mut spec.snapshots {
            snapshots.dir = manifest::tidy(&dir.join(&snapshots.dir));
        }
        let filled =
            |(name, value): (&String, &String)| Some((name.clone(), vars::fill(value, &open).ok()?.into_owned()));
        let mut suite =
            Suite { spec, dir, vars: open.iter().filter_map(filled).collect(), origin: Some(self.origin.clone()) };
        suite.pin(pinned).map_err(|cause| self.error("/matrix", cause))?;
        Ok(suite)
    }

    fn section<T: DeserializeOwned + Default>(&self, pointer: &str) -> Result<T, InputError> {
        let section = self.raw.pointer(pointer).filter(|section| !section.is_null());
        section.map_or_else(|| Ok(T::default()), |section| self.typed(pointer, section))
    }

    fn typed<T: DeserializeOwned>(&self, base: &str, value: &Value) -> Result<T, InputError> {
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
    let document = documents.next().ok_or_else(|| InputError::new(&file.name, "holds no suite"))?;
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
    for list in STAGE_LISTS {
        for index in 0..text[list].as_array().map_or(0, Vec::len) {
            pointers.extend(["helm/version", "helm/set", "env"].map(|key| format!("/{list}/{index}/{key}")));
            if let Some(one @ Value::String(_)) = value.pointer_mut(&format!("/{list}/{index}/manifests")) {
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
