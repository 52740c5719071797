//! Lints the stack's charts under another name or in another namespace, and tells what differs.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    check::{Facts, Outcome},
    evidence::{
        Evidence, Setting, Stage,
        chart::{Chart, Move},
    },
    model::{Depth, Finding, Object},
};

/// These speak of the move itself, or of what the cluster serves.
const BESIDE_THE_POINT: [&str; 4] =
    ["install/duplicate-object", "install/namespace-missing", "install/removed-api", "install/unknown-kind"];

pub fn compare(facts: &Facts<'_>, out: &mut Outcome, changes: &[Move]) {
    let charts = || facts.stages.iter().filter_map(|stage| stage.chart.as_ref());
    let moves = |change: &&Move| match change {
        // Charts that share a namespace move together or not at all.
        Move::OtherNamespace => charts().next().is_some() && charts().all(|chart| chart.variant(**change).is_some()),
        _ => charts().any(|chart| chart.variant(**change).is_some()),
    };
    // The user names what is not the chart's after the release that they install.
    let has_others = !facts.given.is_empty() || facts.stages.iter().any(|stage| stage.chart.is_none());
    let place = |finding: &Finding| {
        (
            finding.check.clone(),
            finding.object.as_ref().map(|id| id.kind.clone()),
            finding.source.as_ref().map(ToString::to_string),
        )
    };
    let mut known: Option<BTreeSet<_>> = None;
    for &change in changes.iter().filter(moves) {
        out.judged();
        let known = known.get_or_insert_with(|| {
            (facts.lint)(&evidence(facts, None)).iter().flat_map(Finding::unmerged).map(place).collect()
        });
        let moved = evidence(facts, Some(change));
        for inner in (facts.lint)(&moved).iter().flat_map(Finding::unmerged) {
            let is_about_others =
                has_others && ["install/missing-reference", "port/wrong-address"].contains(&&*inner.check);
            let counts = !is_about_others && !BESIDE_THE_POINT.contains(&&*inner.check);
            let owner = moved.stages.iter().zip(&facts.stages).find_map(|(moved, own)| {
                Some((moved.objects.get(inner.object.as_ref()?)?, own, own.chart.as_ref()?.variant(change)?))
            });
            let Some((object, own, variant)) = owner.filter(|_| counts && known.insert(place(inner))) else { continue };
            let condition = match change {
                Move::OtherName => format!("under the release name {}", variant.release),
                Move::LongName => format!("under a release name of {} characters", variant.release.len()),
                Move::OtherNamespace => "in another namespace".into(),
            };
            let mut finding = Finding::warning(format!("{condition}, {}", inner.message)).source(inner.source.clone());
            (finding.label, finding.object) = (inner.label.clone(), Some(counterpart(object, own).id().clone()));
            out.report(finding.key(&inner.check).alike_in((&own.name, &inner.check)));
        }
    }
}

/// The object that the same lines give under the release's own name.
fn counterpart<'a>(moved: &'a Object, own: &'a Stage) -> &'a Object {
    let is_same = |object: &&Object| object.id().kind == moved.id().kind && object.template() == moved.template();
    let line = |object: &Object| object.source_at("/metadata/name").map(|source| source.line);
    own.objects.iter().filter(is_same).min_by_key(|object| line(object) != line(moved)).unwrap_or(moved)
}

fn evidence(facts: &Facts<'_>, change: Option<Move>) -> Evidence {
    let variant = |stage: &'_ Stage| stage.chart.as_ref()?.variant(change?).cloned();
    let homes = facts
        .stages
        .iter()
        .filter_map(|stage| Some((stage.chart.as_ref()?.namespace.clone(), variant(stage)?.namespace)));
    let homes: BTreeMap<_, _> = homes.collect();
    let follows = |object: &Object| match homes.get(object.namespace()).filter(|new| *new != object.namespace()) {
        Some(new) => object.edited(|json| json["metadata"]["namespace"] = new.as_str().into()),
        None => object.clone(),
    };
    let moved = |stage: &Stage| {
        let chart = stage.chart.clone().map(|chart| Chart { variants: Vec::new(), ..chart });
        let mut moved = Stage { rerendered: None, chart, ..stage.clone() };
        match (variant(stage), &mut moved.chart) {
            (Some(variant), Some(chart)) => {
                (moved.objects, chart.namespace) = (variant.objects(&stage.objects), variant.namespace)
            }
            _ => moved.objects = stage.objects.iter().map(follows).collect(),
        }
        moved
    };
    Evidence {
        setting: Setting { depth: Depth::Manifests, ..facts.setting.clone() },
        given: facts
            .given
            .iter()
            .map(|stage| Stage {
                objects: stage.objects.iter().cloned().chain(stage.objects.iter().map(follows)).collect(),
                ..stage.clone()
            })
            .collect(),
        stages: facts.stages.iter().map(moved).collect(),
        ..Evidence::default()
    }
}

#[cfg(test)]
pub mod sample {
    use super::*;
    use crate::{check::fixtures, evidence::chart::Variant};

    /// A chart that renders `own`, and after the move `other`.
    pub fn moved(change: Move, own: &str, other: &str) -> Evidence {
        let (mut evidence, changed) = (fixtures::charted("", own), fixtures::chart(other).objects);
        let dropped = evidence.stack().iter().map(|o| o.id().clone()).filter(|id| !changed.contains(id)).collect();
        let namespace = if change == Move::OtherNamespace { "other" } else { "default" }.into();
        let variant = Variant { change, release: "prod".into(), namespace, changed, dropped };
        evidence.stages[0].chart.as_mut().unwrap().variants.push(variant);
        evidence
    }
}
