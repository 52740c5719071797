//! Evidence of an operator at work, for the checks' own tests.

use jiff::Timestamp;

use crate::{
    check::pods::fixtures::{PodFixture, STACK},
    evidence::{
        Evidence,
        runtime::{Cause, Complaint, ContainerLog, Disturbance},
    },
};

const MAY_WATCH: &str = "---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: app}, rules: [{apiGroups: [a.test], resources: ['*'], verbs: [watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: app}
roleRef: {kind: ClusterRole, name: app}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The controller of the group `a.test`. It is installed at second 10, and the scenarios are over at 20.
pub fn operator() -> Evidence {
    let mut evidence = PodFixture::new(&[STACK, MAY_WATCH].concat()).0;
    let view = &evidence.probe.pods[0];
    let (pod, workload) = (view.pod.clone(), view.workload.clone());
    evidence.runtime.logs.push(ContainerLog { pod, workload, container: "main".into(), ..ContainerLog::default() });
    (evidence.runtime.installed, evidence.runtime.at_rest) = (Some(at(10)), Some(at(20)));
    evidence
}

pub fn complaint(is_panic: bool, line: &str, seconds: &[i64]) -> Complaint {
    Complaint {
        is_panic,
        gist: line.into(),
        lines: vec![line.into()],
        times: seconds.iter().copied().map(at).collect(),
    }
}

/// The operator complains at these seconds, and is disturbed from 30 to 60.
pub fn complaining(is_panic: bool, line: &str, seconds: &[i64], cause: Cause) -> Evidence {
    let mut evidence = operator();
    evidence.runtime.logs[0].complaints.push(complaint(is_panic, line, seconds));
    evidence.runtime.disturbances.push(Disturbance { cause, from: at(30), to: at(60) });
    evidence
}
