//! Field-level differences between two JSON values.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Field, Object};

/// What stands in place of a Secret's value.
pub const WITHHELD: &str = "<withheld>";

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// A JSON pointer: into the later value, or for a removed field into the earlier one.
    pub path: String,
    /// `None` if the field was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// `None` if the field was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The path with list items named by their keys, as in `spec.containers[name=web].image`, where any has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) named: Option<String>,
}

/// The fields that differ. Empty exactly when the values are equal.
pub fn between(before: &Value, after: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    walk(String::new(), Some(before), Some(after), &mut changes);
    changes
}

/// The same, with list items named for a reader.
pub fn named_between(before: &Value, after: &Value) -> Vec<Change> {
    let name = |mut change: Change| {
        let named = change.spelled(if change.after.is_some() { after } else { before });
        change.named = Some(named).filter(|named| *named != change.field());
        change
    };
    between(before, after).into_iter().map(name).collect()
}

/// What differs in two states of one object, less status and bookkeeping, with a Secret's values redacted.
pub fn of_content(before: &Object, after: &Object) -> Vec<Change> {
    const BOOKKEEPING: [&str; 8] = [
        "/status",
        "/metadata/managedFields",
        "/metadata/resourceVersion",
        "/metadata/generation",
        "/metadata/uid",
        "/metadata/creationTimestamp",
        "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
        "/metadata/annotations/deployment.kubernetes.io~1revision",
    ];
    if before.json() == after.json() {
        return Vec::new();
    }
    let content = |object: &Object| {
        let mut json = object.json().clone();
        BOOKKEEPING.iter().for_each(|pointer| remove(&mut json, pointer));
        if json["metadata"]["annotations"].as_object().is_some_and(|annotations| annotations.is_empty()) {
            remove(&mut json, "/metadata/annotations");
        }
        json
    };
    of_object(after, between(&content(before), &content(after)))
}

/// Changes as they are kept apart from their object, where nothing would tell any more that they are a Secret's.
pub fn of_object(object: &Object, mut changes: Vec<Change>) -> Vec<Change> {
    if object.is("Secret") {
        for change in changes.iter_mut().filter(|change| change.is_under("/data") || change.is_under("/stringData")) {
            [&mut change.before, &mut change.after].into_iter().flatten().for_each(|value| *value = WITHHELD.into());
        }
    }
    changes
}

/// Removes the entry of a map at a JSON pointer, if it is there.
pub fn remove(json: &mut Value, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/')
        && let Some(Value::Object(map)) = json.pointer_mut(parent)
    {
        map.remove(&Field::unescape(key));
    }
}

fn walk(path: String, before: Option<&Value>, after: Option<&Value>, changes: &mut Vec<Change>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(before)), Some(Value::Object(after))) => {
            for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
                walk(format!("{path}/{}", Field::escape(key)), before.get(key), after.get(key), changes);
            }
        }
        (Some(Value::Array(before)), Some(Value::Array(after))) => {
            // Lining up the equal ends keeps one inserted item from showing as a change to all that follow.
            let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
            let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
            let (before, after) = (&before[..before.len() - tail], &after[..after.len() - tail]);
            for index in head..before.len().max(after.len()) {
                walk(format!("{path}/{index}"), before.get(index), after.get(index), changes);
            }
        }
        _ => changes.push(Change { path, before: before.cloned(), after: after.cloned(), named: None }),
    }
}

