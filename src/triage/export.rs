//! Writes stages as a suite that needs nothing beside its own folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Component, Path, PathBuf},
};

use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::{secret_values::SecretValues, target::essence};
use crate::{
    evidence::{Evidence, Installer, Stage, chart::Chart},
    manifest::{self, Numbers},
    model::{Depth, Finding, HelmMajor, Objects, SourceFile, diff::WITHHELD},
    run::{Plan, credentials::words},
    snapshot::safe_name,
    suite::{API_VERSION, ImageSpec, Scenario, StageSpec, Step, step::Action},
};

pub const SUITE: &str = "suite.yaml";
/// Larger files are data, not part of the suite.
const LARGEST_COPY: u64 = 4 << 20;

/// The files of a folder, by their paths in it.
pub struct Export<'a> {
    plan: &'a Plan,
    pub files: BTreeMap<String, Vec<u8>>,
    /// What the suite still needs, or does differently.
    notes: Vec<String>,
    /// What a run of the suite lacks, so that it cannot prove a fault gone.
    lacks: Vec<String>,
    /// What had a value redacted.
    withheld: BTreeSet<String>,
}

impl<'a> Export<'a> {
    /// A suite of the evidence's stages, which expects these findings.
    pub fn new(plan: &'a Plan, evidence: &Evidence, expected: &[&Finding]) -> Self {
        let mut export = Self {
            plan,
            files: BTreeMap::new(),
            notes: Vec::new(),
            lacks: plan.policy.incomplete.clone(),
            withheld: BTreeSet::new(),
        };
        let mut spec = plan.suite.spec.clone();
        let of_scenarios = spec.scenarios.iter_mut().flat_map(Scenario::all_steps_mut);
        spec.setup.iter_mut().chain(of_scenarios).for_each(|step| export.step(step));
        let mut vars = plan.suite.vars.clone();
        let cache = vars.remove("cache").filter(|cache| !cache.is_empty());
        let portable = |text: &str| cache.as_ref().map_or(text.into(), |cache| text.replace(cache, "${cache}"));
        vars.retain(|name, _| !crate::suite::CLUSTER_AXES.contains(&name.as_str()));
        // Where pods ran, manifests name the loaded images already.
        let charts =
            || evidence.given.iter().chain(&evidence.previous).chain(&evidence.stages).flat_map(|stage| &stage.chart);
        let is_in_chart = |image: &String| charts().flat_map(|chart| &chart.swaps).any(|(old, _)| old.contains(image));
        let unswapped = |image: &ImageSpec| match evidence.setting.depth {
            Depth::Pods if !image.replace.as_ref().is_some_and(is_in_chart) => ImageSpec::of_archive(&image.archive),
            _ => image.clone(),
        };
        let images: Vec<_> = spec.images.iter().map(unswapped).collect();
        let mut suite = json!({
            "vars": vars,
            "cluster": spec.cluster,
            "namespace": spec.namespace,
            "apply": spec.apply,
            "helmVersion": charts().next().filter(|chart| chart.is_helm_chosen || chart.is_v3()).and_then(|chart| chart.helm.parse::<HelmMajor>().ok()),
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
        for image in &spec.images {
            export.notes.push(format!("the image archive {} is not included", portable(&image.archive)));
        }
        if let Some(path) = &spec.cluster.config {
            export.notes.push(format!("the cluster's configuration {path} is not included"));
        }
        let of_charts = |suite: &Value| {
            let stages = ["given", "upgradeFrom", "install"].iter().flat_map(|key| suite[key].as_array()).flatten();
            Vec::from_iter(stages.filter(|stage| stage["helm"].is_object()).cloned())
        };
        let unredacted = of_charts(&suite);
        export.withheld.extend(plan.suite.redactor.json(&mut suite));
        export
            .lacks
            .extend((of_charts(&suite) != unredacted).then(|| "a value that is set for a chart is withheld".into()));
        suite["incomplete"] = export.lacks.iter().map(|lack| plan.suite.redactor.text(lack)).collect();
        suite.as_object_mut().into_iter().for_each(prune);
        let body = yaml(&suite)
            .replace("${", "$${")
            .replace("$${namespace}", "${namespace}")
            .replace("$${gateway}", "${gateway}");
        let head = format!("apiVersion: {API_VERSION}\nkind: Suite\nname: {}\n", json!(spec.name));
        export.files.insert(SUITE.into(), (head + &portable(&body)).into());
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
            let lines: Vec<_> = spec.command.iter().chain(&spec.uninstall).collect();
            self.command(&stage.name, &lines, &spec.files, &spec.dir);
            (entry["command"], entry["uninstall"], entry["env"], entry["files"]) =
                (json!(spec.command), json!(spec.uninstall), json!(spec.env), json!(spec.files));
        } else if let Some(chart) = &stage.chart {
            self.chart(&format!("{list}/{}", index + 1), chart, &stage.objects, &mut entry);
        } else {
            entry["namespace"] = json!(stage.namespace);
            let path = format!("{list}/{}.yaml", index + 1);
            let text = self.documents(stage.objects.iter().map(|object| object.json().clone()));
            self.files.insert(path.clone(), text.into());
            (entry["manifests"], entry["apply"]) = (
                json!([path]),
                json!(if let Installer::Manifests(mode) = stage.installer { Some(mode) } else { None }),
            );
        }
        entry
    }

    /// Copies a chart with its dependencies and values, less the files that it does not read.
    fn chart(&mut self, folder: &str, chart: &Chart, objects: &Objects, entry: &mut Value) {
        const NAMING_FILES: [&str; 4] = ["--set-file", "--values", "-f", "--post-renderer"];
        let (source, secrets) = (&chart.source, SecretValues::of(objects));
        for path in source.needed() {
            let name = format!("{folder}/{}", manifest::unpacked(path));
            match manifest::decode(&name, &source.files[path]) {
                // A password may be spelt like one of Helm's own words.
                Ok(file) if path.ends_with("Chart.yaml") && !file.text.contains("://") => {
                    _ = self.files.insert(name, file.text.as_bytes().into())
                }
                Ok(file) => self.chart_file(&file, false),
                Err(_) => self.lacks.push(format!("{name} is not included, as it is no text")),
            }
        }
        let mut names = Vec::new();
        for file in &source.values {
            names.push(format!("{folder}-values-{}.yaml", names.len() + 1));
            let mut values = Vec::from_iter(
                manifest::documents_as_kubectl(file).into_iter().flatten().map(|document| document.value),
            );
            let is_changed = values.iter_mut().fold(false, |any, value| secrets.redact(value) | any);
            let text = if is_changed {
                values.iter().map(yaml).collect::<Vec<_>>().join("---\n")
            } else {
                file.text.to_string()
            };
            self.chart_file(&SourceFile::new(names[names.len() - 1].as_str(), text), is_changed);
        }
        let given = source.args.iter().flat_map(|arg| arg.split(',')).filter_map(|part| Some(part.rsplit_once('=')?.1));
        for value in given.chain(source.set.values().map(String::as_str)).filter(|value| secrets.has(value)) {
            self.plan.suite.redactor.learn_json(&json!({"password": value}));
        }
        let naming = source.args.iter().filter(|arg| NAMING_FILES.iter().any(|flag| arg.starts_with(flag)));
        self.lacks.extend(naming.map(|arg| format!("the file that `{arg}` names is not included")));
        self.lacks.extend(
            source.doubtful().map(|path| format!("{folder}/{path} is not included, and a template may read it")),
        );
        entry["helm"] = json!({"chart": folder, "release": chart.release, "values": names, "set": source.set});
        (entry["args"], entry["namespace"]) = (json!(source.args), json!(chart.namespace));
    }

    fn chart_file(&mut self, file: &SourceFile, is_changed: bool) {
        let copy = self.redacted(file);
        self.lacks.extend(
            (is_changed || copy != file.text.as_bytes()).then(|| format!("a value in {} is withheld", file.name)),
        );
        self.files.insert(file.name.to_string(), copy);
    }

    fn documents(&mut self, values: impl Iterator<Item = Value>) -> String {
        let redacted = |mut value: Value| {
            self.withheld.extend(self.plan.suite.redactor.json(&mut value));
            mend_labels(&mut value);
            yaml(&value)
        };
        values.map(redacted).collect::<Vec<_>>().join("---\n")
    }

    /// Copies the file that a step reads, and points the step at the copy.
    fn step(&mut self, step: &mut Step) {
        let dir = &self.plan.suite.dir;
        if let Action::Command(command) = &step.action {
            let program = words(&command.run).next().unwrap_or_default();
            self.command(step.name.as_deref().unwrap_or(program), &[&command.run], &command.files, dir);
        }
        let Some(path) = step.action.file().map(|file| dir.join(file)) else { return };
        let Some(content) = self.copy_of(&path) else { return };
        let name = format!(
            "files/{}-{}",
            self.files.len(),
            safe_name(&path.file_name().unwrap_or_default().to_string_lossy())
        );
        step.action.set_file(&name);
        self.files.insert(name, content);
    }

    /// Copies the files that the suite lists for a command, to the same places. Others that its lines mention may hold
    /// anything, and are only named.
    fn command(&mut self, title: &str, lines: &[&String], listed: &[PathBuf], dir: &Path) {
        for path in listed.iter().map(|path| manifest::tidy(path)) {
            if !path.components().all(|part| matches!(part, Component::Normal(_))) || !dir.join(&path).exists() {
                self.lacks.push(format!("{} is not included: it is not below the suite's folder", path.display()));
                continue;
            }
            let root = dir.join(&path);
            for file in WalkDir::new(&root).sort_by_file_name().into_iter().flatten().filter(|e| e.path().is_file()) {
                let inner = file.path().strip_prefix(&root).unwrap_or(file.path());
                let name = path.iter().chain(inner).collect::<PathBuf>().to_string_lossy().into_owned();
                if let Some(content) = self.copy_of(file.path()) {
                    self.files.entry(name).or_insert(content);
                }
            }
        }
        let mentioned = lines.iter().flat_map(|line| words(line)).map(|word| manifest::tidy(Path::new(word)));
        let is_needed = |path: &PathBuf| {
            path.is_relative()
                && path.file_name().is_some()
                && dir.join(path).exists()
                && !listed.iter().any(|listed| path.starts_with(manifest::tidy(listed)))
        };
        for path in mentioned.filter(is_needed).collect::<BTreeSet<_>>() {
            self.lacks
                .push(format!("`{title}` needs {}, which is not included: list it under `files`", path.display()));
        }
        self.notes.push(format!("`{title}` may need files that it does not name"));
    }

    /// A file's text without its credentials. Nothing can be redacted from what is no text, so that is left out.
    fn copy_of(&mut self, path: &Path) -> Option<Vec<u8>> {
        let is_small = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_COPY);
        let bytes = is_small.then(|| fs::read(path).ok()).flatten();
        let Some(file) = bytes.and_then(|bytes| manifest::decode(&path.to_string_lossy(), &bytes).ok()) else {
            self.lacks.push(format!("{} is not included: it is missing, larger than 4 MiB or no text", path.display()));
            return None;
        };
        Some(self.redacted(&file))
    }

