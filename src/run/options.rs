//! What the command line adds to a suite. The flags are declared here, beside what they mean.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::{
    manifest,
    model::{ApplyMode, Depth, HelmMajor, KubeVersion, Profile, ProviderKind, Severity},
    redact::Redactor,
    scenario::Selection,
    suite::{Cell, ImageSpec, Timeout},
    verdict::Expect,
};

/// The flags that make sense with and without a cluster.
#[derive(Args, Clone, Debug, Default)]
pub struct StackOptions {
    /// Suite files, a folder of suites, or manifests: a file, folder, kustomization, chart, URL, or - for standard
    /// input. Several manifest inputs are stages, in order [default: shakedown.yaml]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<String>,
    /// A minor such as 1.36, or a full version [default: 1.37]
    #[arg(long, value_name = "VERSION")]
    pub kubernetes: Option<KubeVersion>,
    /// The rules that the cluster holds pods to
    #[arg(long)]
    pub profile: Option<Profile>,
    /// How manifests reach the cluster [default: server-side from Kubernetes 1.22, else client-side]
    #[arg(long, value_name = "MODE")]
    pub apply: Option<ApplyMode>,
    /// The namespace of objects that name none
    #[arg(long, short, value_name = "NAME")]
    pub namespace: Option<String>,
    /// What is on the cluster beforehand, and is not judged; repeatable
    #[arg(long, value_name = "PATH")]
    pub given: Vec<String>,
    /// A file that changes the suite from outside: its variables, cluster, images and named stages; repeatable
    #[arg(long, value_name = "FILE")]
    pub overlay: Vec<String>,
    /// The previous release, as manifests or a suite; repeated, its stages
    #[arg(long, value_name = "PATH")]
    pub upgrade_from: Vec<String>,
    /// Overrides a variable of the suite, or where a chart is an input its values, as in Helm; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Exit with 3 unless the run reached this depth and its checks could run
    #[arg(long, value_name = "DEPTH")]
    pub require: Option<Depth>,
    /// The least severity that fails the run [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    /// Fail only on findings that are not in this report
    #[arg(long, value_name = "REPORT.json")]
    pub baseline: Option<PathBuf>,
    /// For a suite with `expect`: reproduce the fault, or prove it gone [default: present]
    #[arg(long)]
    pub expect: Option<Expect>,
    #[command(flatten)]
    pub chart: ChartOptions,
}

/// The flags for charts among the inputs, and for their previous releases.
#[derive(Args, Clone, Debug, Default)]
pub struct ChartOptions {
    /// A file of values for the charts among the inputs; repeatable
    #[arg(long, short = 'f', value_name = "FILE", value_delimiter = ',')]
    pub values: Vec<String>,
    /// One run for each of the chart's ci/*-values.yaml
    #[arg(long)]
    pub ci_values: bool,
    /// The name of the chart's release [default: the chart's]
    #[arg(long, value_name = "NAME")]
    pub release: Option<String>,
    /// One more argument for Helm, as in --helm-arg=--set-string=tag=1; repeatable
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    pub helm_arg: Vec<String>,
    /// 3 or 4 [default: the suite's, else 4]
    #[arg(long, value_name = "MAJOR")]
    pub helm_version: Option<HelmMajor>,
    /// Those of `--set` that are Helm's.
    #[arg(skip)]
    pub set: Vec<(String, String)>,
}

/// The flags of a run on a cluster.
#[derive(Args, Clone, Debug, Default)]
pub struct ClusterOptions {
    /// Where the cluster comes from [default: the suite's, else control-plane]
    #[arg(long, value_name = "PROVIDER")]
    pub cluster: Option<ProviderKind>,
    /// The context that `--cluster kubeconfig` uses
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// An image archive to load, and the image of the stack that it replaces; repeatable
    #[arg(long, value_name = "[IMAGE=]ARCHIVE")]
    pub image: Vec<ImageSpec>,
    /// Phases to leave out
    #[arg(long, value_name = "PHASES", value_delimiter = ',')]
    pub skip: Vec<Skippable>,
    /// Uninstall on `--cluster kubeconfig` too, where it is otherwise left out
    #[arg(long)]
    pub uninstall: bool,
    /// Restart the stack's pods and renew its certificates on `--cluster kubeconfig` too, where that is otherwise left out
    #[arg(long)]
    pub resilience: bool,
    /// On `--cluster kubeconfig`, let the run change objects that it did not make. They are not restored
    #[arg(long)]
    pub allow_overwrite: bool,
    /// Compare the resulting resources with the snapshots in this folder
    #[arg(long, value_name = "DIR")]
    pub snapshots: Option<PathBuf>,
    /// Accept the resulting resources as the new snapshots
    #[arg(long)]
    pub update_snapshots: bool,
    /// Run only the scenarios whose name holds this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    /// Run only the scenarios with this tag; repeatable
    #[arg(long)]
    pub tag: Vec<String>,
    /// How long each stage and scenario may take, such as 90s [default: the suite's, else 5m]
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Timeout>,
    /// Leave the cluster up with the stack on it, and say how to reach it
    #[arg(long)]
    pub keep: bool,
}

