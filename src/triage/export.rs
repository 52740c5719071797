//! Writes stages as a suite that needs nothing beside its own folder.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{target::essence, withhold::Censor};
use crate::{
    evidence::{Evidence, Installer, Stage},
    host::{FileError, replace_file},
    manifest::{self, Numbers},
    model::{Depth, Finding},
    run::Plan,
    snapshot::safe_name,
    suite::{API_VERSION, ImageSpec, StageSpec},
};

pub const SUITE: &str = "suite.yaml";
/// Says that the harness wrote a folder, and so may replace it.
const MARK: &str = ".shakedown-export";
/// Larger files that a step or a command names are data, not part of the suite.
const LARGEST_COPY: u64 = 4 << 20;

/// The files of a folder, by their paths in it.
pub struct Export<'a> {
    plan: &'a Plan,
    pub censor: Censor,
    pub files: BTreeMap<String, String>,
    /// What the suite still needs, or does differently.
    pub notes: Vec<String>,
}

impl<'a> Export<'a> {
    /// A suite of the evidence's stages, which expects these findings.
    pub fn new(plan: &'a Plan, evidence: &Evidence, expected: &[&Finding]) -> Self {
        let mut export = Self { plan, censor: Censor::of(evidence), files: BTreeMap::new(), notes: Vec::new() };
        let spec = &plan.suite.spec;
        let mut vars = plan.suite.vars.clone();
        let cache = vars.remove("cache").unwrap_or_default();
        vars.retain(|name, _| !crate::suite::CLUSTER_AXES.contains(&name.as_str()));
        // Where pods ran, the stages name the loaded images already.
        let unswapped = |image: &ImageSpec| match evidence.setting.depth {
            Depth::Pods => ImageSpec::of_archive(&image.archive),
            _ => image.clone(),
        };
        let images: Vec<_> = spec.images.iter().map(unswapped).collect();
        let mut suite = json!({
            "vars": vars,
            "cluster": spec.cluster,
            "namespace": spec.namespace,
            "apply": spec.apply,
            "images": images,
            "setup": spec.setup,
            "gateway": spec.gateway,
            "scenarios": spec.scenarios,
            "expect": expected.iter().map(|finding| expectation(finding)).collect::<Vec<_>>(),
        });
        suite["cluster"]["kubernetes"] = json!(crate::model::KubeVersion::minor(evidence.setting.kubernetes.minor));
        let lists = [("given", &spec.given, &evidence.given), ("upgradeFrom", &spec.upgrade_from, &evidence.previous)];
        for (key, specs, stages) in lists.into_iter().chain([("install", &spec.install, &evidence.stages)]) {
            suite[key] =
                stages.iter().enumerate().map(|(index, stage)| export.stage(key, index, stage, specs)).collect();
        }
        for key in ["setup", "scenarios"] {
            export.take_files_along(&mut suite[key]);
        }
        export.notes.extend(
            spec.images.iter().map(|image| {
                format!("the image archive {} is not included", image.archive.replace(&cache, "${cache}"))
            }),
        );
        export.notes.extend(
            spec.cluster.config.iter().map(|path| format!("the cluster's configuration {path} is not included")),
        );
        export.censor.json(&mut suite);
        suite.as_object_mut().into_iter().for_each(prune);
        let body = yaml(&suite)
            .replace("${", "$${")
            .replace("$${namespace}", "${namespace}")
            .replace("$${gateway}", "${gateway}");
        let body = if cache.is_empty() { body } else { body.replace(&cache, "${cache}") };
        let head = format!("apiVersion: {API_VERSION}\nkind: Suite\nname: {}\n", json!(spec.name));
        export.files.insert(SUITE.into(), head + &body);
        export
    }

    fn stage(&mut self, list: &str, index: usize, stage: &Stage, specs: &[StageSpec]) -> Value {
        let spec = specs
            .iter()
            .find(|spec| spec.source == stage.source && spec.title() == stage.name)
            .cloned()
            .unwrap_or_default();
        let mut entry = json!({"retries": (stage.retries > 0).then_some(stage.retries), "timeout": spec.timeout});
        if stage.installer == Installer::Command {
            for line in spec.command.iter().chain(&spec.uninstall) {
                self.take_named_files_along(line, &spec.dir);
            }
            self.notes.push(format!("`{}` may need files beside those that it names", stage.name));
            (entry["command"], entry["uninstall"], entry["env"]) =
                (json!(spec.command), json!(spec.uninstall), json!(spec.env));
        } else {
            if stage.installer == Installer::Helm {
                self.notes.push(format!("the chart {} is included as the manifests that it renders", stage.name));
            }
            let path = format!("{list}/{}.yaml", index + 1);
            let text = self.documents(stage.objects.iter().map(|object| object.json().clone()));
            self.files.insert(path.clone(), text);
            (entry["manifests"], entry["apply"]) = (
                json!([path]),
                json!(if let Installer::Manifests(mode) = stage.installer { Some(mode) } else { None }),
            );
        }
        entry
    }

