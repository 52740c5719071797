use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    check::{Check, Facts, Outcome, phrase::and_more},
    evidence::{Installer, install::Workaround},
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/namespace-late",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A namespace is defined after an object in it",
    cause: "`kubectl` applies documents in their order, and the files of a folder by name. On a fresh cluster it fails \
            on whatever comes before its namespace, and passes when it is run again.",
    remediation: "move the Namespace to the front",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let given = facts.given.iter().flat_map(|stage| stage.objects.of_kind("Namespace"));
    let mut defined: HashSet<_> = given.map(|namespace| namespace.name()).chain(["default", "kube-system"]).collect();
    let mut uses: HashMap<_, BTreeSet<_>> = HashMap::new();
    for object in
        facts.interventions(Workaround::CreatedNamespace).map(|one| &one.object).filter(|id| facts.stack.contains(id))
    {
        uses.entry(object.namespace.as_str()).or_default().insert(object);
    }
    let made: HashSet<_> = uses.keys().copied().collect();
    for stage in &facts.stages {
        // Other installers choose an order of their own.
        if !matches!(stage.installer, Installer::Manifests(_)) {
            let names = stage.objects.iter().map(|o| if o.is("Namespace") { o.name() } else { o.namespace() });
            defined.extend(names.filter(|name| !made.contains(name)));
            continue;
        }
        for object in &stage.objects {
            if !object.namespace().is_empty() && !defined.contains(object.namespace()) {
                uses.entry(object.namespace()).or_default().insert(object.id());
            }
            if !object.is("Namespace") || !defined.insert(object.name()) {
                continue;
            }
            out.judged();
            let Some((first, early)) = uses.get(object.name()).and_then(|early| Some((early.first()?, early))) else {
                continue;
            };
            let message =
                format!("plain kubectl fails on {}, for coming before the namespace", and_more(first, early.len()));
            let mut finding = Finding::warning(message).on(object).label("defined too late");
            finding.related.extend(early.iter().copied().cloned());
            out.report(finding);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[test]
    fn a_namespace_at_the_end_is_too_late() {
        let fixture = StackFixture::sound().with("{name: shop}", "{name: other}");
        let finding = CHECK.fires(&fixture.plus("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").linted());
        assert_eq!(finding.related.len(), 5);
    }

    #[test]
    fn a_namespace_at_the_front_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().linted()), Status::Passed);
    }
}
