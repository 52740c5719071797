//! The clauses of the contract. They share a cluster, and work in the namespace [`PLAIN`] unless they say otherwise.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::Value;

use super::test_cluster::{IMAGE, TestCluster, get, image};
use crate::{client::connect, host::tls::pki::Authority, provider::access::until};

/// Exempt from the profile.
pub const PLAIN: &str = "plain";
const BIND_443: &str = "httpd -p 443 && echo bound";

pub async fn an_image_loads(test: &TestCluster) {
    let loaded = test.cluster.load_image(&image()).await.unwrap();
    assert_eq!(loaded.iter().map(|image| &image.reference).collect::<Vec<_>>(), [IMAGE]);
    assert_eq!(test.cluster.load_image(&image()).await.unwrap(), loaded, "the second time");
}

pub async fn make_namespace(test: &TestCluster, name: &str) {
    test.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}")).await.unwrap();
}

/// By its log, a port-forward, its Service's name and its node port.
pub async fn a_pod_runs_and_is_reached(test: &TestCluster) {
    let serve = "echo greetings >/tmp/index.html; httpd -p 8080 -h /tmp; echo serving; sleep inf";
    test.run(PLAIN, "server", serve, "").await.unwrap();
    let service = "
apiVersion: v1
kind: Service
metadata: {name: server, namespace: plain}
spec: {type: NodePort, selector: {app: server}, ports: [{port: 80, targetPort: 8080, nodePort: 30080}]}";
    test.apply(service).await.unwrap();
    assert_eq!(test.log(PLAIN, "server", "serving").await, "serving\n");

    let client = test.client();
    assert!(
        get(|| async { Ok(connect(&client, PLAIN, "server", 8080).await?) }).await.ends_with("greetings\n"),
        "port-forward"
    );
    let by_name = r"until printf 'GET / HTTP/1.0\r\n\r\n' | socat -t 9 - tcp:server.plain.svc:80; do sleep 1; done";
    assert!(test.output(PLAIN, "client", by_name).await.contains("greetings"), "by name");
    assert!(get(|| test.cluster.dial_node_port(30080)).await.ends_with("greetings\n"), "by node port");
}

pub async fn a_webhook_in_a_pod_is_called(test: &TestCluster) {
    let authority = Authority::new("contract").unwrap();
    let identity = authority.server(&["hook.plain.svc"]).unwrap();
    let serve = format!(
        "echo '{}{}' >/tmp/pem; socat openssl-listen:8443,fork,cert=/tmp/pem,verify=0 exec:refuse-admission",
        identity.certificate, identity.key
    );
    test.run(PLAIN, "hook", &serve, "").await.unwrap();
    let wiring = "
apiVersion: v1
kind: Service
metadata: {name: hook, namespace: plain}
spec: {selector: {app: hook}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: contract}
webhooks:
  - name: contract.shakedown.test
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector: {matchLabels: {judged: 'yes'}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
    clientConfig: {service: {namespace: plain, name: hook}, caBundle: 'BUNDLE'}";
    test.apply(&wiring.replace("BUNDLE", &BASE64_STANDARD.encode(&authority.certificate))).await.unwrap();

    let judged =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: judged, namespace: plain, labels: {judged: 'yes'}}}";
    let refused = || async {
        let answer = format!("{:?}", test.apply(judged).await);
        if answer.contains("refused by the pod hook") { Ok(()) } else { Err(answer) }
    };
    until("the webhook's own refusal", refused).await.unwrap();
}

/// Follows [`a_webhook_in_a_pod_is_called`].
pub async fn the_audit_log_tells_of_the_refusal(test: &TestCluster) {
    let logged = || async {
        let refusals = test.cluster.audit_log().await.unwrap().expect("an audit log").refusals;
        let told = refusals.iter().any(|entry| entry.code == 403 && entry.name.as_deref() == Some("judged"));
        if told { Ok(()) } else { Err(format!("{refusals:?}")) }
    };
    until("the refusal in the audit log", logged).await.unwrap();
}

pub async fn the_runtime_allows_low_ports(test: &TestCluster) {
    let script = format!("exec 2>&1; {BIND_443}; echo finished");
    test.run(PLAIN, "low-port", &script, "securityContext: {runAsUser: 1000}").await.unwrap();
    assert_eq!(test.log(PLAIN, "low-port", "finished").await, "bound\nfinished\n");
}

/// As the pods of CNI and CSI drivers do.
pub async fn a_pod_may_share_the_nodes_mounts(test: &TestCluster) {
    let pod = "
apiVersion: v1
kind: Pod
metadata: {name: driver, namespace: plain}
spec:
  restartPolicy: Never
  volumes: [{name: node, hostPath: {path: /etc}}]
  containers:
    - name: main
      image: 'IMAGE'
      command: [echo, mounted]
      securityContext: {privileged: true}
      volumeMounts: [{name: node, mountPath: /node, mountPropagation: Bidirectional}]";
    test.apply(pod).await.unwrap();
    assert_eq!(test.log(PLAIN, "driver", "mounted").await, "mounted\n");
}

pub async fn a_claim_gets_a_volume(test: &TestCluster) {
    let claim = "
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: plain}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}";
    test.apply(claim).await.unwrap();
    let volumes = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]";
    test.run(PLAIN, "claimant", "echo bound", volumes).await.unwrap();
    assert_eq!(test.log(PLAIN, "claimant", "bound").await, "bound\n");
}

/// On a full disk, the stack would be blamed for evicted pods and vanished images.
pub async fn the_kubelet_frees_no_disk(test: &TestCluster) {
    let nodes = kube::Api::<Node>::all(test.client()).list(&Default::default()).await.unwrap();
    let path = format!("/api/v1/nodes/{}/proxy/configz", nodes.items[0].name_any());
    let config: Value = test.client().request(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap();
    let config = &config["kubeletconfig"];
    assert_eq!(config["evictionHard"]["nodefs.available"], "0%");
    assert_eq!(config["imageGCHighThresholdPercent"], 100);
}

pub async fn openshifts_rules_hold(test: &TestCluster) {
    let namespace = "
apiVersion: v1
kind: Namespace
metadata: {name: held, annotations: {openshift.io/sa.scc.uid-range: 1000720000/10000}}";
    test.apply(namespace).await.unwrap();
    let output = test.output("held", "arbitrary", &format!("id -u; id -g; {BIND_443}")).await;
    assert_eq!(output, "1000720000\n0\nhttpd: bind: Permission denied\nfinished\n");
    let refusal = test.run("held", "fixed", "true", "securityContext: {runAsUser: 1000}").await.unwrap_err();
    assert!(refusal.to_string().contains("runAsUser: Invalid value: 1000"), "{refusal}");
}
