//! A complete example of the library, as an operator's own tests use it.

use k8s_openapi::api::core::v1::ConfigMap;
use rstest::{fixture, rstest};
use shakedown::{Cluster, Error, Profile, Status, Verdict};

#[fixture]
async fn cluster() -> Cluster {
    Cluster::start().await.unwrap()
}

#[rstest]
#[tokio::test]
async fn a_widget_gets_its_defaults_and_the_stack_conforms(#[future(awt)] cluster: Cluster) -> Result<(), Error> {
    let stack = cluster.install(["fixtures/scenarios/stack.yaml"]).await?;

    let settings = kube::Api::<ConfigMap>::namespaced(cluster.client(), "default").get("settings").await.unwrap();
    assert_eq!(settings.data.unwrap()["mode"], "plain");

    stack
        .steps(
            "
            - apply: {kind: Widget, metadata: {name: small}, spec: {size: 1}}
            - reject:
                resource: {kind: Widget, metadata: {name: empty}, spec: {size: 0}}
                message: greater than or equal to 1
            ",
        )
        .await?;
    insta::assert_yaml_snapshot!(stack.resources().await?["Widget default/small"]);

    let report = stack.check().await?;
    assert_eq!(report.verdict, Verdict::Pass, "{:#?}", report.findings);
    assert!(report.checks.iter().any(|check| check.id.starts_with("idempotency/") && check.status == Status::Passed));
    Ok(())
}

#[rstest]
#[tokio::test]
async fn a_step_that_does_not_pass_says_why(#[future(awt)] cluster: Cluster) -> Result<(), Error> {
    let stack = cluster.install(["fixtures/scenarios/stack.yaml"]).await?;

    let wrong =
        stack.steps("- {assert: {kind: ConfigMap, metadata: {name: settings}, data: {mode: fancy}}, timeout: 1s}");
    assert!(matches!(wrong.await, Err(Error::Failed(why)) if why.contains(r#"expected "fancy", found "plain""#)));
    assert!(matches!(stack.steps("- http: {service: web}").await, Err(Error::NotChecked(_))));
    assert!(matches!(stack.steps("- aply: widget.yaml").await, Err(Error::Input(_))));
    Ok(())
}

#[tokio::test]
async fn a_profile_holds_for_a_second_stack_too() -> Result<(), Error> {
    let cluster = Cluster::builder().profile(Profile::Openshift).start().await?;
    cluster.install(["fixtures/cases/fixed-uid/fixed.yaml"]).await?.resources().await?;
    let report = cluster.install(["fixtures/cases/fixed-uid/broken.yaml"]).await?.check().await?;
    assert!(report.findings.iter().any(|finding| finding.check == "identity/fixed-uid"), "{:#?}", report.findings);
    Ok(())
}
