use std::collections::{BTreeMap, BTreeSet};

use crate::{
    check::{Check, Facts, Outcome, phrase::and_more},
    evidence::{Installer, install::Workaround},
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/crd-in-same-stage",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A custom resource is in the same stage as its CRD",
    cause: "The kind is served only once the CRD is established. This tool waits for that. Plain `kubectl` does not, and \
            on a fresh cluster it fails with \"no matches for kind\" until it is run again.",
    remediation: "ship the CRDs in a file of their own, to be applied and established first",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let waited: BTreeSet<_> = facts.interventions(Workaround::WaitedForCrd).map(|one| &one.object).collect();
    for (index, stage) in facts.stages.iter().enumerate() {
        // Helm sets a chart's `crds` folder apart, which its rendering does not show.
        if !matches!(stage.installer, Installer::Manifests(_)) {
            continue;
        }
        let is_early =
            |id| facts.given.iter().chain(&facts.stages[..index]).any(|earlier| earlier.objects.contains(id));
        let (mut objects, mut definitions) = (BTreeMap::new(), BTreeSet::new());
        for object in stage.objects.iter().filter(|object| !object.id().is_built_in()) {
            out.judged();
            // An earlier CRD may lack the object's version.
            let is_awaited = waited.contains(object.id());
            if let Some(definition) =
                stage.objects.definition_of(object.id()).filter(|crd| is_awaited || !is_early(crd.id()))
            {
                objects.insert(object.id(), (object, definition.name()));
                definitions.insert(definition.id().clone());
            }
        }
        let Some((id, (first, definition))) = objects.first_key_value() else { continue };
        let message = format!(
            "plain kubectl fails on {}, applied together with the CRD {}",
            and_more(id, objects.len()),
            and_more(definition, definitions.len())
        );
        let mut finding = Finding::warning(message).at(&first.at("/kind")).label("not served yet");
        finding.related.extend(definitions.into_iter().chain(objects.keys().skip(1).copied().cloned()));
        out.report(finding);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{
        Status, fixtures,
        stack_fixture::{CART, StackFixture},
    };

    #[test]
    fn the_objects_of_one_stage_are_one_finding() {
        let fixture = StackFixture::sound().with_carts().plus(CART).plus(&CART.replace("first", "second"));
        assert_eq!(CHECK.fires(&fixture.linted()).related.len(), 2);
    }

    #[test]
    fn a_later_stage_passes() {
        let mut evidence = StackFixture::sound().with_carts().linted();
        evidence.stages.push(fixtures::stage(CART));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
