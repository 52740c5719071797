use crate::{
    check::{Check, Facts, Outcome, logs},
    evidence::{Observation, cluster::AuditEntry, install::NotReadyObject},
    model::{Depth, Finding, Phase, Symptom},
};

const LET_IT_THROUGH: &str = "let the controller remove its finalizer: admit updates of an object that is being \
                              deleted, and allow its account to make them";

pub const CHECK: Check = Check {
    id: "uninstall/stuck",
    depth: Depth::Api,
    needs: Some(Phase::Uninstall),
    reads: &[Observation::Installation, Observation::Objects, Observation::Removal, Observation::Finalizers],
    summary: "A deleted object or namespace is stuck in Terminating",
    cause: "A finalizer waits for a controller that is gone, never removes it or is denied that, or the namespace \
            controller cannot list an API that is down. The uninstall hangs, and the stack cannot be installed again.",
    remediation: "remove the finalizer before its controller goes, and delete APIServices and webhooks with their servers",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(uninstall) = &facts.uninstall else { return };
    out.judged();
    for NotReadyObject { object, cause, .. } in &uninstall.stuck {
        if let Some(reason) = facts.skipped_hook(&["pre-delete"], None) {
            out.not_checked(reason);
            continue;
        }
        let source = facts.written(object, "/metadata/finalizers").and_then(|field| field.source());
        let finding = Finding::error(format!("{object} is stuck in Terminating"))
            .about(object)
            .source(source)
            .symptom(Symptom::Left(object.clone()));
        let denial = uninstall.denials.iter().find(|(id, _)| id == object).map(|(_, entry)| denied(entry));
        // A denial's words often name the object.
        let words = denial.as_ref().map(|words| words.replace(&format!("\"{}\"", object.name), ""));
        let finding = finding.alike_in((&object.kind, cause, words));
        out.report(match denial {
            Some(words) => finding.observed(words).help(LET_IT_THROUGH),
            None => logs::attach(finding.observed(cause), facts, object, None),
        });
    }
}

fn denied(entry: &AuditEntry) -> String {
    let account = entry.account().unwrap_or_default();
    format!("{account} tried to {} it after the deletion, and was denied: {}", entry.verb, entry.message)
}

#[cfg(test)]
mod tests {
    use super::{super::after, *};
    use crate::{
        check::Status,
        evidence::install::{NotReadyReason, Uninstall},
        model::ObjectId,
    };

    fn id() -> ObjectId {
        ObjectId::core("ConfigMap", "default", "settings")
    }

    #[test]
    fn what_holds_it_is_quoted() {
        let stuck =
            vec![NotReadyObject { object: id(), kind: NotReadyReason::Stuck, cause: "the finalizer a/b".into() }];
        assert_eq!(
            CHECK.fires(&after(Uninstall { stuck, ..Uninstall::default() })).observed.unwrap(),
            "the finalizer a/b"
        );
    }

    #[test]
    fn a_clean_removal_passes_and_an_aided_one_is_not_checked() {
        assert_eq!(CHECK.status(&after(Uninstall::default())), Status::Passed);
        assert_eq!(
            CHECK.status(&after(Uninstall { released: vec![id()], ..Uninstall::default() })),
            Status::NotChecked
        );
    }

    #[test]
    fn one_denial_of_several_objects_is_one_finding_in_its_own_words() {
        let mut uninstall = Uninstall::default();
        for name in ["a", "b"] {
            let object = ObjectId::core("ConfigMap", "default", name);
            let (user, message) = ("system:serviceaccount:shop:operator".into(), format!("\"{name}\" is frozen"));
            let entry = AuditEntry { user, verb: "patch".into(), message, ..AuditEntry::default() };
            uninstall.denials.push((object.clone(), entry));
            uninstall.stuck.push(NotReadyObject {
                object,
                kind: NotReadyReason::Stuck,
                cause: "the finalizer a/b".into(),
            });
        }
        let finding = CHECK.fires(&after(uninstall));
        assert_eq!(finding.message, "ConfigMap default/a is stuck in Terminating, and 1 more like it");
        assert_eq!(
            finding.observed.unwrap(),
            r#"ServiceAccount shop/operator tried to patch it after the deletion, and was denied: "a" is frozen"#
        );
        assert_eq!(finding.help.unwrap(), LET_IT_THROUGH);
    }
}
