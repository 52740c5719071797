//! Refusals that show a mistake in a `reject` step's own object, and not that the stack guards against it.

use crate::{client::ApiError, model::Object};

pub struct Slip {
    /// Completes "it is refused, but".
    pub why: &'static str,
    /// The server's words for it.
    words: &'static [&'static str],
}

const UNKNOWN_FIELD: Slip = Slip {
    why: "for a field that its kind does not have",
    words: &["not declared in schema", "unknown field", "strict decoding error"],
};
const WRONG_TYPE: Slip = Slip {
    why: "for a value of the wrong type",
    words: &["failed to create typed patch object", "cannot unmarshal", "expected ", "cannot be handled as"],
};
const BAD_NAME: Slip = Slip { why: "for its name", words: &["RFC 1123", "DNS-1123", "DNS-1035", "metadata.name"] };
const ABSENT: Slip =
    Slip { why: "because something is missing", words: &["not found", "no matches", "could not find"] };
const NO_RIGHT: Slip = Slip { why: "because this user may not write it", words: &["forbidden", "cannot "] };

pub fn slip(object: &Object, error: &ApiError) -> Option<Slip> {
    let said = error.to_string();
    let says = |words: &[&str]| words.iter().any(|words| said.contains(words));
    match () {
        () if said.contains("denied the request") || said.contains("denied request") => None,
        () if error.is_absent() => Some(ABSENT),
        () if error.is_forbidden() => Some(NO_RIGHT),
        () if says(UNKNOWN_FIELD.words) => Some(UNKNOWN_FIELD),
        // The types of a custom kind are the stack's own guard.
        () if object.id().is_built_in() && says(&WRONG_TYPE.words[..2]) => Some(WRONG_TYPE),
        () if said.contains("metadata.name: Invalid value") && says(&BAD_NAME.words[..3]) => Some(BAD_NAME),
        () => None,
    }
}

impl Slip {
    /// Whether a step's `message` asks for just this. A field's name alone is found in the words on its misspelling too.
    pub fn is_meant_by(&self, message: &str) -> bool {
        self.words
            .iter()
            .any(|words| message.contains(words.trim()) || (message.contains(' ') && words.contains(message)))
    }
}
