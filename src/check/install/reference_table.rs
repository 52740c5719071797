//! The fields by which an object names another, apart from what a pod mounts or runs as.

use super::references::Reference;
use crate::model::{Field, Object, ObjectId, Workload};

/// Where a reference stands, and what it means.
struct Row {
    /// As `group/Kind`, or `pod` for the spec of any pod template.
    holders: &'static [&'static str],
    /// To the map that has the name. A `*` is each item of a list.
    path: &'static str,
    name: &'static str,
    /// Its own `group` or `apiVersion`, `kind` and `namespace` override this.
    target: &'static str,
    /// The keys for a Service's port, of which the first that is there counts.
    port: &'static [&'static str],
    /// Whether clusters tend to have such objects, or the stack works without.
    is_often_given: bool,
}

const fn row(holders: &'static [&'static str], path: &'static str, name: &'static str, target: &'static str) -> Row {
    Row { holders, path, name, target, port: &[], is_often_given: false }
}

const fn to_port(
    holders: &'static [&'static str],
    path: &'static str,
    name: &'static str,
    port: &'static [&'static str],
) -> Row {
    Row { port, ..row(holders, path, name, "/Service") }
}

const fn given(holders: &'static [&'static str], path: &'static str, name: &'static str, target: &'static str) -> Row {
    Row { is_often_given: true, ..row(holders, path, name, target) }
}

const INGRESS: &[&str] = &["networking.k8s.io/Ingress", "extensions/Ingress"];
const ROUTES: &[&str] = &[
    "gateway.networking.k8s.io/HTTPRoute",
    "gateway.networking.k8s.io/GRPCRoute",
    "gateway.networking.k8s.io/TCPRoute",
    "gateway.networking.k8s.io/TLSRoute",
    "gateway.networking.k8s.io/UDPRoute",
];
const STORAGE_CLASS: &str = "storage.k8s.io/StorageClass";
const TABLE: &[Row] = &[
    to_port(INGRESS, "/spec/rules/*/http/paths/*/backend/service", "name", &["/port/name", "/port/number"]),
    to_port(INGRESS, "/spec/defaultBackend/service", "name", &["/port/name", "/port/number"]),
    to_port(INGRESS, "/spec/rules/*/http/paths/*/backend", "serviceName", &["/servicePort"]),
    to_port(ROUTES, "/spec/rules/*/backendRefs/*", "name", &["/port"]),
    row(&["route.openshift.io/Route"], "/spec/to", "name", "/Service"),
    row(
        &["autoscaling/HorizontalPodAutoscaler", "keda.sh/ScaledObject"],
        "/spec/scaleTargetRef",
        "name",
        "apps/Deployment",
    ),
    row(&["autoscaling.k8s.io/VerticalPodAutoscaler"], "/spec/targetRef", "name", "apps/Deployment"),
    row(&["pod"], "", "priorityClassName", "scheduling.k8s.io/PriorityClass"),
    given(&["pod"], "", "runtimeClassName", "node.k8s.io/RuntimeClass"),
    given(&["pod"], "/imagePullSecrets/*", "name", "/Secret"),
    given(INGRESS, "/spec", "ingressClassName", "networking.k8s.io/IngressClass"),
    given(INGRESS, "/spec/tls/*", "secretName", "/Secret"),
    given(ROUTES, "/spec/parentRefs/*", "name", "gateway.networking.k8s.io/Gateway"),
    given(&["/PersistentVolumeClaim"], "/spec", "storageClassName", STORAGE_CLASS),
    given(&["apps/StatefulSet"], "/spec/volumeClaimTemplates/*/spec", "storageClassName", STORAGE_CLASS),
    given(&["apps/StatefulSet"], "/spec", "serviceName", "/Service"),
];

impl Row {
    fn is_for(&self, id: &ObjectId) -> bool {
        self.holders.iter().any(|holder| holder.split_once('/') == Some((&id.group, &id.kind)))
    }
}

/// Whether the table tells what this object's names mean.
pub fn knows(object: &Object) -> bool {
    TABLE.iter().any(|row| row.is_for(object.id()))
}

pub fn of(object: &Object) -> Vec<Reference<'_>> {
    let (pod, mut references) = (Workload::of(object).map(|workload| workload.spec()), Vec::new());
    for row in TABLE {
        let root = if row.holders == ["pod"] { pod.clone() } else { row.is_for(object.id()).then(|| object.at("")) };
        let Some(root) = root else { continue };
        let mut steps = row.path.split("/*");
        let first = vec![root.at(steps.next().unwrap_or_default())];
        let holders =
            steps.fold(first, |lists, step| lists.iter().flat_map(Field::items).map(|item| item.at(step)).collect());
        references.extend(holders.iter().filter_map(|holder| reference(row, holder)));
    }
    references
}

fn reference<'a>(row: &Row, holder: &Field<'a>) -> Option<Reference<'a>> {
    let (name, (group, kind)) = (holder.get(row.name), row.target.split_once('/')?);
    let is_typed = row.name == "name";
    let own = |key| holder.get(key).str().filter(|_| is_typed);
    let group = own("group")
        .or(own("apiVersion").map(ObjectId::group_of))
        .filter(|group| *group != "extensions")
        .unwrap_or(group);
    let kind = own("kind").unwrap_or(kind);
    let namespace = if kind.ends_with("Class") { "" } else { own("namespace").unwrap_or(holder.object.namespace()) };
    let port = row.port.iter().map(|key| holder.at(key)).find(Field::exists);
    // The first is the AWS load balancer's way to name an action, and Kubernetes makes the second.
    let is_special = port.iter().any(|port| port.text() == "use-annotation") || name.text().starts_with("system-");
    let target = ObjectId::new(group, kind, namespace, name.str().filter(|name| !name.is_empty() && !is_special)?);
    let is_often_given = row.is_often_given
        || target.namespace != holder.object.namespace() && !namespace.is_empty()
        || !target.is_built_in();
    Some(Reference { target, name, keys: Vec::new(), port, is_often_given })
}
