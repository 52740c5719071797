//! What a container is told through its command, arguments and environment, in whichever spelling.

use super::Field;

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
        let variables: Vec<_> = (container.get("env").items())
            .filter_map(|entry| Some((entry.get("name").str()?, entry.get("value").str()?, entry.get("value"))))
            .collect();
        let expand = |text: &str| {
            let filled = |text: String, (name, value, _): &(&str, &str, _)| text.replace(&format!("$({name})"), value);
            if text.contains("$(") { variables.iter().fold(text.to_owned(), filled) } else { text.to_owned() }
        };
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
            let value = value.map(|value| expand(value.trim_matches(['"', '\'', ';'])));
            flags.push(Self { words: words(name), value, field });
        }
        let variable = |(name, value, field): &(&str, &str, Field<'a>)| Self {
            words: words(name),
            value: Some(expand(value)),
            field: field.clone(),
        };
        flags.extend(variables.iter().map(variable));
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
}
