//! Teaches a run's redactor the credentials in the files that its suite names, before anything can print them.

use std::{fs, path::Path};

use super::Rendered;
use crate::{
    manifest::{self, Numbers},
    suite::{StageSpec, Suite, step::Action},
};

/// A larger file that a command names is data.
const LARGEST: u64 = 1 << 20;

pub fn learn_from_files(suite: &Suite) {
    let spec = &suite.spec;
    suite.redactor.learn_names(spec.scenarios.iter().map(|scenario| scenario.name.as_str()).chain([&*spec.name]));
    // `--upgrade-from` may have brought another suite's stages.
    suite.redactor.learn_json(&serde_json::json!(spec.upgrade_from));
    let of_stage = |stage: &StageSpec| {
        let values = stage.helm.iter().flat_map(|helm| &helm.values).map(Into::into);
        let words = stage.command.iter().chain(&stage.uninstall).flat_map(|line| words(line));
        let named = words.map(|word| stage.dir.join(word)).chain(stage.files.iter().map(|file| stage.dir.join(file)));
        values.chain(named).collect::<Vec<_>>()
    };
    let of_step = |action: &Action| match action {
        Action::Command(step) => words(&step.run).map(Into::into).chain(step.files.clone()).collect(),
        _ => Vec::from_iter(action.file().map(Path::to_owned)),
    };
    let of_steps = spec.steps().flat_map(|step| of_step(&step.action)).map(|path| suite.dir.join(path));
    for path in spec.given.iter().chain(&spec.upgrade_from).chain(&spec.install).flat_map(of_stage).chain(of_steps) {
        learn_from(suite, &path);
    }
}

pub fn learn_from_stages(suite: &Suite, rendered: &Rendered) {
    for stage in rendered.all().map(|prepared| &prepared.stage) {
        suite.redactor.learn_objects(stage.objects.iter().chain(stage.rerendered.iter().flatten()));
    }
}

/// All in a line of shell that may name a file.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=@".contains(c)).filter(|word| !word.is_empty())
}

fn learn_from(suite: &Suite, path: &Path) -> Option<()> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    let file = manifest::decode(&path.to_string_lossy(), &fs::read(path).ok()?).ok()?;
    suite.redactor.learn_names([&*file.name]);
    let documents = manifest::documents(&file, Numbers::AsWritten).unwrap_or_default();
    if documents.is_empty() || documents.iter().any(|document| !document.value.is_object()) {
        suite.redactor.learn_file(&path.file_name()?.to_string_lossy(), &file.text);
    } else {
        documents.iter().for_each(|document| suite.redactor.learn_json(&document.value));
    }
    Some(())
}
