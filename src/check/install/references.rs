//! What a pod cannot start without.

use crate::model::{Field, ObjectId, Workload};

pub struct Reference<'a> {
    pub target: ObjectId,
    /// Where its name is written.
    pub name: Field<'a>,
    /// The keys that it must have.
    pub keys: Vec<Field<'a>>,
    /// The port that it must have, by name or number.
    pub port: Option<Field<'a>>,
    /// Whether it is suspect only where the stack has something of nearly that name.
    pub is_often_given: bool,
}

/// A workload's references, less the optional ones.
pub fn of<'a>(workload: &Workload<'a>) -> Vec<Reference<'a>> {
    let spec = workload.spec();
    let account = if spec.get("serviceAccountName").exists() { "serviceAccountName" } else { "serviceAccount" };
    let mut holders = vec![("ServiceAccount", spec.clone(), account)];
    for volume in spec.get("volumes").items() {
        holders.push(("Secret", volume.get("secret"), "secretName"));
        holders.push(("ConfigMap", volume.get("configMap"), "name"));
        holders.push(("PersistentVolumeClaim", volume.get("persistentVolumeClaim"), "claimName"));
        for source in volume.at("/projected/sources").items() {
            holders.extend([("Secret", source.get("secret"), "name"), ("ConfigMap", source.get("configMap"), "name")]);
        }
    }
    for container in workload.all_containers() {
        for all in container.get("envFrom").items() {
            holders.extend([("Secret", all.get("secretRef"), "name"), ("ConfigMap", all.get("configMapRef"), "name")]);
        }
        for one in container.get("env").items().map(|variable| variable.get("valueFrom")).filter(Field::exists) {
            holders.push(("Secret", one.get("secretKeyRef"), "name"));
            holders.push(("ConfigMap", one.get("configMapKeyRef"), "name"));
        }
    }
    let reference = |(kind, holder, key): (&str, Field<'a>, &str)| {
        let name = holder.get(key);
        let target = ObjectId::core(kind, workload.object.namespace(), name.str().filter(|name| !name.is_empty())?);
        let keys = holder.get("items").items().chain([holder.clone()]).map(|item| item.get("key"));
        let keys = keys.filter(Field::exists).collect();
        (holder.get("optional").bool() != Some(true)).then_some(Reference {
            target,
            name,
            keys,
            port: None,
            is_often_given: false,
        })
    };
    holders.into_iter().filter_map(reference).collect()
}
