//! The order in which one stage's objects are sent.
//!
//! What any installer has to get right is put right: definitions and namespaces first, accounts and
//! configuration before the pods that use them. The place of each webhook in the files is kept, since
//! it decides which objects that webhook gets to see.

use std::{cmp::Reverse, collections::BTreeSet};

use serde_json::Value;

use crate::model::{Object, Objects, Workload};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Definition,
    Namespace,
    /// Before a Service can draw its port by chance.
    FixedPort,
    Plain,
    Certificate,
    Workload,
    Custom,
    /// From here on, the API server calls the stack.
    Interceptor,
}

/// Objects that may be sent side by side.
#[derive(Debug)]
pub struct Wave {
    pub rank: Rank,
    pub objects: Vec<Object>,
}

impl Wave {
    /// Whether it neither needs these CRDs nor could change what becomes of them.
    pub fn may_overtake(&self, definitions: &Wave) -> bool {
        let is_defined =
            |object: &Object| definitions.objects.iter().any(|crd| crd.json()["spec"]["group"] == *object.id().group);
        let lets_definitions_by = |object: &Object| {
            let rules = object.at("/webhooks").items().flat_map(|hook| hook.get("rules").items());
            let mut groups = rules.flat_map(|rule| rule.get("apiGroups").strings());
            object.at("/webhooks").exists() && !groups.any(|group| matches!(group, "*" | "apiextensions.k8s.io"))
        };
        self.objects.iter().all(|object| match self.rank {
            Rank::Definition => false,
            Rank::Interceptor => lets_definitions_by(object),
            _ => !is_defined(object) && object.owners().next().is_none(),
        })
    }
}

pub fn rank(object: &Object) -> Rank {
    const INTERCEPTORS: [&str; 4] = [
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
        "ValidatingAdmissionPolicyBinding",
        "APIService",
    ];
    match object.id() {
        id if id.is("CustomResourceDefinition") => Rank::Definition,
        id if id.is("Namespace") => Rank::Namespace,
        id if id.is("Service") && object.at("/spec/ports").items().any(|p| p.get("nodePort").exists()) => {
            Rank::FixedPort
        }
        id if INTERCEPTORS.iter().any(|kind| id.is(kind)) => Rank::Interceptor,
        id if id.is_cert_manager() => Rank::Certificate,
        id if !id.is_built_in() => Rank::Custom,
        _ if Workload::of(object).is_some() => Rank::Workload,
        _ => Rank::Plain,
    }
}

/// How many values there are, which is what the server's work grows with.
pub fn weight(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields.values().map(weight).sum(),
        _ => 0,
    }
}

pub fn waves(objects: &Objects) -> Vec<Wave> {
    let (mut section, mut seen, mut placed) = (1, BTreeSet::new(), Vec::new());
    let mut previous = Rank::Plain;
    for object in objects {
        let rank = rank(object);
        // A second definition of an object must not race with the first.
        let repeated = !seen.insert(object.id());
        if repeated
            || (previous == Rank::Interceptor
                && !matches!(rank, Rank::Interceptor | Rank::Definition | Rank::Namespace))
        {
            section += 1;
        }
        if rank <= Rank::Namespace && !repeated {
            placed.push(((0, rank), object));
        } else {
            placed.push(((section, rank), object));
            previous = rank;
        }
    }
    placed.sort_by_key(|(place, _)| *place);
    let wave = |chunk: &[((i32, Rank), &Object)]| {
        let mut objects: Vec<_> = chunk.iter().map(|(_, object)| (*object).clone()).collect();
        let rank = chunk[0].0.1;
        if rank == Rank::Definition {
            // The server spends most of an install on the largest schemas, so they start first.
            objects.sort_by_cached_key(|crd| Reverse(weight(crd.json())));
        }
        Wave { rank, objects }
    };
    placed.chunk_by(|a, b| a.0 == b.0).map(wave).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_has_nothing_to_do_with_the_crds_overtakes_them() {
        let wave = |version: &str, kind: &str, mut json: Value| {
            (json["apiVersion"], json["kind"]) = (version.into(), kind.into());
            waves(&vec![Object::new(json)].into()).remove(0)
        };
        let carts =
            wave("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({"spec": {"group": "shop.example"}}));
        let guard = |group| {
            let rules = json!({"webhooks": [{"rules": [{"apiGroups": [group]}]}]});
            wave("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", rules)
        };
        for free in
            [wave("v1", "ConfigMap", json!({})), wave("other.example/v1", "Cart", json!({})), guard("shop.example")]
        {
            assert!(free.may_overtake(&carts), "{free:?}");
        }
        let policy = wave("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", json!({}));
        for bound in [wave("shop.example/v1", "Cart", json!({})), guard("*"), guard("apiextensions.k8s.io"), policy] {
            assert!(!bound.may_overtake(&carts), "{bound:?}");
        }
    }

    #[test]
    fn foundations_go_first_and_webhooks_keep_their_place() {
        let objects: Objects = [
            ("shop.example/v1", "Cart", "before"),
            ("apps/v1", "Deployment", "server"),
            ("v1", "ConfigMap", "settings"),
            ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard"),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "carts"),
            ("shop.example/v1", "Cart", "after"),
            ("v1", "ConfigMap", "settings"),
        ]
        .into_iter()
        .map(|(version, kind, name)| {
            Object::new(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}))
        })
        .collect();
        let order: Vec<_> =
            waves(&objects).into_iter().flat_map(|wave| wave.objects).map(|o| o.name().to_owned()).collect();
        assert_eq!(order, ["carts", "settings", "server", "before", "guard", "after", "settings"]);
    }
}
