//! A chart that is ready for Helm, with the name, namespace and values that it is installed with.

use std::{
    collections::BTreeMap,
    fs,
    path::{self, Path, PathBuf},
    process::Command,
    sync::Arc,
};

use super::{dependencies, files};
use crate::{
    host::{self, FileError, RunOptions, Scratch, programs::Helm},
    manifest::{InputError, LoadError, Reader, is_remote, kubectl, public},
    model::chart::ChartSource,
};

/// As the user gives it.
pub struct ReleaseRequest<'a> {
    /// A folder, an archive, a URL, or a name in `repo`.
    pub chart: &'a str,
    pub repo: Option<&'a str>,
    pub version: Option<&'a str>,
    /// By default the chart's, so that two versions of a chart are one release.
    pub name: Option<&'a str>,
    pub namespace: &'a str,
    pub values: &'a [String],
    pub set: &'a BTreeMap<String, String>,
    pub args: &'a [String],
    /// What paths among `args` are relative to.
    pub dir: &'a Path,
}

#[derive(Clone, Debug)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub helm: Helm,
    pub source: Arc<ChartSource>,
    /// What Helm is given.
    path: PathBuf,
    dir: PathBuf,
    /// Holds the values, and a chart that was pulled or built.
    scratch: Scratch,
}

impl Release {
    pub async fn fetch(request: ReleaseRequest<'_>, helm: Helm, reader: &Reader) -> Result<Self, LoadError> {
        let ReleaseRequest { chart, set, args, .. } = request;
        let (scratch, shown) = (Scratch::new("chart")?, public(chart));
        let settings = set.iter().map(|(key, value)| format!("--set {key}={value}")).chain(args.iter().cloned());
        if let Some(settings) = Some(Vec::from_iter(settings)).filter(|settings| !settings.is_empty()) {
            reader.note_digest(&format!("{shown} {}", settings.join(" ")), settings.join("\n").as_bytes());
        }
        let mut path = if request.repo.is_some() || is_remote(chart) {
            pull(&request, &helm, &scratch, reader).await?
        } else if !Path::new(chart).exists() {
            return Err(InputError::new(chart, "no such chart").help("a remote chart needs its `repo`").into());
        } else {
            files::in_folder(Path::new(chart))?.iter().try_for_each(|file| reader.note_file(file))?;
            PathBuf::from(chart)
        };
        let mut files = files::read(&path)?;
        if let Some(copy) = dependencies::to_build(&files, &path).filter(|_| path.is_dir()) {
            path = files::write(&copy, &scratch)?;
            let mut command = helm.command();
            command.args(["dependency", "update"]).arg(&path);
            download(command, format!("the dependencies of {shown}")).await?;
            for (name, bytes) in files::read(&path)?.into_iter().filter(|(name, _)| name.starts_with("charts/")) {
                reader.note_digest(&format!("{shown}/{name}"), &bytes);
                files.insert(name, bytes);
            }
        }
        let mut values = Vec::new();
        for (index, location) in request.values.iter().enumerate() {
            let file = reader.text(location).await?;
            if let Some(other) = kubectl::documents(&file)?.iter().find(|document| !document.value.is_object()) {
                return Err(InputError::new(&file.name, "Helm's values are a map").line(other.lines.line).into());
            }
            let is_key = |text: &str| text.trim_start().chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
            if let Some(at) =
                file.text.lines().position(|line| line.split_once(":\u{a0}").is_some_and(|(key, _)| is_key(key)))
            {
                let error = InputError::new(&file.name, "this line holds a no-break space").line(at as u32 + 1);
                return Err(error.help("type a plain space in its place").into());
            }
            // A pipe can be read only once.
            scratch.write(&format!("values-{index}.yaml"), &*file.text)?;
            values.push(file);
        }
        let own_name = dependencies::metadata(&files, "Chart.yaml")["name"].as_str().map(str::to_lowercase);
        let absolute = |path: &Path| path::absolute(Path::new(".").join(path)).map_err(FileError::at("find", path));
        Ok(Self {
            name: request.name.map(Into::into).or(own_name).unwrap_or("release".into()),
            namespace: request.namespace.into(),
            helm,
            source: Arc::new(ChartSource { name: shown, files, values, set: set.clone(), args: args.into() }),
            path: absolute(&path)?,
            dir: absolute(request.dir)?,
            scratch,
        })
    }

