//! Finds for a snapshot the resource that it is of, even if a controller draws its name afresh on each cluster.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::model::{Object, ObjectId, Objects};

/// The resources, with each name that ends in a hash put back to that of its snapshot, wherever it is referred to.
/// That is done only where one owner has lost exactly one such object, and gained one of the same kind and stem.
pub fn renamed_as(stored: &Objects, resources: &Objects) -> Objects {
    let (lost, gained) = (unpaired(stored, resources), unpaired(resources, stored));
    let pairs = gained.iter().filter_map(|(key, new)| match (lost.get(key)?.as_slice(), new.as_slice()) {
        ([old], [new]) => Some((*new, *old)),
        _ => None,
    });
    // A name is replaced wherever it stands, so it must not be that of another snapshot.
    let pairs: Vec<_> = pairs.filter(|(new, _)| stored.iter().all(|object| object.name() != *new)).collect();
    if pairs.is_empty() {
        return resources.clone();
    }
    // Its children can be paired once it has been. Each round leaves fewer names that no snapshot has.
    renamed_as(stored, &resources.iter().map(|object| object.edited(|json| rename(json, &pairs))).collect())
}

/// The names of the owned objects that `others` lacks, by their id less the hash, and their owners.
fn unpaired<'a>(objects: &'a Objects, others: &Objects) -> BTreeMap<(ObjectId, String), Vec<&'a str>> {
    static HASHED: LazyLock<Regex> = LazyLock::new(|| Regex::new("^(.+)-[0-9a-f]{5,}$").expect("a valid pattern"));
    let key = |object: &Object| {
        let owners = object.at("/metadata/ownerReferences").value;
        // A revision's number is padded with zeros, and means something.
        let is_counted = object.name().rsplit('-').next().is_some_and(|end| end.starts_with("000"));
        let [stem] = HASHED.captures(object.name()).filter(|_| !owners.is_null() && !is_counted)?.extract().1;
        Some((ObjectId { name: stem.into(), ..object.id().clone() }, owners.to_string()))
    };
    let mut names: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for object in objects.iter().filter(|object| !others.contains(object.id())) {
        key(object).into_iter().for_each(|key| names.entry(key).or_default().push(object.name()));
    }
    names
}

fn rename(json: &mut Value, pairs: &[(&str, &str)]) {
    match json {
        Value::String(text) => {
            if let Some((_, old)) = pairs.iter().find(|(new, _)| text == new) {
                *text = (*old).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, pairs)),
        Value::Object(map) => map.values_mut().for_each(|value| rename(value, pairs)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn owned(names: &[(&str, &str)]) -> Objects {
        let object = |&(name, owner): &(&str, &str)| {
            let owners = (!owner.is_empty()).then(|| json!([{"name": owner}]));
            Object::new(json!({"kind": "Workload", "metadata": {"name": name, "ownerReferences": owners}}))
        };
        names.iter().map(object).collect()
    }

    #[rstest]
    #[case::a_hash(&[("job-a-1f3c9", "a")], &[("job-a-77b02", "a")], true)]
    #[case::and_its_child(&[("a-1f3c9", "a"), ("b-00aa1", "a-1f3c9")], &[("a-77b02", "a"), ("b-c0de5", "a-77b02")], true)]
    #[case::another_owner(&[("job-1f3c9", "a")], &[("job-77b02", "b")], false)]
    #[case::no_owner(&[("job-1f3c9", "")], &[("job-77b02", "")], false)]
    #[case::a_word(&[("a-public", "a")], &[("a-private", "a")], false)]
    #[case::a_revision(&[("a-00001", "a")], &[("a-00002", "a")], false)]
    #[case::a_name_in_use(&[("x-11111", "a"), ("x-22222", "b")], &[("x-22222", "a"), ("x-33333", "c")], false)]
    #[case::one_more(&[("a-1f3c9", "a")], &[("a-77b02", "a"), ("a-c0de5", "a")], false)]
    fn only_an_owned_object_may_change_its_hash(
        #[case] old: &[(&str, &str)],
        #[case] new: &[(&str, &str)],
        #[case] is_same: bool,
    ) {
        let stored = owned(old);
        assert_eq!(renamed_as(&stored, &owned(new)).iter().all(|object| stored.contains(object.id())), is_same);
    }
}
