//! From Helm's words for a chart that does not render to the line that they are about.

use std::sync::LazyLock;

use regex::Regex;

use super::{dependencies::metadata, trace::Tracer};
use crate::{
    host::Finished,
    manifest::InputError,
    model::{KubeVersion, chart::ChartSource},
};

pub fn of(finished: &Finished, tracer: &Tracer<'_>) -> InputError {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([^\s(]+/templates/[^\s:]+):(\d+)(?::\d+)?\)?:?").expect("a valid pattern"));
    let stderr = finished.stderr.text();
    let Some((_, words)) = stderr.split_once("Error: ") else {
        return InputError::new(&tracer.source.name, format!("helm failed: {}", finished.complaint()));
    };
    // Helm 3 repeats the error with its stack.
    let words = words.split("\nhelm.go:").next().unwrap_or_default().trim();
    let place = PLACE.captures_iter(words).last().and_then(|found| {
        Some((tracer.shown(&tracer.locate(&found[1])?.path), found[2].parse().ok()?, &words[found.get(0)?.end()..]))
    });
    match place {
        Some((file, line, cause)) => {
            InputError::new(file, Vec::from_iter(cause.split_whitespace()).join(" ")).line(line)
        }
        None => InputError::new(&tracer.source.name, format!("helm failed: {words}")),
    }
}

/// The version that a chart's `kubeVersion` begins with, if that is later than `assumed`.
pub fn least_kubernetes(source: &ChartSource, assumed: KubeVersion) -> Option<KubeVersion> {
    let wanted = metadata(&source.files, "Chart.yaml");
    let least = wanted["kubeVersion"].as_str()?.strip_prefix(">=")?.trim().split(['-', ' ', ',']).next()?;
    least.parse().ok().filter(|least: &KubeVersion| least.minor > assumed.minor)
}
