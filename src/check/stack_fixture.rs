//! A sound stack with a webhook, for tests that break one thing in it.

use super::fixtures;
use crate::{
    evidence::{
        Evidence,
        install::{NotReadyObject, NotReadyReason},
    },
    model::Profile,
};

const SOUND: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: clerk, namespace: shop}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own, namespace: shop}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: shop}
spec: {secretName: tls, dnsNames: [door.shop.svc], issuerRef: {name: own}}
---
apiVersion: v1
kind: Service
metadata: {name: door, namespace: shop}
spec: {selector: {app: guard}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard, namespace: shop}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: guard}}
    spec:
      serviceAccountName: clerk
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tls, secret: {secretName: tls}}]
      containers:
        - name: server
          args: []
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {tcpSocket: {port: https}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rules
  annotations: {cert-manager.io/inject-ca-from: shop/serving}
webhooks:
  - name: carts.shop.example
    rules: [{apiGroups: ['*'], apiVersions: [v1], operations: [CREATE], resources: [carts]}]
    clientConfig: {service: {name: door, namespace: shop}}
";

/// The annotation that has the fixture's CA injected.
pub const INJECTION: &str = "cert-manager.io/inject-ca-from: shop/serving";

#[derive(Clone)]
pub struct StackFixture(String);

impl StackFixture {
    pub fn sound() -> Self {
        Self(SOUND.into())
    }

    #[track_caller]
    pub fn with(self, old: &str, new: &str) -> Self {
        assert!(self.0.contains(old), "the fixture has no `{old}`");
        Self(self.0.replace(old, new))
    }

    pub fn plus(self, yaml: &str) -> Self {
        Self(format!("{}\n---\n{yaml}", self.0))
    }

    /// With a ClusterRole `powers` of these rules, bound to the workload's account.
    pub fn granted(self, rules: &str) -> Self {
        self.plus(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: powers}}, rules: [{rules}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: grant}}
roleRef: {{kind: ClusterRole, name: powers}}
subjects: [{{kind: ServiceAccount, name: clerk, namespace: shop}}]"
        ))
    }

    /// With the custom kind `Cart`, which the webhook guards.
    pub fn with_carts(self) -> Self {
        self.plus(
            "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example}
spec: {group: shop.example, names: {kind: Cart, plural: carts}, versions: [{name: v1, served: true}]}",
        )
    }

    pub fn linted(&self) -> Evidence {
        fixtures::linted(&self.0)
    }

    pub fn linted_under(&self, profile: Profile) -> Evidence {
        let mut evidence = self.linted();
        evidence.setting.profile = profile;
        evidence
    }

    pub fn installed(&self) -> Evidence {
        fixtures::installed(&self.0)
    }

    /// Installed, but for the first object of this name.
    pub fn refused(&self, name: &str, message: &str) -> Evidence {
        let mut evidence = self.installed();
        let refusal = fixtures::refusal(&evidence, name, message);
        evidence.install.as_mut().unwrap().refusals.push(refusal);
        evidence
    }

    /// Installed, with a workload that never came to rest.
    pub fn unsettled(&self, kind: NotReadyReason, cause: &str) -> Evidence {
        let mut evidence = self.installed();
        let object = evidence.stack().workloads().next().unwrap().object.id().clone();
        evidence.install.as_mut().unwrap().unsettled.push(NotReadyObject { object, kind, cause: cause.into() });
        evidence
    }
}

/// A Cart named `first`.
pub const CART: &str = "{apiVersion: shop.example/v1, kind: Cart, metadata: {name: first, namespace: shop}}";