    pub(super) fn moved(&self, name: &str, namespace: &str) -> Self {
        Self { name: name.into(), namespace: namespace.into(), ..self.clone() }
    }

    /// The same release of a chart with other files.
    pub fn with_files(&self, files: files::Files, keeps_values: bool) -> Result<Self, FileError> {
        let (scratch, mut source) = (Scratch::new("chart")?, ChartSource { files, ..(*self.source).clone() });
        if !keeps_values {
            (source.values, source.set) = Default::default();
        }
        for (index, file) in source.values.iter().enumerate() {
            scratch.write(&format!("values-{index}.yaml"), &*file.text)?;
        }
        let path = files::write(&source.files, &scratch)?;
        Ok(Self { source: Arc::new(source), path, scratch, ..self.clone() })
    }

    /// `helm VERB...` on the installed release.
    pub fn on_release(&self, verb: &[&str]) -> Command {
        let mut command = self.helm.command();
        command.args(verb).arg(&self.name).arg(format!("--namespace={}", self.namespace)).current_dir(&self.dir);
        command
    }

    /// `helm VERB...` with the chart, its values, and the stage's arguments but for the flags named in `less`.
    pub fn with_chart(&self, verb: &[&str], less: &[&str]) -> Command {
        let (mut command, source) = (self.on_release(verb), &self.source);
        command.arg(&self.path);
        for index in 0..source.values.len() {
            command.arg("--values").arg(self.scratch.path().join(format!("values-{index}.yaml")));
        }
        command.args(source.set.iter().map(|(key, value)| format!("--set={key}={}", value.replace(',', "\\,"))));
        command.args(source.args.iter().filter(|arg| !less.contains(&arg.split('=').next().unwrap_or_default())));
        command
    }
}

/// Downloads a remote chart, so that it is rendered and installed from the same bytes.
async fn pull(
    request: &ReleaseRequest<'_>,
    helm: &Helm,
    scratch: &Scratch,
    reader: &Reader,
) -> Result<PathBuf, LoadError> {
    const OF_REGISTRY: [&str; 4] = ["--plain-http", "--insecure-skip-tls-verify", "--ca-file=", "--devel"];
    let (mut command, what) = (helm.command(), format!("the chart {}", public(request.chart)));
    command.arg("pull").arg("--destination").arg(scratch.path()).current_dir(Path::new(".").join(request.dir));
    command.args(request.args.iter().filter(|arg| OF_REGISTRY.iter().any(|flag| arg.starts_with(flag))));
    command.args(request.repo.iter().map(|repo| format!("--repo={repo}")));
    command.args(request.version.iter().map(|version| format!("--version={version}"))).arg("--").arg(request.chart);
    download(command, what.clone()).await?;
    let mut entries = fs::read_dir(scratch.path()).map_err(FileError::at("read", scratch.path()))?.flatten();
    let archive = entries.find(|entry| entry.file_name().to_string_lossy().ends_with(".tgz")).map(|entry| entry.path());
    let archive = archive.ok_or(LoadError::Download { what, cause: "helm saved nothing".into() })?;
    let name = Vec::from_iter([public(request.chart)].into_iter().chain(request.version.map(Into::into))).join(" ");
    reader.note_digest(&name, &fs::read(&archive).map_err(FileError::at("read", &archive))?);
    Ok(archive)
}

/// What is not where the user says is their mistake, and all else the network's.
async fn download(command: Command, what: String) -> Result<(), LoadError> {
    let finished = host::run(command, RunOptions::default()).await?;
    match finished.complaint() {
        _ if finished.success() => Ok(()),
        cause if ["not found", "404", "can't get a valid version"].iter().any(|words| cause.contains(words)) => {
            Err(InputError::new("", format!("cannot get {what}: {cause}")).into())
        }
        cause => Err(LoadError::Download { what, cause }),
    }
}
