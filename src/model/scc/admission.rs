//! Holding a pod against the constraints that its account may use.

use serde_json::{Value, json};

use super::{
    Constraint, UidRange,
    constraint::{FsGroups, Users},
};
use crate::model::{Field, Objects, Workload};

const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

/// One setting that a constraint does not allow.
#[derive(Clone, Debug)]
pub struct Refusal<'a> {
    pub field: Field<'a>,
    /// Reads on from the field's name and value, as in "must be in the range [1, 9]".
    pub reason: String,
}

/// What OpenShift would make of a workload's pods.
#[derive(Clone, Debug)]
pub struct Admission<'a> {
    /// The first constraint that admits them, or else the one that comes nearest.
    pub constraint: Constraint,
    /// Empty if they are admitted.
    pub refusals: Vec<Refusal<'a>>,
    /// The namespace's.
    pub range: UidRange,
    fs_group: i64,
    spec: Field<'a>,
}

impl<'a> Admission<'a> {
    /// `objects` hold the namespace, the roles and bindings, and any constraints of the stack's own. A namespace that
    /// is absent or names no range has the one that the `openshift` profile would assign.
    pub fn of(objects: &Objects, workload: &Workload<'a>) -> Self {
        let namespace = workload.object.namespace();
        let annotated = |key| UidRange::parse(objects.find("Namespace", "", namespace)?.annotation(key).text());
        let range = annotated(UidRange::ANNOTATION).unwrap_or_else(|| UidRange::assigned(namespace));
        let fs_group = annotated(UidRange::GROUPS_ANNOTATION).unwrap_or(range).first;
        let mut usable = Constraint::usable_by(objects, &workload.account());
        let required = workload.template.at("/metadata/annotations").get("openshift.io/required-scc");
        let is_denied = required.exists() && usable.iter().all(|constraint| constraint.name != required.text());
        usable.retain(|constraint| is_denied || required.str().is_none_or(|name| name == constraint.name));
        let attempts = usable.into_iter().map(|constraint| {
            let mut attempt = Self { constraint, refusals: Vec::new(), range, fs_group, spec: workload.spec() };
            attempt.judge();
            if is_denied {
                attempt.refuse(required.clone(), "is not a constraint that the account may use");
            }
            attempt
        });
        attempts.min_by_key(|attempt| attempt.refusals.len()).expect("every account may use restricted-v2")
    }

    /// The UID that a container gets if neither it nor its pod names one. `None` leaves it to the image.
    pub fn default_uid(&self) -> Option<i64> {
        self.allowed_uids().map(|uids| uids.first)
    }

    fn allowed_uids(&self) -> Option<UidRange> {
        match self.constraint.users {
            Users::OfNamespace => Some(self.range),
            Users::Between(first, last) => Some(UidRange { first, last }),
            Users::NonRoot | Users::Any => None,
        }
    }

    /// Empty for any.
    fn allowed_fs_groups(&self) -> Vec<UidRange> {
        match &self.constraint.fs_groups {
            FsGroups::OfNamespace => vec![UidRange { first: self.fs_group, last: self.fs_group }],
            FsGroups::Within(ranges) => ranges.clone(),
            FsGroups::Any => Vec::new(),
        }
    }

    fn refuse(&mut self, field: Field<'a>, reason: impl Into<String>) {
        self.refusals.push(Refusal { field, reason: reason.into() });
    }

    /// Refuses a switch that is on.
    fn forbid(&mut self, field: Field<'a>, allowed: bool) {
        if !allowed && field.bool() == Some(true) {
            self.refuse(field, "is not allowed");
        }
    }

    /// What is unset is never refused: the defaults fill it with something allowed.
    fn judge(&mut self) {
        let spec = self.spec.clone();
        let mut containers = CONTAINER_LISTS.iter().flat_map(|list| spec.get(list).items());
        let is_inherited = containers.any(|container| !container.at("/securityContext/runAsUser").exists());
        self.judge_context(&spec.get("securityContext"), is_inherited);
        let fs_group = spec.at("/securityContext/fsGroup");
        let groups = self.allowed_fs_groups();
        if let (Some(group), Some(UidRange { first, last })) = (fs_group.int(), groups.first())
            && !groups.iter().any(|range| range.contains(group))
        {
            let upto = if first == last { String::new() } else { format!(" to {last}") };
            self.refuse(fs_group, format!("is not an allowed group: must be {first}{upto}"));
        }
        self.forbid(spec.get("hostNetwork"), self.constraint.host_network);
        self.forbid(spec.get("hostPID"), self.constraint.host_pid);
        self.forbid(spec.get("hostIPC"), self.constraint.host_ipc);
        for (kind, source) in spec.get("volumes").items().flat_map(|volume| volume.entries()) {
            if kind != "name" && source.exists() && !self.constraint.allows_volume(kind) {
                self.refuse(source, format!("{kind} volumes are not allowed"));
            }
        }
        for container in CONTAINER_LISTS.iter().flat_map(|list| spec.get(list).items()) {
            self.judge_container(&container);
        }
    }

