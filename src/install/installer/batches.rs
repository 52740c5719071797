//! Where the harness pauses between a stage's objects. Their order is that of the files.

use crate::model::{Object, ObjectId, Objects};

/// Whether the API server calls or consults an object of this kind in answering others' requests.
pub fn is_interceptor(object: &Object) -> bool {
    const KINDS: [&str; 4] = [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
        "ValidatingAdmissionPolicyBinding",
        "APIService",
    ];
    KINDS.iter().any(|kind| object.is(kind))
}

/// A batch ends where the cluster must take something up before the next object: a webhook, or the CRD of an object
/// that `awaits_crd`. Such an object that stands before its CRD is the only one to move: it goes last.
pub fn of(objects: &Objects, awaits_crd: impl Fn(&ObjectId) -> bool) -> Vec<Vec<Object>> {
    let (mut batches, mut defined, mut deferred) = (vec![Vec::new()], Objects::default(), Vec::new());
    let (mut has_crd, mut is_after_webhook) = (false, false);
    for object in objects {
        let awaits = awaits_crd(object.id());
        if awaits && defined.definition_of(object.id()).is_none() {
            deferred.push(object.clone());
            continue;
        }
        if (awaits && has_crd) || (is_after_webhook && !is_interceptor(object)) {
            batches.push(Vec::new());
            has_crd = false;
        }
        if object.is("CustomResourceDefinition") {
            defined.push(object.clone());
            has_crd = true;
        }
        is_after_webhook = is_interceptor(object);
        batches.last_mut().into_iter().for_each(|batch| batch.push(object.clone()));
    }
    batches.into_iter().chain([deferred]).filter(|batch| !batch.is_empty()).collect()
}

/// Splits a batch into runs whose objects may be sent side by side: CRDs that follow each other and do not compete
/// for a name. The server takes long over each, and only one processor.
pub fn side_by_side(batch: &[Object]) -> Vec<&[Object]> {
    fn names(crd: &Object) -> Vec<(&str, &str)> {
        let names = crd.at("/spec/names").entries().filter(|(key, _)| *key != "categories");
        let names = names.flat_map(|(_, field)| field.strings().chain(field.str()));
        names.map(|name| (crd.at("/spec/group").text(), name)).collect()
    }
    let (mut runs, mut start, mut taken) = (Vec::new(), 0, Vec::new());
    for (index, pair) in batch.windows(2).enumerate() {
        taken.extend(names(&pair[0]));
        let are_crds = pair.iter().all(|object| object.is("CustomResourceDefinition"));
        if !are_crds || names(&pair[1]).iter().any(|name| taken.contains(name)) {
            runs.push(&batch[start..=index]);
            (start, taken) = (index + 1, Vec::new());
        }
    }
    runs.extend(batch.get(start..).filter(|rest| !rest.is_empty()));
    runs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(api_version: &str, kind: &str, name: &str) -> Object {
        Object::new(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
    }

    fn crd(kind: &str, short_name: &str) -> Object {
        let spec = json!({"group": "shop.example", "names": {"kind": kind, "shortNames": [short_name]}});
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", kind).edited(|crd| crd["spec"] = spec)
    }

    fn names<'o>(batches: impl IntoIterator<Item = &'o [Object]>) -> Vec<String> {
        batches.into_iter().map(|batch| Vec::from_iter(batch.iter().map(Object::name)).join(" ")).collect()
    }

    #[test]
    fn only_an_object_before_its_crd_leaves_its_place() {
        let objects = vec![
            object("shop.example/v1", "Cart", "early"),
            object("v1", "Pod", "pod"),
            object("v1", "ServiceAccount", "account"),
            crd("Cart", "c"),
            object("shop.example/v1", "Cart", "late"),
            object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard"),
            object("v1", "ConfigMap", "settings"),
        ];
        let batches = of(&objects.into(), |id| id.kind == "Cart");
        assert_eq!(names(batches.iter().map(Vec::as_slice)), ["pod account Cart", "late guard", "settings", "early"]);
    }

    #[test]
    fn crds_go_side_by_side_unless_they_want_one_name() {
        let map = |name| object("v1", "ConfigMap", name);
        let batch = [map("a"), map("b"), crd("Cart", "c"), crd("Till", "t"), crd("Coupon", "c"), map("d")];
        assert_eq!(names(side_by_side(&batch)), ["a", "b", "Cart Till", "Coupon", "d"]);
    }
}
