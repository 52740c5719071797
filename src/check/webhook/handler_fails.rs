use crate::{
    check::{Check, Facts, Outcome, logs},
    evidence::probe::{Handling, Reviewed},
    model::{Depth, Finding, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "webhook/handler-fails",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A webhook breaks down when a real object is updated or deleted",
    cause: "Its rules name UPDATE or DELETE, and its code was written for CREATE: it panics over `oldObject`, or \
            decodes `object`, which a deletion does not have. Such objects can then not be changed or deleted.",
    remediation: "handle the operation, reading `oldObject` for a deletion, or take it out of the rules",
    rule,
};

/// How frameworks word a denial that is none of the handler's choosing.
const ACCIDENTS: [&str; 4] = ["panic", "there is no content to decode", "unexpected end of JSON input", "NoneType"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for hook in facts.hooks() {
        for Reviewed { operation, object, handling } in facts.probe.call_of(&hook).iter().flat_map(|call| &call.reviews)
        {
            out.judged();
            let words = match handling {
                Handling::BrokeDown(words) => words,
                Handling::Denied(words) if ACCIDENTS.iter().any(|sign| words.contains(sign)) => words,
                Handling::Allowed | Handling::Denied(_) => continue,
            };
            let mut named = hook.entry.get("rules").items().flat_map(|rule| rule.get("operations").items());
            let place = named.find(|named| named.text() == operation.to_string()).unwrap_or(hook.entry.get("name"));
            let severity = if hook.fails_closed() || matches!(handling, Handling::Denied(_)) {
                Severity::Error
            } else {
                Severity::Warning
            };
            let finding = Finding::new(severity, format!("{} breaks down on the {operation} of {object}", hook.name));
            let finding = finding.at(&place).key(format!("{}/{operation}", hook.name)).observed(words).related(object);
            out.report(logs::attach(finding, facts, object, None));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{
            Status,
            pods::fixtures::{PodFixture, STACK},
        },
        evidence::probe::Operation,
        model::ObjectId,
    };

    #[rstest]
    #[case(Handling::BrokeDown("it closes the connection".into()), Status::Failed)]
    #[case(Handling::Denied("there is no content to decode".into()), Status::Failed)]
    #[case(Handling::Denied("it is still in use".into()), Status::Passed)]
    #[case(Handling::Allowed, Status::Passed)]
    fn a_denial_on_purpose_is_no_fault(#[case] handling: Handling, #[case] status: Status) {
        let reviewed =
            Reviewed { operation: Operation::Delete, object: ObjectId::core("ConfigMap", "a", "b"), handling };
        assert_eq!(CHECK.status(&PodFixture::new(STACK).hook(|call| call.reviews.push(reviewed))), status);
    }
}
