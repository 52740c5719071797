//! One run in a report: what it ran, and what it came to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use serde_json::json;

use super::{
    scenario::{InferenceCall, Trial},
    text::some_of,
};
use crate::{
    check::{CheckResult, Judgement, Status},
    evidence::{Evidence, Stage, cluster::LoadedImage, scenario::StepOutcome},
    model::{ApplyMode, Depth, Finding, Lineage, Object, Objects, Phase, Profile, ProviderKind, Severity, Source},
    redact::Redactor,
    snapshot::{
        self,
        review::{self, Review},
    },
    verdict::{self, Decision, Expected, Policy, Verdict, Waived},
};

/// What only the runner knows of a run: all that is not evidence.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub suite: String,
    /// The cell's value on each axis.
    pub matrix: BTreeMap<String, String>,
    /// Which repetition this is under `--repeat`, counted from 1.
    pub repeat: Option<u32>,
    /// `None` without a cluster.
    pub provider: Option<ProviderKind>,
    /// As the API server reports it.
    pub server_version: Option<String>,
    pub apply: Option<ApplyMode>,
    pub inputs: Vec<Input>,
    pub images: Vec<LoadedImage>,
    pub phases: Vec<PhaseTime>,
    /// The shell command that repeats this run alone.
    pub command: String,
    /// What kept the harness from finishing.
    pub error: Option<String>,
    /// Where the bundle of a failed run was saved.
    pub bundle: Option<String>,
    /// The normalised resources. They are stored beside `report.json`, for `shakedown diff`.
    #[serde(skip)]
    pub resources: Option<Objects>,
}

/// A file, URL or chart that was read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    pub sha256: String,
}

/// When a phase ran. Phases may overlap.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PhaseTime {
    pub phase: Phase,
    /// Seconds after the start of the run.
    pub start: f64,
    pub seconds: f64,
}

/// One run, on one cluster or on none.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunReport {
    /// The suite's name, with the cell's values in a matrix. Repetitions share it.
    pub name: String,
    /// How it ended.
    pub verdict: Verdict,
    /// Why, in one line.
    #[serde(default)]
    pub reason: String,
    /// What the verdict does not rest on, such as `no pods ran`.
    #[serde(default)]
    pub unseen: Vec<String>,
    /// How much of the stack the run could see.
    pub depth: Depth,
    /// What played the parts of the stack that do not run at this depth.
    #[serde(default)]
    pub stand_ins: Vec<String>,
    /// Every check, and how it ended.
    #[serde(default)]
    pub checks: Vec<CheckResult>,
    /// All that was found and is not waived, errors first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The fingerprints of the findings that the baseline excuses.
    #[serde(default)]
    pub(crate) baselined: BTreeSet<String>,
    #[serde(default)]
    pub(crate) waivers: Vec<Waived>,
    /// In a shard, the warnings for waivers that this cell did not need, by what each names. Another cell may.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unused_here: BTreeMap<String, Finding>,
    #[serde(default)]
    pub(crate) expectations: Vec<Expected>,
    /// Each stage of the stack, with its version or its images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) releases: Vec<String>,
    /// The same for the previous release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) upgraded_from: Vec<String>,
    /// For each file with a finding that is not on this machine, the suite's line that brings it in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) named_at: BTreeMap<String, Source>,
    #[serde(default)]
    pub(crate) fail_on: Option<Severity>,
    #[serde(default)]
    pub(crate) kubernetes: String,
    #[serde(default)]
    pub(crate) profile: Profile,
    /// The version of Helm, if the stack has a chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) helm: Option<String>,
    /// How many objects the stack has.
    #[serde(default)]
    pub(crate) objects: usize,
    #[serde(default)]
    pub(crate) scenarios: Vec<Trial>,
    #[serde(default)]
    pub(crate) inference: Vec<InferenceCall>,
    /// What the upgrade changed, in a run that had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) upgrade: Option<Review>,
    /// What `--update-snapshots` did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) snapshots: Option<String>,
    #[serde(flatten)]
    pub(crate) record: Record,
}

impl RunReport {
    /// Weighs the judgement. This is where evidence becomes output, so nothing in the report holds a credential.
    pub(crate) fn new(
        name: &str,
        mut record: Record,
        evidence: &Evidence,
        mut judgement: Judgement,
        policy: &Policy,
        redactor: &Redactor,
    ) -> Self {
        redactor.learn_objects(evidence.objects());
        judgement.redact_causes(redactor);
        let Decision { verdict, reason, checks, findings, baselined, waivers, unused_here, expectations } =
            verdict::decide(judgement, evidence, policy, record.error.as_deref());
        let resources = record.resources.take().map(|resources| redactor.objects(&resources));
        let run = Self {
            name: name.into(),
            verdict,
            reason,
            unseen: unseen(evidence),
            depth: evidence.setting.depth,
            stand_ins: evidence.stand_ins.took_part.iter().cloned().collect(),
            checks,
            named_at: named_at(evidence, &findings),
            findings,
            baselined,
            waivers,
            unused_here,
            releases: evidence.stages.iter().map(release).collect(),
            upgraded_from: evidence.previous.iter().map(release).collect(),
            expectations,
            fail_on: Some(policy.fail_on),
            kubernetes: evidence.setting.kubernetes.to_string(),
            profile: evidence.setting.profile,
            helm: evidence.stages.iter().find_map(|stage| Some(stage.chart.as_ref()?.helm.clone())),
            objects: evidence.stages.iter().map(|stage| stage.objects.len()).sum(),
            scenarios: Trial::all(&evidence.scenarios),
            inference: InferenceCall::all(&evidence.scenarios),
            upgrade: upgrade_review(evidence, redactor),
            snapshots: evidence.snapshot.as_ref().filter(|snapshot| snapshot.updated).map(|snapshot| {
                let (added, removed, changed) = (snapshot.added.len(), snapshot.removed.len(), snapshot.changed.len());
                format!("updated {}: {added} added, {removed} removed, {changed} changed", snapshot.dir)
            }),
            record,
        };
        let mut redacted = redactor.copy(&run);
        // Triage looks at what a finding was merged from, which is not stored.
        for (finding, whole) in redacted.findings.iter_mut().zip(run.findings) {
            finding.parts = whole.parts.iter().map(|part| redactor.copy(part)).collect();
        }
        (redacted.name, redacted.record.resources) = (run.name, resources);
        redacted
    }

