//! Takes secrets out of JSON that is to be handed to others.

use std::{collections::BTreeSet, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::Regex;
use serde_json::Value;

use crate::{
    evidence::{Evidence, Redactor},
    model::{ObjectId, diff},
};

/// Keys and variables whose name says that they hold a credential.
static TELLING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(token|passw(or)?d|(api|secret|access|private)[-_]?key|client[-_]?secret|authorization)$")
        .expect("a valid pattern")
});

/// Fields of the evidence that hold what a program printed.
const FREE_TEXT: [&str; 8] = ["message", "output", "cause", "log", "logs", "observed", "body", "events"];

pub struct Censor {
    /// For free text, where even a short secret is taken out.
    thorough: Redactor,
    /// For objects, which must keep their meaning.
    careful: Redactor,
    /// What had a value withheld, for whoever runs it again.
    pub withheld: BTreeSet<String>,
}

impl Censor {
    pub fn of(evidence: &Evidence) -> Self {
        let thorough = Redactor::of(evidence);
        Self { careful: thorough.clone().distinctive(), thorough, withheld: BTreeSet::new() }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.thorough.text(&mut text);
        text
    }

    pub fn json(&mut self, json: &mut Value) {
        self.walk(json, "", "the suite");
    }

    fn walk(&mut self, json: &mut Value, key: &str, place: &str) {
        let named = json["metadata"]["name"].is_string().then(|| ObjectId::of(json).to_string());
        let place = named.as_deref().unwrap_or(place);
        if json["kind"] == "Secret" {
            self.secret(json, place);
        }
        match json {
            Value::String(text) if !is_certificate(text) && !is_placeholder(text) => {
                let before = text.clone();
                match key {
                    _ if TELLING_NAME.is_match(key)
                        && !text.is_empty()
                        && !text.starts_with(['$', '/'])
                        && !is_switch(text) =>
                    {
                        *text = diff::WITHHELD.into();
                    }
                    _ if FREE_TEXT.contains(&key) => self.thorough.text(text),
                    _ => self.careful.text(text),
                }
                self.withheld.extend((*text != before).then(|| format!("{place}: {key}")));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item, key, place)),
            Value::Object(map) => {
                map.remove("kubectl.kubernetes.io/last-applied-configuration");
                let variable = map.get("name").and_then(Value::as_str).map(str::to_owned);
                // Schemas are most of a large stack, and hold nothing of a cluster's.
                for (key, value) in map.iter_mut().filter(|(key, _)| *key != "openAPIV3Schema") {
                    self.walk(value, variable.as_deref().filter(|_| key == "value").unwrap_or(key), place);
                }
            }
            _ => {}
        }
    }

    /// Leaves a Secret that can still be applied. Certificates are public, and the checks read them.
    fn secret(&mut self, secret: &mut Value, place: &str) {
        for (section, is_encoded) in [("data", true), ("stringData", false)] {
            let entries = secret.get_mut(section).and_then(Value::as_object_mut).into_iter().flatten();
            for (key, value) in
                entries.filter(|(_, value)| !value.as_str().is_some_and(|text| text.is_empty() || is_certificate(text)))
            {
                let stand_in = if key.starts_with(".docker") { "{}" } else { diff::WITHHELD };
                *value = if is_encoded { BASE64_STANDARD.encode(stand_in) } else { stand_in.to_owned() }.into();
                self.withheld.insert(format!("{place}: {key}"));
            }
        }
    }
}

fn is_switch(text: &str) -> bool {
    matches!(text, "true" | "false")
}

fn is_placeholder(text: &str) -> bool {
    text == "{}"
        || (text.len() <= 16
            && BASE64_STANDARD.decode(text).is_ok_and(|plain| plain == diff::WITHHELD.as_bytes() || plain == b"{}"))
}

/// Whether a value, plain or in base64, is PEM certificates and nothing else.
fn is_certificate(text: &str) -> bool {
    static ONLY_CERTIFICATES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----)+\s*$")
            .expect("a valid pattern")
    });
    let decoded = || text.starts_with("LS0tLS1CRUdJTi").then(|| BASE64_STANDARD.decode(text.trim()).ok()).flatten();
    ONLY_CERTIFICATES.is_match(text)
        || decoded().is_some_and(|pem| ONLY_CERTIFICATES.is_match(&String::from_utf8_lossy(&pem)))
}
