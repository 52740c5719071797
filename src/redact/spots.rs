//! Where in a text the credentials stand: those that their name gives away, and those that their shape does.

use std::{ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};

use super::names::{STEMS, Sign, sign};

/// No credential is longer, and one long line must not be searched again for each of its names.
const REACH: usize = 8192;

/// A name, and what joins it to its value. The first kind of joint is that of a container's `env`.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let joints = r#"[,\s]+\\?["']?value\\?["']?:[ \t]*|[ \t]*=[ \t]*|:[ \t]*|,[ \t]*|>|[ \t]+"#;
    Regex::new(&format!(r#"(?-u)([\w.-]*{STEMS}[\w.-]*)(\\?["'])?({joints})"#)).expect("a valid pattern")
});

/// In each, the one group is the credential.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$))",
        r"(LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*)",
        r"(?i-u:bearer) +([a-z]*[A-Z0-9._~+/=-][A-Za-z0-9._~+/=-]{6,})",
        // No word that follows it in a sentence is as long, or ends in a digit.
        r"(?i-u:bearer) +((?:[a-z]{16}|[a-z]{6,}[A-Z0-9])[A-Za-z0-9_=-]*)",
        r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r"((?:gh[pousr]_|hf_|glpat-|xox[abp]-|[rs]k_live_)[A-Za-z0-9-]{16,})",
        r"hooks\.slack\.com/services/([A-Za-z0-9/]+)",
        r"(?:PASSWORD|IDENTIFIED BY) '([^'\n]+)'",
        r#"mysql[^\n]*? -p["']?([^ \n"']+)"#,
        r#"://[^/ \n:@"]*:([^/ \n"]+)@"#,
        r#"://[^/ \n:@"]*:([0-9]*[A-Za-z][^ \n"@]*)@"#,
        r"://([A-Za-z0-9_-]{20,})@",
        r"[a-z]:([^/ \n:@]+)@tcp\(",
        r#"curl [^\n]*?(?:-u|--user)[ =]?["']?[^ \n:]+:([^ \n"']+)"#,
        r#"login [^\n]*?-p ["']?([^ \n"']+)"#,
        r#"--from-literal[ =]["']?[^ \n=]+=["']?([^ \n"']+)"#,
    ];
    Regex::new(&shapes.join("|")).expect("the shapes above are well formed")
});

/// They may overlap.
pub fn spots(text: &str) -> Vec<(Range<usize>, Sign)> {
    // Nothing shorter has both a name and a value.
    if text.len() < 5 {
        return Vec::new();
    }
    let may_be_secret = |found: &Captures<'_>| !found[0].starts_with("--from-literal") || text.contains("secret");
    let shaped =
        SHAPES.captures_iter(text).filter(may_be_secret).filter_map(|found| found.iter().skip(1).flatten().next());
    let shaped = shaped.filter(|found| !is_encoded_pem(found.as_str()) || is_encoded_key(found.as_str()));
    let named = NAMED.captures_iter(text).flat_map(|found| named(text, &found).into_iter().chain(listed(text, &found)));
    let all = shaped.map(|found| (found.range(), Sign::Strong)).chain(named);
    all.filter(|(range, sign)| sign.fits(&text[range.clone()])).collect()
}

fn is_encoded_pem(text: &str) -> bool {
    text.starts_with("LS0tLS1CRUdJTi")
}

fn is_encoded_key(text: &str) -> bool {
    let decoded = BASE64_STANDARD.decode(&text[..text.len() / 4 * 4]).unwrap_or_default();
    String::from_utf8_lossy(&decoded).contains("PRIVATE KEY")
}

/// Whether a value, plain or in base64, is certificates and nothing else. Those are public, and checks read them.
pub fn is_certificate(text: &str) -> bool {
    static CERTIFICATES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(\s*-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----)+\s*$")
            .expect("a valid pattern")
    });
    let decoded = || is_encoded_pem(text).then(|| BASE64_STANDARD.decode(text.trim()).ok()).flatten();
    (text.contains("-----BEGIN") && CERTIFICATES.is_match(text))
        || decoded().is_some_and(|pem| CERTIFICATES.is_match(&String::from_utf8_lossy(&pem)))
}

