//! The Pod Security standards, held against a pod template.

use crate::model::{Field, Workload, scc::SAFE_VOLUMES};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Baseline,
    Restricted,
}

/// What a standard wants of a field, in a few words.
pub struct Violation<'a> {
    pub field: Field<'a>,
    pub demand: String,
}

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

struct Audit<'a> {
    level: Level,
    violations: Vec<Violation<'a>>,
}

impl Level {
    pub fn name(self) -> &'static str {
        if self == Self::Baseline { "baseline" } else { "restricted" }
    }

    pub fn violations<'a>(self, workload: &Workload<'a>) -> Vec<Violation<'a>> {
        let mut audit = Audit { level: self, violations: Vec::new() };
        audit.pod(&workload.spec());
        for container in workload.all_containers() {
            audit.container(&container);
            if self == Self::Restricted {
                audit.hardening(workload, &container);
            }
        }
        audit.violations
    }
}

impl<'a> Audit<'a> {
    fn demand(&mut self, is_met: bool, field: Field<'a>, demand: impl Into<String>) {
        if !is_met {
            self.violations.push(Violation { field, demand: demand.into() });
        }
    }

    fn forbid_switch(&mut self, parent: &Field<'a>, key: &str) {
        self.demand(parent.get(key).bool() != Some(true), parent.get(key), format!("no {key}"));
    }

    fn pod(&mut self, spec: &Field<'a>) {
        for key in ["hostNetwork", "hostPID", "hostIPC"] {
            self.forbid_switch(spec, key);
        }
        for (kind, source) in spec.get("volumes").items().flat_map(|volume| volume.entries()) {
            let is_allowed = match self.level {
                Level::Baseline => kind != "hostPath",
                Level::Restricted => kind == "name" || SAFE_VOLUMES.contains(&kind),
            };
            self.demand(is_allowed || !source.exists(), source, format!("no {kind} volume"));
        }
        for name in spec.at("/securityContext/sysctls").items().map(|sysctl| sysctl.get("name")) {
            self.demand(SAFE_SYSCTLS.contains(&name.text()), name.clone(), format!("no sysctl {}", name.text()));
        }
        self.context(&spec.get("securityContext"));
    }

    /// The settings that pods and containers have in common.
    fn context(&mut self, context: &Field<'a>) {
        for key in ["seccompProfile", "appArmorProfile"] {
            let kind = context.get(key).get("type");
            self.demand(kind.text() != "Unconfined", kind, format!("no Unconfined {key}"));
        }
        for key in ["user", "role"] {
            let option = context.get("seLinuxOptions").get(key);
            self.demand(option.text().is_empty(), option, format!("no SELinux {key}"));
        }
        let label = context.at("/seLinuxOptions/type");
        self.demand(label.text().is_empty() || label.text().starts_with("container_"), label, "no custom SELinux type");
        let user = context.get("runAsUser");
        self.demand(self.level == Level::Baseline || user.int() != Some(0), user, "no runAsUser 0");
    }

    fn container(&mut self, container: &Field<'a>) {
        let context = container.get("securityContext");
        self.context(&context);
        self.forbid_switch(&context, "privileged");
        self.demand(context.get("procMount").text() != "Unmasked", context.get("procMount"), "no Unmasked procMount");
        for added in context.at("/capabilities/add").items() {
            let is_allowed = match self.level {
                Level::Baseline => BASELINE_CAPABILITIES.contains(&added.text()),
                Level::Restricted => added.text() == "NET_BIND_SERVICE",
            };
            self.demand(is_allowed, added.clone(), format!("no capability {}", added.text()));
        }
        for port in container.get("ports").items().map(|port| port.get("hostPort")) {
            self.demand(port.int().unwrap_or(0) == 0, port, "no hostPort");
        }
    }

    /// What `restricted` wants to see written out.
    fn hardening(&mut self, workload: &Workload<'a>, container: &Field<'a>) {
        let (name, context) = (container.get("name").text(), container.get("securityContext"));
        let mut require = |is_met, field, what: &str| self.demand(is_met, field, format!("{what} in container {name}"));
        let non_root = workload.security(container, "runAsNonRoot");
        require(non_root.bool() == Some(true), non_root, "runAsNonRoot: true");
        if workload.spec().at("/os/name").text() == "windows" {
            return;
        }
        let escalation = context.get("allowPrivilegeEscalation");
        require(escalation.bool() == Some(false), escalation, "allowPrivilegeEscalation: false");
        let dropped = context.at("/capabilities/drop");
        require(dropped.strings().any(|name| name == "ALL"), dropped, "capabilities.drop: [ALL]");
        let seccomp = workload.security(container, "seccompProfile");
        require(seccomp.exists(), seccomp, "a seccompProfile");
    }
}
