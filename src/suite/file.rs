//! From the text of a suite file to one run's suite.

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    API_VERSION, Cell, Matrix, OverlayFile, StageList, StageSpec, SuiteSpec, matrix::CLUSTER_AXES, scenario_list,
    template::Template, vars,
};
use crate::{
    manifest::{self, InputError},
    model::{Field, KubeVersion, Origin, ProviderKind, Source, SourceFile},
    redact::Redactor,
};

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
    /// Knows the credentials of this suite's run. Clones share what it learns.
    pub redactor: Redactor,
}

impl Suite {
    /// The suite for manifests that were named on the command line.
    pub fn of_stages(install: Vec<StageSpec>) -> Self {
        let first = install.first().map(StageSpec::title).filter(|name| name != "-").unwrap_or("stdin".into());
        let path = std::path::absolute(&first).map_or(first.clone().into(), |path| manifest::tidy(&path));
        let name = path.file_stem().map_or(first, |stem| stem.to_string_lossy().into());
        let spec =
            SuiteSpec { api_version: API_VERSION.into(), kind: "Suite".into(), name, install, ..SuiteSpec::default() };
        Self { spec, dir: ".".into(), redactor: Redactor::of_process(), ..Self::default() }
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
        let kubernetes = cluster.kubernetes.unwrap_or(KubeVersion::NEWEST);
        json!({
            "vars": self.vars,
            "provider": self.provider(),
            "depth": self.provider().depth(),
            "kubernetes": kubernetes,
            "profile": cluster.profile.unwrap_or_default(),
            "apply": self.spec.apply.unwrap_or(kubernetes.default_apply()).to_string(),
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
pub struct SuiteFile(Template);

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
        Template::read(file, "Suite").map(Self)
    }

    /// Whether `--set` may name this variable.
    pub fn has_variable(&self, name: &str) -> bool {
        self.0.raw["vars"].get(name).is_some()
            || self.0.uses(name)
            || self.matrix(&Cell::new()).is_ok_and(|matrix| matrix.names().any(|axis| axis == name))
    }

    /// The matrix as it is written, with `pinned` for any variables in it.
    pub fn matrix(&self, pinned: &Cell) -> Result<Matrix, InputError> {
        let mut matrix: Matrix = self.0.section("/matrix")?;
        let vars = self.0.vars(pinned)?;
        let in_cells = matrix.include.iter_mut().chain(&mut matrix.exclude).flat_map(Cell::values_mut);
        for value in matrix.axes.values_mut().flatten().chain(in_cells) {
            *value = vars::fill(value, &vars).map_err(|cause| self.0.error("/matrix", cause))?.into_owned();
        }
        Ok(matrix)
    }

    pub fn cells(&self, pinned: &Cell) -> Result<Vec<Cell>, InputError> {
        let matrix = self.matrix(pinned)?;
        let is_used = |axis: &str| {
            CLUSTER_AXES.contains(&axis) || self.0.uses(axis) || self.0.masked.text.contains(&format!("vars.{axis}"))
        };
        if let Some(axis) = matrix.names().find(|axis| !is_used(axis) && self.0.raw["vars"].get(axis).is_none()) {
            let cause =
                format!("the axis `{axis}` is no variable of this suite, nor one of {}", CLUSTER_AXES.join(", "));
            return Err(self.0.error(&format!("/matrix/{}", Field::escape(axis)), cause));
        }
        matrix.cells(pinned).map_err(|cause| self.0.error("/matrix", cause))
    }

    /// The suite of one run, given the flags' and its cell's values.
    pub fn resolve(&self, pinned: &Cell) -> Result<Suite, InputError> {
        self.resolve_under(&[], pinned)
    }

    /// The same with overlays, of which a later one wins over an earlier one, and `pinned` over all.
    pub fn resolve_under(&self, files: &[OverlayFile], pinned: &Cell) -> Result<Suite, InputError> {
        let (file, mut values) = (&self.0, Cell::new());
        let overlays: Vec<_> = files.iter().map(|overlay| overlay.resolve(pinned)).collect::<Result<_, _>>()?;
        for overlay in &overlays {
            values.extend(overlay.values(|name| self.has_variable(name))?);
        }
        values.extend(pinned.clone());
        let open = file.vars(&values)?;
        let mut keys = file.filled(&open)?;
        let scenarios = keys.as_object_mut().and_then(|keys| keys.remove("scenarios")).unwrap_or(json!([]));
        let (mut spec, dir): (SuiteSpec, _) = (file.typed("", &keys)?, file.dir());
        spec.scenarios = scenario_list::read(file, scenarios, &open)?;
        if spec.install.is_empty() {
            return Err(file.error("/install", "`install` needs at least one stage"));
        }
        for list in StageList::ALL {
            for (index, stage) in spec.stages_mut(list).iter_mut().enumerate() {
                file.anchor_stage(&format!("/{list}/{index}"), stage)?;
            }
        }
        file.anchor(&mut spec.cluster, &mut spec.images, &mut spec.waive);
        if let Some(snapshots) = &mut spec.snapshots {
            snapshots.dir = manifest::tidy(&dir.join(&snapshots.dir));
        }
        overlays.into_iter().try_for_each(|overlay| overlay.lay_over(&mut spec))?;
        let filled =
            |(name, value): (&String, &String)| Some((name.clone(), vars::fill(value, &open).ok()?.into_owned()));
        let (vars, redactor) = (open.iter().filter_map(filled).collect(), Redactor::of_process());
        redactor.learn_json(&json!({"vars": vars, "suite": spec}));
        let mut suite = Suite { spec, dir, vars, origin: Some(file.origin.clone()), redactor };
        suite.pin(pinned).map_err(|cause| file.error("/matrix", cause))?;
        Ok(suite)
    }
}
