//! Who stands behind a field manager, and which objects are nobody's to ship or to remove.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{Object, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    /// A program with the user's kubeconfig: the harness in kubectl's place, kubectl, Helm or a command.
    Installer,
    /// A part of Kubernetes, or the harness for its own ends.
    System,
    Controller,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Writers {
    /// The field managers that the audit log shows with the user's kubeconfig. `None` where there is no audit log.
    pub of_user: Option<BTreeSet<String>>,
}

impl Writers {
    pub fn of(&self, manager: &str) -> Writer {
        const KUBERNETES: [&str; 9] = [
            "api-priority-and-fairness-config-consumer-v1",
            "api-priority-and-fairness-config-producer-v1",
            "clusterrole-aggregation-controller",
            "k3s",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-proxy",
            "kube-scheduler",
            "kubelet",
        ];
        let is_installer = match &self.of_user {
            Some(managers) => managers.contains(manager),
            None => matches!(manager, "shakedown" | "helm") || manager.starts_with("kubectl"),
        };
        match () {
            // The stand-ins and the steps share the installer's kubeconfig.
            () if manager.starts_with("shakedown-") => Writer::System,
            () if is_installer => Writer::Installer,
            () if KUBERNETES.contains(&manager) || manager.starts_with("k3s-supervisor@") => Writer::System,
            () => Writer::Controller,
        }
    }

    /// Whether Kubernetes, Helm or the harness makes this object along the way.
    pub fn is_incidental(&self, object: &Object) -> bool {
        const KINDS: [&str; 10] = [
            "CSINode",
            "CertificateRequest",
            "CertificateSigningRequest",
            "ControllerRevision",
            "EndpointSlice",
            "Endpoints",
            "Event",
            "IPAddress",
            "Lease",
            "Node",
        ];
        let is_unmanaged = object.managers().next().is_none();
        let is_by_system = !is_unmanaged && object.managers().all(|manager| self.of(manager) == Writer::System);
        let is_token =
            object.at("/type").text() == "kubernetes.io/service-account-token" && object.name().contains("-token-");
        let is_own_account = object.name() == "default" || (object.namespace() == "kube-system" && is_unmanaged);
        // A provisioner makes these for a claim, and removes them in its own time.
        let is_storage = object.is("VolumeAttachment")
            || (object.is("PersistentVolume") && object.annotation("pv.kubernetes.io/provisioned-by").exists())
            || (object.is("Pod") && object.name().starts_with("helper-pod-") && object.name().contains("-pvc-"));
        KINDS.iter().any(|kind| object.is(kind))
            || is_storage
            || object.is_of_harness()
            || is_by_system
            || object.is_leader_lock()
            || Workload::of(object).is_some_and(|workload| workload.is_derived())
            || (object.is("ServiceAccount") && is_own_account)
            || (object.is("Secret") && (is_token || object.at("/type").text() == "helm.sh/release.v1"))
            || object.labels().get("kube-aggregator.kubernetes.io/automanaged").exists()
    }

    /// Whether an object is what the controller that made `other` puts into every namespace, such as a mesh's root CA.
    pub fn is_copy_of(&self, object: &Object, other: &Object) -> bool {
        let own: BTreeSet<_> = object.managers().collect();
        (&object.id().kind, object.name()) == (&other.id().kind, other.name())
            && !own.is_empty()
            && own.iter().all(|manager| self.of(manager) != Writer::Installer)
            && own == other.managers().collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    fn config_map(name: &str, manager: &str, annotations: Value) -> Object {
        let metadata = json!({"name": name, "annotations": annotations, "managedFields": [{"manager": manager}]});
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    }

    #[rstest]
    #[case("kubelet", Some("kubelet"), Writer::Installer)]
    #[case("kubelet", Some("helm"), Writer::System)]
    #[case("kubectl-patch", Some("helm"), Writer::Controller)]
    #[case("kubectl-patch", None, Writer::Installer)]
    #[case("kube-vip", None, Writer::Controller)]
    fn the_audit_log_outweighs_a_name(#[case] manager: &str, #[case] logged: Option<&str>, #[case] writer: Writer) {
        assert_eq!(Writers { of_user: logged.map(|name| [name.into()].into()) }.of(manager), writer);
    }

    #[rstest]
    #[case("kube-controller-manager", json!({}), true)]
    #[case("kube-webhook-certgen", json!({}), false)]
    #[case("pilot", json!({crate::model::LEADER: "{}"}), true)]
    fn what_kubernetes_makes_and_locks_are_incidental(#[case] manager: &str, #[case] marks: Value, #[case] is: bool) {
        assert_eq!(Writers::default().is_incidental(&config_map("a", manager, marks)), is);
    }

    #[rstest]
    #[case(json!({"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"}), true)]
    #[case(json!({}), false)]
    fn a_provisioned_volume_is_its_provisioners(#[case] marks: Value, #[case] is: bool) {
        let volume = config_map("pvc-1", "local-path-provisioner", marks)
            .edited(|json| json["kind"] = "PersistentVolume".into());
        assert_eq!(Writers::default().is_incidental(&volume), is);
    }

    #[rstest]
    #[case(("root-ca", "pilot"), ("root-ca", "pilot"), true)]
    #[case(("root-ca", "pilot"), ("root-ca", "operator"), false)]
    #[case(("settings", "pilot"), ("root-ca", "pilot"), false)]
    #[case(("settings", "helm"), ("settings", "helm"), false)]
    fn a_copy_has_the_same_name_and_controller(#[case] a: (&str, &str), #[case] b: (&str, &str), #[case] is: bool) {
        let (a, b) = (config_map(a.0, a.1, json!({})), config_map(b.0, b.1, json!({})));
        assert_eq!(Writers::default().is_copy_of(&a, &b), is);
    }
}
