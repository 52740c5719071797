//! Probing real clusters. What takes the reference stack is tested through the binary.

use futures::FutureExt;

use crate::{
    client::{Api, WriteOptions},
    cluster::Cluster,
    evidence::probe::Answer,
    host::Progress,
    manifest,
    model::{Objects, ProviderKind},
    provider::ClusterRequest,
};

const HOOKS: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: converter}}}
  versions:
    - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: *schema}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - &hook
    name: first.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: first}}
    rules: [{apiGroups: [example.test], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]
  - {<<: *hook, name: ignored.example.test, failurePolicy: Ignore, clientConfig: {service: {namespace: default, name: ignored}}}
  - <<: *hook
    name: idle.example.test
    rules: [{apiGroups: [absent.test], apiVersions: ["*"], resources: ["*"], operations: ["*"]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
  - name: masked.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: masked}}
    namespaceSelector: {matchLabels: {no-namespace: has-this}}
    rules: [{apiGroups: [example.test], apiVersions: [v1], resources: [widgets/status], operations: [UPDATE]}]
"#;

async fn start(provider: ProviderKind, yaml: &str) -> (Cluster, Api, Objects) {
    let cluster = Cluster::start(&ClusterRequest::new(provider), &Progress::silent()).await.unwrap();
    cluster.ready().await.unwrap();
    let api = cluster.access().api();
    let stack: Objects = manifest::parse(&manifest::decode("stack.yaml", yaml.as_bytes()).unwrap()).unwrap().into();
    for object in &stack {
        api.create(object, WriteOptions::default()).await.unwrap();
    }
    (cluster, api, stack)
}

async fn list(api: &Api, kinds: &[(&str, &str)]) -> Objects {
    let mut objects = Objects::default();
    for (api_version, kind) in kinds {
        objects.extend(
            api.list(&api.resource(api_version, kind).await.unwrap(), "", &Default::default()).await.unwrap().objects,
        );
    }
    objects
}

#[tokio::test]
async fn each_hook_is_called_alone_and_nothing_is_left() {
    let (cluster, api, stack) = start(ProviderKind::ControlPlane, HOOKS).await;
    while api.resource("example.test/v2", "Widget").await.is_err() {
        tokio::task::yield_now().await;
    }
    let mutating = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
    let kinds = [
        mutating,
        ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ];
    let live = list(&api, &kinds).await;
    let served = api.resources().await.unwrap();
    let evidence = super::run(super::Subject {
        cluster: &cluster,
        api: &api,
        stack: &stack,
        live: &live,
        served: &served,
        earlier: &[],
    })
    .boxed()
    .await
    .unwrap();

    let answer = |name: &str| &evidence.hooks.iter().find(|call| call.name == name).unwrap().answer;
    for name in ["first", "ignored", "masked"] {
        let words = answer(&format!("{name}.example.test")).failure().unwrap();
        assert!(words.contains(&format!("failed calling webhook \"{name}.example.test\"")), "{words}");
        assert!(words.contains(&format!("service \"{name}\" not found")), "{words}");
    }
    let conversion = answer("widgets.example.test");
    assert!(conversion.failure().is_some_and(|words| words.contains("\"converter\" not found")), "{conversion:?}");
    assert!(matches!(answer("idle.example.test"), Answer::Unused(_)));

    let versions =
        |objects: &Objects| objects.of_kind(mutating.1).map(|o| o.resource_version().to_owned()).collect::<Vec<_>>();
    assert_eq!(versions(&list(&api, &[mutating]).await), versions(&live));
}
