//! Helm charts: fetched and rendered by the real helm, and traced back to their templates.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use similar::TextDiff;

use super::{InputError, LoadError, Reader, chart_files, decode, decode::MOST_BYTES, is_remote, parse, public};
use crate::{
    host::{self, FileError, RunOptions, Scratch, programs},
    model::{KubeVersion, Lines, Object, Origin, SourceFile},
};

/// A chart with the name, namespace and values that it is installed with.
#[derive(Clone, Debug, Default)]
pub struct Release {
    /// A folder, an archive, a URL, or a name in `repo`.
    pub chart: String,
    pub repo: Option<String>,
    pub version: Option<String>,
    pub name: String,
    pub namespace: String,
    pub values: Vec<String>,
    pub set: BTreeMap<String, String>,
    /// Holds the chart once it was pulled.
    pub pulled: Option<Scratch>,
}

impl Release {
    /// `helm VERB...` with this release's name, chart and values.
    pub async fn command(&self, verb: &[&str], progress: &host::Progress) -> Result<Command, host::ProgramError> {
        let mut command = Command::new(programs::helm(progress).await?);
        command.args(verb).arg(&self.name).arg(Path::new(".").join(&self.chart));
        command.arg(format!("--namespace={}", self.namespace));
        command.args(self.values.iter().map(|file| format!("--values={file}")));
        command.args(self.set.iter().map(|(key, value)| format!("--set={key}={}", value.replace(',', "\\,"))));
        Ok(command)
    }

    /// Finds the chart, and names an unnamed release after it, so that two versions of it are one release.
    pub async fn fetch(&mut self, reader: &Reader) -> Result<(), LoadError> {
        if !self.set.is_empty() {
            let values: Vec<_> = self.set.iter().map(|(key, value)| format!("--set {key}={value}")).collect();
            reader.note_digest(&format!("{} {}", public(&self.chart), values.join(" ")), values.join("\n").as_bytes());
        }
        if self.repo.is_some() || is_remote(&self.chart) {
            self.pull(reader).await?;
        } else if !Path::new(&self.chart).exists() {
            return Err(InputError::new(&self.chart, "no such chart").help("a remote chart needs its `repo`").into());
        } else {
            chart_files::of(Path::new(&self.chart))?.iter().try_for_each(|file| reader.note_file(file))?;
        }
        if self.name.is_empty() {
            let mut command = Command::new(programs::helm(&reader.progress).await?);
            command.args(["show", "chart"]).arg(Path::new(".").join(&self.chart));
            let shown = host::run(command, RunOptions::default()).await?;
            let name = shown.stdout.text().lines().find_map(|line| line.strip_prefix("name: ").map(str::to_lowercase));
            self.name =
                name.ok_or_else(|| InputError::new(&self.chart, format!("helm failed: {}", shown.complaint())))?;
        }
        Ok(())
    }

    /// Downloads a remote chart, so that it is rendered and installed from the same bytes.
    async fn pull(&mut self, reader: &Reader) -> Result<(), LoadError> {
        let scratch = Scratch::new("chart")?;
        let mut command = Command::new(programs::helm(&reader.progress).await?);
        command.arg("pull").arg("--destination").arg(scratch.path());
        command.args(self.repo.iter().map(|repo| format!("--repo={repo}")));
        command.args(self.version.iter().map(|version| format!("--version={version}"))).arg("--").arg(&self.chart);
        let finished = host::run(command, RunOptions::default()).await?;
        let entries = std::fs::read_dir(scratch.path()).map_err(FileError::at("read", scratch.path()))?;
        let archive =
            entries.flatten().map(|entry| entry.path()).find(|path| path.extension().is_some_and(|e| e == "tgz"));
        let failed = || LoadError::Download { what: format!("the chart {}", self.chart), cause: finished.complaint() };
        let archive = archive.filter(|_| finished.success()).ok_or_else(failed)?;
        let name = [public(&self.chart)].into_iter().chain(self.version.clone()).collect::<Vec<_>>().join(" ");
        reader.note_digest(&name, &std::fs::read(&archive).map_err(FileError::at("read", &archive))?);
        (self.chart, self.pulled) = (archive.to_string_lossy().into(), Some(scratch));
        Ok(())
    }

