//! One run in a report: what it ran, and what it came to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::scenario::{InferenceCall, Trial};
use crate::{
    check::{CheckResult, Judgement},
    evidence::{Evidence, Redactor, Stage, cluster::LoadedImage},
    model::{ApplyMode, Depth, Finding, Objects, Phase, Profile, ProviderKind, Severity},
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
    #[serde(default)]
    pub(crate) expectations: Vec<Expected>,
    #[serde(default)]
    pub(crate) fail_on: Option<Severity>,
    #[serde(default)]
    pub(crate) kubernetes: String,
    #[serde(default)]
    pub(crate) profile: Profile,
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
    /// Weighs the judgement, and withholds whatever secret its texts hold.
    pub(crate) fn new(name: &str, record: Record, evidence: &Evidence, judgement: Judgement, policy: &Policy) -> Self {
        let Decision { verdict, reason, checks, findings, baselined, waivers, expectations } =
            verdict::decide(judgement, evidence, policy, record.error.as_deref());
        let redactor = Redactor::of(evidence);
        let mut run = Self {
            name: name.into(),
            verdict,
            reason,
            depth: evidence.setting.depth,
            stand_ins: evidence.stand_ins.took_part.iter().cloned().collect(),
            checks,
            findings,
            baselined,
            waivers,
            expectations,
            fail_on: Some(policy.fail_on),
            kubernetes: evidence.setting.kubernetes.to_string(),
            profile: evidence.setting.profile,
            objects: evidence.stages.iter().map(|stage| stage.objects.len()).sum(),
            scenarios: Trial::all(&evidence.scenarios, &redactor),
            inference: InferenceCall::all(&evidence.scenarios, &redactor),
            upgrade: upgrade_review(evidence),
            snapshots: evidence.snapshot.as_ref().filter(|snapshot| snapshot.updated).map(|snapshot| {
                let (added, removed, changed) = (snapshot.added.len(), snapshot.removed.len(), snapshot.changed.len());
                format!("updated {}: {added} added, {removed} removed, {changed} changed", snapshot.dir)
            }),
            record,
        };
        run.redact(&redactor);
        run
    }

    fn redact(&mut self, redactor: &Redactor) {
        let waived = self.waivers.iter_mut().flat_map(|waiver| &mut waiver.findings);
        self.findings.iter_mut().chain(waived).for_each(|finding| redactor.finding(finding));
        let record = &mut self.record;
        let texts = [&mut self.reason, &mut record.command]
            .into_iter()
            .chain(&mut record.error)
            .chain(record.inputs.iter_mut().map(|input| &mut input.name))
            .chain(self.checks.iter_mut().flat_map(|check| &mut check.reason))
            .chain(self.expectations.iter_mut().map(|expected| &mut expected.expectation));
        texts.for_each(|text| redactor.text(text));
    }
}

fn upgrade_review(evidence: &Evidence) -> Option<Review> {
    const MOST_CHANGES: usize = 20;
    let upgrade = evidence.upgrade.as_ref().filter(|upgrade| !upgrade.upgraded.is_empty())?;
    let before = snapshot::normalise(&upgrade.before, &Stage::objects_of(&evidence.previous));
    Some(review::between(&before, &upgrade.upgraded).abridged(MOST_CHANGES))
}