impl ClusterOptions {
    pub fn selection(&self) -> Selection {
        Selection { filter: self.filter.clone(), tags: self.tag.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Skippable {
    HelmTest,
    Reinstall,
    Resilience,
    Rollback,
    Uninstall,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub stack: StackOptions,
    /// `None` for `lint`.
    pub cluster: Option<ClusterOptions>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

pub fn spelling(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Options {
    /// The variables and axes that flags fix.
    pub fn pinned(&self) -> Cell {
        let axes = [
            ("provider", self.cluster.as_ref().and_then(|options| options.cluster).map(spelling)),
            ("kubernetes", self.stack.kubernetes.map(String::from)),
            ("profile", self.stack.profile.map(spelling)),
            ("apply", self.stack.apply.map(spelling)),
        ];
        let axes = axes.into_iter().filter_map(|(axis, value)| Some((axis.to_owned(), value?)));
        self.stack.set.iter().cloned().chain(axes).collect()
    }

    /// The shell command that runs these inputs with these values, and nothing else.
    pub fn command(&self, inputs: &[String], values: &Cell, redactor: &Redactor) -> String {
        let mut words = vec!["shakedown".to_owned(), self.subcommand().to_owned()];
        words.extend_from_slice(inputs);
        words.extend(self.flags(values).into_iter().flat_map(|(name, value)| [format!("--{name}"), value]));
        if let Some(cluster) = &self.cluster {
            words.extend(cluster.uninstall.then(|| "--uninstall".to_owned()));
            words.extend(cluster.resilience.then(|| "--resilience".to_owned()));
            words.extend(cluster.allow_overwrite.then(|| "--allow-overwrite".to_owned()));
        }
        let words = redactor.arguments(words.iter().map(|word| manifest::public(word)));
        shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// The flags that all shards of a matrix must share. Paths may differ from machine to machine, so of those only
    /// the flag counts, and the sums of what they name.
    pub fn settings(&self) -> Vec<String> {
        let redactor = Redactor::of_process();
        let setting = |(name, value): (&str, String)| match name {
            "context" | "timeout" => None,
            "given" | "overlay" | "upgrade-from" | "baseline" | "image" | "snapshots" | "values" => {
                Some(format!("--{name}"))
            }
            _ => Some(redactor.arguments([format!("--{name}"), value]).join(" ")),
        };
        let mut settings: Vec<_> = self.flags(&self.pinned()).into_iter().filter_map(setting).collect();
        settings.sort();
        [vec![self.subcommand().to_owned()], settings].concat()
    }

    fn subcommand(&self) -> &'static str {
        if self.cluster.is_some() { "run" } else { "lint" }
    }

    /// Those that take a value.
    fn flags(&self, values: &Cell) -> Vec<(&'static str, String)> {
        let mut flags = Vec::new();
        let mut flag = |name, values: Vec<String>| flags.extend(values.into_iter().map(|value| (name, value)));
        for (axis, value) in values {
            match axis.as_str() {
                "provider" if self.cluster.is_none() => {}
                "provider" => flag("cluster", vec![value.clone()]),
                "kubernetes" => flag("kubernetes", vec![value.clone()]),
                "profile" => flag("profile", vec![value.clone()]),
                "apply" => flag("apply", vec![value.clone()]),
                _ => flag("set", vec![format!("{axis}={value}")]),
            }
        }
        let path = |path: &Option<PathBuf>| path.iter().map(|path| path.display().to_string()).collect();
        let stack = &self.stack;
        flag("namespace", stack.namespace.iter().cloned().collect());
        flag("values", stack.chart.values.clone());
        flag("set", stack.chart.set.iter().map(|(key, value)| format!("{key}={value}")).collect());
        flag("release", stack.chart.release.iter().cloned().collect());
        flag("helm-arg", stack.chart.helm_arg.clone());
        flag("helm-version", stack.chart.helm_version.iter().map(ToString::to_string).collect());
        flag("given", stack.given.clone());
        flag("overlay", stack.overlay.clone());
        flag("upgrade-from", stack.upgrade_from.clone());
        flag("require", stack.require.into_iter().map(spelling).collect());
        flag("fail-on", stack.fail_on.into_iter().map(spelling).collect());
        flag("baseline", path(&stack.baseline));
        flag("expect", stack.expect.into_iter().map(spelling).collect());
        if let Some(cluster) = &self.cluster {
            flag("context", cluster.context.iter().cloned().collect());
            flag("image", cluster.image.iter().map(ToString::to_string).collect());
            flag("skip", cluster.skip.iter().copied().map(spelling).collect());
            flag("snapshots", path(&cluster.snapshots));
            flag("filter", cluster.filter.iter().cloned().collect());
            flag("tag", cluster.tag.clone());
            flag("timeout", cluster.timeout.into_iter().map(String::from).collect());
        }
        flags
    }
}
