//! What one constraint allows, and which constraints an account may use.

use std::cmp::Reverse;

use super::UidRange;
use crate::model::{
    Field, Object, ObjectId, Objects,
    rbac::{self, Permissions, Request},
};

pub const GROUP: &str = "security.openshift.io";
pub const KIND: &str = "SecurityContextConstraints";
pub const RESOURCE: &str = "securitycontextconstraints";
/// With a built-in constraint's name, the name of the ClusterRole that grants it.
pub const ROLE_PREFIX: &str = "system:openshift:scc:";

/// The kinds of volume that `restricted-v2` allows, as does the Pod Security standard `restricted`.
pub const SAFE_VOLUMES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// The UIDs that a container may run as, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Users {
    Between(i64, i64),
    OfNamespace,
    NonRoot,
    Any,
}

#[derive(Clone, Debug)]
pub(super) enum FsGroups {
    OfNamespace,
    /// Never empty.
    Within(Vec<UidRange>),
    Any,
}

/// The part of a `SecurityContextConstraints` that does not need SELinux.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub name: String,
    priority: i64,
    pub(super) users: Users,
    pub(super) fs_groups: FsGroups,
    pub(super) escalation: bool,
    pub(super) read_only_root: bool,
    /// The capabilities that every container gets, and those that it loses.
    pub(super) added: Vec<String>,
    pub(super) dropped: Vec<String>,
    pub(super) privileged: bool,
    pub(super) host_network: bool,
    pub(super) host_ports: bool,
    pub(super) host_pid: bool,
    pub(super) host_ipc: bool,
    /// Those that may be set, as in `runtime/default`.
    seccomp_profiles: Vec<String>,
    pub(super) any_selinux: bool,
    /// Those that may be added.
    capabilities: Vec<String>,
    volumes: Vec<String>,
}

impl Constraint {
    /// The one that every account may use.
    fn restricted() -> Self {
        Self {
            name: "restricted-v2".into(),
            priority: 0,
            users: Users::OfNamespace,
            fs_groups: FsGroups::OfNamespace,
            escalation: false,
            read_only_root: false,
            added: Vec::new(),
            dropped: vec!["ALL".into()],
            privileged: false,
            host_network: false,
            host_ports: false,
            host_pid: false,
            host_ipc: false,
            seccomp_profiles: vec!["runtime/default".into()],
            any_selinux: false,
            capabilities: vec!["NET_BIND_SERVICE".into()],
            volumes: SAFE_VOLUMES.map(Into::into).into(),
        }
    }

    /// Those that OpenShift ships, `restricted-v2` first.
    pub fn built_in() -> Vec<Self> {
        let list = |words: &[&str]| SAFE_VOLUMES.iter().chain(words).map(|&word| word.to_owned()).collect();
        let v2 = |name: &str| Self { name: name.into(), ..Self::restricted() };
        let v1 = |name| Self {
            escalation: true,
            dropped: Vec::new(),
            seccomp_profiles: Vec::new(),
            capabilities: Vec::new(),
            ..v2(name)
        };
        let nonroot = |base| Self { users: Users::NonRoot, fs_groups: FsGroups::Any, ..base };
        let anyuid = |base| Self { users: Users::Any, fs_groups: FsGroups::Any, ..base };
        let network = |base| Self { host_network: true, host_ports: true, ..base };
        let host = |base| Self { host_pid: true, host_ipc: true, volumes: list(&["hostPath"]), ..network(base) };
        let everything = vec!["*".to_owned()];
        vec![
            Self::restricted(),
            v1("restricted"),
            nonroot(v2("nonroot-v2")),
            nonroot(v1("nonroot")),
            Self { priority: 10, ..anyuid(v1("anyuid")) },
            network(v2("hostnetwork-v2")),
            network(v1("hostnetwork")),
            Self { volumes: list(&["hostPath", "nfs"]), ..anyuid(v1("hostmount-anyuid")) },
            host(v1("hostaccess")),
            Self {
                privileged: true,
                seccomp_profiles: Vec::clone(&everything),
                any_selinux: true,
                capabilities: Vec::clone(&everything),
                volumes: everything,
                ..anyuid(host(v1("privileged")))
            },
        ]
    }

