//! Learning credentials from documents and texts, and taking them out of both.

use std::{collections::BTreeSet, env, fmt, ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    known::{Known, Worth},
    names::{Sign, sign},
    place::{Place, Role, assigned, is_object},
    spots::{is_certificate, spots, without_scheme},
};
use crate::model::{Object, ObjectId, Objects, diff::WITHHELD};

/// Clones share what is learnt.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Known>>);

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Redactor")
    }
}

impl Redactor {
    /// Knows the credentials among this program's arguments, and in the environment that its children get.
    pub fn of_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = env::vars_os().map(|(name, value)| (text(name), Value::from(text(value))));
        let variables: serde_json::Map<_, _> = variables.filter(|(name, _)| name != "PWD").collect();
        let redactor = Self::default();
        redactor.learn_json(&serde_json::json!({"args": Vec::from_iter(env::args_os().map(text)), "env": variables}));
        redactor
    }

    pub fn learn_json(&self, json: &Value) {
        self.0.lock().learn(json, Place::default());
    }

    pub fn learn_objects<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        let mut known = self.0.lock();
        // Helm's record of a release is large, and holds nothing that its objects and values do not.
        for object in objects.into_iter().filter(|object| object.json()["type"] != "helm.sh/release.v1") {
            if known.is_new(object) {
                known.learn(object.json(), Place::default());
                object.origin().iter().flat_map(|origin| &origin.files).for_each(|file| known.add_name(&file.name));
            }
        }
    }

    /// Learns from a file of any format, which may be one credential as a whole if its name says so.
    pub fn learn_file(&self, name: &str, text: &str) {
        let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
        self.0.lock().learn_text(text, sign(stem).filter(|_| !text.trim().contains(char::is_whitespace)));
    }

    /// Says that these are names, which are shown even if a credential is spelt alike.
    pub fn learn_names<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        let mut known = self.0.lock();
        names.into_iter().for_each(|name| known.add_name(name));
    }

    pub fn text(&self, text: &str) -> String {
        self.0.lock().without(text, Place::default())
    }

    /// The words of a command, before they are quoted.
    pub fn arguments(&self, words: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut json = serde_json::json!({"args": Vec::from_iter(words)});
        self.json(&mut json);
        serde_json::from_value(json["args"].take()).expect("words stay words")
    }

    /// Keys and types stay, and a Secret can still be applied. Returns what had a value redacted, as `object: key`.
    pub fn json(&self, json: &mut Value) -> BTreeSet<String> {
        let mut withheld = BTreeSet::new();
        self.0.lock().redact(json, Place::default(), ("the suite", ""), &mut withheld);
        withheld
    }

    pub fn objects(&self, objects: &Objects) -> Objects {
        // A definition is all schema, and dear to copy.
        let redacted = |object: &Object| match object.is("CustomResourceDefinition") {
            true => object.clone(),
            false => object.edited(|json| drop(self.json(json))),
        };
        objects.iter().map(redacted).collect()
    }

    /// A copy of all that a value stores, so that no field can be forgotten.
    pub fn copy<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        let mut json = serde_json::json!(value);
        self.json(&mut json);
        serde_json::from_value(json).expect("redaction changes no key, no type and none of the harness's own words")
    }

    /// Whether a stored text is this one with a value redacted that is shown now, since it is a name too.
    pub fn may_stand_for(&self, stored: &str, text: &str) -> bool {
        self.0.lock().may_stand_for(stored, text)
    }
}

fn scalar(json: &Value) -> Option<String> {
    json.as_str().map(str::to_owned).or_else(|| json.as_number().map(ToString::to_string))
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?).ok()
}

/// What may stay in a Secret.
fn is_harmless(text: &str) -> bool {
    let is_placeholder = |text: &str| matches!(text, "" | "{}" | WITHHELD);
    is_placeholder(text)
        || (text.len() <= 16 && decoded(text).is_some_and(|t| is_placeholder(&t)))
        || is_certificate(text)
}

