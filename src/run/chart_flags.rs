//! Helm's flags on the command line, for charts that are named there.

use std::path::Path;

use super::Options;
use crate::{
    manifest::{InputError, Shape, tidy},
    suite::{Cell, StageSpec},
};

const AXIS: &str = "values";

/// Where charts are the inputs, `--set` is Helm's.
pub fn with_helm_set(options: &Options) -> Options {
    let mut options = options.clone();
    if charts(&options).next().is_some() {
        options.stack.chart.set = std::mem::take(&mut options.stack.set);
    }
    options
}

fn charts(options: &Options) -> impl Iterator<Item = std::path::PathBuf> {
    options
        .stack
        .inputs
        .iter()
        .filter_map(|input| if let Shape::Chart(path) = Shape::of(input) { Some(path) } else { None })
}

/// The runs that the flags stand for: one, or with `--ci-values` one for each of the chart's files.
pub fn cells(options: &Options) -> Result<Vec<(Cell, Options)>, InputError> {
    let (flags, charts) = (&options.stack.chart, Vec::from_iter(charts(options)));
    if charts.is_empty()
        && (flags.ci_values || flags.release.is_some() || !flags.values.is_empty() || !flags.helm_arg.is_empty())
    {
        let error =
            InputError::new("", "--values, --release, --helm-arg and --ci-values are for a chart, and no input is one");
        return Err(error.help("in a suite, give them in the chart's stage"));
    }
    if charts.len() > 1 && (flags.ci_values || flags.release.is_some()) {
        return Err(
            InputError::new("", "--release and --ci-values are for one chart").help("for several, write a suite")
        );
    }
    let Some(folder) = charts.first().filter(|_| flags.ci_values).map(|chart| tidy(&chart.join("ci"))) else {
        return Ok(vec![(Cell::new(), options.clone())]);
    };
    let names = std::fs::read_dir(&folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = names.filter(|name| name.ends_with("-values.yaml")).collect();
    names.sort();
    if names.is_empty() {
        return Err(InputError::new(folder.display(), "holds no file named *-values.yaml"));
    }
    let cell = |name: String| {
        let mut own = options.clone();
        own.stack.chart.values.insert(0, Path::new(&folder).join(&name).to_string_lossy().into());
        (Cell::from_iter([(AXIS.to_owned(), name.trim_end_matches("-values.yaml").to_owned())]), own)
    };
    Ok(names.into_iter().map(cell).collect())
}

/// The stage for an input that is the stack, or its previous release.
pub fn stage(input: &str, options: &Options) -> StageSpec {
    let (mut stage, flags) = (StageSpec::of_input(input), &options.stack.chart);
    if let Some(helm) = &mut stage.helm {
        (helm.values, helm.release) = (flags.values.clone(), flags.release.clone());
        stage.args =
            flags.set.iter().map(|(key, value)| format!("--set={key}={value}")).chain(flags.helm_arg.clone()).collect();
    }
    stage
}
