//! Cuts a chart down to some of its objects, for Helm to install.

use std::collections::BTreeSet;

use crate::{
    host::FileError,
    install::Prepared,
    manifest,
    model::{Object, Objects},
};

/// How a chart is cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grain {
    /// Each object becomes a template with no actions. That keeps hooks, `crds/` and Helm's order, but no logic.
    Objects,
    /// Whole templates go, so an object stays with the others of its template.
    Templates,
}

/// `kept` are some of the stage's objects.
pub fn cut(prepared: &mut Prepared, kept: Objects, grain: Grain) -> Result<(), FileError> {
    let (Some(release), stage) = (&prepared.release, &mut prepared.stage) else {
        prepared.stage.objects = kept;
        return Ok(());
    };
    let mut files = release.source.files.clone();
    if grain == Grain::Templates {
        let templates =
            |objects: &Objects| BTreeSet::from_iter(objects.iter().filter_map(|o| o.template().map(String::from)));
        let dropped = &templates(&stage.objects) - &templates(&kept);
        files.retain(|path, _| !dropped.contains(path));
        stage.edit(|object| object.template().is_none_or(|path| !dropped.contains(path)).then(|| object.clone()));
    } else {
        let head = format!("{{apiVersion: v2, name: {:?}, version: 0.0.0}}\n", release.name);
        files = kept
            .iter()
            .enumerate()
            .map(as_file)
            .chain([("Chart.yaml".into(), head)])
            .map(|(path, text)| (path, text.into_bytes().into()))
            .collect();
        stage.edit(|_| None);
        (stage.objects, stage.rerendered) = (kept, None);
        stage.chart.iter_mut().for_each(|chart| (chart.variants, chart.latent) = Default::default());
    }
    let release = release.with_files(files, grain == Grain::Templates)?;
    stage.chart.iter_mut().for_each(|chart| chart.source = release.source.clone());
    prepared.release = Some(release);
    Ok(())
}

fn as_file((index, object): (usize, &Object)) -> (String, String) {
    let text = manifest::to_yaml(object.json()).unwrap_or_else(|_| object.json().to_string());
    let name = format!("{index}-{}.yaml", object.id().kind.to_lowercase());
    match object.is_in_crds_folder() {
        true => (format!("crds/{name}"), text),
        false => (format!("templates/{name}"), text.replace("{{", "{{`{{`}}")),
    }
}
