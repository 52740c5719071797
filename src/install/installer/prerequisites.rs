//! What a stage's objects need of the cluster: their namespaces and their kinds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::{
    client::{WriteOptions, answer, own},
    evidence::install::{Intervention, Workaround},
    host::timeouts,
    install::{InstallError, Prepared, Target, readiness::crd_fault},
    manifest,
    model::{Object, ObjectId, Objects},
};

/// Makes a namespace unless it is there, as `stack` defines it if it does. Tells whether it was made.
pub async fn create_namespace(target: &Target<'_>, id: &ObjectId, stack: &Objects) -> Result<bool, InstallError> {
    if target.cache.get(id).is_some() {
        return Ok(false);
    }
    let reply = answer(match stack.get(id) {
        Some(defined) => target.api.apply(defined, WriteOptions::default()).await,
        None => target.api.create(&own::object("v1", "Namespace", "", &id.name, json!({})), Default::default()).await,
    })?;
    let made = Vec::from_iter(reply.ok().filter(|reply| reply.created).map(|reply| reply.object));
    target.cache.catch_up_with(&made).await;
    Ok(!made.is_empty())
}

/// Makes the namespaces that these objects, in this order, would be refused for.
pub async fn create_namespaces<'o>(
    target: &Target<'_>,
    objects: impl Iterator<Item = &'o Object>,
    stack: &Objects,
) -> Result<Vec<Intervention>, InstallError> {
    let (mut defined, mut needs) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for id in objects.map(Object::id) {
        defined.extend(id.is("Namespace").then_some(id));
        if let Some(namespace) = id.namespace_id().filter(|namespace| !defined.contains(namespace)) {
            needs.entry(namespace).or_default().push(Intervention::new(id, Workaround::CreatedNamespace));
        }
    }
    let mut interventions = Vec::new();
    for (namespace, needs) in needs {
        if create_namespace(target, &namespace, stack).await? {
            target.inventory.known.lock().made_namespaces.insert(namespace.clone());
        }
        if target.inventory.known.lock().made_namespaces.contains(&namespace) {
            interventions.extend(needs);
        }
    }
    Ok(interventions)
}

/// Corrects the namespaces of custom resources by discovery. Without their CRD, the files can only guess at their scope.
pub async fn place(target: &Target<'_>, prepared: &mut Prepared) -> Result<(), InstallError> {
    let mut namespaced = BTreeMap::new();
    for (api_version, kind) in custom_kinds(&prepared.stage.objects) {
        let served = answer(target.api.resource(&api_version, &kind).await)?;
        namespaced.extend(served.map(|resource| ((api_version, kind), resource.namespaced)));
    }
    let Prepared { stage, namespace, .. } = prepared;
    // A chart's variants are in namespaces of their own.
    for objects in [&mut stage.objects].into_iter().chain(&mut stage.rerendered) {
        let place = |object: &Object| match namespaced.get(&kind_of(object)) {
            Some(namespaced) => manifest::place_as(object, namespace, *namespaced),
            None => object.clone(),
        };
        *objects = objects.iter().map(place).collect();
    }
    Ok(())
}

/// Each with its `apiVersion`.
pub fn custom_kinds<'o>(objects: impl IntoIterator<Item = &'o Object>) -> BTreeSet<(String, String)> {
    objects.into_iter().filter(|object| !object.id().is_built_in()).map(kind_of).collect()
}

pub fn kind_of(object: &Object) -> (String, String) {
    (object.api_version().into(), object.id().kind.clone())
}

/// Waits until the cluster serves the kinds of these CRDs, as far as it ever will.
pub async fn until_served(target: &Target<'_>, crds: &[&ObjectId]) -> Result<(), InstallError> {
    let hopeful = || {
        crds.iter().filter_map(|id| target.cache.get(id)).filter(|crd| !crd.is_deleted() && crd_fault(crd).is_none())
    };
    target.cache.wait(timeouts().propagation).until(|| hopeful().all(|crd| crd.has_condition("Established"))).await;
    let mut kinds = Vec::new();
    for crd in hopeful().filter(|crd| crd.has_condition("Established")) {
        let (group, kind) = (crd.at("/spec/group").text(), crd.at("/spec/names/kind").text());
        kinds.extend(crd.served_versions().iter().map(|version| (format!("{group}/{version}"), kind.to_owned())));
    }
    Ok(target.api.until_served(kinds).await?)
}
