//! Starting the k3s container.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Duration,
};

use testcontainers::{
    GenericImage, ImageExt, ReuseDirective, TestcontainersError,
    bollard::models::{HostConfig, PortBinding},
    core::{CgroupnsMode, IntoContainerPort, Mount, client::docker_client_instance},
    runners::AsyncRunner,
};

use super::arguments::Arguments;
use crate::{
    host::{Progress, Scratch, install_crypto, timeouts},
    manifest::InputError,
    model::{KubeVersion, ProviderKind},
    provider::{
        ClusterError, ClusterRequest,
        access::until,
        audit,
        docker::{AUDIT_POLICY, Boot, Containers, DockerCluster, NodeImages, engine_id, pull, read_config},
    },
};

const KIND: ProviderKind = ProviderKind::K3s;
const API_PORT: u16 = 6443;
const KUBECONFIG: &str = "/etc/rancher/k3s/k3s.yaml";

/// Pods of CNI and CSI drivers need shared mounts. k3s sets up cgroup v2 only as process 1, hence the `exec`.
const ENTRY: &str = r#"mount --make-rshared / && exec k3s "$@""#;

#[rustfmt::skip]
const IMAGES: NodeImages = NodeImages {
    variable: "SHAKEDOWN_K3S_IMAGE",
    name: |version| format!("rancher/k3s:v{version}-k3s{}", if (version.minor, version.patch) == (25, Some(16)) { 4 } else { 1 }),
    patches: &[
        (19, 16), (20, 15), (21, 14), (22, 17), (23, 17), (24, 17), (25, 16), (26, 15), (27, 16), (28, 15), (29, 15),
        (30, 14), (31, 13), (32, 9), (33, 5), (34, 1), (35, 5), (36, 2), (37, 1),
    ],
};

/// testcontainers knows nothing of Docker's contexts, so it may find another engine than the command line, or none.
pub async fn prerequisites() -> Result<(), ClusterError> {
    let id = engine_id().await?;
    install_crypto();
    let theirs = async { docker_client_instance().await.ok()?.info().await.ok()?.id };
    if theirs.await == Some(id) {
        return Ok(());
    }
    Err(ClusterError::Missing {
        what: "the Docker engine's address, for testcontainers,".into(),
        install: "export DOCKER_HOST=$(docker context inspect --format '{{.Endpoints.docker.Host}}')".into(),
    })
}

/// Returns when pods can run.
pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<DockerCluster, ClusterError> {
    let file = request.config.as_deref();
    let arguments = Arguments::new(&read_config(file)?, request.profile, expected_version(request))
        .map_err(|cause| InputError::new(file.unwrap_or(Path::new("")).display(), cause))?;
    let image = IMAGES.choose(request)?;
    prerequisites().await?;
    pull(KIND, &image, progress).await?;
    let mut containers = Containers::new(KIND)?;
    let (name, ranges, networked) = (containers.name(), arguments.ranges(), arguments.is_networked());
    let (server, scratch) = (name.clone(), containers.scratch.clone());
    let made = containers.make(|| run_server(server, image, arguments, scratch)).await;
    let boot = made.map(|kubeconfig| Boot {
        kubeconfig,
        nodes: vec![name.clone()],
        servers: vec![name],
        ranges,
        networked,
        pulls_provisioner: true,
    });
    DockerCluster::finish(containers, boot, request).await
}

/// The one asked for, or else the one that the image's tag names, as `v1.30.14-k3s1` does.
fn expected_version(request: &ClusterRequest) -> KubeVersion {
    let tagged = || split_tag(&IMAGES.choose(request).ok()?).1.parse().ok();
    request.kubernetes.or_else(tagged).unwrap_or(KubeVersion::NEWEST)
}

