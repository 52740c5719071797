//! Which runs the inputs and flags stand for.

use std::path::Path;

use super::{Failure, Options, chart_flags};
use crate::{
    check,
    host::programs,
    manifest::{self, InputError, Reader, Shape},
    model::KubeVersion,
    provider::{Capabilities, context_namespace},
    report::{self, Input, Record},
    snapshot,
    suite::{CLUSTER_AXES, Cell, OverlayFile, Snapshots, StageSpec, Suite, SuiteFile, SuiteSpec},
    verdict::{Policy, Unused},
};

const DEFAULT_SUITE: &str = "shakedown.yaml";

/// One cell of one suite, with every flag worked in.
#[derive(Clone, Debug)]
pub struct Plan {
    pub name: String,
    pub suite: Suite,
    /// The suite's file, unless manifests were named directly.
    pub file: Option<String>,
    pub cell: Cell,
    pub options: Options,
    pub policy: Policy,
    /// The shell command that repeats it.
    pub command: String,
}

pub async fn plan(options: &Options, reader: &Reader) -> Result<Vec<Plan>, Failure> {
    let options = &chart_flags::with_helm_set(options);
    let mut inputs = options.stack.inputs.clone();
    if inputs.is_empty() && !Path::new(DEFAULT_SUITE).exists() {
        let error = InputError::new("", format!("no input was given, and there is no {DEFAULT_SUITE} here"));
        return Err(error.help("name a suite or manifests, as in `shakedown run install.yaml`").into());
    }
    inputs.extend(inputs.is_empty().then(|| DEFAULT_SUITE.to_owned()));
    let (mut suites, mut manifests) = (Vec::new(), Vec::new());
    for input in &inputs {
        let found = suites_in(input, reader).await?;
        manifests.extend(found.is_empty().then_some(input));
        suites.extend(found);
    }
    if let (Some((suite, _)), Some(manifest)) = (suites.first(), manifests.first()) {
        let error = InputError::new(manifest, format!("manifests cannot be given beside the suite {suite}"));
        return Err(error.help("add them to its `install`, or pass them with --given").into());
    }
    let pinned = options.pinned();
    let mut overlays = Vec::new();
    for location in &options.stack.overlay {
        overlays.push(OverlayFile::read(&reader.text(location).await?)?);
    }
    if let Some(overlay) = options.stack.overlay.first().filter(|_| suites.is_empty()) {
        let error = InputError::new(overlay, "an overlay changes a suite, and there is none among the inputs");
        return Err(error.help("with manifests alone, use --image and --given").into());
    }
    let is_known = |name: &str| {
        CLUSTER_AXES.contains(&name)
            || suites.iter().any(|(_, file)| file.has_variable(name))
            || overlays.iter().any(|file| file.has_variable(name))
    };
    if let Some(name) = pinned.keys().find(|name| !is_known(name)) {
        return Err(InputError::new("", format!("--set {name}: no suite among the inputs has this variable")).into());
    }
    let mut plans = Vec::new();
    for (cell, options) in chart_flags::cells(options)?.iter().filter(|_| suites.is_empty()) {
        let mut suite = Suite::of_stages(inputs.iter().map(|input| chart_flags::stage(input, options)).collect());
        suite.pin(&pinned).map_err(|cause| InputError::new("", cause))?;
        if let Some(version) = other_default(&suite, options, reader).await {
            suite.spec.cluster.kubernetes = Some(version);
        }
        let command = options.command(&inputs, &pinned, &suite.redactor);
        plans.push(Plan::new(suite, None, cell.clone(), options, command));
    }
    for (location, file) in &suites {
        let cells = file.cells(&pinned)?;
        let unused = match file.cells(&Cell::new()).map_or(0, |all| all.len()) {
            all if all > cells.len() => Unused::Ignore,
            _ if cells.len() > 1 => Unused::Defer,
            _ => Unused::Warn,
        };
        for cell in cells {
            let mut values: Cell = pinned.clone().into_iter().chain(cell.clone()).collect();
            let mut suite = file.resolve_under(&overlays, &values)?;
            let command = options.command(std::slice::from_ref(location), &values, &suite.redactor);
            if let Some(version) = other_default(&suite, options, reader).await {
                values.insert("kubernetes".into(), version.into());
                suite = file.resolve_under(&overlays, &values)?;
            }
            let mut plan = Plan::new(suite, Some(location.clone()), cell, options, command);
            plan.policy.unused = unused;
            plans.push(plan);
        }
    }
    let baseline = options.stack.baseline.as_deref().map(report::read).transpose()?.map(|report| report.baseline());
    for plan in &mut plans {
        plan.policy.baseline = baseline.clone().unwrap_or_default();
        plan.take_previous(reader).await?;
        plan.take_cluster_flags(suites.len() > 1)?;
        plan.drop_waivers_of_other_runs()?;
        plan.check_expectations()?;
    }
    if let Some(flags) = options.cluster.as_ref().filter(|flags| flags.filter.is_some() || !flags.tag.is_empty())
        && !plans
            .iter()
            .flat_map(|plan| &plan.suite.spec.scenarios)
            .any(|scenario| flags.selection().includes(scenario))
    {
        return Err(InputError::new("", "--filter and --tag select no scenario").into());
    }
    let mut names = std::collections::BTreeSet::new();
    match plans.iter().find(|plan| !names.insert(plan.name.clone())) {
        Some(plan) => {
            Err(InputError::at(plan.suite.source_at("/name"), format!("two suites are named `{}`", plan.name)).into())
        }
        None => Ok(plans),
    }
}

