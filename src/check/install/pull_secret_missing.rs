use std::collections::HashMap;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Workload},
};

pub const CHECK: Check = Check {
    id: "install/pull-secret-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "One workload pulls an image with a Secret, and another pulls the same image with none",
    cause: "The template of a Job or a hook was written without `imagePullSecrets`. Its pods end in ImagePullBackOff on \
            any node that does not have the image yet.",
    remediation: "give it the same `imagePullSecrets`, or give them to its ServiceAccount",
    rule,
};

/// These need no login, and neither do the images with no `/` in their name.
const PUBLIC: [&str; 2] = ["registry.k8s.io/", "docker.io/library/"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let own_secret = |workload: &Workload<'_>| !workload.spec().at("/imagePullSecrets/0/name").text().is_empty();
    // Sidecars often come from a public registry.
    let private: HashMap<_, _> = (facts.workloads().filter(own_secret))
        .filter_map(|workload| Some((repository(&workload.containers().next()?)?, workload.object.id())))
        .filter(|(name, _)| name.contains('/') && !PUBLIC.iter().any(|start| name.starts_with(start)))
        .collect();
    for workload in facts.workloads() {
        let Some((container, other)) =
            workload.all_containers().find_map(|it| Some((it.clone(), *private.get(repository(&it)?)?)))
        else {
            continue;
        };
        out.judged();
        let account = workload.account();
        // An account that the user brings may have one.
        let has_one =
            facts.world.get(&account).map_or(account.name != "default", |it| it.at("/imagePullSecrets/0").exists());
        if !own_secret(&workload) && !has_one {
            let finding = Finding::warning(format!(
                "{} has no pull secret for the image that {other} pulls with one",
                workload.object.id()
            ));
            out.report(finding.at(&container.get("image")).label("no imagePullSecrets").related(other).alike_in(other));
        }
    }
}

/// A container's image, less its tag and digest.
fn repository<'a>(container: &Field<'a>) -> Option<&'a str> {
    let image = container.get("image").str()?.split('@').next()?;
    Some(image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("shop/api:2", "", Status::Warned)]
    #[case("shop/api:2", "imagePullSecrets: [{name: login}]", Status::Passed)]
    #[case("shop/tools:1", "", Status::Passed)]
    fn the_pod_or_its_account_needs_one(#[case] image: &str, #[case] of_account: &str, #[case] expected: Status) {
        let with = |name, image, spec: &str| {
            let workload = fixtures::deployment(name, "", &format!("image: 'r.test:5000/{image}'"));
            workload.replace("containers:", &format!("{spec}, containers:"))
        };
        let stack = with("api", "shop/api:1", "imagePullSecrets: [{name: login}]")
            + &with("web", image, "serviceAccountName: web")
            + &fixtures::named("v1", "ServiceAccount", of_account);
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
