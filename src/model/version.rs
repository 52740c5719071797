//! Kubernetes versions.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::ApplyMode;

/// A Kubernetes 1.x version: a minor such as `1.37`, or a full one such as `1.37.2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KubeVersion {
    pub minor: u16,
    pub patch: Option<u16>,
}

impl KubeVersion {
    /// The default: the newest that the tests run.
    pub const NEWEST: Self = Self::minor(37);

    pub const fn minor(minor: u16) -> Self {
        Self { minor, patch: None }
    }

    /// Before 1.22, server-side apply refuses manifests that were fine in their day.
    pub fn default_apply(self) -> ApplyMode {
        if self.minor >= 22 { ApplyMode::ServerSide } else { ApplyMode::ClientSide }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a Kubernetes version: write a minor such as 1.37, or a full version such as 1.37.2")]
pub struct BadVersion(String);

impl FromStr for KubeVersion {
    type Err = BadVersion;

    /// Also reads what servers report, such as `v1.30.3+k3s1`.
    fn from_str(text: &str) -> Result<Self, BadVersion> {
        let numbers = text.trim_start_matches('v').split(['+', '-']).next().unwrap_or_default();
        match numbers.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>().as_deref() {
            Ok(&[1, minor]) => Ok(Self::minor(minor)),
            Ok(&[1, minor, patch]) => Ok(Self { minor, patch: Some(patch) }),
            _ => Err(BadVersion(text.to_owned())),
        }
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

impl TryFrom<String> for KubeVersion {
    type Error = BadVersion;

    fn try_from(text: String) -> Result<Self, BadVersion> {
        text.parse()
    }
}

impl From<KubeVersion> for String {
    fn from(version: KubeVersion) -> Self {
        version.to_string()
    }
}

impl JsonSchema for KubeVersion {
    fn schema_name() -> Cow<'static, str> {
        "KubeVersion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "description": "A minor such as 1.37, or a full version such as 1.37.2."})
    }
}

/// A major version of Helm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u8")]
pub struct HelmMajor(u8);

impl HelmMajor {
    pub const NEWEST: Self = Self(4);
    pub const ALL: [Self; 2] = [Self(3), Self(4)];

    /// Helm 4 applies server-side, which old servers do badly.
    pub fn usual_for(kubernetes: KubeVersion) -> Self {
        if kubernetes.default_apply() == ApplyMode::ServerSide { Self::NEWEST } else { Self(3) }
    }
}

impl TryFrom<u8> for HelmMajor {
    type Error = &'static str;

    fn try_from(major: u8) -> Result<Self, Self::Error> {
        Some(Self(major)).filter(|major| Self::ALL.contains(major)).ok_or("the version of Helm is 3 or 4")
    }
}

impl FromStr for HelmMajor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0_u8).try_into()
    }
}

impl fmt::Display for HelmMajor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.30", Some("1.30"))]
    #[case("v1.34.3", Some("1.34.3"))]
    #[case("v1.30.3+k3s1", Some("1.30.3"))]
    #[case("2.0", None)]
    #[case("latest", None)]
    fn versions_are_read(#[case] text: &str, #[case] expected: Option<&str>) {
        assert_eq!(text.parse::<KubeVersion>().ok().map(String::from).as_deref(), expected);
    }
}