/// The version that a run which asks for none will get, if that is not the one that suites and charts would assume.
async fn other_default(suite: &Suite, options: &Options, reader: &Reader) -> Option<KubeVersion> {
    let is_open = suite.spec.cluster.kubernetes.is_none() && Capabilities::of(suite.provider()).fetches_programs;
    options.cluster.as_ref().filter(|_| is_open)?;
    Some(programs::default_version(&reader.progress).await).filter(|version| *version != KubeVersion::NEWEST)
}

/// The suites that an input is or holds. A folder's own files count, not those further down.
async fn suites_in(input: &str, reader: &Reader) -> Result<Vec<(String, SuiteFile)>, Failure> {
    let locations = match Shape::of(input) {
        Shape::File => vec![input.to_owned()],
        Shape::Folder => {
            let folder = manifest::tidy(Path::new(input));
            let own = |path: &std::path::PathBuf| path.parent().is_some_and(|parent| manifest::tidy(parent) == folder);
            manifest::yaml_files(Path::new(input))?
                .files
                .into_iter()
                .filter(own)
                .map(|path| path.to_string_lossy().into())
                .collect()
        }
        _ => Vec::new(),
    };
    let mut suites = Vec::new();
    for location in locations {
        let file = reader.text(&location).await?;
        if SuiteFile::is_one(&file)
            && (location == input || !(OverlayFile::is_one(&file) || crate::suite::is_scenario_file(&file)))
        {
            suites.push((location, SuiteFile::read(&file)?));
        }
    }
    Ok(suites)
}

/// A bundle of the first format has no `incomplete`, and says only in its README that Helm will not run.
fn charts_as_manifests(file: Option<&str>, spec: &SuiteSpec) -> Option<String> {
    let readme = std::fs::read_to_string(Path::new(file?).with_file_name("README.txt")).ok()?;
    let note = readme.lines().find(|line| line.ends_with("is included as the manifests that it renders"))?;
    spec.stages().all(|stage| stage.helm.is_none()).then(|| note.trim_start_matches("- ").to_owned())
}

impl Plan {
    pub fn new(mut suite: Suite, file: Option<String>, cell: Cell, options: &Options, command: String) -> Self {
        let (spec, stack) = (&mut suite.spec, &options.stack);
        let values: Vec<_> = cell.iter().map(|(axis, value)| format!("{axis}={value}")).collect();
        let name = if cell.is_empty() { spec.name.clone() } else { format!("{} [{}]", spec.name, values.join(", ")) };
        spec.namespace = stack.namespace.clone().or(spec.namespace.take());
        spec.helm_version = stack.chart.helm_version.or(spec.helm_version);
        spec.given.extend(stack.given.iter().map(|input| StageSpec::of_input(input)));
        if stack.apply.is_some() {
            spec.install.iter_mut().for_each(|stage| stage.apply = None);
        }
        let defaults = Policy::default();
        let policy = Policy {
            waivers: spec.waive.clone(),
            expectations: spec.expect.clone(),
            incomplete: spec.incomplete.iter().cloned().chain(charts_as_manifests(file.as_deref(), spec)).collect(),
            expect: stack.expect.unwrap_or_default(),
            fail_on: stack.fail_on.unwrap_or(defaults.fail_on),
            require: stack.require,
            ..defaults
        };
        Self { name, suite, file, cell, options: options.clone(), policy, command }
    }

    pub(super) fn capabilities(&self) -> Capabilities {
        Capabilities::of(self.suite.provider())
    }