impl Known {
    fn learn(&mut self, json: &Value, place: Place) {
        match json {
            _ if place.role == Role::Fixed => {}
            Value::Object(map) => {
                for (key, value) in map {
                    self.add_name(key);
                    self.learn(value, place.entry(map, key));
                }
            }
            Value::Array(items) => {
                let previous = [None].into_iter().chain(items.iter().map(Some));
                previous.zip(items).for_each(|(previous, item)| self.learn(item, place.item(previous, item)));
            }
            _ => {
                let Some(text) = scalar(json) else { return };
                match place.role {
                    Role::Name | Role::Selector => self.add_name(&text),
                    _ if place.is_said => {}
                    Role::Secret { .. } if is_harmless(&text) => {}
                    Role::Secret { is_encoded, sign, is_setting } => {
                        let plain = decoded(&text).filter(|_| is_encoded).unwrap_or(text);
                        let is_word = plain.len() <= 14 && plain.trim().chars().all(|c| c.is_ascii_lowercase());
                        let is_plain = sign.is_none() && (is_setting || is_word || !Sign::Strong.fits(&plain));
                        self.add_value(&plain, if is_plain { Worth::Setting } else { Worth::Secret });
                        self.learn_text(&plain, sign);
                    }
                    Role::Credential(sign) => self.learn_text(&text, Some(sign)),
                    Role::Argument => {
                        assigned(&text)
                            .into_iter()
                            .for_each(|(start, _)| self.add_value(&text[start..], Worth::Password));
                        self.learn_text(&text, None);
                    }
                    Role::Text | Role::Fixed => self.learn_text(&text, None),
                }
            }
        }
    }

    /// `whole` is the sign of the name that the text as a whole stands under.
    fn learn_text(&mut self, text: &str, whole: Option<Sign>) {
        let whole = whole.filter(|sign| sign.fits(text) && !is_certificate(text)).map(|_| without_scheme(text));
        for value in spots(text).into_iter().map(|(range, _)| &text[range]).chain(whole) {
            self.add_value(value, Worth::Password);
            let basic = decoded(value).filter(|pair| !pair.contains(char::is_control));
            basic
                .iter()
                .filter_map(|pair| pair.split_once(':'))
                .for_each(|(_, password)| self.add_value(password, Worth::Password));
        }
    }

    fn redact(&self, json: &mut Value, place: Place, (owner, key): (&str, &str), withheld: &mut BTreeSet<String>) {
        match json {
            _ if place.role == Role::Fixed => {}
            Value::Object(map) => {
                map.remove("kubectl.kubernetes.io/last-applied-configuration");
                let places: Vec<_> = map.keys().map(|key| place.entry(map, key)).collect();
                let variable = map.get("name").and_then(Value::as_str).map(str::to_owned);
                let named = is_object(map).then(|| ObjectId::of(json).to_string());
                for ((key, value), place) in json.as_object_mut().into_iter().flatten().zip(places) {
                    let key = variable.as_deref().filter(|_| key == "value").unwrap_or(key);
                    self.redact(value, place, (named.as_deref().unwrap_or(owner), key), withheld);
                }
            }
            Value::Array(items) => {
                for index in 0..items.len() {
                    let place = place.item(items[..index].last(), &items[index]);
                    self.redact(&mut items[index], place, (owner, key), withheld);
                }
            }
            _ => {
                let Some(text) = scalar(json) else { return };
                let redacted = match place.role {
                    Role::Secret { .. } if is_harmless(&text) => return,
                    Role::Secret { is_encoded, .. } => {
                        let stand_in = if key.starts_with(".docker") { "{}" } else { WITHHELD };
                        if is_encoded { BASE64_STANDARD.encode(stand_in) } else { stand_in.into() }
                    }
                    Role::Credential(sign) if self.is_credential(&text, sign) => WITHHELD.into(),
                    Role::Name | Role::Selector => return,
                    _ if json.is_number() => return,
                    _ => self.without(&text, place),
                };
                if redacted != text {
                    withheld.insert(format!("{owner}: {key}"));
                    *json = redacted.into();
                }
            }
        }
    }

    fn is_credential(&self, value: &str, sign: Sign) -> bool {
        sign.fits(value) && !is_certificate(value) && (sign == Sign::Strong || !self.is_name(value))
    }

    fn without(&self, text: &str, place: Place) -> String {
        let argument = if place.role == Role::Argument { assigned(text) } else { None };
        let told = spots(text).into_iter().chain(argument.map(|(start, sign)| (start..text.len(), sign)));
        let told = told.filter(|(range, sign)| self.is_credential(&text[range.clone()], *sign)).map(|(range, _)| range);
        let mut ranges: Vec<Range<usize>> = told.chain(self.find(text, place.is_in_object && !place.is_said)).collect();
        ranges.sort_by_key(|range| range.start);
        let (mut kept, mut from) = (String::new(), 0);
        for range in ranges {
            if range.start > from || from == 0 {
                kept.extend([&text[from..range.start], WITHHELD]);
            }
            from = from.max(range.end);
        }
        kept + &text[from..]
    }
}
