//! `${name}` in a suite file.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::{
    manifest::InputError,
    model::{Field, SourceFile},
};

/// These are known only while a scenario runs.
const LATE: [&str; 2] = ["namespace", "gateway"];
/// So are the keys of these maps, which go in as values and never as YAML.
const LATE_MAPS: [&str; 2] = ["params.", "saved."];
/// Variables may be made of other variables, this deep and this long.
const MOST_ROUNDS: usize = 8;
const MOST_BYTES: usize = 1 << 20;

static WRITTEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$\{|\$\{([A-Za-z_][\w.-]*)\}").expect("a valid pattern"));
static MASKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\u{e000}([^\u{e001}]*)\u{e001}").expect("a valid pattern"));

/// As it stands in a step, or as [`substitute`] leaves it in a file.
static LATE_KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?:\\$\\{|\u{e002})(params|saved)\\.([\\w.-]*)[}\u{e003}]").expect("a valid pattern"));

/// Swaps the braces for private-use characters, so that `[${dir}/a.yaml]` is valid YAML, and so that
/// a value goes in after parsing and can never add keys of its own.
pub fn mask(file: &SourceFile) -> SourceFile {
    let masked = WRITTEN.replace_all(&file.text, |found: &Captures<'_>| match found.get(1) {
        Some(name) => format!("\u{e000}{}\u{e001}", name.as_str()),
        None => "${".into(),
    });
    file.with_text(masked)
}

/// Fills the variables into one masked scalar.
pub fn fill<'t>(text: &'t str, vars: &BTreeMap<String, String>) -> Result<Cow<'t, str>, String> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MOST_ROUNDS {
        let names: Vec<&str> = MASKED.captures_iter(&text).map(|found| found.extract::<1>().1[0]).collect();
        if names.is_empty() {
            return Ok(text);
        }
        let is_late = |name: &str| LATE.contains(&name) || LATE_MAPS.iter().any(|map| name.starts_with(map));
        if let Some(name) = names.iter().find(|name| !vars.contains_key(**name) && !is_late(name)) {
            return Err(format!(
                "unknown variable `{name}`: add it to `vars`, or write `$${{{name}}}` to keep it as it is"
            ));
        }
        if names.iter().filter_map(|name| vars.get(*name)).map(String::len).sum::<usize>() > MOST_BYTES {
            break;
        }
        let value =
            |found: &Captures<'_>| vars.get(&found[1]).cloned().unwrap_or_else(|| format!("${{{}}}", &found[1]));
        text = Cow::Owned(MASKED.replace_all(&text, value).into_owned());
    }
    Err("variables refer to each other without end".into())
}

/// Fills the variables into a whole file's text, for a step that asks for it.
pub fn substitute(file: &SourceFile, vars: &BTreeMap<String, String>) -> Result<SourceFile, InputError> {
    let masked = mask(file);
    let lines = masked
        .text
        .split_inclusive('\n')
        .zip(1..)
        .map(|(line, number)| fill(line, vars).map_err(|cause| InputError::new(&file.name, cause).line(number)));
    Ok(file.with_text(LATE_KEY.replace_all(&lines.collect::<Result<String, _>>()?, "\u{e002}$1.$2\u{e003}")))
}

/// A key that its map lacks.
pub struct Unknown {
    /// Such as `params.size`.
    pub name: String,
    pub pointer: String,
}

/// The keys of `saved` that a text asks for.
pub(super) fn saved_in(text: &str) -> impl Iterator<Item = String> {
    LATE_KEY.captures_iter(text).filter(|found| &found[1] == "saved").map(|found| found[2].to_owned())
}

/// Fills in the keys of those of `params` and `saved` that `scope` has. One that stands alone keeps its type.
pub fn fill_late(value: &mut Value, scope: &Value) -> Result<(), Unknown> {
    let inside = |key: &str, unknown: Unknown| Unknown {
        pointer: format!("/{}{}", Field::escape(key), unknown.pointer),
        ..unknown
    };
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(at, item)| fill_late(item, scope).map_err(|it| inside(&at.to_string(), it))),
        Value::Object(map) => std::mem::take(map).into_iter().try_for_each(|(key, mut item)| {
            let filled = fill_late(&mut item, scope).and_then(|()| fill_late_text(&key, scope));
            map.insert(filled.map_err(|it| inside(&key, it))?, item);
            Ok(())
        }),
        Value::String(text) => {
            let whole = LATE_KEY.captures(text).filter(|found| found[0].len() == text.len());
            *value = match whole.and_then(|found| scope[&found[1]].get(&found[2])) {
                Some(whole) => whole.clone(),
                None => fill_late_text(text, scope)?.into(),
            };
            Ok(())
        }
        _ => Ok(()),
    }
}

fn fill_late_text(text: &str, scope: &Value) -> Result<String, Unknown> {
    let mut unknown = None;
    let filled =
        LATE_KEY.replace_all(text, |found: &Captures<'_>| match scope.get(&found[1]).map(|map| map.get(&found[2])) {
            Some(Some(Value::String(text))) => text.clone(),
            Some(Some(other)) => other.to_string(),
            Some(None) => unknown.insert(format!("{}.{}", &found[1], &found[2])).clone(),
            None => found[0].to_owned(),
        });
    unknown.map_or(Ok(filled.into_owned()), |name| Err(Unknown { name, pointer: String::new() }))
}
