//! The way of a connection: Service, port, workload, and the Secret that the workload serves.

use super::{Field, Key, Object, ObjectId, Objects, Workload, selector};

/// Where a port of a Service leads.
#[derive(Clone, Debug)]
pub struct Backend<'a> {
    pub service: &'a Object,
    /// The entry of the Service's `ports`.
    pub port: Field<'a>,
    /// Never empty.
    pub workloads: Vec<Workload<'a>>,
}

/// Why a Service and port lead to no workload.
#[derive(Clone, Debug)]
pub enum DeadEnd<'a> {
    NoService,
    NoPort(&'a Object),
    /// An external name, or endpoints that something else writes. No fault, but not to be followed.
    Opaque,
    NoPods(&'a Object),
}

/// Follows a TCP port of a Service as the cluster would.
pub fn resolve<'a>(objects: &'a Objects, service: &ObjectId, port: i64) -> Result<Backend<'a>, DeadEnd<'a>> {
    let service = objects.get(service).ok_or(DeadEnd::NoService)?;
    if service.at("/spec/type").text() == "ExternalName" {
        return Err(DeadEnd::Opaque);
    }
    let mut ports = service.at("/spec/ports").items();
    let port = ports.find(|entry| entry.get("port").int() == Some(port) && protocol(entry) == "TCP");
    let port = port.ok_or(DeadEnd::NoPort(service))?;
    let workloads = selected(objects, service).ok_or(DeadEnd::Opaque)?;
    if workloads.is_empty() { Err(DeadEnd::NoPods(service)) } else { Ok(Backend { service, port, workloads }) }
}

/// The workloads whose pods a Service selects, or `None` if it has no selector.
pub fn selected<'a>(objects: &'a Objects, service: &Object) -> Option<Vec<Workload<'a>>> {
    let wanted = service.at("/spec/selector");
    let near = objects.with(objects.rarest_label(&wanted)?).filter_map(Workload::of);
    let mut workloads = Vec::from_iter(near.filter(|w| selector::has_all(wanted.value, w.pod_labels().value)));
    workloads.sort_by_key(|workload| Workload::KINDS.iter().position(|kind| workload.object.is(kind)));
    Some(workloads)
}

/// The workloads whose pods a label selector takes, in the namespace of its object.
pub fn matching<'a>(objects: &'a Objects, wanted: Field<'a>) -> impl Iterator<Item = Workload<'a>> {
    let keys = match objects.rarest_label(&wanted.get("matchLabels")) {
        Some(label) => vec![label],
        None => Workload::KINDS.map(|kind| Key::InNamespace { kind, namespace: wanted.object.namespace() }).into(),
    };
    let near = keys.into_iter().flat_map(|key| objects.with(key)).filter_map(Workload::of);
    near.filter(move |workload| selector::matches(wanted.value, workload.pod_labels().value))
}

/// Whether a Service's selector takes pods with these labels. With no selector it takes none.
pub fn selects(service: &Object, labels: &Field<'_>) -> bool {
    let wanted = service.at("/spec/selector");
    wanted.entries().next().is_some() && selector::has_all(wanted.value, labels.value)
}

/// The protocol of an entry of `ports`, in a Service or a container.
pub fn protocol<'a>(port: &Field<'a>) -> &'a str {
    port.get("protocol").str().unwrap_or("TCP")
}

/// The field that says where an entry of a Service's `ports` sends to: `targetPort`, else `port`.
pub fn target<'a>(port: &Field<'a>) -> Field<'a> {
    port.get("targetPort").or(port.get("port"))
}

/// The number that a port, given by number or by name, has in a workload's pods.
pub fn port_number(workload: &Workload<'_>, port: &Field<'_>) -> Option<i64> {
    match port.str() {
        Some(name) => workload.ports().find(|entry| entry.get("name").text() == name)?.get("containerPort").int(),
        None => port.int(),
    }
}

/// The cert-manager Certificate that makes a Secret.
pub fn certificate_for<'a>(objects: &'a Objects, secret: &ObjectId) -> Option<&'a Object> {
    objects.with(Key::Issues { namespace: Some(&secret.namespace), secret: &secret.name }).next()
}

impl<'a> Backend<'a> {
    /// The Secrets that the workloads behind the port have as volumes.
    pub fn mounted_secrets(&self) -> Vec<ObjectId> {
        let names = self.workloads.iter().flat_map(Workload::mounted_secrets);
        names.map(|name| ObjectId::core("Secret", self.service.namespace(), name.text())).collect()
    }
}