    /// For a cell whose shard left no report. `name` is `SUITE [AXIS=VALUE, …]`.
    pub(super) fn lost(name: &str, reason: String) -> Self {
        let (suite, values) = name.strip_suffix(']').and_then(|name| name.rsplit_once(" [")).unwrap_or((name, ""));
        let matrix: BTreeMap<_, _> = values.split(", ").filter_map(|value| value.split_once('=')).collect();
        let (verdict, depth) = (Verdict::Error, Depth::Manifests);
        let known = json!({"name": name, "verdict": verdict, "depth": depth, "reason": reason, "error": reason, "suite": suite, "matrix": matrix});
        Self::deserialize(known).expect("all other fields have defaults")
    }

    pub(super) fn warn_of_waiver(&mut self, finding: Finding) {
        self.checks
            .iter_mut()
            .filter(|check| check.id == finding.check)
            .for_each(|check| check.status = Status::Warned);
        if self.expectations.is_empty() && self.verdict != Verdict::Error {
            self.verdict = if self.fail_on == Some(Severity::Warning) { Verdict::Fail } else { self.verdict };
            self.reason = format!("{}, and a waiver that no cell needs", self.reason);
        }
        self.findings.push(finding);
    }
}

fn release(stage: &Stage) -> String {
    let label = |key: &str| stage.objects.iter().find_map(|object| object.labels().get(key).str());
    let images: BTreeSet<_> =
        stage.objects.workloads().flat_map(|it| it.containers()).filter_map(|it| it.get("image").str()).collect();
    let version = label("helm.sh/chart").map(str::to_owned).or((!images.is_empty()).then(|| some_of(images, 3)));
    version.map_or(stage.name.clone(), |version| format!("{} ({version})", stage.name))
}

fn named_at(evidence: &Evidence, findings: &[Finding]) -> BTreeMap<String, Source> {
    let mut files = BTreeMap::new();
    for finding in findings {
        let is_elsewhere = |source: &&Source| source.file.contains("://") || source.file.ends_with(" (rendered)");
        let has_it = |stage: &&Stage| finding.object.as_ref().is_some_and(|id| stage.objects.contains(id));
        let line = evidence.stages.iter().find(has_it).and_then(|stage| stage.source.clone());
        files.extend(finding.source.as_ref().filter(is_elsewhere).map(|source| source.file.clone()).zip(line));
    }
    files
}

fn unseen(evidence: &Evidence) -> Vec<String> {
    let stack = evidence.stack();
    let lineage = Lineage::new(&stack, &evidence.live);
    let has_started = |pod: &&Object| pod.at("/status/containerStatuses").exists();
    let pods = match evidence.setting.depth {
        Depth::Pods if evidence.live.of_kind("Pod").filter(has_started).any(|pod| lineage.is_of_stack(pod)) => None,
        Depth::Pods => Some("no pods were seen"),
        _ => Some("no pods ran"),
    };
    let has_run = |outcome: &StepOutcome| matches!(outcome, StepOutcome::Passed | StepOutcome::Failed(_));
    let scenarios = match &evidence.scenarios {
        all if all.scenarios.iter().any(|scenario| has_run(scenario.outcome())) => None,
        all if all.steps().any(|(_, step)| has_run(&step.outcome)) => Some("no scenario ran in full"),
        _ => Some("no scenario ran"),
    };
    let hidden = evidence.sight.hides(&stack).map(|_| "not all of the stack could be seen");
    let hooks = evidence.skipped_hooks().next().and(evidence.install.as_ref()).map(|_| "Helm hooks were skipped");
    pods.into_iter().chain(hooks).chain(scenarios).chain(hidden).map(Into::into).collect()
}

fn upgrade_review(evidence: &Evidence, redactor: &Redactor) -> Option<Review> {
    const MOST_CHANGES: usize = 20;
    let upgrade = evidence.upgrade.as_ref().filter(|upgrade| !upgrade.upgraded.is_empty())?;
    let before = snapshot::normalise(&upgrade.before, &Stage::objects_of(&evidence.previous), redactor);
    Some(review::between(&before, &redactor.objects(&upgrade.upgraded)).abridged(MOST_CHANGES))
}
