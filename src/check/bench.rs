//! Evidence for the checks' own tests, made from YAML text.

use super::{Check, Status, judge};
use crate::{
    evidence::{
        Evidence, Installer, Stage,
        install::{Pass, Refusal},
    },
    manifest,
    model::{ApplyMode, Depth, Finding, Objects, Phase},
};

/// The objects of a file `stack.yaml`, in the namespace `default` unless they name one.
pub fn objects(yaml: &str) -> Objects {
    let parsed: Objects = manifest::parse(&manifest::decode("stack.yaml", yaml.as_bytes()).unwrap()).unwrap().into();
    parsed.iter().map(|object| manifest::place(object, "default", &parsed)).collect()
}

pub fn stage(yaml: &str) -> Stage {
    let installer = Installer::Manifests(ApplyMode::ServerSide);
    Stage { name: "stack.yaml".into(), source: None, installer, objects: objects(yaml), rerendered: None, retries: 0 }
}

/// What `lint` sees of a stack.
pub fn linted(yaml: &str) -> Evidence {
    Evidence { stages: vec![stage(yaml)], ..Evidence::default() }
}

/// A stack that was installed twice at depth `api`, with no trouble.
pub fn installed(yaml: &str) -> Evidence {
    let mut evidence = linted(yaml);
    evidence.setting.depth = Depth::Api;
    evidence.live = evidence.stack();
    evidence.install = Some(Pass::new(Phase::Install));
    evidence.reinstall = Some(Pass::new(Phase::Reinstall));
    evidence
}

/// The refusal of the stack's first object with this name.
pub fn refusal(evidence: &Evidence, name: &str, message: &str) -> Refusal {
    let object = evidence.stack().iter().find(|object| object.name() == name).unwrap().id().clone();
    Refusal { object, stage: 0, message: message.into(), healed: false }
}

impl Check {
    pub fn findings(&self, evidence: &Evidence) -> Vec<Finding> {
        judge(evidence, &[self]).findings
    }

    /// Its one finding.
    #[track_caller]
    pub fn fires(&self, evidence: &Evidence) -> Finding {
        let mut findings = self.findings(evidence);
        assert_eq!(findings.len(), 1, "{findings:#?}");
        findings.remove(0)
    }

    pub fn status(&self, evidence: &Evidence) -> Status {
        judge(evidence, &[self]).checks[0].status
    }
}
