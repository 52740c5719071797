//! What a profile makes of a namespace or a pod.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{
    Field, Object, Objects, Profile, Workload,
    scc::{Admission, UidRange},
};

/// On each namespace that a profile governs, with the profile's name.
pub const GOVERNED: &str = "shakedown/profile";
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";
const LOWEST_FREE_PORT: &str = "net.ipv4.ip_unprivileged_port_start";

#[derive(Clone, Serialize, Deserialize)]
pub struct Rules {
    pub profile: Profile,
    pub exempt: BTreeSet<String>,
    /// Whether there is a kubelet, and one that lets a pod say which ports are privileged.
    pub guards_low_ports: bool,
}

impl Rules {
    /// A namespace as it is admitted. `before` is null for a new one.
    pub fn namespace(&self, namespace: &Object, before: &Value) -> Object {
        if self.exempt.contains(namespace.name()) {
            return namespace.clone();
        }
        namespace.edited(|json| {
            let metadata = &mut json["metadata"];
            metadata["labels"][GOVERNED] = self.profile.to_string().into();
            if self.profile == Profile::Restricted {
                metadata["labels"][POD_SECURITY] = "restricted".into();
                return;
            }
            let mut range = UidRange::assigned(namespace.name());
            for key in [UidRange::ANNOTATION, UidRange::GROUPS_ANNOTATION] {
                let said = namespace.annotation(key).str().or(before["metadata"]["annotations"][key].as_str());
                let text = said.map_or_else(|| range.to_string(), String::from);
                range = UidRange::parse(&text).unwrap_or(range);
                metadata["annotations"][key] = text.into();
            }
        })
    }

    /// A pod with the defaults of its constraint, or OpenShift's kind of words for why none admits it.
    pub fn pod(&self, objects: &Objects, pod: &Object) -> Result<Object, String> {
        let Some(workload) = Workload::of(pod) else { return Ok(pod.clone()) };
        let admission = Admission::of(objects, &workload);
        if !admission.refusals.is_empty() {
            let provider = &admission.constraint.name;
            let refusals: Vec<_> = (admission.refusals.iter())
                .map(|r| {
                    format!("provider {provider}: {}: Invalid value: {}: {}", path(&r.field), r.field.value, r.reason)
                })
                .collect();
            return Err(format!(
                "unable to validate against any security context constraint: [{}]",
                refusals.join(", ")
            ));
        }
        let mut sysctls: Vec<_> = pod.at("/spec/securityContext/sysctls").items().map(|s| s.value.clone()).collect();
        // Most runtimes let anyone bind any port, and CRI-O does not. The pod's setting wins over the runtime's.
        let guards = self.guards_low_ports
            && pod.at("/spec/hostNetwork").bool() != Some(true)
            && !sysctls.iter().any(|sysctl| sysctl["name"] == LOWEST_FREE_PORT);
        Ok(pod.edited(|json| {
            json["spec"] = admission.defaulted();
            json["metadata"]["annotations"]["openshift.io/scc"] = admission.constraint.name.as_str().into();
            if guards {
                sysctls.push(json!({"name": LOWEST_FREE_PORT, "value": "1024"}));
                json["spec"]["securityContext"]["sysctls"] = sysctls.into();
            }
        }))
    }
}

/// As Kubernetes writes it: `spec.containers[0].name`.
fn path(field: &Field<'_>) -> String {
    let step = |key: &str| if key.parse::<usize>().is_ok() { format!("[{key}]") } else { format!(".{key}") };
    field.pointer.split('/').map(step).collect::<String>().trim_start_matches('.').to_owned()
}
