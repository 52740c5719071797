//! The command line of `k3s server`.
//!
//! k3s lets a flag replace the whole of a list in its configuration file, so the user's file is turned into flags, which
//! add up.

use serde_json::{Map, Value};

use crate::{
    model::{KubeVersion, Profile},
    provider::docker::api_server_flags,
};

/// Traefik and its load balancer take ports 80 and 443, and the metrics server an APIService that stacks bring too.
const OURS: [&str; 4] = ["--disable=traefik", "--disable=servicelb", "--disable=metrics-server", "--tls-san=127.0.0.1"];
/// On a full disk, loaded images would vanish and pods be evicted. The user's own come later, and win.
const KUBELET: [&str; 2] = [
    "--kubelet-arg=image-gc-high-threshold=100",
    "--kubelet-arg=eviction-hard=imagefs.available<0%,nodefs.available<0%",
];

#[derive(Debug)]
pub struct Arguments(pub Vec<String>);

impl Arguments {
    /// `config` is what the user would put in k3s's `config.yaml`.
    pub fn new(config: &Map<String, Value>, profile: Profile, version: KubeVersion) -> Result<Self, String> {
        let mut arguments = Self(["server"].into_iter().chain(KUBELET).map(String::from).collect());
        // From then on a kubelet refuses cgroup v1 unless told, and an older one may not know the flag.
        arguments.0.extend((version.minor >= 35).then(|| "--kubelet-arg=fail-cgroupv1=false".into()));
        for (key, values) in config {
            for value in values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice) {
                let value = match value {
                    Value::String(text) => text.clone(),
                    Value::Bool(_) | Value::Number(_) => value.to_string(),
                    _ => return Err(format!("`{key}` must be text, a number, a boolean, or a list of such")),
                };
                arguments.0.push(format!("--{}={value}", key.trim_end_matches('+')));
            }
        }
        let flags =
            api_server_flags(profile, |flag| arguments.last(&format!("kube-apiserver-arg={flag}")).map(Into::into));
        arguments.0.extend(OURS.map(String::from));
        arguments.0.extend(flags.iter().map(|(flag, value)| format!("--kube-apiserver-arg={flag}={value}")));
        Ok(arguments)
    }

    fn last(&self, flag: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|argument| argument.strip_prefix("--")?.strip_prefix(flag)?.strip_prefix('='))
    }

    pub fn ranges(&self) -> Vec<String> {
        let ranges =
            [self.last("service-cidr").unwrap_or("10.43.0.0/16"), self.last("cluster-cidr").unwrap_or("10.42.0.0/16")];
        ranges.iter().flat_map(|range| range.split(',')).map(str::to_owned).collect()
    }

    pub fn is_networked(&self) -> bool {
        let no_dns = |argument: &String| argument.starts_with("--disable=") && argument.contains("coredns");
        self.last("flannel-backend") != Some("none") && !self.0.iter().any(no_dns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(yaml: &str) -> Result<Arguments, String> {
        Arguments::new(&serde_saphyr::from_str(yaml).unwrap(), Profile::Openshift, KubeVersion::NEWEST)
    }

    #[test]
    fn the_users_lists_and_ours_add_up() {
        let config =
            "{disable: [local-storage], service-cidr: 10.9.0.0/16, kube-apiserver-arg: [enable-admission-plugins=X]}";
        let arguments = arguments(config).unwrap();
        for flag in ["--disable=local-storage", "--disable=traefik", "--disable=servicelb"] {
            assert!(arguments.0.iter().any(|argument| argument == flag), "{arguments:?}");
        }
        let plugins = arguments.last("kube-apiserver-arg=enable-admission-plugins").unwrap();
        assert!(plugins.starts_with("X,") && plugins.contains("OwnerReferences"), "{plugins}");
        assert_eq!(arguments.ranges(), ["10.9.0.0/16", "10.42.0.0/16"]);
    }

    #[test]
    fn a_map_is_no_flag() {
        assert!(arguments("node-label: {a: b}").unwrap_err().contains("`node-label`"));
    }
}
