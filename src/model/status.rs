//! Why the API server did not take a request. What only its words tell is read from them here, and nowhere else.

use std::{fmt, ops::Deref, sync::LazyLock};

use kube::core::response::{self, StatusCause, StatusDetails, reason};
use regex::Regex;
use serde::{Deserialize, Serialize};

/// A client finds this out from discovery, so Kubernetes has no reason for it.
const NO_KIND_MATCH: &str = "NoKindMatch";
const FIELD_MANAGER_CONFLICT: &str = "FieldManagerConflict";

/// Kubernetes' `Status` of a failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status(Box<response::Status>);

impl Status {
    pub fn new(code: u16, reason: &str, message: &str) -> Self {
        response::Status::failure(message, reason).with_code(code).boxed().into()
    }

    pub fn no_kind_match(kind: &str, api_version: &str) -> Self {
        Self::new(404, NO_KIND_MATCH, &format!("no matches for kind \"{kind}\" in version \"{api_version}\""))
    }

    /// As much as can be told from the message alone, which is all that kubectl prints.
    pub fn of_words(message: &str) -> Self {
        const REASONS: [(&str, u16, &str); 14] = [
            ("Apply failed with", 409, reason::CONFLICT),
            ("cannot be imported into the current release", 422, reason::INVALID),
            ("denied the request", 400, reason::UNKNOWN),
            ("no matches for kind", 404, NO_KIND_MATCH),
            ("is invalid", 422, reason::INVALID),
            ("is forbidden", 403, reason::FORBIDDEN),
            ("failed calling", 500, reason::INTERNAL_ERROR),
            ("conversion webhook for", 500, reason::INTERNAL_ERROR),
            ("Internal error occurred", 500, reason::INTERNAL_ERROR),
            ("the server is currently unable", 503, reason::SERVICE_UNAVAILABLE),
            ("already exists", 409, reason::ALREADY_EXISTS),
            ("the object has been modified", 409, reason::CONFLICT),
            ("not found", 404, reason::NOT_FOUND),
            ("could not find the requested resource", 404, reason::NOT_FOUND),
        ];
        static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
            let kinds = "Invalid value|Required value|Unsupported value|Duplicate value|Forbidden|Not found|Too long";
            Regex::new(&format!(r"([A-Za-z][\w.\[\]/-]*): ({kinds})")).expect("a valid pattern")
        });
        let known = REASONS.into_iter().find(|(words, ..)| message.contains(words));
        let (_, code, reason) = known.unwrap_or(("", 400, reason::BAD_REQUEST));
        let cause = |[field, message]: [&str; 2]| StatusCause {
            reason: String::new(),
            message: message.into(),
            field: field.into(),
        };
        let mut causes: Vec<_> = CAUSE.captures_iter(message).map(|found| cause(found.extract().1)).collect();
        for of_one in
            message.split_once("Apply failed with").into_iter().flat_map(|(_, all)| all.split(" with \"").skip(1))
        {
            let manager = format!("conflict with \"{}\"", of_one.split('"').next().unwrap_or_default());
            let conflict = |field| StatusCause { reason: FIELD_MANAGER_CONFLICT.into(), ..cause([field, &manager]) };
            causes.extend(of_one.split_whitespace().filter(|word| word.starts_with('.')).map(conflict));
        }
        let (name, group, kind, uid) = Default::default();
        let mut status = Self::new(code, reason, message);
        status.0.details = Some(StatusDetails { name, group, kind, uid, causes, retry_after_seconds: 0 });
        status
    }

    fn causes(&self) -> impl Iterator<Item = &StatusCause> {
        self.details.iter().flat_map(|details| &details.causes)
    }

    /// The paths of the fields that it blames, such as `spec.ports[0].name`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.causes().map(|cause| cause.field.as_str()).filter(|field| !field.is_empty())
    }

    /// Whether it blames a field whose path holds this name.
    pub fn blames(&self, name: &str) -> bool {
        self.fields().any(|field| field.contains(name))
    }

    pub fn lacks_required_field(&self) -> bool {
        self.causes().any(|cause| cause.reason == "FieldValueRequired")
    }

    pub fn is_kind_unknown(&self) -> bool {
        self.reason == NO_KIND_MATCH
    }

    /// Whether a server-side apply met fields of another manager.
    pub fn is_field_conflict(&self) -> bool {
        self.conflicts().next().is_some()
    }

    /// The other manager and the field of each such conflict.
    pub fn conflicts(&self) -> impl Iterator<Item = (&str, &str)> {
        let conflicts = self.causes().filter(|cause| cause.reason == FIELD_MANAGER_CONFLICT);
        conflicts.map(|cause| (cause.message.split('"').nth(1).unwrap_or_default(), cause.field.as_str()))
    }

    /// Whether it is the user who lacks a right, as opposed to admission turning an object down.
    pub fn is_denied_by_rbac(&self) -> bool {
        self.is_forbidden() && self.message.contains("is forbidden: User \"")
    }

    /// Whether a webhook could not be called, as opposed to the webhook saying no.
    pub fn is_failed_webhook_call(&self) -> bool {
        const SIGNS: [&str; 3] =
            ["failed calling webhook", "failed calling admission webhook", "conversion webhook for"];
        !self.message.contains("denied the request") && SIGNS.iter().any(|sign| self.message.contains(sign))
    }

    /// Whether it speaks of something that is not up yet, and not of the object.
    pub fn is_transient(&self) -> bool {
        let is_unserved = self.code == 404 && !self.is_kind_unknown();
        self.is_failed_webhook_call() || is_unserved || self.is_conflict() || matches!(self.code, 429 | 503 | 504)
    }
}

impl From<Box<response::Status>> for Status {
    fn from(status: Box<response::Status>) -> Self {
        Self(status)
    }
}

impl Deref for Status {
    type Target = response::Status;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"configmaps "a" already exists"#, "AlreadyExists", false)]
    #[case(r#"pods "a" is forbidden: serviceaccount "b" not found"#, "Forbidden", false)]
    #[case(r#"Internal error occurred: failed calling webhook "a": service "b" not found"#, "InternalError", true)]
    #[case(r#"admission webhook "a" denied the request: failed calling webhook"#, "", false)]
    fn kubectls_words_give_the_reason(#[case] words: &str, #[case] reason: &str, #[case] is_transient: bool) {
        let status = Status::of_words(words);
        assert_eq!((status.reason.as_str(), status.is_transient()), (reason, is_transient));
    }

    #[test]
    fn they_give_the_fields_too() {
        let status = Status::of_words(
            r#"Service "a" is invalid: [spec.ports[1].name: Required value, spec.type: Unsupported value]"#,
        );
        assert_eq!(Vec::from_iter(status.fields()), ["spec.ports[1].name", "spec.type"]);
    }
}
