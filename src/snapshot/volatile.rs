//! Values that a cluster draws afresh, found by their shape wherever they were copied to.

use std::{collections::BTreeSet, net::Ipv4Addr, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::model::{Object, Objects};

/// How many random characters the API server adds to a `generateName`.
const SUFFIX: usize = 5;

/// Each group is named as its placeholder is.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"(?<certificate>-----BEGIN CERTIFICATE[A-Z ]*-----[^-]*-----END [A-Z ]+-----|LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*)",
        r"(?<uid>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
        r"(?<time>[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})?)",
        r"(?<address>[0-9]+(?:\.[0-9]+){3,}(?:/[0-9]{1,2}(?-u:\b))?)",
    ];
    Regex::new(&shapes.join("|")).expect("the shapes above are well formed")
});

/// What one cluster has drawn.
pub(super) struct Volatile<'a> {
    generated_names: Vec<&'a str>,
    cluster_ips: BTreeSet<&'a str>,
}

impl<'a> Volatile<'a> {
    pub fn of(resources: &'a Objects) -> Self {
        let live_services = resources.of_kind("Service").filter(|service| !service.uid().is_empty());
        Self {
            generated_names: resources.iter().filter(|object| has_generated_name(object)).map(Object::name).collect(),
            cluster_ips: live_services.map(|service| service.at("/spec/clusterIP").text()).collect(),
        }
    }

    /// Replaces each such value by a placeholder, except where the user wrote just that.
    pub fn mask(&self, json: &mut Value, written: &Value) {
        match json {
            _ if json == written => {}
            Value::String(text) => self.mask_text(text),
            Value::Array(items) => items.iter_mut().enumerate().for_each(|(at, item)| self.mask(item, &written[at])),
            Value::Object(map) => {
                for (key, value) in map.iter_mut().filter(|(key, value)| **value != written[key.as_str()]) {
                    match key.as_str() {
                        "caBundle" if value.is_string() => *value = "<certificate>".into(),
                        // Charts put the sum of their Secrets here, to restart pods when one changes.
                        key if key.starts_with("checksum/") && value.is_string() => *value = "<checksum>".into(),
                        // Whether these were allocated has been decided from better evidence than their shape.
                        "clusterIP" | "clusterIPs" => {}
                        _ => self.mask(value, &written[key.as_str()]),
                    }
                }
            }
            _ => {}
        }
    }

    fn mask_text(&self, text: &mut String) {
        for name in &self.generated_names {
            if text.contains(name) {
                *text = text.replace(name, &format!("{}<generated>", &name[..name.len() - SUFFIX]));
            }
        }
        if SHAPES.is_match(text) {
            *text = SHAPES.replace_all(text, |found: &Captures<'_>| self.placeholder(found)).into_owned();
        }
    }

    fn placeholder(&self, found: &Captures<'_>) -> String {
        let text = &found[0];
        let is_allocated = self.cluster_ips.contains(text) || text.parse().is_ok_and(|ip: Ipv4Addr| ip.is_private());
        match SHAPES.capture_names().flatten().find(|name| found.name(name).is_some()) {
            Some(name) if name != "address" || is_allocated => format!("<{name}>"),
            _ => text.to_owned(),
        }
    }
}

fn has_generated_name(object: &Object) -> bool {
    let name = object.name();
    let Some((stem, suffix)) = name.len().checked_sub(SUFFIX).and_then(|at| name.split_at_checked(at)) else {
        return false;
    };
    // The server cuts a long prefix short.
    !stem.is_empty()
        && object.at("/metadata/generateName").text().starts_with(stem)
        && suffix.chars().all(|c| c.is_ascii_alphanumeric())
}
