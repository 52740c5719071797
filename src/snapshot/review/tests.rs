use rstest::rstest;

use super::*;
use crate::snapshot::tests::written;

const ROLE: &str = "rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: [{apiGroups: [''], @}]";
const BINDING: &str = "rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, \
                       roleRef: {kind: ClusterRole, name: admin}, subjects: [@]";
const HOOKS: &str = "admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: [@]";
const SERVICE: &str = "v1, kind: Service, spec: {ports: [{name: web, port: 443, @}]}";
const PODS: &str = "apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: app, @}]}}}";
const CRD: &str = "apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {versions: [@]}";

#[rstest]
#[case(
    ROLE,
    "resources: [pods], verbs: [get]",
    "resources: [pods, secrets], verbs: [get]",
    "now allows get on secrets"
)]
#[case(ROLE, "resources: [pods], verbs: [get]", "resources: [pods], verbs: ['*']", "now allows * on pods")]
#[case(
    ROLE,
    "resources: [pods], verbs: [get], resourceNames: [a]",
    "resources: [pods], verbs: [get]",
    "now allows get on pods"
)]
#[case(
    ROLE,
    "nonResourceURLs: [/a*], verbs: [get]",
    "nonResourceURLs: [/ab, /b], verbs: [get]",
    "now allows get on /b"
)]
#[case::narrower(ROLE, "resources: ['*'], verbs: ['*']", "resources: [pods], verbs: [get]", "")]
#[case(BINDING, "", "{kind: Group, name: all}", "now grants ClusterRole admin to Group all")]
#[case::fewer_subjects(BINDING, "{kind: Group, name: all}", "", "")]
#[case(
    HOOKS,
    "",
    "{name: h, failurePolicy: Fail, rules: [{operations: [CREATE], resources: [pods]}]}",
    "new hook h: CREATE pods; failurePolicy Fail"
)]
#[case(SERVICE, "targetPort: 443", "targetPort: 9443", "port web: 443/TCP to 443 -> 443/TCP to 9443")]
#[case(PODS, "securityContext: {runAsUser: 1000}", "securityContext: {runAsUser: 0}", "runAsUser of app: 1000 -> 0")]
#[case(PODS, "image: 'app:1'", "image: 'app:2'", "image of app: app:1 -> app:2")]
#[case::other_fields(PODS, "args: [a]", "args: [b]", "")]
#[case(CRD, "{name: v1}, {name: v2}", "{name: v1, served: false}, {name: v2}", "v1 is no longer served")]
#[case(
    CRD,
    "{name: v1, schema: {openAPIV3Schema: {properties: {spec: {properties: {a: {properties: {b: {}}}, c: {}}}}}}}",
    "{name: v1, schema: {openAPIV3Schema: {properties: {spec: {required: [c], properties: {c: {}}}}}}}",
    "v1 loses spec.a | v1 now requires spec.c"
)]
fn what_matters_is_noted(#[case] shape: &str, #[case] old: &str, #[case] new: &str, #[case] expected: &str) {
    let release = |part| written(&format!("{{metadata: {{name: x}}, apiVersion: {}}}", shape.replace('@', part)));
    let review = between(&release(old), &release(new));
    assert_eq!(review.notes.iter().map(|note| note.text.as_str()).collect::<Vec<_>>().join(" | "), expected);
    assert_eq!(review.tally(), "0 added, 0 removed, 1 changed");
}
