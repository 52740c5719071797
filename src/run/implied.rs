//! The namespace that files expect to be installed in, where they name none for their own objects.

use std::collections::BTreeSet;

use crate::model::{ObjectId, Objects, rbac, webhook::Webhook};

/// The one namespace that all dangling references name, if what they mean is in `default`.
pub fn namespace(stack: &Objects) -> Option<String> {
    let subjects = rbac::bindings(stack).flat_map(|binding| binding.at("/subjects").items());
    let accounts = subjects.filter(|subject| subject.get("kind").text() == "ServiceAccount");
    let accounts = accounts
        .filter_map(|one| Some(ObjectId::core("ServiceAccount", one.get("namespace").str()?, one.get("name").text())));
    let references = Vec::from_iter(accounts.chain(Webhook::all(stack).filter_map(|hook| Some(hook.service()?.0))));
    let is_meant = |id: &&ObjectId| {
        !stack.contains(id) && stack.contains(&ObjectId { namespace: "default".into(), ..(*id).clone() })
    };
    let named = BTreeSet::from_iter(references.iter().filter(is_meant).map(|id| &id.namespace));
    let [namespace] = Vec::from_iter(named)[..] else { return None };
    // Where other manifests name it for themselves, one object has merely lost its namespace.
    let is_spelt_out = stack.iter().any(|object| object.namespace() == namespace && object.template().is_none());
    (!is_spelt_out).then(|| namespace.clone())
}
