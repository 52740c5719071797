//! Teaches a run's redactor the credentials in the files that its suite names, before anything can print them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::{
    manifest::{self, Numbers},
    model::SourceFile,
    suite::{Suite, step::Action},
};

/// A larger file that a command names is data.
const LARGEST: u64 = 1 << 20;
/// A command, its script, and what that reads.
const DEPTH: u8 = 2;

pub fn learn_from_files(suite: &Suite) {
    let spec = &suite.spec;
    suite.redactor.learn_names(spec.scenarios.iter().map(|scenario| scenario.name.as_str()).chain([&*spec.name]));
    // `--upgrade-from` may have brought another suite's stages.
    suite.redactor.learn_json(&serde_json::json!(spec.upgrade_from));
    for stage in spec.stages() {
        let defaults = stage.helm.iter().map(|helm| Path::new(&helm.chart).join("values.yaml"));
        for values in stage.helm.iter().flat_map(|helm| &helm.values).map(Into::into).chain(defaults) {
            learn_from(suite, &values);
        }
        stage.command.iter().chain(&stage.uninstall).for_each(|line| learn_from_shell(suite, line, &stage.dir, DEPTH));
    }
    for action in spec.steps().map(|step| &step.action) {
        match action {
            Action::Command(step) => learn_from_shell(suite, &step.run, &suite.dir, DEPTH),
            _ => _ = action.file().map(|file| learn_from(suite, &suite.dir.join(file))),
        }
    }
    for file in listed_files(suite) {
        learn_from(suite, &file);
    }
}

/// All that the suite's commands list under `files`.
pub fn listed_files(suite: &Suite) -> impl Iterator<Item = PathBuf> {
    let of_stages = suite.spec.stages().flat_map(|stage| stage.files.iter().map(|file| stage.dir.join(file)));
    let of_steps = suite.spec.steps().flat_map(|step| match &step.action {
        Action::Command(step) => &step.files[..],
        _ => &[],
    });
    let roots = of_stages.chain(of_steps.map(|file| suite.dir.join(file)));
    roots.flat_map(WalkDir::new).flatten().map(walkdir::DirEntry::into_path).filter(|path| path.is_file())
}

/// Learns from the files that a script names, and from those that they name in turn.
fn learn_from_shell(suite: &Suite, script: &str, dir: &Path, depth: u8) {
    for word in BTreeSet::from_iter(words(script)) {
        if let Some(inner) = learn_from(suite, &dir.join(word)).filter(|_| depth > 1) {
            learn_from_shell(suite, &inner.text, dir, depth - 1);
        }
    }
}

/// All in a line of shell that may name a file.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=@".contains(c)).filter(|word| !word.is_empty())
}

/// Returns the file if it is text and no data, as a script is.
fn learn_from(suite: &Suite, path: &Path) -> Option<SourceFile> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    let file = manifest::decode(&path.to_string_lossy(), &fs::read(path).ok()?).ok()?;
    suite.redactor.learn_names([&*file.name]);
    let documents = manifest::documents(&file, Numbers::AsWritten).unwrap_or_default();
    if documents.is_empty() || documents.iter().any(|document| !document.value.is_object()) {
        suite.redactor.learn_file(&path.file_name()?.to_string_lossy(), &file.text);
        return Some(file);
    }
    documents.iter().for_each(|document| suite.redactor.learn_json(&document.value));
    None
}