    fn judge_container(&mut self, container: &Field<'a>) {
        let context = container.get("securityContext");
        self.judge_context(&context, true);
        self.forbid(context.get("privileged"), self.constraint.privileged);
        self.forbid(context.get("allowPrivilegeEscalation"), self.constraint.escalation);
        if self.constraint.read_only_root && context.get("readOnlyRootFilesystem").bool() == Some(false) {
            self.refuse(context.get("readOnlyRootFilesystem"), "must be true");
        }
        for capability in context.at("/capabilities/add").items() {
            if !self.constraint.allows_capability(capability.text()) {
                self.refuse(capability, "capability may not be added");
            }
        }
        for port in container.get("ports").items().map(|port| port.get("hostPort")) {
            if !self.constraint.host_ports && port.int().is_some_and(|port| port > 0) {
                self.refuse(port, "host ports are not allowed");
            }
        }
    }

    /// The settings that pods and containers have in common.
    fn judge_context(&mut self, context: &Field<'a>, user_counts: bool) {
        let user = context.get("runAsUser");
        match (user.int().filter(|_| user_counts), self.allowed_uids()) {
            (Some(uid), Some(uids)) if !uids.contains(uid) => {
                self.refuse(user, format!("must be in the ranges: [{}, {}]", uids.first, uids.last));
            }
            (Some(0), _) if self.constraint.users == Users::NonRoot => self.refuse(user, "must not be root"),
            _ => {}
        }
        let seccomp = context.at("/seccompProfile/type");
        if seccomp.exists() && !self.constraint.allows_seccomp(&context.get("seccompProfile")) {
            self.refuse(
                seccomp,
                "seccomp may not be set so; of the constraints for any UID, nonroot-v2 allows the default",
            );
        }
        if self.constraint.users == Users::NonRoot && context.get("runAsNonRoot").bool() == Some(false) {
            self.refuse(context.get("runAsNonRoot"), "must be true");
        }
        for label in ["type", "user", "role"].map(|key| context.get("seLinuxOptions").get(key)) {
            if !label.text().is_empty() && !self.constraint.any_selinux {
                self.refuse(label, "must be the namespace's SELinux label");
            }
        }
    }

    /// The pod's spec with the constraint's defaults. Filling them in again changes nothing.
    pub fn defaulted(&self) -> Value {
        let mut spec = self.spec.value.clone();
        if let Some(groups) = self.allowed_fs_groups().first() {
            fill(&mut spec, &["securityContext", "fsGroup"], groups.first.into());
        }
        if self.constraint.sets_default_seccomp() {
            fill(&mut spec, &["securityContext", "seccompProfile"], json!({"type": "RuntimeDefault"}));
        }
        let pod = self.spec.get("securityContext");
        for list in CONTAINER_LISTS {
            for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                self.default_container(container, pod.value);
            }
        }
        spec
    }

    fn default_container(&self, container: &mut Value, pod: &Value) {
        let mut set = |key, value: Value| {
            if pod[key].is_null() {
                fill(container, &["securityContext", key], value);
            }
        };
        if let Some(uid) = self.default_uid() {
            set("runAsUser", uid.into());
            // OpenShift leaves this to the runtime, which knows no group for such a user. Not every runtime picks 0.
            set("runAsGroup", 0.into());
        }
        if self.constraint.users == Users::NonRoot || self.default_uid().is_some_and(|uid| uid > 0) {
            set("runAsNonRoot", true.into());
        }
        if !self.constraint.escalation {
            fill(container, &["securityContext", "allowPrivilegeEscalation"], false.into());
        }
        if self.constraint.read_only_root {
            fill(container, &["securityContext", "readOnlyRootFilesystem"], true.into());
        }
        for (key, names) in [("add", &self.constraint.added), ("drop", &self.constraint.dropped)] {
            for name in names.iter().map(|name| json!(name)) {
                let has = |key: &str| {
                    container["securityContext"]["capabilities"][key]
                        .as_array()
                        .is_some_and(|list| list.contains(&name))
                };
                if !has(key) && !has("drop") {
                    fill(container, &["securityContext", "capabilities", key], json!([]));
                    let list = container.pointer_mut(&format!("/securityContext/capabilities/{key}"));
                    list.and_then(Value::as_array_mut).into_iter().for_each(|list| list.push(name.clone()));
                }
            }
        }
    }
}

/// Sets a nested field that is unset, and leaves anything malformed alone.
fn fill(target: &mut Value, path: &[&str], value: Value) {
    match path {
        [] if target.is_null() => *target = value,
        [key, rest @ ..] if target.is_null() || target.is_object() => fill(&mut target[*key], rest, value),
        _ => {}
    }
}
