use serde_json::{Value, json};

use super::test_cluster::TestCluster;
use crate::{
    client::WriteOptions,
    host::tls::{https, pki::Authority},
    model::{Object, Profile, scc::UidRange},
    provider::access::until,
};

const GIVEN: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: given}}";
const LATER: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: exempt}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: app}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ranged, annotations: {openshift.io/sa.scc.uid-range: 5000/100}}}
";

async fn governed(version: &str, profile: Profile) -> TestCluster {
    let test = TestCluster::start(version, profile).await;
    test.install(GIVEN).await;
    assert_eq!(test.cluster.enforce_profile().await.unwrap(), None);
    test.install(LATER).await;
    for namespace in ["given", "exempt", "app", "ranged"] {
        test.await_at(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"), |_| true).await;
    }
    test
}

fn pod(namespace: &str, context: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": "p"},
        "spec": {"containers": [{"name": "main", "image": "main", "securityContext": context}]}})
}

fn uid(pod: &Object, container: usize) -> Option<i64> {
    pod.at(&format!("/spec/containers/{container}/securityContext/runAsUser")).int()
}

#[tokio::test]
async fn restricted_governs_all_but_the_given_and_exempt_namespaces() {
    let test = governed("1.30", Profile::Restricted).await;
    for namespace in ["app", "default"] {
        let refusal = || async { test.try_out(pod(namespace, json!({}))).await.err().ok_or("admitted") };
        assert!(until(namespace, refusal).await.unwrap().to_string().contains("violates PodSecurity \"restricted"));
    }
    for namespace in ["given", "exempt"] {
        test.try_out(pod(namespace, json!({}))).await.unwrap();
    }
    let hardened = json!({"runAsUser": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    test.try_out(pod("app", hardened)).await.unwrap();
}

#[tokio::test]
async fn openshift_fills_in_refuses_and_honours_grants() {
    let test = governed("1.37", Profile::Openshift).await;
    for (namespace, expected) in
        [("app", Some(UidRange::assigned("app").first)), ("ranged", Some(5000)), ("given", None)]
    {
        assert_eq!(uid(&test.try_out(pod(namespace, json!({}))).await.unwrap(), 0), expected, "{namespace}");
    }
    let fixed = |namespace| test.try_out(pod(namespace, json!({"runAsUser": 1000})));
    let refusal = fixed("ranged").await.unwrap_err().to_string();
    let words = "any security context constraint: [provider restricted-v2: \
        spec.containers[0].securityContext.runAsUser: Invalid value: 1000: must be in the ranges: [5000, 5099]]";
    assert!(refusal.ends_with(words), "{refusal}");
    fixed("exempt").await.unwrap();

    covers_injected_containers(&test).await;

    let grant = "
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: anyuid, namespace: app}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:openshift:scc:anyuid'}
        subjects: [{kind: ServiceAccount, name: default}]";
    test.install(grant).await;
    assert_eq!(fixed("app").await.unwrap().annotation("openshift.io/scc").text(), "anyuid");
    fixed("ranged").await.unwrap_err();
}

/// With a real injector on loopback, which adds the container that the pod's annotation holds.
async fn covers_injected_containers(test: &TestCluster) {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let authority = Authority::new("injector").unwrap();
    let identity = authority.server(&["127.0.0.1"]).unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let inject = |_, review: Value| async move {
        let sidecar = review["request"]["object"]["metadata"]["annotations"]["sidecar"].as_str()?;
        let patch = format!(r#"[{{"op": "add", "path": "/spec/containers/-", "value": {sidecar}}}]"#);
        Some(json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": {
            "uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)}}))
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            https::serve_one(stream, &identity, inject).await.ok();
        }
    });
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "injector"},
        "webhooks": [{"name": "injector.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&authority.certificate)},
            "objectSelector": {"matchLabels": {"inject": "yes"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]}]});
    test.api.create(&Object::new(configuration), WriteOptions::default()).await.unwrap();

    let with_sidecar = |context: Value| {
        let mut pod = pod("ranged", json!({}));
        let sidecar = json!({"name": "sidecar", "image": "sidecar", "securityContext": context});
        pod["metadata"]["labels"]["inject"] = "yes".into();
        pod["metadata"]["annotations"]["sidecar"] = sidecar.to_string().into();
        test.try_out(pod)
    };
    let injected = || async { uid(&with_sidecar(json!({})).await.unwrap(), 1).ok_or("no sidecar with a UID") };
    assert_eq!(until("the injector", injected).await.unwrap(), 5000);
    let refusal = with_sidecar(json!({"runAsUser": 1337})).await.unwrap_err().to_string();
    assert!(refusal.contains("containers[1].securityContext.runAsUser: Invalid value: 1337"), "{refusal}");
}
