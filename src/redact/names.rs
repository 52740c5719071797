//! Which names of variables, keys, flags and headers stand for a credential, and which values only refer to one.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::diff::WITHHELD;

/// Every name that [`sign`] takes holds one of these.
pub const STEMS: &str = "(?i:pass|pw|secret|token|key|auth|cred|cookie|sig)";

const ENDINGS: [&str; 5] = ["password", "passwd", "passphrase", "apikey", "token"];
const WORDS: [&str; 5] = ["pass", "pw", "pwd", "cookie", "authorization"];
const WEAK_ENDINGS: [&str; 4] = ["secret", "secretkey", "accesskey", "privatekey"];
const WEAK_WORDS: [&str; 5] = ["auth", "credential", "credentials", "sig", "signature"];
const KINDS_OF_KEY: [&str; 13] = [
    "access",
    "account",
    "auth",
    "client",
    "encryption",
    "hmac",
    "license",
    "master",
    "private",
    "secret",
    "session",
    "signing",
    "subscription",
];
/// These may follow the word that tells.
const TAILS: [&str; 9] = ["", "b", "base", "current", "hash", "new", "old", "prod", "value"];
/// These make a token a unit of text.
const OF_TEXT: [&str; 8] = ["bos", "eos", "max", "min", "num", "pad", "per", "unk"];
/// These make a secret or a key the name of one.
const OF_NAMES: [&str; 13] = [
    "annotation",
    "ca",
    "cert",
    "config",
    "existing",
    "from",
    "label",
    "partition",
    "public",
    "pull",
    "ref",
    "tls",
    "topology",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// Such as `password`.
    Strong,
    /// Such as `secret`, which as often holds the name of a Secret, or the name of a method.
    Weak,
}

pub fn sign(name: &str) -> Option<Sign> {
    static HAS_STEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?-u){STEMS}")).expect("a valid pattern"));
    if !HAS_STEM.is_match(name) {
        return None;
    }
    let mut words = words(name);
    while words.pop_if(|word| TAILS.contains(&word.as_str())).is_some() {}
    let last = words.pop()?;
    let has = |these: &[&str]| words.iter().any(|word| these.contains(&word.as_str()));
    let is_after = |these: &[&str]| words.last().is_some_and(|word| these.contains(&word.as_str()));
    let is_variable = !words.is_empty() && (!name.contains(char::is_lowercase) || has(&["x"]));
    if ENDINGS.iter().any(|end| last.ends_with(end)) || WORDS.contains(&&*last) || (last == "key" && is_after(&["api"]))
    {
        return (!has(&OF_TEXT)).then_some(Sign::Strong);
    }
    let is_weak = WEAK_ENDINGS.iter().any(|end| last.ends_with(end))
        || WEAK_WORDS.contains(&&*last)
        || (last == "key" && (is_variable || is_after(&KINDS_OF_KEY)));
    // A key with a prefix is an annotation's or a label's, and those name Secrets.
    (is_weak && !has(&OF_NAMES) && !name.contains('/')).then_some(Sign::Weak)
}

/// In lower case and without digits: `dbPassword2` and `DB_PASSWORD` are alike.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (vec![String::new()], ' ');
    for c in name.chars() {
        if !c.is_alphabetic() || (c.is_uppercase() && previous.is_lowercase()) {
            words.push(String::new());
        }
        words.last_mut().into_iter().filter(|_| c.is_alphabetic()).for_each(|word| word.extend(c.to_lowercase()));
        previous = c;
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Sign {
    /// Whether a value under such a name is the credential itself: no switch, variable, path or Secret's name.
    pub fn fits(self, value: &str) -> bool {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            let forms = [
                r"(?i:true|false|yes|no|on|off|null|none|enabled|disabled|\d{0,3}|~)",
                r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\$[({].*|`.*|\{\{.*|%\w|\*+",
                r"(?:\.{1,2}|~|/[a-z][a-z0-9._-]*)(?:/[\w.-]*)+",
            ];
            Regex::new(&format!("(?s)^(?:{})$", forms.join("|").replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]")))
                .expect("a valid pattern")
        });
        let value = value.trim();
        let is_word = value.len() < 8 && !value.contains(|c: char| c.is_ascii_digit());
        let is_name = value.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && ["-secret", "-secrets", "-creds", "-credentials", "-tls", "-auth"]
                .iter()
                .any(|end| value.ends_with(end));
        !value.starts_with(WITHHELD) && !REFERENCE.is_match(value) && (self == Self::Strong || !(is_word || is_name))
    }
}
