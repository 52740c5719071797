//! Choosing a node image, and joining the harness's settings to the user's.

use std::{env, fs, path::Path};

use serde_json::{Map, Value};

use crate::{
    manifest::{InputError, Numbers, decode, documents},
    model::{KubeVersion, Profile},
    provider::{ClusterRequest, profile_flags},
};

/// On each node that runs an API server.
pub const AUDIT_FOLDER: &str = "/etc/shakedown";
pub const AUDIT_POLICY: &str = "/etc/shakedown/audit-policy.yaml";
pub const AUDIT_LOG: &str = "/etc/shakedown/audit.log";
const PLUGINS: &str = "enable-admission-plugins";

/// The images that a project publishes for its nodes.
pub struct NodeImages {
    /// Names an image to use in their place.
    pub variable: &'static str,
    pub name: fn(KubeVersion) -> String,
    /// For each minor, a patch release that has an image.
    pub patches: &'static [(u16, u16)],
}

impl NodeImages {
    pub fn choose(&self, request: &ClusterRequest) -> Result<String, InputError> {
        let named = request.image.clone().or_else(|| env::var(self.variable).ok().filter(|image| !image.is_empty()));
        named.map_or_else(|| self.published(request.kubernetes.unwrap_or(KubeVersion::NEWEST)), Ok)
    }

    pub fn published(&self, version: KubeVersion) -> Result<String, InputError> {
        let known = self.patches.iter().find(|(minor, _)| *minor == version.minor).map(|(_, patch)| *patch);
        match version.patch.or(known) {
            None => Err(InputError::new("", format!("no node image is known for Kubernetes {version}"))
                .help("give a full version, or the suite's `cluster.image`")),
            patch => Ok((self.name)(KubeVersion { patch, ..version })),
        }
    }
}

/// The user's configuration of the provider, which is one YAML map. No file, or an empty one, is an empty map.
pub fn read_config(path: Option<&Path>) -> Result<Map<String, Value>, InputError> {
    let Some(path) = path else { return Ok(Map::new()) };
    let bytes = fs::read(path).map_err(|error| InputError::new(path.display(), error))?;
    let found = documents(&decode(&path.display().to_string(), &bytes)?, Numbers::AsWritten)?;
    match found.into_iter().map(|document| document.value).collect::<Vec<_>>().as_mut_slice() {
        [] => Ok(Map::new()),
        [Value::Object(map)] => Ok(std::mem::take(map)),
        _ => Err(InputError::new(path.display(), "a cluster's configuration is one YAML document, and a map")),
    }
}

/// The flags to set after the user's. `users` finds the value that the user gave a flag.
pub fn api_server_flags(profile: Profile, users: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    // Only the live file is read, so it must not be rotated.
    let audit = [("audit-policy-file", AUDIT_POLICY), ("audit-log-path", AUDIT_LOG), ("audit-log-maxsize", "10000")];
    let joined = |(flag, ours): (&'static str, &str)| match users(flag).filter(|_| flag == PLUGINS) {
        Some(theirs) => (flag, format!("{theirs},{ours}")),
        None => (flag, ours.to_owned()),
    };
    audit.into_iter().chain(profile_flags::api_server_flags(profile)).map(joined).collect()
}
