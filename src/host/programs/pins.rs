//! The conda-forge packages that are known to work, with their SHA-256 sums.

use std::{env, path::PathBuf};

use rattler_conda_types::{Channel, ChannelConfig};

use super::{
    archive::Format,
    makers::mirrored,
    store::{Download, Sum},
};
use crate::model::KubeVersion;

pub(super) const SERVER: &str = "kubernetes-server";
pub(super) const NODE: &str = "kubernetes-node";
pub(super) const CLIENT: &str = "kubernetes-client";

/// As `sha256sum` prints them, newest first. conda-forge builds the servers for no other platform.
const PINS: &str =
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) { include_str!("linux-64.sha256") } else { "" };

#[derive(Clone, Copy, Debug)]
pub(super) struct Pin {
    sha256: &'static str,
    file: &'static str,
    pub version: &'static str,
}

impl Pin {
    /// The pins of one package, newest first.
    pub fn of(package: &str) -> impl Iterator<Item = Self> {
        PINS.lines().filter_map(move |line| {
            let (sha256, file) = line.split_once("  ")?;
            let (name, version) = file.rsplit_once('-')?.0.rsplit_once('-')?;
            (name == package).then_some(Self { sha256, file, version })
        })
    }

    /// The newest pin of a Kubernetes package that is the version asked for, and its full version.
    pub fn matching(package: &str, asked: KubeVersion) -> Option<(Self, KubeVersion)> {
        Self::of(package).filter_map(|pin| Some((pin, pin.version.parse().ok()?))).find(|(_, has)| fits(asked, *has))
    }

    /// `CONDA_CHANNEL_ALIAS` names a mirror of these alone, as it does for conda itself.
    pub fn download(self) -> Download {
        let mut config = ChannelConfig::default_with_root_dir(PathBuf::new());
        let alias = env::var("CONDA_CHANNEL_ALIAS").unwrap_or_else(|_| mirrored(config.channel_alias.as_str()));
        if let Ok(alias) = alias.parse() {
            config.channel_alias = alias;
        }
        let channel = Channel::from_name("conda-forge", &config).base_url;
        let (name, format) = match self.file.strip_suffix(".conda") {
            Some(name) => (name, Format::Conda),
            None => (self.file.trim_end_matches(".tar.bz2"), Format::TarBz2),
        };
        let url = format!("{}linux-64/{}", channel.url().as_str(), self.file);
        Download { name: name.to_owned(), url, sum: Sum::Pinned(self.sha256.to_owned()), format }
    }
}

/// Whether `has` will do for someone who `asked` for a minor or a full version.
pub(super) fn fits(asked: KubeVersion, has: KubeVersion) -> bool {
    asked.minor == has.minor && asked.patch.is_none_or(|patch| has.patch == Some(patch))
}

/// The newest pinned server of each minor, oldest first.
pub fn pinned_versions() -> Vec<KubeVersion> {
    let mut versions: Vec<KubeVersion> = Pin::of(SERVER).filter_map(|pin| pin.version.parse().ok()).collect();
    versions.dedup_by_key(|version| version.minor);
    versions.reverse();
    versions
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.34", Some("1.34.3"))]
    #[case("1.34.0", Some("1.34.0"))]
    #[case("1.17", Some("1.17.5"))]
    #[case("1.34.1", None)]
    #[case("1.27", None)]
    fn a_version_finds_its_pin(#[case] asked: &str, #[case] expected: Option<&str>) {
        assert_eq!(Pin::matching(SERVER, asked.parse().unwrap()).map(|(pin, _)| pin.version), expected);
    }

    #[test]
    fn every_pinned_minor_has_its_client_and_node() {
        for version in pinned_versions() {
            assert!(Pin::matching(CLIENT, version).is_some() && Pin::matching(NODE, version).is_some(), "{version}");
        }
    }
}
