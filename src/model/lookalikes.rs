//! The object that a dangling reference was most likely meant for.

use super::{Key, Object, ObjectId, Objects};

/// A prefix, a suffix or a slip leaves the start or the end of a name alone. So a name is compared with only this many
/// on either side of it, in the order of their starts and in that of their ends.
const REACH: usize = 100;

/// Kind, namespace and the bytes of the name, forwards or backwards.
type Place<'a> = (&'a str, &'a str, Vec<u8>);

pub struct Lookalikes<'a> {
    objects: &'a Objects,
    orders: [Vec<(Place<'a>, &'a Object)>; 2],
}

impl<'a> Lookalikes<'a> {
    pub fn among(objects: &'a Objects) -> Self {
        let mut orders = [Vec::new(), Vec::new()];
        for object in objects.iter().filter(|object| object.is(&object.id().kind)) {
            orders.iter_mut().zip(places(object.id())).for_each(|(order, place)| order.push((place, object)));
        }
        orders.iter_mut().for_each(|order| order.sort_by(|a, b| a.0.cmp(&b.0)));
        Self { objects, orders }
    }

    /// A namesake in another namespace, or else a neighbour with a prefix, a suffix or a slip in its name.
    pub fn of(&self, missing: &ObjectId) -> Option<&'a Object> {
        let ObjectId { kind, namespace, name, .. } = missing;
        let is_other = |object: &&Object| object.id() != missing;
        let namesake = self.objects.with(Key::Named { kind, name }).filter(is_other).min_by_key(|object| object.id());
        namesake.or_else(|| {
            let near = self.orders.iter().zip(places(missing)).flat_map(|(order, own)| {
                let at = order.partition_point(|(place, _)| *place < own);
                &order[at.saturating_sub(REACH)..order.len().min(at + REACH)]
            });
            let neighbours =
                near.filter(|(place, _)| place.0 == kind && place.1 == namespace).map(|(_, object)| *object);
            neighbours.filter(|it| is_other(it) && are_alike(it.name(), name)).min_by_key(|object| object.id())
        })
    }
}

fn places(id: &ObjectId) -> [Place<'_>; 2] {
    [id.name.bytes().collect(), id.name.bytes().rev().collect()].map(|name| (&*id.kind, &*id.namespace, name))
}

fn are_alike(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    short.len() > 3
        && (long.starts_with(short)
            || long.ends_with(short)
            || (long.len() - short.len() <= 2 && strsim::osa_distance(short, long) <= 2))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::suffix("settings-old", Some("settings"))]
    #[case::prefix("a-shop-settings", Some("settings"))]
    #[case::slip_at_the_start("esttings", Some("settings"))]
    #[case::slip_at_the_end("settinsg", Some("settings"))]
    #[case::namesake("abroad", Some("abroad"))]
    #[case::alike_in_another_namespace("abroad-old", None)]
    #[case::unlike("prices", None)]
    fn a_name_is_found_among_thousands(#[case] missing: &str, #[case] meant: Option<&str>) {
        let map = |namespace: &str, name: &str| {
            Object::new(
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}}),
            )
        };
        let crowd = ('a'..='z').flat_map(|letter| (0..100).map(move |n| format!("{letter}-{n}-{letter}")));
        let mut objects: Objects = crowd.map(|name| map("shop", &name)).collect();
        objects.extend([map("shop", "settings"), map("store", "abroad")]);
        let found = Lookalikes::among(&objects).of(&ObjectId::core("ConfigMap", "shop", missing));
        assert_eq!(found.map(Object::name), meant);
    }
}