    fn documents(&mut self, values: impl Iterator<Item = Value>) -> String {
        let censored = |mut value: Value| {
            self.censor.json(&mut value);
            yaml(&value)
        };
        values.map(censored).collect::<Vec<_>>().join("---\n")
    }

    /// Copies each file that a step names, and points the step at the copy.
    fn take_files_along(&mut self, steps: &mut Value) {
        match steps {
            Value::String(text) => {
                let path = self.plan.suite.dir.join(&*text);
                match self.copy_of(&path) {
                    Some(content) => {
                        let name = path.file_name().unwrap_or_default().to_string_lossy();
                        *text = format!("files/{}-{}", self.files.len(), safe_name(&name));
                        self.files.insert(text.clone(), content);
                    }
                    None => self.take_named_files_along(text, &self.plan.suite.dir),
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.take_files_along(item)),
            Value::Object(map) => map.values_mut().for_each(|value| self.take_files_along(value)),
            _ => {}
        }
    }

    /// Copies the files that a line of shell names below its own folder, to the same places.
    fn take_named_files_along(&mut self, line: &str, dir: &Path) {
        for word in shlex::split(line).into_iter().flatten() {
            let path = manifest::tidy(Path::new(&word));
            let is_inside = path.components().all(|part| matches!(part, std::path::Component::Normal(_)));
            if let Some(content) = is_inside.then(|| self.copy_of(&dir.join(&path))).flatten() {
                self.files.entry(path.to_string_lossy().into()).or_insert(content);
            }
        }
    }

    fn copy_of(&mut self, path: &Path) -> Option<String> {
        fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST_COPY)?;
        let file = manifest::decode(&path.to_string_lossy(), &fs::read(path).ok()?).ok()?;
        let values: Vec<_> =
            manifest::documents(&file, Numbers::AsWritten).into_iter().flatten().map(|d| d.value).collect();
        let is_data =
            !values.is_empty() && !file.text.starts_with("#!") && values.iter().all(|value| !value.is_string());
        let known = self.censor.withheld.len();
        let censored = is_data
            .then(|| self.documents(values.into_iter()))
            .filter(|_| self.censor.withheld.len() > known || file.text.contains("Secret"));
        Some(censored.unwrap_or_else(|| self.censor.text(&file.text)))
    }

    /// What a reader must know before running the suite.
    pub fn caveats(&self) -> Vec<String> {
        let withheld = self
            .censor
            .withheld
            .iter()
            .map(|place| format!("withheld: {place}; put a value in if the fault needs one"));
        self.notes.iter().cloned().chain(withheld).collect()
    }
}

fn expectation(finding: &Finding) -> Value {
    let object = finding.object.as_ref().map(|id| format!("{}/{}", id.kind, globset::escape(&id.name)));
    json!({"check": finding.check, "object": object.filter(|object| object.split(['/', ' ']).count() == 2), "observed": essence(finding)})
}

/// Drops the keys that say nothing. What steps hold as objects is the user's, and stays as it is.
fn prune(map: &mut Map<String, Value>) {
    for (key, value) in
        map.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "steps" | "setup" | "beforeUpgrade" | "vars"))
    {
        match value {
            Value::Object(inner) if key != "labels" => prune(inner),
            Value::Array(items) => items.iter_mut().filter_map(Value::as_object_mut).for_each(prune),
            _ => {}
        }
    }
    map.retain(|key, value| key == "steps" || !(value.is_null() || *value == json!([]) || *value == json!({})));
}

fn yaml(value: &Value) -> String {
    manifest::to_yaml(value).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// Puts these files in the place of a folder, unless that holds something of the user's.
pub fn replace_folder(dir: &Path, files: &BTreeMap<String, String>) -> Result<(), FileError> {
    let is_empty = fs::read_dir(dir).map_or(!dir.exists(), |mut entries| entries.next().is_none());
    if !is_empty && !dir.join(MARK).exists() {
        return Err(FileError::at("replace", dir)(std::io::Error::other(
            "it holds files that shakedown did not write",
        )));
    }
    let parent = dir.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(FileError::at("create", parent))?;
    let staging =
        tempfile::Builder::new().prefix(".shakedown-").tempdir_in(parent).map_err(FileError::at("write in", parent))?;
    let new: PathBuf = staging.path().join("new");
    for (name, text) in files.iter().map(|(name, text)| (name.as_str(), text.as_str())).chain([(MARK, "")]) {
        replace_file(&new.join(name), text)?;
        if text.starts_with("#!") {
            let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
            fs::set_permissions(new.join(name), executable).map_err(FileError::at("write", &new))?;
        }
    }
    if dir.exists() {
        fs::rename(dir, staging.path().join("old")).map_err(FileError::at("replace", dir))?;
    }
    fs::rename(new, dir).map_err(FileError::at("write", dir))
}

/// Removes a folder that [`replace_folder`] wrote.
pub fn remove_folder(dir: &Path) -> Result<(), FileError> {
    if dir.join(MARK).exists() { fs::remove_dir_all(dir).map_err(FileError::at("remove", dir)) } else { Ok(()) }
}
