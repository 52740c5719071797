use std::collections::{HashMap, HashSet};

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/namespace-late",
    depth: Depth::Manifests,
    needs: None,
    summary: "A namespace is defined after an object in it",
    cause: "`kubectl` applies documents in their order, and the files of a folder by name. On a fresh cluster it fails \
            on whatever comes before its namespace, and passes when it is run again.",
    cure: "move the Namespace to the front",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let given = facts.given.iter().flat_map(|stage| stage.objects.of_kind("Namespace"));
    let mut defined: HashSet<_> = given.map(|namespace| namespace.name()).chain(["default", "kube-system"]).collect();
    let mut first_use = HashMap::new();
    for stage in &facts.stages {
        // Other installers choose an order of their own.
        if !matches!(stage.installer, Installer::Manifests(_)) {
            defined.extend(stage.objects.iter().map(|o| if o.is("Namespace") { o.name() } else { o.namespace() }));
            continue;
        }
        for object in &stage.objects {
            first_use.entry(object.namespace()).or_insert(object.id());
            if !object.is("Namespace") || !defined.insert(object.name()) {
                continue;
            }
            out.judged();
            let Some(early) = first_use.get(object.name()) else { continue };
            let message = format!("plain kubectl fails on {early}, which comes before its namespace");
            let mut finding = Finding::warning(message).on(object).label("defined too late").related(early);
            let words = format!("namespaces \"{}\" not found", object.name());
            let refusals = facts.install.iter().flat_map(|pass| &pass.refusals).filter(|r| r.message.contains(&words));
            finding.explains.extend(refusals.map(|refusal| Symptom::Refused(refusal.object.clone())));
            out.report(finding);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, specimen::Specimen};

    #[test]
    fn a_namespace_at_the_end_is_too_late() {
        let specimen = Specimen::sound().with("{name: shop}", "{name: other}");
        let finding = CHECK.fires(&specimen.plus("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}").linted());
        assert_eq!(finding.related[0].name, "clerk");
    }

    #[test]
    fn a_namespace_at_the_front_passes() {
        assert_eq!(CHECK.status(&Specimen::sound().linted()), Status::Passed);
    }
}
