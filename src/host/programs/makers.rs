//! The makers' own releases, for the versions and platforms that have no pin. Each is held to the sum that they publish.

use std::env::{self, consts};

use super::{
    archive::Format,
    store::{Download, Sum},
};
use crate::model::{HelmMajor, KubeVersion};

/// Names a server that has each download at the same path, below a folder that is named for the host.
const MIRROR: &str = "SHAKEDOWN_MIRROR";
const KUBERNETES: &str = "dl.k8s.io/release";
/// It serves streaming lists, which the pinned one does not.
const ETCD: &str = "3.7.0";
const KUSTOMIZE: &str = "5.8.1";

pub(super) struct Makers {
    mirror: Option<String>,
    /// As Go spells them.
    os: &'static str,
    arch: &'static str,
}

/// A download's address, on the mirror if there is one.
pub(super) fn mirrored(url: &str) -> String {
    Makers::here().url(url.trim_start_matches("https://"))
}

impl Makers {
    pub fn here() -> Self {
        Self::of(consts::OS, consts::ARCH, env::var(MIRROR).ok().filter(|url| !url.is_empty()))
    }

    pub fn of(os: &'static str, arch: &'static str, mirror: Option<String>) -> Self {
        let arch = match arch {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Self { mirror, os: if os == "macos" { "darwin" } else { os }, arch }
    }

    fn url(&self, place: &str) -> String {
        format!("{}/{place}", self.mirror.as_deref().map_or("https:/", |mirror| mirror.trim_end_matches('/')))
    }

    /// The file that names a minor's latest release.
    pub fn latest(&self, minor: KubeVersion) -> String {
        self.url(&format!("{KUBERNETES}/stable-{minor}.txt"))
    }

    pub fn kubernetes(&self, program: &'static str, version: KubeVersion) -> Download {
        let url = self.url(&format!("{KUBERNETES}/v{version}/bin/{}/{}/{program}", self.os, self.arch));
        let sum = Sum::ListedIn(format!("{url}.sha256"));
        Download { name: format!("{program}-{version}"), url, sum, format: Format::Program(program) }
    }

    pub fn etcd(&self) -> Download {
        let folder = format!("github.com/etcd-io/etcd/releases/download/v{ETCD}");
        self.archive("etcd", ETCD, &folder, &format!("etcd-v{ETCD}-{}-{}.tar.gz", self.os, self.arch), "SHA256SUMS")
    }

    pub fn kustomize(&self) -> Download {
        let folder = format!("github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{KUSTOMIZE}");
        let file = format!("kustomize_v{KUSTOMIZE}_{}_{}.tar.gz", self.os, self.arch);
        self.archive("kustomize", KUSTOMIZE, &folder, &file, "checksums.txt")
    }

    /// With its version, which is the pinned one's.
    pub fn helm(&self, major: HelmMajor) -> (Download, &'static str) {
        let version = if major == HelmMajor::NEWEST { "4.2.0" } else { "3.19.0" };
        let file = format!("helm-v{version}-{}-{}.tar.gz", self.os, self.arch);
        (self.archive("helm", version, "get.helm.sh", &file, &format!("{file}.sha256sum")), version)
    }

    fn archive(&self, program: &'static str, version: &str, folder: &str, file: &str, sums: &str) -> Download {
        let (url, sum) = (self.url(&format!("{folder}/{file}")), Sum::ListedIn(self.url(&format!("{folder}/{sums}"))));
        Download { name: format!("{program}-{version}"), url, sum, format: Format::TarGz(program) }
    }
}
