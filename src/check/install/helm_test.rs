use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "install/helm-test",
    depth: Depth::Pods,
    needs: Some(Phase::HelmTest),
    reads: &[],
    summary: "`helm test` fails",
    cause: "One of the chart's own test hooks does not succeed against the installed release.",
    remediation: "read the test pod's log above",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if facts.helm_tests.is_empty() {
        out.not_checked("the install did not go through");
    }
    for test in &facts.helm_tests {
        let Some((stage, chart)) = facts.stages.get(test.stage).and_then(|stage| Some((stage, stage.chart.as_ref()?)))
        else {
            continue;
        };
        out.judged();
        if let Some(cause) = &test.unpulled {
            out.not_checked(format!("a test of {} cannot run: {cause}", stage.name));
        } else if let Some(output) = &test.failure {
            let finding =
                Finding::error(format!("`helm test` fails for {}", stage.name)).observed(output).key(&stage.name);
            let pods = chart.tests.workloads().map(|workload| workload.object);
            out.report(match pods.filter(|pod| output.contains(pod.name())).max_by_key(|pod| pod.name().len()) {
                Some(pod) => finding.on(pod),
                None => finding.source(stage.source.clone()),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::chart::HelmTest,
    };

    #[rstest]
    #[case(None, None, Status::Passed)]
    #[case(Some("pod ping failed"), None, Status::Failed)]
    #[case(None, Some("failed to pull"), Status::NotChecked)]
    fn a_test_that_cannot_start_is_no_failure(
        #[case] failure: Option<&str>,
        #[case] unpulled: Option<&str>,
        #[case] expected: Status,
    ) {
        let mut evidence = fixtures::charted("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
        evidence.setting.depth = Depth::Pods;
        evidence.helm_tests =
            vec![HelmTest { stage: 0, failure: failure.map(Into::into), unpulled: unpulled.map(Into::into) }];
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