    fn redacted(&mut self, file: &SourceFile) -> Vec<u8> {
        let redactor = &self.plan.suite.redactor;
        // A template may parse as YAML by chance, and would not be one after it was written anew.
        let is_template = file.name.contains("/templates/") && file.text.contains("{{");
        let documents = manifest::documents(file, Numbers::AsWritten).ok().filter(|_| !is_template).unwrap_or_default();
        let values: Vec<_> = documents.into_iter().map(|document| document.value).collect();
        let is_data = !values.is_empty() && !file.text.starts_with("#!") && !values.iter().any(Value::is_string);
        if !is_data && !is_template {
            redactor.learn_file(file.name.rsplit('/').next().unwrap_or_default(), &file.text);
        }
        values.iter().filter(|_| is_data).for_each(|value| redactor.learn_json(value));
        let text = redactor.text(&file.text);
        let is_clean = text == *file.text && values.iter().all(|value| redactor.json(&mut value.clone()).is_empty());
        if is_data && !is_clean {
            return self.documents(values.into_iter()).into();
        }
        self.withheld.extend((text != *file.text).then(|| file.name.to_string()));
        text.into()
    }

    /// What a reader must know before running the suite.
    pub fn caveats(&self) -> Vec<String> {
        let withheld =
            self.withheld.iter().map(|place| format!("withheld: {place}; put a value in if the fault needs one"));
        self.lacks.iter().chain(&self.notes).map(|note| self.plan.suite.redactor.text(note)).chain(withheld).collect()
    }
}

/// A label cannot hold angle brackets, and its object would be refused for them.
fn mend_labels(json: &mut Value) {
    for (key, value) in json.as_object_mut().into_iter().flatten() {
        let labels = value.as_object_mut().filter(|_| key == "labels").into_iter().flat_map(Map::values_mut);
        for label in labels {
            if let Value::String(text) = label {
                *text = text.replace(WITHHELD, "withheld");
            }
        }
        mend_labels(value);
    }
}

fn expectation(finding: &Finding) -> Value {
    let object = finding.object.as_ref().map(|id| format!("{}/{}", id.kind, globset::escape(&id.name)));
    json!({"check": finding.check, "object": object.filter(|object| object.split(['/', ' ']).count() == 2), "observed": essence(finding)})
}

/// Drops the keys that say nothing. What steps hold as objects is the user's, and stays as it is.
fn prune(map: &mut Map<String, Value>) {
    for (key, value) in map.iter_mut().filter(|(key, _)| {
        !matches!(key.as_str(), "steps" | "setup" | "beforeUpgrade" | "finally" | "parameters" | "vars")
    }) {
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