    /// One that a stack defines.
    fn defined_by(object: &Object) -> Self {
        let allows = |key: &str| object.json()[key] == true;
        let list = |pointer| object.at(pointer).strings().map(String::from).collect::<Vec<_>>();
        let user = object.at("/runAsUser");
        let bound = |key| user.get(key).or(user.get("uid")).int();
        let users = match (user.get("type").text(), bound("uidRangeMin").zip(bound("uidRangeMax"))) {
            ("RunAsAny", _) => Users::Any,
            ("MustRunAsNonRoot", _) => Users::NonRoot,
            (_, Some((first, last))) => Users::Between(first, last),
            (_, None) => Users::OfNamespace,
        };
        let range = |range: Field<'_>| Some(UidRange { first: range.get("min").int()?, last: range.get("max").int()? });
        let fs_groups = match Vec::from_iter(object.at("/fsGroup/ranges").items().filter_map(range)) {
            _ if object.at("/fsGroup/type").text() != "MustRunAs" => FsGroups::Any,
            ranges if ranges.is_empty() => FsGroups::OfNamespace,
            ranges => FsGroups::Within(ranges),
        };
        Self {
            name: object.name().into(),
            priority: object.at("/priority").int().unwrap_or(0),
            users,
            fs_groups,
            escalation: object.at("/allowPrivilegeEscalation").bool() != Some(false),
            read_only_root: allows("readOnlyRootFilesystem"),
            added: list("/defaultAddCapabilities"),
            dropped: list("/requiredDropCapabilities"),
            privileged: allows("allowPrivilegedContainer"),
            host_network: allows("allowHostNetwork"),
            host_ports: allows("allowHostPorts"),
            host_pid: allows("allowHostPID"),
            host_ipc: allows("allowHostIPC"),
            seccomp_profiles: list("/seccompProfiles"),
            any_selinux: object.at("/seLinuxContext/type").text() != "MustRunAs"
                || object.at("/seLinuxContext/seLinuxOptions").exists(),
            capabilities: [list("/allowedCapabilities"), list("/defaultAddCapabilities")].concat(),
            volumes: [
                // OpenShift fills in a list that is left out.
                if object.at("/volumes").exists() { list("/volumes") } else { SAFE_VOLUMES.map(Into::into).into() },
                allows("allowHostDirVolumePlugin").then(|| "hostPath".into()).into_iter().collect(),
            ]
            .concat(),
        }
    }

    /// Those that an account may use, in the order in which they are tried: by priority, then the strictest first.
    pub fn usable_by(objects: &Objects, account: &ObjectId) -> Vec<Self> {
        let permissions = Permissions::of(objects, account);
        let granted = |name: &str| {
            let request = Request {
                name: Some(name),
                namespace: Some(&account.namespace),
                ..Request::new("use", GROUP, RESOURCE)
            };
            let grants = |binding: &&Object| {
                binding.at("/roleRef/name").text().strip_prefix(ROLE_PREFIX) == Some(name)
                    && ["", account.namespace.as_str()].contains(&binding.namespace())
            };
            name == "restricted-v2" || permissions.allows(request) || permissions.unresolved.iter().any(grants)
        };
        let defined = objects.of_custom_kind(GROUP, KIND);
        let defined = defined.filter(|object| granted(object.name()) || lists(object, account)).map(Self::defined_by);
        let mut usable: Vec<_> = Self::built_in().into_iter().filter(|c| granted(&c.name)).chain(defined).collect();
        usable.sort_by_key(|c| {
            let has_other_volumes = c.volumes.iter().any(|kind| !SAFE_VOLUMES.contains(&&**kind));
            let reach = (c.privileged, c.host_ports, c.host_network, c.allows_volume("hostPath"), has_other_volumes);
            (Reverse(c.priority), reach, c.users, c.escalation)
        });
        usable
    }

    pub(super) fn allows_capability(&self, name: &str) -> bool {
        includes(&self.capabilities, name)
    }

    /// The first profile that it lists is the default.
    pub(super) fn sets_default_seccomp(&self) -> bool {
        self.seccomp_profiles.first().is_some_and(|name| name == "runtime/default" || name == "docker/default")
    }

    pub(super) fn allows_seccomp(&self, profile: &Field<'_>) -> bool {
        let names = match profile.get("type").text() {
            "RuntimeDefault" => ["runtime/default", "docker/default"].map(String::from).into(),
            "Unconfined" => vec!["unconfined".into()],
            _ => vec![format!("localhost/{}", profile.get("localhostProfile").text())],
        };
        names.iter().any(|name| includes(&self.seccomp_profiles, name))
    }

    pub(super) fn allows_volume(&self, kind: &str) -> bool {
        includes(&self.volumes, kind)
    }
}

fn includes(list: &[String], wanted: &str) -> bool {
    list.iter().any(|entry| entry == "*" || entry == wanted)
}

/// Whether a constraint grants itself to the account, by its own `users` or `groups`.
fn lists(constraint: &Object, account: &ObjectId) -> bool {
    let (user, groups) = (rbac::user_of(account), rbac::groups_in(&account.namespace));
    constraint.at("/users").strings().any(|name| name == user)
        || constraint.at("/groups").strings().any(|name| groups.iter().any(|group| group == name))
}
