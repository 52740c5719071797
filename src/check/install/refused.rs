use std::collections::HashMap;

use super::blamed_field;
use crate::{
    check::{Check, Facts, Outcome, phrase::and_more, webhook::WebhookBackend},
    evidence::{Observation, install::Refusal},
    model::{Depth, Finding, Phase, Symptom, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "install/refused",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: &[Observation::Replies],
    summary: "The API server refuses an object",
    cause: "Validation or admission turned the object down, and no other check knows more of the cause than the server \
            says. A user's install stops there, half done.",
    remediation: "change the field that the API server names",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    out.judged();
    let mut copies: HashMap<_, usize> = HashMap::new();
    facts.stack.iter().for_each(|object| *copies.entry(object.id()).or_default() += 1);
    let was_there = |refusal: &&Refusal| {
        refusal.status.is_already_exists() && copies.get(&refusal.object).is_none_or(|&copies| copies == 1)
    };
    let (existing, others): (Vec<_>, Vec<_>) = facts.refusals().partition(was_there);
    let callees = WebhookBackend::all(facts);
    let unplayed: Vec<_> =
        Webhook::all(facts.world).filter(|h| facts.stand_ins.unfollowed.contains(h.owner.id())).collect();
    for refusal in others {
        if let Some(hook) = unplayed.iter().find(|hook| hook.is_blamed_by(&refusal.status.message)) {
            out.not_checked(format!("{} must pass {}, which no stand-in can play", refusal.object, hook.name));
            continue;
        }
        let (id, symptom) = (&refusal.object, Symptom::Refused(refusal.object.clone()));
        let mut finding = Finding::error(format!("the API server refuses {id}"));
        finding.explains = WebhookBackend::cut_off_by(&callees, id);
        let finding = match facts.stack.get(id).and_then(|object| blamed_field::of(object, &refusal.status)) {
            Some(field) if field.value.is_null() && refusal.status.message.contains("\"null\"") => finding
                .at(&field)
                .label("empty, and so null")
                .help("remove the empty key; `kubectl create` and client-side apply drop it, and server-side apply does not"),
            Some(field) => finding.at(&field).label("refused"),
            None if refusal.status.is_denied_by_rbac() => {
                finding.about(id).help("run as a user who may write it, or name a namespace of yours with --namespace")
            }
            None => finding.about(id).help("fix what the API server's error names"),
        };
        out.report(
            finding.observed(&refusal.status.message).phase(pass.phase).symptom(symptom.clone()).explains(symptom),
        );
    }
    if let Some(first) = existing.iter().min_by_key(|refusal| &refusal.object) {
        let message = format!("creating fails on what exists already: {}", and_more(&first.object, existing.len()));
        let mut finding = Finding::error(message).about(&first.object).observed(&first.status.message).key("exists");
        finding.related.extend(existing.iter().map(|refusal| refusal.object.clone()).filter(|id| *id != first.object));
        out.report(finding.phase(pass.phase).help("install with `apply`, which takes over what exists"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, fixtures, stack_fixture::StackFixture};

    #[test]
    fn the_field_that_the_server_names_is_pointed_at() {
        let evidence = StackFixture::sound().refused("guard", "is invalid: spec.replicas: Invalid value: 1");
        assert_eq!(CHECK.fires(&evidence).source.unwrap().text.unwrap().trim(), "replicas: 1");
    }

    #[test]
    fn all_that_exists_already_is_one_finding() {
        let mut evidence = StackFixture::sound().refused("guard", "deployments \"guard\" already exists");
        let second = fixtures::refusal(&evidence, "door", "services \"door\" already exists");
        evidence.install.as_mut().unwrap().refusals.push(second);
        assert_eq!(CHECK.fires(&evidence).related.len(), 1);
    }

    #[test]
    fn a_server_that_no_stand_in_can_play_is_no_fault_of_the_stack() {
        let mut evidence = StackFixture::sound().refused("door", "failed calling webhook \"carts.shop.example\"");
        evidence.stand_ins.unfollowed = Webhook::all(&evidence.stack()).map(|hook| hook.owner.id().clone()).collect();
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
    }

    #[test]
    fn an_accepted_stack_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().installed()), Status::Passed);
    }
}