impl Change {
    /// Whether the change is at this pointer or inside it.
    pub(crate) fn is_under(&self, pointer: &str) -> bool {
        self.path.strip_prefix(pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The path as people write it: `spec.ports[0].name`.
    pub fn field(&self) -> String {
        self.spelled(&Value::Null)
    }

    /// With the keys that list items have in `value`.
    fn spelled(&self, mut value: &Value) -> String {
        const KEYS: [&str; 6] = ["name", "type", "mountPath", "containerPort", "port", "key"];
        let mut field = String::new();
        for step in self.path.split('/').skip(1).map(Field::unescape) {
            let (list, index) = (value.as_array(), step.parse::<usize>().ok());
            value = list.zip(index).map_or(&value[&step], |(_, index)| &value[index]);
            let is_key = |key: &&str| {
                list.is_some_and(|list| {
                    !value[key].is_null() && list.iter().filter(|item| item[key] == value[key]).count() == 1
                })
            };
            match step {
                _ if let Some(key) = KEYS.into_iter().find(is_key) => {
                    field += &format!(
                        "[{key}={}]",
                        value[key].as_str().map_or_else(|| value[key].to_string(), str::to_owned)
                    );
                }
                _ if index.is_some() => field += &format!("[{step}]"),
                _ if step.contains(['.', '/']) => field += &format!("[{step:?}]"),
                _ if field.is_empty() => field = step,
                _ => field += &format!(".{step}"),
            }
        }
        field
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brief = |value: &Option<Value>| match value.as_ref().map(Value::to_string) {
            None => "(absent)".to_owned(),
            Some(text) if text.chars().count() > 80 => text.chars().take(79).chain(['…']).collect(),
            Some(text) => text,
        };
        let field = self.named.clone().unwrap_or_else(|| self.field());
        let is_long = |text: &str| text.len() > 78 || text.contains('\n');
        match (&self.before, &self.after) {
            (Some(Value::String(before)), Some(Value::String(after))) if is_long(before) || is_long(after) => {
                let (line, parts) = changed_parts(before, after);
                let [before, after] = parts.map(|part| brief(&Some(part.into())));
                write!(
                    f,
                    "{field}{}: {before} -> {after}",
                    line.map(|line| format!(", line {line}")).unwrap_or_default()
                )
            }
            _ => write!(f, "{field}: {} -> {}", brief(&self.before), brief(&self.after)),
        }
    }
}

/// Of two long texts, the first line that differs if they have lines, and what each has that the other has not.
fn changed_parts(before: &str, after: &str) -> (Option<usize>, [String; 2]) {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split('\n')));
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let only = |these: &[&str], those: &[&str]| {
        let those: BTreeSet<_> = those[head..].iter().collect();
        Vec::from_iter(these[head..].iter().filter(|line| !those.contains(line)).map(|line| line.trim())).join("\n")
    };
    let mut parts = [only(&old, &new), only(&new, &old)];
    // Only their order, their number or their indentation differs.
    if parts[0] == parts[1] {
        parts = [&old, &new].map(|lines| lines.get(head).copied().unwrap_or_default().to_owned());
    }
    let same: String = parts[0].chars().zip(parts[1].chars()).take_while(|(a, b)| a == b).map(|(a, _)| a).collect();
    let start = same.char_indices().rev().nth(30).map_or(0, |(at, _)| at);
    let parts = parts.map(|part| {
        if start == 0 || part.len() <= 78 && same.len() <= 48 { part } else { format!("…{}", &part[start..]) }
    });
    ((old.len() > 1 || new.len() > 1).then_some(head + 1), parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(changes: Vec<Change>) -> Vec<String> {
        changes.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn an_inserted_item_is_one_change() {
        let changes = between(&json!({"a": {"x/y": [1, 3, 4]}}), &json!({"a": {"x/y": [1, 2, 3, 4]}}));
        assert_eq!(shown(changes), [r#"a["x/y"][1]: (absent) -> 2"#]);
    }

    #[test]
    fn a_long_text_shows_where_it_changed_and_an_item_its_key() {
        let pod = |size: u32| {
            let file = format!("{}size: {size}\nend: true\n", "# a comment\n".repeat(20));
            json!({"env": [{"name": "A"}, {"name": "FILE", "value": file}], "line": format!("{} --size={size}", "x".repeat(99))})
        };
        let line = format!(r#"line: "…{0} --size=1" -> "…{0} --size=2""#, "x".repeat(23));
        assert_eq!(
            shown(named_between(&pod(1), &pod(2))),
            [r#"env[name=FILE].value, line 21: "size: 1" -> "size: 2""#, &line]
        );
    }

    #[test]
    fn a_changed_secret_shows_its_key_and_not_its_value() {
        let secret = |value: &str, version: &str| {
            let metadata = json!({"name": "s", "resourceVersion": version});
            Object::new(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"pin": value}}))
        };
        let changes = of_content(&secret("MQ==", "1"), &secret("Mg==", "2"));
        assert_eq!(shown(changes), [r#"data.pin: "<withheld>" -> "<withheld>""#]);
    }
}
