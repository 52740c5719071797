use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "uninstall/stuck",
    depth: Depth::Api,
    needs: Some(Phase::Uninstall),
    summary: "A deleted object or namespace never goes",
    cause: "A finalizer waits for a controller that is gone or never removes it, or the namespace controller cannot \
            list an API that is down. The uninstall hangs, and the stack cannot be installed again.",
    cure: "remove the finalizer before its controller goes, and delete APIServices and webhooks with their servers",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(uninstall) = &facts.uninstall else { return };
    out.judged();
    for id in &uninstall.released {
        out.not_checked(format!("the controller behind the finalizer of {id} does not run at this depth"));
    }
    for stuck in &uninstall.stuck {
        let source = facts.written(&stuck.object, "/metadata/finalizers").and_then(|field| field.source());
        let finding = Finding::error(format!("{} is deleted and never goes", stuck.object));
        out.report(finding.about(&stuck.object).source(source).observed(&stuck.cause));
    }
}

#[cfg(test)]
mod tests {
    use super::{super::after, *};
    use crate::{
        check::Status,
        evidence::install::{Trouble, Uninstall, Unsettled},
        model::ObjectId,
    };

    fn id() -> ObjectId {
        ObjectId::core("ConfigMap", "default", "settings")
    }

    #[test]
    fn what_holds_it_is_quoted() {
        let stuck = vec![Unsettled { object: id(), kind: Trouble::Stuck, cause: "the finalizer a/b".into() }];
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
}
