//! What a native node needs of the machine, and where that is.

use std::{
    env::{self, consts::ARCH},
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::geteuid;

use crate::{
    model::{KubeVersion, ProviderKind},
    provider::{ClusterError, tool},
};

/// Those that the harness, containerd and kube-proxy call by name, each with its Debian package.
const PROGRAMS: [(&str, &str); 10] = [
    ("containerd", "containerd"),
    ("containerd-shim-runc-v2", "containerd"),
    ("ctr", "containerd"),
    ("runc", "runc"),
    ("iptables-restore", "iptables"),
    ("ip", "iproute2"),
    ("slirp4netns", "slirp4netns"),
    ("unshare", "util-linux"),
    ("nsenter", "util-linux"),
    ("pivot_root", "util-linux"),
];
pub const CNI_PLUGINS: [&str; 4] = ["loopback", "ptp", "host-local", "portmap"];
/// Debian's, Fedora's and upstream's.
const CNI_FOLDERS: [&str; 3] = ["/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"];
const USUAL_PATH: [&str; 4] = ["/usr/sbin", "/usr/bin", "/sbin", "/bin"];
/// The bit of `CAP_SYS_ADMIN`, which root lacks in an unprivileged container.
const SYS_ADMIN: u64 = 1 << 21;
const FIRST_WITH_CRI_V1: u16 = 23;

#[derive(Clone, Debug)]
pub struct Machine {
    /// The folders that hold the programs above, and the usual ones.
    pub folders: Vec<PathBuf>,
    pub cni: PathBuf,
}

impl Machine {
    pub fn inspect() -> Result<Self, ClusterError> {
        if ARCH != "x86_64" {
            return Err(ClusterError::Unsupported { provider: ProviderKind::Native, what: "run except on x86-64" });
        }
        let missing = |what: &str, install: &str| ClusterError::Missing { what: what.into(), install: install.into() };
        if !geteuid().is_root() || !may_make_namespaces() {
            let workaround = "run shakedown with sudo (in a container, a privileged one), or use --cluster kind";
            return Err(missing("root privilege", workaround));
        }
        if super::cgroup::is_top_occupied() {
            let workaround = "move this container's processes into a group below /sys/fs/cgroup, or use --cluster kind";
            return Err(missing("a control group that can hand its controllers down", workaround));
        }
        let mut cni = CNI_FOLDERS.into_iter().map(PathBuf::from);
        let cni = cni.find(|folder| CNI_PLUGINS.iter().all(|plugin| folder.join(plugin).is_file()));
        // Only what is missing is named: Debian's containerd would push Docker's out.
        let lacking =
            PROGRAMS.iter().filter(|(program, _)| tool::find(program, "").is_err()).map(|(_, package)| *package);
        let mut packages: Vec<_> = lacking.chain(cni.is_none().then_some("containernetworking-plugins")).collect();
        packages.dedup();
        let (install, mut folders) = (format!("apt-get install {}", packages.join(" ")), Vec::new());
        for (program, _) in PROGRAMS {
            folders.extend(tool::find(program, &install)?.parent().map(Path::to_owned));
        }
        folders.extend(USUAL_PATH.map(PathBuf::from));
        let mut seen = std::collections::HashSet::new();
        folders.retain(|folder| folder.is_absolute() && folder.is_dir() && seen.insert(folder.clone()));
        Ok(Self { folders, cni: cni.ok_or_else(|| missing("a folder of CNI plugins", &install))? })
    }

    /// Refuses a kubelet that could not speak to this machine's containerd.
    pub async fn check_runtime_fits(&self, kubernetes: KubeVersion) -> Result<(), ClusterError> {
        if kubernetes.minor >= FIRST_WITH_CRI_V1 {
            return Ok(());
        }
        let mut command = Command::new(self.program("containerd"));
        command.arg("--version");
        if has_cri_v1alpha2(&tool::output(ProviderKind::Native, "asking containerd's version", command).await?) {
            return Ok(());
        }
        let what =
            "run a Kubernetes before 1.23 on containerd 2, which dropped the CRI of those kubelets: use --cluster kind";
        Err(ClusterError::Unsupported { provider: ProviderKind::Native, what })
    }

    /// The `PATH` of everything on the node.
    pub fn path(&self) -> OsString {
        env::join_paths(&self.folders).expect("these came from a search path")
    }

    /// The full path of one of the programs that [`Machine::inspect`] found.
    pub fn program(&self, name: &str) -> PathBuf {
        let mut places = self.folders.iter().map(|folder| folder.join(name));
        places.find(|path| path.is_file()).unwrap_or_else(|| name.into())
    }
}

/// By what `containerd --version` prints: its name, its module and its version.
fn has_cri_v1alpha2(version: &str) -> bool {
    version.split_whitespace().nth(2).is_some_and(|number| number.trim_start_matches('v').starts_with("1."))
}

fn may_make_namespaces() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let effective = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    effective.is_some_and(|capabilities| capabilities & SYS_ADMIN != 0)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("containerd github.com/containerd/containerd 1.6.20~ds1 1.6.20~ds1-1+deb12u2", true)]
    #[case("containerd containerd.io v1.7.28 b98a3aac", true)]
    #[case("containerd github.com/containerd/containerd/v2 2.4.3+unknown", false)]
    fn only_containerd_1_serves_old_kubelets(#[case] printed: &str, #[case] serves: bool) {
        assert_eq!(super::has_cri_v1alpha2(printed), serves);
    }
}
