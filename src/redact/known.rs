//! The values that were learnt, and finding them in a text however they are spelt.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::{OnceLock, Weak},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::model::{Object, diff::WITHHELD};

/// Shorter values cannot be told from ordinary text.
const SHORTEST: usize = 4;
/// From this length a value is redacted even inside a longer word.
const DISTINCTIVE: usize = 8;
/// A line of a longer value is a credential of its own from this length.
const SHORTEST_LINE: usize = 16;
const CUT: &str = "…";

/// The start of a long text. The mark at the cut lets a redactor find the start of a credential before it.
pub fn clip(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| [&text[..end], CUT].concat())
}

/// How far a value is searched for in objects, which must keep their meaning. In other text all are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// Not at all: a Secret holds it, and it is a user's name, a host or the like.
    Setting,
    /// If it is distinctive.
    Secret,
    /// As a whole word too, if it is short.
    Password,
}

#[derive(Default)]
pub struct Known {
    values: BTreeMap<String, Worth>,
    names: HashSet<String>,
    /// The objects that were learnt from, by their address. A run's are offered again with its evidence.
    read: HashMap<usize, Weak<dyn Any + Send + Sync>>,
    search: OnceLock<Search>,
}

struct Search {
    all_names: String,
    /// Sorted.
    spellings: Vec<String>,
    automaton: AhoCorasick,
}

fn automaton<'p>(patterns: impl IntoIterator<Item = &'p String>) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns).expect("inputs are far below its limits")
}

impl Known {
    /// Whether this is the first time that it is offered.
    pub fn is_new(&mut self, object: &Object) -> bool {
        let identity = object.identity();
        self.read.insert(identity.as_ptr().addr(), identity).is_none()
    }

    pub fn add_value(&mut self, value: &str, worth: Worth) {
        let lines =
            value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"));
        // The parts of a `Cookie` header.
        let parts = value.split("; ").filter(|_| !value.contains('\n')).filter_map(|part| part.split_once('='));
        let parts = parts.map(|(_, part)| part).filter(|part| part.len() >= DISTINCTIVE && !part.contains(' '));
        for value in [value.trim()].into_iter().chain(lines).chain(parts).filter(|value| value.len() >= SHORTEST) {
            if !value.contains(WITHHELD) && self.values.get(value).is_none_or(|known| *known < worth) {
                self.values.insert(value.into(), worth);
                self.search.take();
            }
        }
    }

    pub fn add_name(&mut self, name: &str) {
        if name.len() >= SHORTEST && !self.names.contains(name) {
            self.names.insert(name.into());
            self.search.take();
        }
    }

    fn search(&self) -> &Search {
        self.search.get_or_init(|| {
            let words = ["true", "false", "null", WITHHELD];
            let all_names = self.names.iter().map(String::as_str).chain(words).collect::<Vec<_>>().join("\0");
            let in_names = automaton(self.values.keys());
            let public: HashSet<_> =
                in_names.find_overlapping_iter(&all_names).map(|m| m.pattern().as_usize()).collect();
            let private = self.values.keys().enumerate().filter(|(index, _)| !public.contains(index));
            let spellings: BTreeSet<_> = private.flat_map(|(_, value)| spellings(value)).collect();
            Search { all_names, automaton: automaton(&spellings), spellings: spellings.into_iter().collect() }
        })
    }

    /// Whether a value is a name, as `namespace/name` too, or a part of one.
    pub fn is_name(&self, value: &str) -> bool {
        value.split('/').all(|part| self.search().all_names.contains(part))
    }

    /// They may overlap.
    pub fn find(&self, text: &str, is_in_object: bool) -> Vec<Range<usize>> {
        let search = self.search();
        if search.spellings.is_empty() {
            return Vec::new();
        }
        let in_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
        let is_word = |at: &Range<usize>| !text[..at.start].ends_with(in_word) && !text[at.end..].starts_with(in_word);
        let counts = |at: &Range<usize>| match self.values.get(&text[at.clone()]).filter(|_| is_in_object) {
            Some(Worth::Setting) => false,
            Some(Worth::Secret) => at.len() >= DISTINCTIVE,
            Some(Worth::Password) | None => at.len() >= DISTINCTIVE || is_word(at),
        };
        let whole = search.automaton.find_overlapping_iter(text).map(|found| found.range()).filter(counts);
        whole.chain(text.match_indices(CUT).filter_map(|(end, _)| search.cut_short(&text[..end]))).collect()
    }

    /// Whether a text is another with some learnt values redacted, whether those are names or not, or with a word
    /// redacted that stands where a token or a URL's password would.
    pub fn may_stand_for(&self, redacted: &str, text: &str) -> bool {
        let Some((head, rest)) = redacted.split_once(WITHHELD) else { return redacted == text };
        let Some(text) = text.strip_prefix(head) else { return false };
        let is_token = |c: char| c.is_ascii_alphanumeric() || "._~+/=-".contains(c);
        let in_place = match head.trim_end().to_lowercase() {
            head if head.ends_with("bearer") || head.ends_with("basic") => text.split(|c| !is_token(c)).next(),
            head if head.ends_with(':') && rest.starts_with('@') => text.split('@').next(),
            _ => None,
        };
        let values = self.values.keys().map(String::as_str).chain([WITHHELD]).chain(in_place);
        values.filter_map(|value| text.strip_prefix(value)).any(|text| self.may_stand_for(rest, text))
    }
}

impl Search {
    /// The longest end of a text with which a value begins.
    fn cut_short(&self, text: &str) -> Option<Range<usize>> {
        let starts = text.len().saturating_sub(1024)..=text.len().checked_sub(SHORTEST)?;
        let begins_one = |start: &usize| {
            let next = self.spellings.partition_point(|value| value.as_str() < &text[*start..]);
            self.spellings.get(next).is_some_and(|value| value.starts_with(&text[*start..]))
        };
        starts.filter(|&start| text.is_char_boundary(start)).find(begins_one).map(|start| start..text.len())
    }
}

/// Plain, in base64 with and without the newline that `echo` adds, and as JSON, a shell and a URL escape it.
fn spellings(value: &str) -> Vec<String> {
    let escaped = |text: &str| {
        let quoted = Value::from(text).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let go = escaped(value).replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e");
    let mut forms = vec![value.into(), BASE64_STANDARD.encode(value), BASE64_STANDARD.encode(format!("{value}\n"))];
    if !value.contains('\n') || value.len() < 200 {
        forms.extend([escaped(&escaped(value)), go, in_url.replace('+', "%20"), in_url]);
        forms.extend([r"'\''", r#"'"'"'"#, "''"].map(|quote| value.replace('\'', quote)));
    }
    // Within a longer text, such as `user:password`, base64 takes it in groups of three from any of three starts.
    for bytes in
        (0..3).filter_map(|start| value.as_bytes().get(start..)).filter(|b| (DISTINCTIVE..200).contains(&b.len()))
    {
        forms.push(BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]));
    }
    // A stage's title ends where a URL's query would begin.
    forms.extend(value.split_once('?').map(|(start, _)| start.to_owned()).filter(|start| !start.contains('/')));
    forms.push(escaped(value));
    forms.retain(|form| form.len() >= SHORTEST);
    forms
}
