use crate::{
    check::{Check, Facts, Outcome, logs},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "idempotency/restless-controller",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A controller keeps rewriting an object",
    cause: "Each reconciliation writes something new, such as a timestamp, and the write starts the next one; or two \
            controllers want different values. The API server and etcd bear the load, and users' edits meet conflicts.",
    remediation: "write only when something has changed, and give each field one owner",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if !facts.probe.pods.is_empty() {
        out.judged();
    }
    for restless in &facts.probe.restless {
        let by = if restless.managers.is_empty() {
            String::new()
        } else {
            format!(" by {}", restless.managers.join(" and "))
        };
        let is_hot = restless.writes as u64 >= restless.seconds;
        let what = if is_hot { "is in a reconcile hot loop" } else { "never rests: a controller keeps rewriting it" };
        out.report(
            Finding::error(format!("{} {what}", restless.object))
                .about(&restless.object)
                .source(
                    logs::line_of_controller(facts, &restless.object)
                        .filter(|_| facts.shipped_ancestor(&restless.object).is_none()),
                )
                .observed(format!("it was written {} times in {} s{by}", restless.writes, restless.seconds))
                .alike_in((
                    &restless.object.kind,
                    &by,
                    Vec::from_iter(restless.changes.iter().map(|change| &change.path)),
                ))
                .diff(restless.changes.clone())
                .explains(Symptom::Changed(restless.object.clone()))
                .explains(Symptom::NotReady(restless.object.clone())),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{
            Status,
            pods::fixtures::{PodFixture, STACK},
        },
        evidence::probe::Restless,
    };

    #[test]
    fn a_fight_names_both_sides() {
        let mut fixture = PodFixture::new(STACK);
        let (object, managers) = (fixture.probe.pods[0].workload.clone(), vec!["one".into(), "other".into()]);
        fixture.0.probe.restless.push(Restless { object, writes: 40, seconds: 8, managers, changes: Vec::new() });
        assert_eq!(CHECK.fires(&fixture).observed.unwrap(), "it was written 40 times in 8 s by one and other");
    }

    #[test]
    fn a_cluster_at_rest_passes() {
        assert_eq!(CHECK.status(&PodFixture::new(STACK)), Status::Passed);
    }
}
