//! The user's kind configuration, with the harness's needs added.

use std::{collections::BTreeSet, fmt, path::Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    host::timeouts,
    manifest::InputError,
    provider::{
        ClusterRequest,
        docker::{AUDIT_FOLDER, AUDIT_POLICY, api_server_flags, read_config},
    },
};

/// Only the parts that the harness reads or adds to have types. The rest is kind's to judge.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    nodes: Vec<Node>,
    networking: Networking,
    kubeadm_config_patches: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Node {
    role: Role,
    image: Option<String>,
    extra_mounts: Vec<Value>,
    kubeadm_config_patches: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    #[default]
    ControlPlane,
    Worker,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Networking {
    service_subnet: Option<String>,
    pod_subnet: Option<String>,
    #[serde(rename = "disableDefaultCNI")]
    disable_default_cni: bool,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Config {
    pub fn read(path: Option<&Path>) -> Result<Self, InputError> {
        Self::of(read_config(path)?).map_err(|cause| InputError::new(path.unwrap_or(Path::new("")).display(), cause))
    }

    fn of(users: Map<String, Value>) -> Result<Self, String> {
        let mut config: Self =
            serde_path_to_error::deserialize(Value::Object(users)).map_err(|error| error.to_string())?;
        if config.rest.entry("kind").or_insert("Cluster".into()) != "Cluster" {
            return Err("a kind configuration has `kind: Cluster`".into());
        }
        config.rest.entry("apiVersion").or_insert("kind.x-k8s.io/v1alpha4".into());
        if config.nodes.is_empty() {
            config.nodes.push(Node::default());
        }
        Ok(config)
    }

    /// Nodes that name an image keep it, unless this one was `asked_for`.
    pub fn use_image(&mut self, image: &str, asked_for: bool) {
        for node in self.nodes.iter_mut().filter(|node| asked_for || node.image.is_none()) {
            node.image = Some(image.to_owned());
        }
    }

    pub fn images(&self) -> BTreeSet<&str> {
        self.nodes.iter().filter_map(|node| node.image.as_deref()).collect()
    }

    pub fn ranges(&self) -> Vec<String> {
        let services = self.networking.service_subnet.as_deref().unwrap_or("10.96.0.0/16");
        let pods = self.networking.pod_subnet.as_deref().unwrap_or("10.244.0.0/16");
        services.split(',').chain(pods.split(',')).map(str::to_owned).collect()
    }

    pub fn is_networked(&self) -> bool {
        !self.networking.disable_default_cni
    }

    /// Our patch comes last, and a later patch replaces a list or a flag whole, so it repeats what the user's gave.
    pub fn add_ours(&mut self, request: &ClusterRequest, audit_policy: &Path) {
        let mut servers: Vec<_> = self.nodes.iter_mut().filter(|node| node.role == Role::ControlPlane).collect();
        let alone = servers.len() == 1;
        for node in &mut servers {
            let patches = self.kubeadm_config_patches.iter().chain(&node.kubeadm_config_patches);
            let patches = patches.filter_map(|patch| serde_saphyr::from_str::<Value>(patch).ok());
            let patches: Vec<_> = patches.filter(|patch| patch["kind"] == "ClusterConfiguration").collect();
            let users = |pointer: &str| patches.iter().rev().find_map(|patch| patch.pointer(pointer));

            let flags = api_server_flags(request.profile, |flag| {
                // kubeadm's v1beta4 has a list where the older versions have a map.
                let listed =
                    || users("/apiServer/extraArgs")?.as_array()?.iter().rfind(|it| it["name"] == flag)?.get("value");
                users(&format!("/apiServer/extraArgs/{flag}")).or_else(listed)?.as_str().map(str::to_owned)
            });
            let flags: Map<_, _> = flags.into_iter().map(|(flag, value)| (flag.to_owned(), value.into())).collect();
            let mut volumes = users("/apiServer/extraVolumes").and_then(Value::as_array).cloned().unwrap_or_default();
            volumes.push(json!({"name": "shakedown", "hostPath": AUDIT_FOLDER, "mountPath": AUDIT_FOLDER}));
            let mut patch =
                json!({"kind": "ClusterConfiguration", "apiServer": {"extraArgs": flags, "extraVolumes": volumes}});
            if alone {
                // Once restarted, it would wait out its own lease.
                patch["controllerManager"] = json!({"extraArgs": {"leader-elect": "false"}});
            }
            if !request.keep && users("/etcd").is_none() {
                // A node's /tmp is in memory. On a slow disk, etcd's syncs starve the API server.
                patch["etcd"] = json!({"local": {"dataDir": "/tmp/etcd"}});
            }
            node.kubeadm_config_patches.push(patch.to_string());
            let policy = audit_policy.to_string_lossy();
            node.extra_mounts.push(json!({"hostPath": policy, "containerPath": AUDIT_POLICY, "readOnly": true}));
        }
        // kubeadm gives a starting API server one minute, and only v1beta4 can say otherwise.
        let wait = json!({"kubernetesAPICall": format!("{}s", timeouts().cluster_start.as_secs())});
        let patient = |kind| json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": kind, "timeouts": wait});
        // From 1.35 a kubelet refuses cgroup v1 unless told.
        let kubelet = json!({"kind": "KubeletConfiguration", "failCgroupV1": false});
        // These come first, so that the user's own patches win.
        let defaults = [kubelet, patient("InitConfiguration"), patient("JoinConfiguration")];
        self.kubeadm_config_patches.splice(..0, defaults.map(|patch| patch.to_string()));
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", json!(self))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::model::{Profile, ProviderKind};

    fn config(yaml: &str) -> Result<Config, String> {
        Config::of(serde_saphyr::from_str(yaml).unwrap())
    }

    #[test]
    fn the_users_plugins_volumes_and_other_settings_survive() {
        let mut config = config(
            "
featureGates: {A: true}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer: {extraArgs: {enable-admission-plugins: AlwaysPullImages}, extraVolumes: [{name: theirs}]}
nodes: [{role: control-plane, extraPortMappings: [{containerPort: 80}]}, {role: worker}]",
        )
        .unwrap();
        let request = ClusterRequest { profile: Profile::Openshift, ..ClusterRequest::new(ProviderKind::Kind) };
        config.add_ours(&request, Path::new("/policy"));
        let written = json!(config);
        assert_eq!(written["featureGates"]["A"], true);
        assert_eq!(written["nodes"][0]["extraPortMappings"][0]["containerPort"], 80);
        assert_eq!(written["nodes"][1]["kubeadmConfigPatches"], json!([]));
        let ours: Value = serde_json::from_str(&config.nodes[0].kubeadm_config_patches[0]).unwrap();
        let plugins = ours["apiServer"]["extraArgs"]["enable-admission-plugins"].as_str().unwrap();
        assert!(plugins.starts_with("AlwaysPullImages,") && plugins.contains("OwnerReferences"), "{plugins}");
        assert_eq!(ours["apiServer"]["extraVolumes"][0]["name"], "theirs");
    }

    #[rstest]
    #[case::by_default("{}", false, true)]
    #[case::kept("{}", true, false)]
    #[case::the_users_own("kubeadmConfigPatches: ['{kind: ClusterConfiguration, etcd: {external: {}}}']", false, false)]
    fn etcd_is_in_memory_only_where_nothing_would_be_lost(#[case] yaml: &str, #[case] keep: bool, #[case] is: bool) {
        let mut config = config(yaml).unwrap();
        config.add_ours(&ClusterRequest { keep, ..ClusterRequest::new(ProviderKind::Kind) }, Path::new("/policy"));
        assert_eq!(config.to_string().contains("/tmp/etcd"), is);
    }

    #[rstest]
    #[case::by_default(false, &["ours", "theirs"])]
    #[case::asked_for(true, &["ours"])]
    fn a_nodes_own_image_yields_only_to_one_asked_for(#[case] asked_for: bool, #[case] images: &[&str]) {
        let mut config = config("nodes: [{image: theirs}, {role: worker}]").unwrap();
        config.use_image("ours", asked_for);
        assert_eq!(Vec::from_iter(config.images()), images);
    }

    #[rstest]
    #[case("nodes: [{role: master}]", "nodes[0].role: unknown variant `master`")]
    #[case("kind: Deployment", "`kind: Cluster`")]
    fn a_wrong_file_is_refused_before_anything_starts(#[case] yaml: &str, #[case] cause: &str) {
        let error = config(yaml).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