fn named(text: &str, found: &Captures<'_>) -> Option<(Range<usize>, Sign)> {
    let (name, is_quoted, joint) = (found.get(1)?, found.get(2).is_some(), &found[3]);
    let before = text[text.floor_char_boundary(name.start().saturating_sub(80))..name.start()].rsplit('\n').next()?;
    let is_in_query = before.ends_with(['?', '&']);
    let sign = sign(name.as_str()).or((is_in_query && name.as_str() == "key").then_some(Sign::Faint))?;
    let mut start = found.get(0)?.end();
    // The value of a block scalar is on the next line.
    if let Some(end) = ["|\n", "|-\n", ">\n", ">-\n"].iter().find_map(|mark| text[start..].strip_prefix(mark)) {
        start = text.len() - end.trim_start().len();
    }
    let rest = text[start..text.floor_char_boundary(start + REACH)].lines().next()?;
    let is_flag = name.as_str().starts_with('-');
    let begins_line = before.trim_matches([' ', '\t', '-', '#', '<', '>']).is_empty();
    let is_header = ["cookie", "authorization"].iter().any(|header| name.as_str().to_lowercase().ends_with(header));
    let opening = before.chars().next_back().filter(|c| !is_quoted && matches!(c, '"' | '\''));
    let until = |ends: &[char]| 0..rest.find(ends).unwrap_or(rest.len());
    let line = || 0..rest.find(" #").unwrap_or(rest.len());

    let value = match (joint.trim(), opening) {
        (_, _) if rest.starts_with(['{', '[', '|', '>', '=']) => return None,
        (">", _) if before.ends_with('<') => until(&['<']),
        (">", _) => return None,
        // As Redis and netrc have it. A plain word there is more likely that of a sentence.
        ("", _) if !is_flag && begins_line && sign == Sign::Strong && Sign::Faint.fits(rest) && !rest.contains(' ') => {
            line()
        }
        ("" | ",", _) if !is_flag || rest.trim_start_matches(['\\', '"', '\'']).starts_with('-') => return None,
        (",", _) => quoted(rest).filter(|_| is_quoted)?,
        ("", _) => quoted(rest).unwrap_or_else(|| word(rest)),
        ("=", _) if joint != "=" && !begins_line => return None,
        (":", _) if joint == ":" && !is_quoted && !is_header => return None,
        _ if quoted(rest).is_some() => quoted(rest)?,
        ("=", _) if is_in_query => until(&[' ', '&', '#', '"', '\'', '\\']),
        ("=" | ":", Some(quote)) => until(&[quote]),
        ("=", _) if joint == "=" => word(rest),
        ("=" | ":", _) if (begins_line && !is_quoted) || is_header => line(),
        (":", _) if !is_quoted && !before.trim_end().ends_with(['{', ',']) => return None,
        _ => until(&[',', '}']),
    };
    let written = rest[value.clone()].trim_end();
    let end = start + value.start + written.len();
    Some((end - without_scheme(written).len()..end, sign))
}

/// The items of a list of plain values, in YAML, JSON or TOML, under a name such as `api_keys`.
fn listed(text: &str, found: &Captures<'_>) -> Vec<(Range<usize>, Sign)> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:\[(?:[ \r\n]*(?:"[^"\n]*"|'[^'\n]*'|[^\]\[{}, \r\n]+)[ \r\n]*,?)+[ \r\n]*\](?:[,}\r"]| #|(?m:$))|(?:\r?\n[ ]*- [^ \n]+(?: #[^\n]*)?(?m:$))+)"#)
            .expect("a valid pattern")
    });
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""([^"\n]*)"|'([^'\n]*)'| #[^\n]*|- |\].*|([^\]\[, \r\n]+)"#).expect("a valid pattern")
    });
    let start = found.get_match().end();
    let is_listing = matches!(found[3].trim(), ":" | "=") && sign(&found[1]) == Some(Sign::Strong);
    let list = is_listing.then(|| LIST.find(&text[start..text.floor_char_boundary(start + REACH)])).flatten();
    let items = list.into_iter().flat_map(|list| ITEM.captures_iter(list.as_str()));
    let items = items.filter_map(|item| item.iter().skip(1).flatten().next());
    items.map(|item| (start + item.start()..start + item.end(), Sign::Strong)).collect()
}

/// The credential in the value of an `Authorization` header.
pub fn without_scheme(value: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme));
    value.split_once(' ').filter(|(first, _)| is_scheme(first)).map_or(value, |(_, rest)| rest)
}

/// What stands between the quotes that a text begins with.
fn quoted(text: &str) -> Option<Range<usize>> {
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let inside = &text[quote.len()..];
    let end = inside.match_indices(quote).map(|(at, _)| at).find(|&at| !inside[..at].ends_with('\\'));
    Some(quote.len()..quote.len() + end.unwrap_or(inside.len()))
}

/// A shell's word, up to the next assignment of a list such as `a=1;b=2`.
fn word(text: &str) -> Range<usize> {
    static END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?-u)[;,)]*(?:[\s"']|\\n|$)|[;,&][\w.-]+="#).expect("a valid pattern"));
    0..END.find(text).map_or(text.len(), |end| end.start())
}
