//! The `kubeconfig` provider: a cluster that exists already, and that the harness neither configures nor ends.

use std::path::Path;

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Node;
use kube::{Api, api::ListParams, config::Kubeconfig};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{net::TcpStream, time::timeout};

use super::{Access, ClusterError, ClusterRequest, Guard, Provider, nodes::check_version};
use crate::{
    evidence::cluster::LoadedImage,
    host::{Progress, Scratch, Stream, timeouts},
    manifest::InputError,
    model::ProviderKind,
};

const KIND: ProviderKind = ProviderKind::Kubeconfig;
const KUBECONFIG: &str = "kubeconfig";

pub struct Existing {
    access: Access,
    guard: Guard,
    /// The user's context as a kubeconfig.
    context: Vec<u8>,
    scratch: Scratch,
}

impl Existing {
    /// Works from a copy of the one context, so that no installer can change the user's file or reach another cluster.
    pub async fn start(request: &ClusterRequest, progress: &Progress) -> Result<Self, ClusterError> {
        let chosen = read(request.config.as_deref(), request.context.as_deref())?;
        let scratch = Scratch::new(&KIND.to_string())?;
        let copy = serde_json::to_vec_pretty(&chosen).map_err(|error| ClusterError::provider(KIND, error))?;
        raise_file_limit();
        let guard = Guard::start(&scratch.write(KUBECONFIG, &copy)?).await?;
        let guarded = guard.kubeconfig(chosen.current_context.as_deref().unwrap_or_default(), namespace_of(&chosen));
        let access = Access::from_kubeconfig(&scratch.write(KUBECONFIG, guarded.to_string())?).await?;
        check_version(request, access.version)?;

        let server = chosen.clusters.iter().find_map(|named| named.cluster.as_ref()?.server.as_deref());
        progress.note(format_args!(
            "context {}: the existing cluster at {}, Kubernetes {}",
            chosen.current_context.as_deref().unwrap_or_default(),
            server.unwrap_or_default(),
            access.version,
        ));
        Ok(Self { access, guard, context: copy, scratch })
    }
}

/// Where kubectl would put an object that names no namespace, unless that is `default`. A bad kubeconfig is reported
/// when the cluster starts.
pub fn context_namespace(file: Option<&Path>, context: Option<&str>) -> Option<String> {
    namespace_of(&read(file, context).ok()?).filter(|name| !["", "default"].contains(name)).map(Into::into)
}

fn namespace_of(chosen: &Kubeconfig) -> Option<&str> {
    chosen.contexts.first()?.context.as_ref()?.namespace.as_deref()
}

fn read(file: Option<&Path>, context: Option<&str>) -> Result<Kubeconfig, InputError> {
    let name = file.map_or_else(|| "the kubeconfig".to_owned(), |path| path.display().to_string());
    let users = file.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let users = users.map_err(|error| InputError::new(&name, error))?;
    only_context(users, context).map_err(|error| InputError { file: name, ..error })
}

/// Each kind is watched in each of the stack's namespaces, and each watch takes three sockets.
fn raise_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(10_240).max(soft), hard);
    }
}

/// The current context is never taken for granted: it may well be production's.
fn only_context(mut config: Kubeconfig, name: Option<&str>) -> Result<Kubeconfig, InputError> {
    let Some(context) = config.contexts.iter().find(|context| Some(context.name.as_str()) == name).cloned() else {
        let names: Vec<_> = config.contexts.iter().map(|context| context.name.as_str()).collect();
        let cause =
            name.map_or_else(|| "no context was named".to_owned(), |name| format!("it has no context `{name}`"));
        let choice = if names.is_empty() { "it has none".to_owned() } else { format!("it has {}", names.join(", ")) };
        return Err(InputError::new("", cause).help(format!("name the context to use with --context; {choice}")));
    };
    let target = context.context.clone().unwrap_or_default();
    config.clusters.retain(|cluster| cluster.name == target.cluster);
    config.auth_infos.retain(|user| Some(&user.name) == target.user.as_ref());
    if config.clusters.is_empty() {
        return Err(InputError::new("", format!("the context `{}` names no cluster of this file", context.name)));
    }
    Ok(Kubeconfig { current_context: Some(context.name.clone()), contexts: vec![context], ..config })
}

#[async_trait]
impl Provider for Existing {
    fn access(&self) -> &Access {
        &self.access
    }

    fn guard(&self) -> Option<&Guard> {
        Some(&self.guard)
    }

    /// The guard ends with this process.
    async fn keep(&self) -> Result<(), ClusterError> {
        self.scratch.write(KUBECONFIG, &self.context)?;
        Ok(())
    }

    fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    async fn load_image(&self, _archive: &Path) -> Result<Vec<LoadedImage>, ClusterError> {
        Err(ClusterError::Unsupported {
            provider: KIND,
            what: "load images: push them to a registry that its nodes reach",
        })
    }

    async fn dial_node_port(&self, port: u16) -> Result<Box<dyn Stream>, ClusterError> {
        let nodes = Api::<Node>::all(self.access.client.clone()).list(&ListParams::default().limit(3)).await?;
        let addresses = nodes.items.into_iter().filter_map(|node| node.status?.addresses).flatten();
        let mut refusal = None;
        for address in addresses.filter(|address| address.type_.ends_with("IP")) {
            match timeout(timeouts().controller_retry, TcpStream::connect((address.address, port))).await {
                Ok(Ok(stream)) => return Ok(Box::new(stream)),
                Ok(Err(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused => refusal = Some(error),
                _ => {}
            }
        }
        let unreachable =
            ClusterError::Unsupported { provider: KIND, what: "reach the nodes' ports from this machine" };
        Err(refusal.map_or(unreachable, ClusterError::Socket))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const TWO_CLUSTERS: &str = "
current-context: production
contexts:
  - {name: production, context: {cluster: production, user: production}}
  - {name: test, context: {cluster: test, user: test}}
  - {name: broken, context: {cluster: gone}}
clusters: [{name: production, cluster: {server: 'https://a.test'}}, {name: test, cluster: {server: 'https://b.test'}}]
users: [{name: production, user: {token: production-secret}}, {name: test, user: {token: test-secret}}]";

    #[test]
    fn the_copy_holds_nothing_of_other_contexts() {
        let copy = only_context(Kubeconfig::from_yaml(TWO_CLUSTERS).unwrap(), Some("test")).unwrap();
        let copy = serde_json::to_string(&copy).unwrap();
        assert!(copy.contains("test-secret") && copy.contains("b.test") && !copy.contains("production"), "{copy}");
    }

    #[rstest]
    #[case::the_current_one_is_not_assumed(None, "it has production, test, broken")]
    #[case::unknown(Some("staging"), "no context `staging`")]
    #[case::without_a_cluster(Some("broken"), "names no cluster")]
    fn the_context_must_be_named_and_whole(#[case] name: Option<&str>, #[case] words: &str) {
        let error = only_context(Kubeconfig::from_yaml(TWO_CLUSTERS).unwrap(), name).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
