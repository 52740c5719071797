//! From the API server's words to the field that they are about.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Field, Object, Status};

/// A path such as `spec.ports[0].nodePort` or `.spec.containers[name="a"].image`.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z][\w-]*(?:\.[\w-]+|\[[^\[\]\s]+\])*").expect("the pattern is valid"));
static STEP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([^\]]+)\]|[\w-]+").expect("the pattern is valid"));

/// The first field of the object that a refusal blames. It may be one that the object lacks.
pub fn of<'a>(object: &'a Object, status: &Status) -> Option<Field<'a>> {
    // A webhook's denial and a failure to decode have no causes.
    status.fields().find_map(|path| follow(object, path)).or_else(|| named_in(object, &status.message))
}

fn named_in<'a>(object: &'a Object, message: &str) -> Option<Field<'a>> {
    PATH.find_iter(message).find_map(|found| {
        let is_set_off = found.as_str().contains(['.', '[']) || message[found.end()..].starts_with(':');
        follow(object, found.as_str()).filter(|_| is_set_off)
    })
}

/// The field at a path, if the object has at least its first step.
pub fn follow<'a>(object: &'a Object, path: &str) -> Option<Field<'a>> {
    let mut field = object.at("");
    for (depth, step) in STEP.captures_iter(path).enumerate() {
        field = match step.get(1) {
            Some(inside) => subscript(&field, inside.as_str()),
            None => field.get(&step[0]),
        };
        if depth == 0 && !field.exists() {
            return None;
        }
    }
    Some(field)
}

/// Reads an index, a map's key, or the keys of a list's entry as in `port=80,protocol="TCP"`.
fn subscript<'a>(parent: &Field<'a>, inside: &str) -> Field<'a> {
    let keys: Vec<_> = inside.split(',').filter_map(|pair| pair.split_once('=')).collect();
    let has_keys = |item: &Field<'_>| {
        keys.iter().all(|(key, value)| item.get(key).value.to_string().as_str() == *value || !item.get(key).exists())
    };
    let item = match inside.parse() {
        Ok(index) => parent.items().nth(index),
        Err(_) => parent.items().find(has_keys),
    };
    item.unwrap_or_else(|| parent.get(inside))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(r#"Service "a.b" is invalid: spec.ports[1].port: Invalid value: 0"#, Some("/spec/ports/1/port"))]
    #[case(
        r#"typed patch (x/a; /v1, Kind=Service): .spec.ports[port=2,protocol="TCP"].x: no"#,
        Some("/spec/ports/1/x")
    )]
    #[case(r#"is invalid: [spec.selector: Required value, spec.ports: no]"#, Some("/spec/selector"))]
    #[case(r#"is invalid: data[a.conf]: Invalid value"#, Some("/data/a.conf"))]
    #[case(r#"webhook "a.example" denied the request: this kind of spec is bad"#, None)]
    fn a_path_is_found_among_the_words(#[case] message: &str, #[case] expected: Option<&str>) {
        let object = Object::new(json!({"kind": "Service", "data": {}, "spec": {"ports": [{"port": 1}, {"port": 2}]}}));
        assert_eq!(named_in(&object, message).map(|field| field.pointer).as_deref(), expected);
    }
}
