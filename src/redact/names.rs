//! Which names of variables, keys, flags and headers stand for a credential, and which values only refer to one.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::diff::WITHHELD;

/// Every name that [`sign`] takes holds one of these.
pub const STEMS: &str = "(?i:pass|pw|secret|token|key|auth|cred|cookie|sig|_pat)";

const ENDINGS: [&str; 8] = ["password", "passwords", "passwd", "passphrase", "pass", "apikey", "masterauth", "token"];
const WORDS: [&str; 4] = ["pw", "pwd", "cookie", "authorization"];
const WEAK_ENDINGS: [&str; 4] = ["secret", "secretkey", "accesskey", "privatekey"];
const FAINT_WORDS: [&str; 6] = ["auth", "credential", "credentials", "pat", "sig", "signature"];
/// A last word that says what of a password, or of anything else, a name is about.
const SETTINGS: &str = "address algorithm attempts audience backend bucket class claim database db dbname dir directory \
    domain driver enabled encoding encryption endpoint env environment expiration expiry field file format header \
    host hostname id interval issuer length level lifetime limit location method mode name namespace org path policy \
    port prefix project provider ref regex region registry required scheme schema scope seconds server size source store \
    strategy timeout ttl type user username version zone";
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
/// These make a name that of a switch, or of a token that is a unit of text.
const OF_OTHERS: [&str; 13] =
    ["bos", "disable", "enable", "eos", "max", "min", "no", "num", "pad", "per", "skip", "unk", "use"];
/// These make a secret or a key the name of one.
const OF_NAMES: [&str; 16] = [
    "annotation",
    "ca",
    "cache",
    "primary",
    "routing",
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
    /// Such as `secret`, which as often holds the name of a Secret.
    Weak,
    /// Such as `auth`, which more often holds a setting.
    Faint,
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
    let is_api_key = matches!(&*last, "key" | "keys") && is_after(&["api"]);
    let is_ending = ENDINGS.iter().any(|end| last.ends_with(end)) && !matches!(&*last, "bypass" | "compass");
    // A key with a prefix is an annotation's or a label's, and those name Secrets.
    let may_be_name = has(&OF_NAMES) || name.contains('/');
    match () {
        () if has(&OF_OTHERS) || matches!(name, "proxy_pass" | "fastcgi_pass" | "grpc_pass") => None,
        () if is_ending || is_api_key || WORDS.contains(&&*last) => Some(Sign::Strong),
        () if may_be_name => None,
        () if WEAK_ENDINGS.iter().any(|end| last.ends_with(end)) => Some(Sign::Weak),
        () if last == "key" && is_after(&KINDS_OF_KEY) => Some(Sign::Weak),
        () if last == "key" && is_variable && !has(&["password", "token"]) => Some(Sign::Faint),
        () if FAINT_WORDS.contains(&&*last) => Some(Sign::Faint),
        // Such as `DB_PASSWORD_STAGING`.
        () => (is_variable && has(&["password", "token", "secret"]) && !is_setting(name)).then_some(Sign::Faint),
    }
}

/// Whether a name is that of a user, a host, a mode or the like.
pub fn is_setting(name: &str) -> bool {
    words(name).last().is_some_and(|last| SETTINGS.split_whitespace().any(|setting| setting == last))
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
                r"\$[A-Z]+|\$[A-Z0-9]*_[A-Z0-9_]*|\$\d|\$[a-z_]+|\$[({].*|`.*|\{\{.*|%\w|\*+",
                r"(?:\.{1,2}|~|/[a-z][a-z0-9._-]*)(?:/[\w.-]*)+",
            ];
            Regex::new(&format!("(?s)^(?:{})$", forms.join("|").replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]")))
                .expect("a valid pattern")
        });
        let value = value.trim();
        let is_document = value.contains('\n') || value.starts_with(['{', '[']) || value.starts_with("http");
        let is_word = (value.len() < 8 || (self == Self::Faint && !value.chars().skip(1).any(char::is_uppercase)))
            && !value.contains(|c: char| c.is_ascii_digit());
        let is_name = value.chars().all(|c| c.is_ascii_lowercase() || c == '-')
            && ["-secret", "-secrets", "-creds", "-credentials", "-tls", "-auth"]
                .iter()
                .any(|end| value.ends_with(end));
        !value.starts_with(WITHHELD)
            && !REFERENCE.is_match(value)
            && (self == Self::Strong || !(is_word || is_name || is_document))
    }
}
