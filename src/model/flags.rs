//! What a container is told through its command, arguments and environment, in whichever spelling.

use std::collections::HashMap;

use super::Field;

/// No port, address or switch is longer. Without a limit, each variable could double the one before it.
const LONGEST_FILLED_IN: usize = 1024;

/// One option, such as `--webhook-port=9443`, `-webhookPort 9443` or `WEBHOOK_PORT=9443`.
#[derive(Clone, Debug)]
pub struct Flag<'a> {
    /// The words of its name, in lower case.
    pub words: Vec<String>,
    /// `None` for a bare switch. A value that is only known at run time keeps its `$(NAME)`.
    pub value: Option<String>,
    pub field: Field<'a>,
}

impl<'a> Flag<'a> {
    /// The options on a container's command line, shell scripts included, and then its variables.
    pub fn of(container: &Field<'a>) -> Vec<Self> {
        // A variable knows only the earlier ones, and the command line all of them.
        let (mut known, mut variables) = (HashMap::new(), Vec::new());
        for entry in container.get("env").items() {
            let (Some(name), Some(value)) = (entry.get("name").str(), entry.get("value").str()) else { continue };
            let value = expand(value, &known);
            known.insert(name, value.clone());
            variables.push(Self { words: words(name), value: Some(value), field: entry.get("value") });
        }
        let arguments = container.get("command").items().chain(container.get("args").items());
        let mut tokens = arguments
            .flat_map(|field| field.text().split_whitespace().map(move |token| (token, field.clone())))
            .peekable();
        let mut flags = Vec::new();
        while let Some((token, field)) = tokens.next() {
            let Some(option) = token.trim_start_matches(['"', '\'']).strip_prefix('-') else { continue };
            let is_value = |(next, _): &(&str, _)| !next.starts_with(['-', '\\', '&', '|', ';']);
            let (name, value, field) = match option.split_once('=') {
                Some((name, value)) => (name, Some(value), field),
                None => tokens.next_if(is_value).map_or((option, None, field), |(next, at)| (option, Some(next), at)),
            };
            let value = value.map(|value| expand(value.trim_matches(['"', '\'', ';']), &known));
            flags.push(Self { words: words(name), value, field });
        }
        flags.extend(variables);
        flags
    }

    /// A variable whose value is written elsewhere, as in a ConfigMap.
    pub fn variable(name: &str, field: Field<'a>) -> Self {
        Self { words: words(name), value: field.str().map(Into::into), field }
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has(word))
    }

    /// Its meaning as a switch, if it can be one.
    pub fn switch(&self) -> Option<bool> {
        match self.value.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("true" | "1" | "yes" | "on") => Some(true),
            Some("false" | "0" | "no" | "off") => Some(false),
            Some(_) => None,
        }
    }
}

/// Splits a name at punctuation and at the humps of camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        after_lower = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Fills in each `$(NAME)` that is known, once.
fn expand(text: &str, known: &HashMap<&str, String>) -> String {
    let mut parts = text.split("$(");
    let first = parts.next().unwrap_or_default();
    let filled = |part: &str| {
        let (name, rest) = part.split_once(')')?;
        known.get(name).filter(|value| value.len() <= LONGEST_FILLED_IN).map(|value| format!("{value}{rest}"))
    };
    parts.fold(first.into(), |all, part| all + &filled(part).unwrap_or_else(|| format!("$({part}")))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Object;

    #[rstest]
    #[case(json!({"args": ["--webhook-port=443"]}))]
    #[case(json!({"args": ["-webhookPort", "443"]}))]
    #[case(json!({"command": ["sh", "-c", "exec server -v \\\n --webhook.port '443' && true"]}))]
    #[case(json!({"env": [{"name": "WEBHOOK_PORT", "value": "443"}]}))]
    #[case(json!({"args": ["--webhook_port=$(P)"], "env": [{"name": "P", "value": "443"}]}))]
    fn every_spelling_reads_the_same(#[case] container: Value) {
        let container = Object::new(container);
        let flags = Flag::of(&container.at(""));
        let port = flags.iter().find(|flag| flag.words == ["webhook", "port"]).unwrap();
        assert_eq!(port.value.as_deref(), Some("443"));
    }

    #[test]
    fn a_variable_knows_only_earlier_ones_and_cannot_grow_for_ever() {
        let doubling =
            (1..60).map(|level| json!({"name": format!("A{level}"), "value": format!("$(A{})", level - 1).repeat(2)}));
        let env = Value::from_iter([json!({"name": "A0", "value": "x$(A1)"})].into_iter().chain(doubling));
        let container = Object::new(json!({"env": env}));
        let values = Vec::from_iter(Flag::of(&container.at("")).into_iter().filter_map(|flag| flag.value));
        assert_eq!(values[..2], ["x$(A1)", "x$(A1)x$(A1)"]);
        assert!(values.iter().all(|value| value.len() <= 2 * LONGEST_FILLED_IN));
    }
}
