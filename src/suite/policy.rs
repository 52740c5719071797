//! What a suite says about its findings: which to waive, which to expect, and what its snapshots leave out.

use std::{fmt, path::PathBuf, str::FromStr};

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::Condition;
use crate::model::{Field, Finding, ObjectId, Source};

/// A finding that is known and accepted. It stays in the report, and no longer decides the verdict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The check, such as `port/fixed-node-port` or `port/*`.
    pub check: Pattern,
    /// The object at fault. Left out, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectPattern>,
    /// The waiver holds only in runs for which this CEL expression does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Condition>,
    /// The last day on which it holds, by UTC, such as 2027-03-31.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<jiff::civil::Date>,
    /// Why this is acceptable. Every report repeats it.
    #[serde(deserialize_with = "not_blank")]
    pub reason: String,
    /// Its line in the suite.
    #[serde(skip)]
    pub source: Option<Source>,
}

fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let reason = String::deserialize(deserializer)?;
    if reason.trim().is_empty() { Err(D::Error::custom("a waiver needs a reason")) } else { Ok(reason) }
}

impl Waiver {
    pub fn covers(&self, finding: &Finding) -> bool {
        self.check.matches(&finding.check)
            && self.object.as_ref().is_none_or(|pattern| finding.object.iter().any(|id| pattern.matches(id)))
    }
}

/// A finding that a reproduction is meant to show.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// The check that must report it, such as `port/privileged` or `port/*`.
    pub check: Pattern,
    /// The object at fault, or one that the finding involves. Left out, any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectPattern>,
    /// Text that the cluster's own words must contain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<String>,
}

impl Expectation {
    /// Whether the finding is of the right check and object, whatever the cluster said.
    pub fn concerns(&self, finding: &Finding) -> bool {
        let mut involved = finding.object.iter().chain(&finding.related);
        self.check.matches(&finding.check)
            && self.object.as_ref().is_none_or(|pattern| involved.any(|id| pattern.matches(id)))
    }

    pub fn is_met_by(&self, finding: &Finding) -> bool {
        let said = finding.observed.as_deref().unwrap_or_default().to_lowercase();
        self.concerns(finding) && self.observed.as_ref().is_none_or(|words| said.contains(&words.to_lowercase()))
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.check)?;
        self.object.iter().try_for_each(|object| write!(f, " on {object}"))?;
        self.observed.iter().try_for_each(|words| write!(f, " saying {words:?}"))
    }
}

/// Where the accepted state of the stack's resources is kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Snapshots {
    /// The folder, relative to the suite.
    pub dir: PathBuf,
    /// What varies between runs in ways that shakedown cannot know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore: Vec<Ignore>,
}

/// Objects or fields that snapshots leave out.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    /// The objects that the rule is for; `"*"` for all.
    pub object: ObjectPattern,
    /// The fields to leave out. With none, the whole object is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldPattern>,
}

/// Declares a type that is written as one string, and is made of globs.
macro_rules! written_as_text {
    ($name:ident, $description:literal) => {
        #[doc = $description]
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name {
            text: String,
            globs: Vec<GlobMatcher>,
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(pattern: $name) -> Self {
                pattern.text
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.text)
            }
        }
    };
}

written_as_text!(Pattern, "A check's id. Globs are allowed.");
written_as_text!(ObjectPattern, "`Kind`, `Kind/name` or `Kind/namespace/name`. Each part may be a glob.");
written_as_text!(FieldPattern, "A JSON pointer, such as `/spec/ports/*/name`. Each step may be a glob.");

fn glob(text: &str, any_case: bool) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(text).case_insensitive(any_case).build();
    Ok(glob.map_err(|error| format!("`{text}` is not a glob: {}", error.kind()))?.compile_matcher())
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.into(), globs: vec![glob(text, false)?] })
    }
}

impl Pattern {
    pub fn matches(&self, check: &str) -> bool {
        self.globs.iter().all(|glob| glob.is_match(check))
    }
}

impl FromStr for ObjectPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Findings print `Kind namespace/name`, and people paste that.
        let [kind, namespace, name] = match *text.split(['/', ' ']).collect::<Vec<_>>() {
            [kind] if !kind.is_empty() => [kind, "*", "*"],
            [kind, name] => [kind, "*", name],
            [kind, namespace, name] => [kind, namespace, name],
            _ => return Err(format!("`{text}` names no object: write Kind/name or Kind/namespace/name")),
        };
        Ok(Self { text: text.into(), globs: vec![glob(kind, true)?, glob(namespace, false)?, glob(name, false)?] })
    }
}

impl ObjectPattern {
    pub fn matches(&self, id: &ObjectId) -> bool {
        let [kind, namespace, name] = self.globs.as_slice() else { return false };
        (kind.is_match(&id.kind) || kind.is_match(format!("{}.{}", id.kind, id.group)))
            && namespace.is_match(&id.namespace)
            && name.is_match(&id.name)
    }
}

impl FromStr for FieldPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let steps = text.strip_prefix('/');
        let steps = steps.ok_or_else(|| format!("`{text}` is not a JSON pointer: write it like /spec/replicas"))?;
        let globs = steps.split('/').map(|step| glob(&Field::unescape(step), false));
        Ok(Self { text: text.into(), globs: globs.collect::<Result<_, _>>()? })
    }
}

impl FieldPattern {
    /// One glob for each key or index on the way to the field.
    pub fn steps(&self) -> &[GlobMatcher] {
        &self.globs
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    #[rstest]
    #[case("Deployment/gateway", true)]
    #[case("deployment/gate*", true)]
    #[case("Deployment.apps/mesh/gateway", true)]
    #[case("Deployment mesh/gateway", true)]
    #[case("*", true)]
    #[case("Deployment/mesh*", false)]
    #[case("Deployment/other/gateway", false)]
    #[case("Service/gateway", false)]
    fn objects_are_matched_part_by_part(#[case] pattern: &str, #[case] expected: bool) {
        let id = ObjectId::new("apps", "Deployment", "mesh", "gateway");
        assert_eq!(pattern.parse::<ObjectPattern>().unwrap().matches(&id), expected);
    }

    #[rstest]
    #[case(json!({"check": "port/*"}), "missing field `reason`")]
    #[case(json!({"check": "port/*", "reason": " "}), "needs a reason")]
    #[case(json!({"check": "port/[", "reason": "r"}), "is not a glob")]
    #[case(json!({"check": "*", "object": "a/b/c/d", "reason": "r"}), "names no object")]
    #[case(json!({"check": "*", "reason": "r", "until": "May"}), "unknown field `until`")]
    fn a_faulty_waiver_is_refused(#[case] waiver: Value, #[case] cause: &str) {
        let error = serde_json::from_value::<Waiver>(waiver).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
