use std::{cell::LazyCell, collections::HashMap};

use crate::{
    check::{Check, Facts, Outcome, phrase::and_more, webhook::WebhookBackend},
    evidence::Installer,
    model::{Depth, Finding, Object, Symptom, admission::Request, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "install/races-webhook",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object must pass a webhook whose server is installed with it",
    cause: "A webhook is in force as soon as it is applied, and its server needs seconds or minutes more to start. What \
            it covers is refused meanwhile, so the install passes only when it is run again.",
    remediation: "move the object into a later stage, or leave it out of the webhook with an `objectSelector`",
    rule,
};

/// Whoever installs a stack is no service account.
const INSTALLER: &str = "installer";

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let staged = facts.stages.iter().enumerate().flat_map(|(at, stage)| stage.objects.iter().map(move |o| (at, o)));
    let order: Vec<_> = staged.filter(|(at, _)| facts.stages[*at].installer != Installer::Command).collect();
    let places: HashMap<_, _> = order.iter().enumerate().rev().map(|(at, (stage, o))| (o.id(), (*stage, at))).collect();
    let mut by_kind: HashMap<_, Vec<_>> = HashMap::new();
    for (place, &(_, object)) in order.iter().enumerate() {
        let creation = LazyCell::new(move || Request::create(object, INSTALLER, facts.world, facts.setting.kubernetes));
        by_kind.entry((object.api_version(), &object.id().kind)).or_default().push((place, creation));
    }
    for callee in WebhookBackend::all(facts) {
        let Some(backend) = callee.backend() else { continue };
        let servers = backend.workloads.iter().filter_map(|workload| places.get(workload.object.id()));
        let Some(&(served_from, _)) = servers.min() else { continue };
        let mut racing: Vec<(&Object, &Webhook<'_>)> = Vec::new();
        for hook in callee.hooks.iter().filter(|hook| hook.is_admission() && hook.fails_closed()) {
            let Some(&(hook_stage, hook_place)) = places.get(hook.owner.id()) else { continue };
            out.judged();
            for (place, creation) in by_kind.values().filter(|alike| alike[0].1.is_covered(hook)).flatten() {
                let (stage, object) = order[*place];
                // Helm goes by kind, and applies the kinds that it does not know last.
                let is_later = match facts.stages[stage].installer {
                    Installer::Helm if stage == hook_stage => !object.id().is_built_in(),
                    _ => *place > hook_place,
                };
                if is_later && stage <= served_from && creation.reaches(hook) == Some(true) {
                    racing.push((object, hook));
                }
            }
        }
        racing.sort_by_key(|(object, _)| object.id());
        racing.dedup_by_key(|(object, _)| object.id().clone());
        let Some((first, hook)) = racing.first() else { continue };
        let all = and_more(first.id(), racing.len());
        let message = format!("{all} must pass {} before its server is up", hook.owner.id());
        let mut finding = Finding::warning(message).on(first).label("refused on a first install").key(&callee.service);
        finding.related.extend(backend.workloads.iter().map(|workload| workload.object.id().clone()));
        finding.related.extend(racing[1..].iter().map(|(object, _)| object.id().clone()));
        let healed = facts.install.iter().flat_map(|pass| facts.healed(pass));
        let ours = healed.filter(|refusal| callee.hooks.iter().any(|hook| hook.is_blamed_by(&refusal.status.message)));
        finding.explains.extend(ours.map(|refusal| Symptom::Refused(refusal.object.clone())));
        out.report(finding.related(hook.owner.id()));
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
    fn a_custom_resource_after_its_webhook_races_it() {
        assert_eq!(CHECK.fires(&StackFixture::sound().plus(CART).linted()).object.unwrap().name, "first");
    }

    #[test]
    fn a_built_in_kind_races_too() {
        let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: prices}}";
        assert_eq!(
            CHECK.status(&StackFixture::sound().with("[carts]", "[configmaps]").plus(map).linted()),
            Status::Warned
        );
    }

    #[test]
    fn an_object_before_the_webhook_or_in_a_later_stage_passes() {
        let mut evidence =
            StackFixture::sound().with("apiVersion: apps/v1", &format!("{CART}\n---\napiVersion: apps/v1")).linted();
        evidence.stages.push(fixtures::stage(&CART.replace("first", "second")));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