    pub async fn render(&self, reader: &Reader, kubernetes: KubeVersion) -> Result<Vec<Object>, LoadError> {
        for file in &self.values {
            reader.text(file).await?;
        }
        let mut command = self.command(&["template", "--include-crds", "--skip-tests"], &reader.progress).await?;
        command.arg(format!("--kube-version={kubernetes}")).env("KUBECONFIG", "/dev/null");
        let finished = host::run(command, RunOptions { capture: MOST_BYTES + 1, ..RunOptions::default() }).await?;
        if !finished.success() {
            return Err(InputError::new(&self.chart, format!("helm failed: {}", finished.complaint())).into());
        }
        let output = decode(&self.chart, &finished.stdout.bytes)?;
        let mut objects = Vec::new();
        for (template, text) in by_template(&output.text) {
            let rendered = SourceFile::new(format!("{template} (rendered)"), text);
            let parsed = parse(&rendered)?;
            // The first part of the path is the chart's name, which its folder need not have.
            let path: PathBuf =
                Path::new(&self.chart).join(template.split_once('/').map_or(template, |(_, rest)| rest));
            match path.is_file() {
                true => objects.extend(trace(parsed, &rendered, &reader.text(&path.to_string_lossy()).await?)),
                false => objects.extend(parsed),
            }
        }
        if objects.is_empty() {
            return Err(InputError::new(&self.chart, "the chart renders no Kubernetes objects").into());
        }
        Ok(objects)
    }
}

/// Helm heads each document with `# Source: PATH`.
fn by_template(output: &str) -> Vec<(&str, String)> {
    let mut pieces: Vec<(&str, String)> = Vec::new();
    for line in output.split_inclusive('\n') {
        match (line.strip_prefix("# Source: ").map(str::trim_end), pieces.last_mut()) {
            (Some(template), Some((last, _))) if template == *last => {}
            (Some(template), _) => pieces.push((template, String::new())),
            (None, Some((_, text))) => text.push_str(line),
            (None, None) => {}
        }
    }
    pieces
}

/// Moves the objects' lines onto the template. Lines that the template has as they are land
/// exactly, and the others on the action that stands in their place.
fn trace(objects: Vec<Object>, rendered: &SourceFile, template: &SourceFile) -> Vec<Object> {
    let keys = |file: &SourceFile| -> Vec<String> {
        file.text.lines().map(|line| line.split(": ").next().unwrap_or_default().to_owned()).collect()
    };
    let (written, output) = (keys(template), keys(rendered));
    let (written, output): (Vec<&str>, Vec<&str>) =
        (written.iter().map(String::as_str).collect(), output.iter().map(String::as_str).collect());
    let mut places = Vec::new();
    for operation in TextDiff::from_slices(&written, &output).ops() {
        let (from, to) = (operation.old_range(), operation.new_range());
        places.extend((0..to.len()).map(|offset| (from.start + offset + 1).min(from.end).max(1) as u32));
    }
    fn relocate(lines: &mut Lines, places: &[u32]) {
        lines.line = places.get(lines.line.saturating_sub(1) as usize).copied().unwrap_or(1);
        lines.children.iter_mut().for_each(|(_, child)| relocate(child, places));
    }
    let traced = |object: Object| {
        let mut lines = object.origin().map(|origin| origin.lines.clone()).unwrap_or_default();
        relocate(&mut lines, &places);
        Object::with_origin(object.json().clone(), Some(Arc::new(Origin::new(template, lines))))
    };
    objects.into_iter().map(traced).collect()
}
