//! What would keep a chart from rendering under other values than those at hand.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{action, dependencies::metadata, trace::Tracer};
use crate::{
    evidence::chart::LatentFault,
    manifest::InputError,
    model::{
        Source,
        chart::{ChartSource, in_own_chart},
    },
};

/// The includes of the chart's own templates for which nothing has a `define`.
pub fn undefined_helpers(tracer: &Tracer<'_>) -> Vec<LatentFault> {
    let source = tracer.source;
    let paths = source.files.keys().filter(|path| in_own_chart(path).starts_with("templates/"));
    let templates = Vec::from_iter(paths.filter_map(|path| Some((path, action::mask(source.text(path)?).1))));
    let heads = templates
        .iter()
        .flat_map(|(_, actions)| actions)
        .filter(|one| one.text.starts_with("define") || one.text.starts_with("block"));
    let defined = BTreeSet::from_iter(heads.filter_map(|head| head.text.split('"').nth(1)));
    let mut faults = Vec::new();
    // A helper may be dead code, or be meant for a parent chart.
    for (path, actions) in templates.iter().filter(|(path, _)| path.starts_with("templates/") && !path.contains("/_")) {
        for one in actions {
            let undefined = one.helpers().filter(|name| !defined.contains(name) && !name.contains('/'));
            let fault = |name| LatentFault {
                source: tracer.file(path).at(one.line),
                switch: None,
                cause: format!("no template `{name}` is defined"),
            };
            faults.extend(undefined.map(fault));
        }
    }
    faults
}

/// The features that the chart's values switch off, such as `ingress.enabled`.
pub fn switches(source: &ChartSource) -> Vec<String> {
    fn gather(value: &Value, path: &str, found: &mut Vec<String>) {
        for (key, inner) in value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)))
        {
            found.extend(
                (*inner == false && ["enabled", "enable", "create"].contains(&&**key)).then(|| format!("{path}{key}")),
            );
            gather(inner, &format!("{path}{key}."), found);
        }
    }
    let mut found = Vec::new();
    gather(&metadata(&source.files, "values.yaml"), "", &mut found);
    found
}

/// A template may rightly ask for more values once its feature is on. It may not print what is no manifest.
pub fn of_switch(switch: &str, error: InputError) -> Option<LatentFault> {
    let line = error.line.filter(|_| error.file.ends_with("(rendered)") && !error.cause.contains("metadata.name"))?;
    Some(LatentFault {
        source: Source { file: error.file, line, text: None },
        switch: Some(switch.into()),
        cause: error.cause,
    })
}