    /// What a report says of a run before that has begun.
    pub(super) fn record(&self, inputs: &[Input]) -> Record {
        Record {
            suite: self.suite.spec.name.clone(),
            matrix: self.cell.clone(),
            provider: self.options.cluster.as_ref().map(|_| self.suite.provider()),
            apply: self.suite.spec.apply,
            command: self.command.clone(),
            inputs: inputs.to_vec(),
            ..Record::default()
        }
    }

    /// Whether an upgrade is reported as two runs. A borrowed cluster cannot be had twice, and a
    /// reproduction has one verdict, so there the upgrade run goes through every phase itself.
    pub(super) fn reports_fresh_install(&self) -> bool {
        self.capabilities().is_disposable && self.policy.expectations.is_empty()
    }

    async fn take_previous(&mut self, reader: &Reader) -> Result<(), Failure> {
        let mut stages = Vec::new();
        for input in &self.options.stack.upgrade_from {
            match suites_in(input, reader).await?.as_slice() {
                [] => stages.push(chart_flags::stage(input, &self.options)),
                [(_, file)] => {
                    // The previous release keeps its own variables, which are what makes it the previous one.
                    let mut axes: Cell = self.options.pinned().into_iter().chain(self.cell.clone()).collect();
                    axes.retain(|axis, _| CLUSTER_AXES.contains(&axis.as_str()));
                    let previous = file.resolve(&axes)?;
                    for mut stage in previous.spec.install.iter().cloned() {
                        let wanted = stage.when.take().map_or(Ok(true), |when| when.holds(&previous.variables()));
                        stage.namespace = stage.namespace.or(previous.spec.namespace.clone());
                        stages.extend(
                            wanted.map_err(|error| InputError::at(stage.source.clone(), error))?.then_some(stage),
                        );
                    }
                }
                _ => {
                    return Err(InputError::new(
                        input,
                        "holds several suites, and only one can be the previous release",
                    )
                    .into());
                }
            }
        }
        if !stages.is_empty() {
            self.suite.spec.upgrade_from = stages;
        }
        Ok(())
    }

    fn take_cluster_flags(&mut self, is_one_of_many: bool) -> Result<(), InputError> {
        let Some(flags) = &self.options.cluster else { return Ok(()) };
        let (is_users, spec) = (!self.capabilities().is_disposable, &mut self.suite.spec);
        spec.cluster.context = flags.context.clone().or(spec.cluster.context.take());
        if is_users && spec.namespace.is_none() {
            let file = spec.cluster.config.as_deref().map(Path::new);
            spec.namespace = context_namespace(file, spec.cluster.context.as_deref());
        }
        spec.add_images(flags.image.clone());
        if flags.timeout.is_some() {
            let stages = spec.given.iter_mut().chain(&mut spec.upgrade_from).chain(&mut spec.install);
            stages.for_each(|stage| stage.timeout = flags.timeout);
            spec.scenarios.iter_mut().for_each(|scenario| scenario.timeout = flags.timeout);
        }
        if let Some(dir) = &flags.snapshots {
            let dir = if is_one_of_many { dir.join(snapshot::safe_name(&spec.name)) } else { dir.clone() };
            spec.snapshots =
                Some(Snapshots { dir, ignore: spec.snapshots.take().map(|own| own.ignore).unwrap_or_default() });
        }
        match &mut spec.snapshots {
            None if flags.update_snapshots => {
                return Err(InputError::new("", "--update-snapshots needs a folder").help("add --snapshots DIR"));
            }
            Some(snapshots) if !self.cell.is_empty() => {
                snapshots.dir.push(snapshot::safe_name(&self.cell.values().cloned().collect::<Vec<_>>().join("-")));
            }
            _ => {}
        }
        Ok(())
    }

    fn drop_waivers_of_other_runs(&mut self) -> Result<(), InputError> {
        for waiver in std::mem::take(&mut self.policy.waivers) {
            let holds = waiver.when.as_ref().map_or(Ok(true), |when| when.holds(&self.suite.variables()));
            if holds.map_err(|error| InputError::at(waiver.source.clone(), error))? {
                self.policy.waivers.push(waiver);
            }
        }
        Ok(())
    }

    fn check_expectations(&self) -> Result<(), InputError> {
        let expectations = &self.suite.spec.expect;
        if self.options.stack.expect.is_some() && expectations.is_empty() {
            return Err(InputError::new(
                "",
                format!("--expect needs a suite with `expect`, and {} has none", self.name),
            ));
        }
        match expectations.iter().position(|wish| !check::all().iter().any(|check| wish.check.matches(check.id))) {
            Some(index) => {
                Err(InputError::at(self.suite.source_at(&format!("/expect/{index}/check")), "there is no such check")
                    .help("`shakedown explain` lists them"))
            }
            None => Ok(()),
        }
    }
}
