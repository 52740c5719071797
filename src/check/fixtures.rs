//! Evidence for the checks' own tests, made from YAML text.

use serde_json::json;

use super::{Check, Status, judge};
use crate::{
    evidence::{
        Evidence, Installer, Stage,
        chart::Chart,
        install::{ApplyResult, Intervention, Refusal, Workaround},
    },
    manifest,
    model::{self, ApplyMode, Depth, Finding, Objects, Phase},
};

/// The objects of a file `stack.yaml`, in the namespace `default` unless they name one.
pub fn objects(yaml: &str) -> Objects {
    let parsed: Objects = manifest::parse(&manifest::decode("stack.yaml", yaml.as_bytes()).unwrap()).unwrap().into();
    parsed.iter().map(|object| manifest::place(object, "default", &parsed)).collect()
}

pub fn stage(yaml: &str) -> Stage {
    let installer = Installer::Manifests(ApplyMode::ServerSide);
    let (source, applies_by_default, rerendered, retries) = Default::default();
    Stage {
        name: "stack.yaml".into(),
        source,
        installer,
        applies_by_default,
        objects: objects(yaml),
        rerendered,
        chart: None,
        namespace: None,
        retries,
    }
}

/// A chart's stage, whose objects come from `templates`, or with the annotation `crds: ""` from that folder.
pub fn chart(yaml: &str) -> Stage {
    let mut stage = Stage {
        installer: Installer::Helm,
        chart: Some(Chart { release: "shop".into(), namespace: "default".into(), ..Chart::default() }),
        ..stage(yaml)
    };
    stage.edit(|object| {
        let folder = if object.annotation("crds").exists() { "crds" } else { "templates" };
        let origin = model::Origin { template: Some(format!("{folder}/a.yaml")), ..(**object.origin()?).clone() };
        Some(model::Object::with_origin(object.json().clone(), Some(origin.into())))
    });
    stage
}

/// What `lint` sees of a chart, and of the previous release if that is not empty.
pub fn charted(previous: &str, yaml: &str) -> Evidence {
    Evidence {
        previous: Vec::from_iter((!previous.is_empty()).then(|| chart(previous))),
        stages: vec![chart(yaml)],
        ..Evidence::default()
    }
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
    evidence.install = Some(ApplyResult::new(Phase::Install));
    evidence.reinstall = Some(ApplyResult::new(Phase::Reinstall));
    evidence
}

/// The refusal of the stack's first object with this name.
pub fn refusal(evidence: &Evidence, name: &str, message: &str) -> Refusal {
    let object = evidence.stack().iter().find(|object| object.name() == name).unwrap().id().clone();
    Refusal { object, stage: 0, status: model::Status::of_words(message), healed: false }
}

/// A forced conflict over a field of the stack's first object.
pub fn conflict(evidence: &Evidence, manager: &str, field: &str) -> Intervention {
    let cause =
        json!({"reason": "FieldManagerConflict", "message": format!("conflict with \"{manager}\""), "field": field});
    let status = json!({"message": format!("conflict with \"{manager}\": {field}"), "details": {"causes": [cause]}});
    let id = evidence.stack().iter().next().map(|object| object.id().clone()).unwrap_or_default();
    Intervention {
        status: serde_json::from_value(status).unwrap(),
        ..Intervention::new(&id, Workaround::ForcedConflict)
    }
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

/// A Deployment whose pods have the labels `app: NAME` and `part: shop`, with more for its `spec` and its container.
pub fn deployment(name: &str, spec: &str, container: &str) -> String {
    let pod =
        format!("metadata: {{labels: {{app: {name}, part: shop}}}}, spec: {{containers: [{{name: a, {container}}}]}}");
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {{{pod}}}, {spec}}}}}\n---\n"
    )
}

/// An object named `web`, with all that follows its `metadata`.
pub fn named(api_version: &str, kind: &str, rest: &str) -> String {
    format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: web}}, {rest}}}\n---\n")
}

/// A CRD with these annotations, and these properties in its schema.
pub fn crd(annotations: &str, field: &str) -> String {
    let schema = format!("{{openAPIV3Schema: {{properties: {{{field}}}}}}}");
    let metadata = format!("{{name: carts.shop.example, annotations: {{{annotations}}}}}");
    format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {metadata}, spec: {{versions: [{{name: v1, schema: {schema}}}]}}}}"
    )
}
