//! `${name}` in a suite file.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

use crate::{manifest::InputError, model::SourceFile};

/// These are known only while a scenario runs.
const LATE: [&str; 2] = ["namespace", "gateway"];
/// Variables may be made of other variables, this deep and this long.
const MOST_ROUNDS: usize = 8;
const MOST_BYTES: usize = 1 << 20;

static WRITTEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$\{|\$\{([A-Za-z_][\w.-]*)\}").expect("a valid pattern"));
static MASKED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\u{e000}([^\u{e001}]*)\u{e001}").expect("a valid pattern"));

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
        if let Some(name) = names.iter().find(|name| !vars.contains_key(**name) && !LATE.contains(name)) {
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
    Ok(file.with_text(lines.collect::<Result<String, _>>()?))
}
