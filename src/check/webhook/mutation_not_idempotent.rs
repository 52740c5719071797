use crate::{
    check::{Check, Facts, Outcome},
    evidence::probe::{Answer, Repetition},
    model::{
        Depth, Finding, Phase,
        webhook::{Webhook, WebhookKind},
    },
};

pub const CHECK: Check = Check {
    id: "webhook/mutation-not-idempotent",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A mutating webhook changes its own output again",
    cause: "A webhook gets its own output on each update, when it is reinvoked, and when an object is restored from a \
            backup. One that adds without looking then adds twice. It is an error if the webhook asks for updates or \
            for reinvocation, and else a warning.",
    remediation: "have the webhook look for what it adds before adding it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for hook in Webhook::all(facts.world).filter(|hook| hook.kind == WebhookKind::Mutating) {
        let Some(call) = facts.probe.call_of(&hook) else { continue };
        match (&call.repetition, &call.answer) {
            (Some(Repetition::Unchanged), _) => out.judged(),
            (Some(Repetition::Changed { kind, changes }), _) => {
                let message = format!("{} changes a {kind} that it has already mutated", hook.name);
                out.report(
                    Finding::error_if(meets_own_output(&hook), message)
                        .at(&hook.entry.get("name"))
                        .key(hook.name)
                        .diff(changes.clone()),
                );
            }
            (Some(Repetition::Untried(why)), _) | (None, Answer::Untried(why)) => {
                out.not_checked(format!("{}: {why}", hook.name));
            }
            (None, Answer::Unused(_)) => {}
            (None, _) => out.not_checked(format!("{} could not be called", hook.name)),
        }
    }
}

fn meets_own_output(hook: &Webhook<'_>) -> bool {
    hook.entry.get("reinvocationPolicy").text() == "IfNeeded" || hook.takes("UPDATE")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    fn changed() -> Repetition {
        Repetition::Changed { kind: "Pod".into(), changes: Vec::new() }
    }

    #[rstest]
    #[case("[CREATE]", changed(), Status::Warned)]
    #[case("[CREATE, UPDATE]", changed(), Status::Failed)]
    #[case("[CREATE, UPDATE]", Repetition::Unchanged, Status::Passed)]
    #[case("[CREATE]", Repetition::Untried("denied".into()), Status::NotChecked)]
    fn it_is_an_error_where_it_is_certain(#[case] verbs: &str, #[case] repetition: Repetition, #[case] status: Status) {
        let fixture =
            PodFixture::new(&STACK.replace("[CREATE]", verbs)).hook(|call| call.repetition = Some(repetition));
        assert_eq!(CHECK.status(&fixture), status);
    }
}
