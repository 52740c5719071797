use rstest::rstest;
use serde_json::{Value, json};

use super::test_cluster::TestCluster;
use crate::{
    client::WriteOptions,
    model::{Object, Profile},
    provider::access::until,
};

/// A root, a CA issuer on it, and an account that may patch one webhook configuration.
const BASE: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: app}}
---
{apiVersion: cert-manager.io/v1alpha2, kind: ClusterIssuer, metadata: {name: own}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root, namespace: app}
spec: {secretName: root, isCA: true, issuerRef: {kind: ClusterIssuer, name: own}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca, namespace: app}, spec: {ca: {secretName: root}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rotator}
rules: [{apiGroups: ['*'], resources: [validatingwebhookconfigurations], resourceNames: [rotated], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rotator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rotator}
subjects: [{kind: ServiceAccount, namespace: app, name: default}]
";

/// A sound webhook, called for ConfigMaps with the label `hook: NAME`.
const WEBHOOK: &str = "
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: NAME, namespace: app}
spec: {secretName: NAME-tls, dnsNames: [NAME.app.svc], issuerRef: {name: ca}}
---
apiVersion: v1
kind: Service
metadata: {name: NAME, namespace: app}
spec: {selector: {app: NAME}, ports: [{port: 443, targetPort: https}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: app}
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      containers: [{name: server, image: server, ports: [{name: https, containerPort: 9443}]}]
      volumes: [{name: tls, secret: {secretName: NAME-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAME, annotations: {cert-manager.io/inject-ca-from: app/NAME}}
webhooks:
  - name: NAME.example.com
    clientConfig: {caBundle: Cg==, service: {namespace: app, name: NAME}}
    objectSelector: {matchLabels: {hook: NAME}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
    sideEffects: None
    admissionReviewVersions: [v1beta1]
";

const ANNOTATION: &str = "cert-manager.io/inject-ca-from: app/NAME";
/// A name, the one edit that spoils the webhook, and what the API server then says.
const FAULTS: [(&str, &str, &str, &str); 8] = [
    ("misannotated", "from: app/", "from: other/", "x509|root certificates"),
    ("uninjected", ANNOTATION, "", "x509|root certificates"),
    ("misnamed", "[NAME.app.svc]", "[other.app.svc]", "certificate is valid for other.app.svc, not misnamed.app.svc"),
    ("unselected", "spec: {selector: {app: NAME}", "spec: {selector: {app: other}", "app/unselected selects no pods"),
    ("portless", "targetPort: https", "targetPort: web", "has a port named web"),
    (
        "unmounted",
        "secret: {secretName: NAME-tls}",
        "secret: {secretName: typo}",
        "cannot start without the Secret typo",
    ),
    ("idle", "replicas: 1", "replicas: 0", "Deployment app/idle has no replicas"),
    ("outside", "service: {namespace: app, name: NAME}", "url: 'https://hook.invalid'", "not reachable at depth api"),
];

const EXTENSIONS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: feeds.example.com, annotations: {cert-manager.io/inject-ca-from: app/sound}}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Feed, plural: feeds}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: app, name: sound}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com, annotations: {cert-manager.io/inject-ca-from: app/sound}}
spec:
  {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: app, name: sound}}
";

fn config_map(hook: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "app", "name": "m", "labels": {"hook": hook}}})
}

/// Waits until the server has taken up the webhook's present configuration, and the stand-in has admitted a call.
async fn is_called(test: &TestCluster, hook: &str) {
    let ask = || async {
        let before = test.cluster.stand_in_log().calls;
        test.try_out(config_map(hook)).await.map_err(|error| error.to_string())?;
        if test.cluster.stand_in_log().calls > before { Ok(()) } else { Err("no call".to_owned()) }
    };
    until(hook, ask).await.unwrap();
}

async fn is_refused(test: &TestCluster, hook: &str, words: &str) {
    let ask = || async {
        let outcome =
            test.try_out(config_map(hook)).await.map_or_else(|error| error.to_string(), |_| "admitted".into());
        if words.split('|').any(|words| outcome.contains(words)) { Ok(()) } else { Err(outcome) }
    };
    until(hook, ask).await.unwrap();
}

/// 1.17 dials through a proxy, and 1.37 reads EndpointSlices where older servers read Endpoints.
#[rstest]
#[tokio::test]
async fn the_real_server_judges_the_stacks_own_wiring(#[values("1.17", "1.37")] version: &str) {
    let test = TestCluster::start(version, Profile::Default).await;
    let edits = FAULTS
        .map(|(name, from, to, _)| (name, from, to))
        .into_iter()
        .chain([("sound", "", ""), ("rotated", ANNOTATION, "")]);
    let webhooks: Vec<_> = edits.map(|(name, from, to)| WEBHOOK.replace(from, to).replace("NAME", name)).collect();
    test.install(&[BASE, EXTENSIONS, &webhooks.join("---")].join("---")).await;
    let certificate = "/apis/cert-manager.io/v1/namespaces/app/certificates/sound";
    assert!(Object::new(test.api.fetch(certificate).await.unwrap()).has_condition("Ready"));

    is_called(&test, "sound").await;
    is_called(&test, "rotated").await;
    for (name, _, _, words) in FAULTS {
        is_refused(&test, name, words).await;
    }

    let feed = Object::new(json!({"apiVersion": "example.com/v2", "kind": "Feed", "metadata": {"name": "news"}}));
    until("a conversion", || test.api.create(&feed, WriteOptions::default())).await.unwrap();
    assert_eq!(test.api.fetch("/apis/example.com/v1/feeds/news").await.unwrap()["apiVersion"], "example.com/v1");
    test.await_at("/apis/metrics.example.com/v1", |list| list.json()["resources"] == json!([])).await;

    let log = test.cluster.stand_in_log();
    assert_eq!(Vec::from_iter(log.took_part), ["aggregated-api", "cert-manager", "webhook-server"]);
    assert_eq!(log.supplied.iter().map(|id| &id.name).collect::<Vec<_>>(), ["rotated"]);
    assert_eq!(log.unfollowed.iter().map(|id| &id.name).collect::<Vec<_>>(), ["outside"]);

    heals_by_itself(&test).await;
}

async fn heals_by_itself(test: &TestCluster) {
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/sound";
    let bundle = "/webhooks/0/clientConfig/caBundle";
    let injected = test.await_at(path, |_| true).await;
    let overwrite = json!([{"op": "replace", "path": bundle, "value": "Cg=="}]);
    test.api.patch(&injected, &overwrite, WriteOptions::default()).await.unwrap();
    test.await_at(path, |healed| healed.at(bundle).value == injected.at(bundle).value).await;

    let path = "/api/v1/namespaces/app/secrets/sound-tls";
    let issued = test.await_at(path, |_| true).await;
    test.api.delete(&issued, WriteOptions::default()).await.unwrap();
    test.await_at(path, |renewed| renewed.at("/data/tls.key").value != issued.at("/data/tls.key").value).await;
    is_called(test, "sound").await;
}
