//! The contract, over all four providers.

use std::{env, fs, path::Path, process::Command};

use rstest::rstest;

use super::{
    clauses::*,
    test_cluster::{TestCluster, available},
};
use crate::{
    model::{Profile, ProviderKind},
    provider::{ClusterError, ClusterRequest, tool::name_of},
};

/// Docker is used only where `scripts/engine` says which, so that `cargo test` never surprises a developer's own.
async fn prerequisites(provider: ProviderKind) -> Result<(), ClusterError> {
    if provider != ProviderKind::Native && env::var_os("SHAKEDOWN_ENGINE").is_none() {
        let install = "run the tests under scripts/engine".into();
        return Err(ClusterError::Missing { what: "an engine".into(), install });
    }
    crate::provider::prerequisites(provider).await
}

#[rstest]
#[case::native(ProviderKind::Native)]
#[case::kind(ProviderKind::Kind)]
#[case::k3s(ProviderKind::K3s)]
#[case::kubeconfig(ProviderKind::Kubeconfig)]
#[tokio::test(flavor = "multi_thread")]
async fn a_provider_keeps_the_contract(#[case] provider: ProviderKind) {
    if !available(prerequisites(provider).await) {
        return;
    }
    let (test, host) = match provider {
        ProviderKind::Kubeconfig => {
            let (guest, host) = an_existing_cluster().await;
            (guest, Some(host))
        }
        _ => {
            let exempt = vec![PLAIN.to_owned()];
            // The other two have tests of their own for that.
            let outside = provider != ProviderKind::K3s;
            let request = ClusterRequest {
                profile: Profile::Openshift,
                profile_exempt: exempt,
                outside,
                ..ClusterRequest::new(provider)
            };
            (TestCluster::start(&request).await, None)
        }
    };
    an_image_loads(host.as_ref().unwrap_or(&test)).await;
    make_namespace(&test, PLAIN).await;
    tokio::join!(
        a_pod_runs_and_is_reached(&test),
        a_webhook_in_a_pod_is_called(&test),
        the_runtime_allows_low_ports(&test),
        a_pod_may_share_the_nodes_mounts(&test),
        a_claim_gets_a_volume(&test),
        the_kubelet_frees_no_disk(host.as_ref().unwrap_or(&test)),
    );
    match &host {
        None => {
            the_audit_log_tells_of_the_refusal(&test).await;
            openshifts_rules_hold(&test).await;
        }
        Some(_) => assert_eq!(test.cluster.audit_log().await.unwrap(), None),
    }
    test.cluster.restart_controllers().await.unwrap();

    nothing_is_left_of(test).await;
    if let Some(host) = host {
        assert_eq!(host.log(PLAIN, "server", "serving").await, "serving\n", "the existing cluster lives on");
        nothing_is_left_of(host).await;
    }
}

/// A kind cluster of two nodes, from a user's configuration, and then the same by its kubeconfig.
async fn an_existing_cluster() -> (TestCluster, TestCluster) {
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, "nodes: [{role: control-plane}, {role: worker}]").unwrap();
    let config = Some(config.path().to_owned());
    let host =
        TestCluster::start(&ClusterRequest { config, outside: false, ..ClusterRequest::new(ProviderKind::Kind) }).await;
    let request = ClusterRequest {
        config: Some(host.cluster.access().kubeconfig.clone()),
        context: Some(format!("kind-{}", name_of(host.folder()))),
        ..ClusterRequest::new(ProviderKind::Kubeconfig)
    };
    (TestCluster::start(&request).await, host)
}

async fn nothing_is_left_of(test: TestCluster) {
    let folder = test.folder().to_owned();
    test.cluster.stop().await.unwrap();
    drop(test);
    assert_eq!(traces(&folder), "");
}

fn traces(folder: &Path) -> String {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/traces")).arg(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
