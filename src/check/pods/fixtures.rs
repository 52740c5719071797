//! Evidence of running pods, for the checks' own tests.

use serde_json::{Value, json};

use crate::{
    check::fixtures,
    evidence::{
        Evidence,
        probe::{Answer, ContainerTrouble, PodView, Process, Socket, WebhookCall},
    },
    model::{Depth, Object, Profile, webhook::Webhook},
};

/// A webhook, its Service and the Deployment `app` behind it.
pub const STACK: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: main
          ports: [{containerPort: 9443}]
          readinessProbe: {tcpSocket: {port: 9443}}
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec: {selector: {app: app}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: app}
webhooks:
  - name: app.example.test
    clientConfig: {service: {namespace: default, name: app, path: /mutate}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
";

/// A stack at depth `pods` whose first workload has one running pod, and whose hooks answer.
pub struct PodFixture(pub Evidence);

impl PodFixture {
    pub fn new(yaml: &str) -> Self {
        let mut evidence = fixtures::installed(yaml);
        evidence.setting.depth = Depth::Pods;
        let stack = evidence.stack();
        let workload = stack.workloads().next().unwrap();
        let mut pod = workload.template.value.clone();
        pod["apiVersion"] = "v1".into();
        pod["kind"] = "Pod".into();
        pod["metadata"]["name"] = "pod-x7k2p".into();
        pod["metadata"]["namespace"] = workload.object.namespace().into();
        pod["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let pod = Object::new(pod);
        let view = PodView { pod: pod.id().clone(), workload: workload.object.id().clone(), ..PodView::default() };
        evidence.live.push(pod);
        evidence.probe.pods.push(view);
        evidence.probe.hooks = Webhook::all(&stack).map(|hook| WebhookCall::new(&hook, Answer::Answered)).collect();
        evidence.probe.refusals = Some(Vec::new());
        Self(evidence)
    }

    /// Changes the pod's spec as admission might.
    pub fn admitted(self, edit: impl FnOnce(&mut Value)) -> Self {
        self.edited(|pod| edit(&mut pod["spec"]))
    }

    fn edited(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        let pod = self.0.live.get(&self.0.probe.pods[0].pod).unwrap().edited(edit);
        self.0.live.push(pod);
        self
    }

    /// Adds live objects that the stack's first workload owns.
    pub fn made(mut self, yaml: &str) -> Self {
        let owner = self.0.live.get(&self.0.probe.pods[0].workload).unwrap();
        self.0.live.push(owner.edited(|json| json["metadata"]["uid"] = "operator".into()));
        let owned =
            |object: &Object| object.edited(|json| json["metadata"]["ownerReferences"] = json!([{"uid": "operator"}]));
        self.0.live.extend(fixtures::objects(yaml).iter().map(owned));
        self
    }

    pub fn under(mut self, profile: Profile) -> Self {
        self.0.setting.profile = profile;
        self
    }

    pub fn given_uid(self, uid: u32) -> Self {
        self.admitted(|spec| spec["securityContext"] = json!({"runAsUser": uid}))
    }

    pub fn listening(mut self, addresses: &[&str]) -> Self {
        let addresses = addresses.iter().map(|address| address.parse::<std::net::SocketAddr>().unwrap());
        let sockets = addresses.map(|address| Socket { address: address.ip(), port: address.port(), udp: false });
        self.0.probe.pods[0].sockets = Some(sockets.collect());
        self
    }

    pub fn running_as(mut self, uid: u32) -> Self {
        self.0.probe.pods[0].processes.push(Process { container: "main".into(), program: "server".into(), uid });
        self
    }

    pub fn troubled(mut self, trouble: ContainerTrouble) -> Self {
        self.0.probe.pods[0].troubles.push(trouble);
        self.edited(|pod| pod["status"] = json!({}))
    }

    pub fn crashed(self, container: &str, log: &str) -> Self {
        self.troubled(ContainerTrouble {
            container: container.into(),
            reason: "Error".into(),
            exit_code: Some(1),
            log: log.lines().map(Into::into).collect(),
            ..ContainerTrouble::default()
        })
    }

    pub fn waiting(self, reason: &str, message: &str) -> Self {
        let (container, reason, message) = ("main".into(), reason.into(), message.into());
        self.troubled(ContainerTrouble { container, reason, message, ..ContainerTrouble::default() })
    }

    pub fn hook(mut self, edit: impl FnOnce(&mut WebhookCall)) -> Self {
        edit(&mut self.0.probe.hooks[0]);
        self
    }

    pub fn hook_fails(self, words: &str) -> Self {
        self.hook(|call| call.answer = Answer::Failed(words.into()))
    }
}

impl std::ops::Deref for PodFixture {
    type Target = Evidence;

    fn deref(&self) -> &Evidence {
        &self.0
    }
}
