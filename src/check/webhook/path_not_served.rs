use super::blame;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "webhook/path-not-served",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A webhook's server does not serve the path that is called",
    cause: "The server is up and trusted, but answers 404. Generated paths hold the API's group and version, and go \
            stale when either changes; or the handler is switched off.",
    remediation: "set the path that the server registers, or remove the webhook",
    rule,
};

/// How the API server words a 404.
const NOT_FOUND: &str = "the server could not find the requested resource";

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for hook in Webhook::all(facts.world) {
        let Some(call) = facts.probe.call_of(&hook) else { continue };
        match call.answer.failure() {
            Some(words) if words.contains(NOT_FOUND) => {
                let path = hook.client.at("/service/path").or(hook.client.get("url"));
                let message =
                    format!("the server of {} does not serve {}", hook.name, path.str().unwrap_or("its path"));
                let finding =
                    Finding::error(message).at(&path).label("answered with 404").key(hook.name).observed(words);
                out.report(blame(finding, facts, std::slice::from_ref(&hook), &[NOT_FOUND]));
            }
            Some(_) => out.not_checked(format!("{} could not be called", hook.name)),
            None if call.answer.is_alive() => out.judged(),
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    #[test]
    fn a_404_blames_the_path() {
        let finding = CHECK.fires(&PodFixture::new(STACK).hook_fails(&format!("failed to call webhook: {NOT_FOUND}")));
        assert_eq!(finding.message, "the server of app.example.test does not serve /mutate");
    }

    #[test]
    fn only_an_answer_shows_that_the_path_is_served() {
        assert_eq!(CHECK.status(&PodFixture::new(STACK)), Status::Passed);
        assert_eq!(CHECK.status(&PodFixture::new(STACK).hook_fails("connection refused")), Status::NotChecked);
    }
}