/// Returns the path of a kubeconfig for it.
async fn run_server(
    name: String,
    image: String,
    arguments: Arguments,
    scratch: Scratch,
) -> Result<PathBuf, ClusterError> {
    let failed = |error: TestcontainersError| ClusterError::provider(KIND, error);
    let (repository, tag) = split_tag(&image);
    let variables = proxy_variables(|name| std::env::var(name).ok(), &arguments.ranges());
    let request = GenericImage::new(repository, tag)
        .with_entrypoint("/bin/sh")
        .with_exposed_port(API_PORT.tcp())
        .with_container_name(&name)
        .with_hostname("shakedown")
        .with_label(Containers::label(KIND), &name)
        .with_privileged(true)
        .with_userns_mode("host")
        .with_cgroupns_mode(CgroupnsMode::Private)
        .with_mount(Mount::tmpfs_mount("/run"))
        .with_mount(Mount::tmpfs_mount("/var/run"))
        .with_copy_to(AUDIT_POLICY, audit::POLICY.as_bytes().to_vec())
        .with_cmd(["-c", ENTRY, "k3s"].map(String::from).into_iter().chain(arguments.0))
        .with_host_config_modifier(publish_on_loopback_only)
        .with_startup_timeout(timeouts().cluster_start)
        // The name is new, so nothing is reused: this only leaves the removal to `Containers`, which knows of --keep.
        .with_reuse(ReuseDirective::Always);
    let request = variables.into_iter().fold(request, |request, (name, value)| request.with_env_var(name, value));
    let container = request.start().await.map_err(failed)?;
    let port = container.get_host_port_ipv4(API_PORT).await.map_err(failed)?;
    let written = || async {
        if !container.is_running().await.unwrap_or(false) {
            return Ok(None);
        }
        let file = container.copy_file_from(KUBECONFIG, Vec::new()).await.map_err(|error| error.to_string());
        // k3s does not write it at one stroke, and each copy costs the engine dear.
        tokio::time::sleep(Duration::from_millis(250)).await;
        let text = String::from_utf8_lossy(&file?).into_owned();
        if text.contains("client-key-data") && text.ends_with('\n') {
            Ok(Some(text))
        } else {
            Err("cut short".to_owned())
        }
    };
    let text = until(KUBECONFIG, written).await?.ok_or_else(|| ClusterError::provider(KIND, "the server stopped"))?;
    Ok(scratch.write("kubeconfig", text.replace(&format!("127.0.0.1:{API_PORT}"), &format!("127.0.0.1:{port}")))?)
}

/// k3s pulls images as it starts. A proxy on this machine's loopback address is out of a container's reach.
fn proxy_variables(var: impl Fn(&str) -> Option<String>, ranges: &[String]) -> Vec<(&'static str, String)> {
    let either =
        |name: &'static str| Some((name, var(name).or_else(|| var(&name.to_lowercase())).filter(|it| !it.is_empty())?));
    let is_local = |url: &str| ["//localhost", "//127.", "//[::1]"].iter().any(|host| url.contains(host));
    let mut variables: Vec<_> =
        ["HTTP_PROXY", "HTTPS_PROXY"].into_iter().filter_map(either).filter(|(_, url)| !is_local(url)).collect();
    let direct = either("NO_PROXY").map(|(_, own)| own).into_iter().chain(ranges.iter().cloned());
    let direct = direct.chain(["localhost,127.0.0.1,shakedown,.svc,.cluster.local".into()]);
    variables.extend((!variables.is_empty()).then(|| ("NO_PROXY", Vec::from_iter(direct).join(","))));
    variables
}

fn publish_on_loopback_only(host: &mut HostConfig) {
    let binding = PortBinding { host_ip: Some("127.0.0.1".into()), host_port: None };
    host.publish_all_ports = Some(false);
    host.port_bindings = Some(HashMap::from([(API_PORT.tcp().to_string(), Some(vec![binding]))]));
}

/// testcontainers joins the halves with a colon again, so a digest may be split too.
fn split_tag(image: &str) -> (&str, &str) {
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.30", Some("rancher/k3s:v1.30.14-k3s1"))]
    #[case("1.99.2", Some("rancher/k3s:v1.99.2-k3s1"))]
    #[case("1.37", Some("rancher/k3s:v1.37.1-k3s1"))]
    #[case("1.25", Some("rancher/k3s:v1.25.16-k3s4"))]
    #[case("1.99", None)]
    fn a_version_names_a_published_image(#[case] version: &str, #[case] image: Option<&str>) {
        assert_eq!(IMAGES.published(version.parse().unwrap()).ok().as_deref(), image);
    }

    #[rstest]
    #[case("http://proxy.test:3128", 2)]
    #[case("http://127.0.0.1:3128", 0)]
    fn a_proxy_is_passed_on_but_not_for_the_clusters_own_ranges(#[case] url: &str, #[case] count: usize) {
        let variables = proxy_variables(|name| (name == "https_proxy").then(|| url.into()), &["10.43.0.0/16".into()]);
        assert_eq!(variables.len(), count);
        assert!(variables.last().is_none_or(|(name, value)| *name == "NO_PROXY" && value.starts_with("10.43.0.0/16,")));
    }

    #[rstest]
    #[case("rancher/k3s:v1", ("rancher/k3s", "v1"))]
    #[case("mirror.test:5000/k3s", ("mirror.test:5000/k3s", "latest"))]
    #[case("k3s@sha256:abc", ("k3s@sha256", "abc"))]
    fn a_port_is_no_tag(#[case] image: &str, #[case] halves: (&str, &str)) {
        assert_eq!(split_tag(image), halves);
    }
}
