use std::collections::{BTreeMap, BTreeSet};

use crate::{
    check::{Check, Facts, Outcome, phrase::and_more},
    evidence::install::Workaround,
    model::{Depth, Finding, Object, ObjectId},
};

pub const CHECK: Check = Check {
    id: "install/namespace-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The stack uses a namespace that it does not define",
    cause: "On a fresh cluster every object in it is refused. This tool makes the namespace in order to go on, and a \
            user has to know to do the same.",
    remediation: "add the Namespace to the stack, or declare it with `--given`",
    rule,
};

const ON_EVERY_CLUSTER: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut used: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for object in facts.stack.iter().filter(|object| !object.namespace().is_empty()) {
        used.entry(object.namespace()).or_default().push(object);
    }
    let made: BTreeSet<_> =
        facts.interventions(Workaround::CreatedNamespace).map(|one| &one.object.namespace).collect();
    // Whoever chooses a namespace makes it, or passes `--create-namespace`.
    used.retain(|home, _| !facts.stages.iter().any(|stage| stage.namespace.as_deref() == Some(home)));
    for (name, objects) in used {
        let namespace = ObjectId::core("Namespace", "", name);
        out.judged();
        let is_missing = match facts.install {
            Some(_) => made.contains(&namespace.name) && !facts.stack.contains(&namespace),
            None => !facts.world.contains(&namespace) && !ON_EVERY_CLUSTER.contains(&&*namespace.name),
        };
        let Some(first) = objects.iter().filter(|_| is_missing).min_by_key(|object| object.id()) else { continue };
        if let Some(reason) = facts.blind_to(&namespace) {
            out.not_checked(reason);
            continue;
        }
        let all = and_more(first.id(), objects.len());
        let message = format!("nothing defines the namespace {}, which holds {all}", namespace.name);
        let mut finding = Finding::warning(message).about(&namespace).source(first.source_at("/metadata/namespace"));
        finding.related.extend(objects.iter().map(|object| object.id().clone()));
        out.report(finding.label("no such Namespace"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, fixtures, stack_fixture::StackFixture};

    fn homeless() -> StackFixture {
        StackFixture::sound().with("{name: shop}", "{name: other}")
    }

    #[test]
    fn a_namespace_is_one_finding() {
        assert_eq!(CHECK.fires(&homeless().linted()).object.unwrap().name, "shop");
    }

    #[test]
    fn on_a_cluster_only_one_that_had_to_be_made_counts() {
        let mut evidence = homeless().installed();
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        let account = crate::model::ObjectId::core("ServiceAccount", "shop", "clerk");
        let made = crate::evidence::install::Intervention::new(&account, Workaround::CreatedNamespace);
        evidence.install.as_mut().unwrap().interventions.push(made);
        assert_eq!(CHECK.status(&evidence), Status::Warned);
    }

    #[test]
    fn a_given_namespace_passes() {
        let mut evidence = homeless().linted();
        evidence.given.push(fixtures::stage("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
