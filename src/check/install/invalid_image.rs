use std::sync::LazyLock;

use regex::Regex;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/invalid-image",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An image is not a well-formed reference",
    cause: "The API server takes any text, and the kubelet then fails with InvalidImageName. Mostly a variable was \
            not substituted, a tag is empty, or the name has capitals.",
    remediation: "write it as REGISTRY/NAME:TAG or with a digest, the name in lower case",
    rule,
};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let (host, part) =
        (r"([a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*|\[[0-9a-fA-F:]+\])(:[0-9]+)?", "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*");
    let pattern = format!(
        r"(?-u)^({host}/)?{part}(/{part})*(:\w[\w.-]{{0,127}})?(@sha256:[0-9a-f]{{64}}|@sha512:[0-9a-f]{{128}})?$"
    );
    Regex::new(&pattern).expect("a valid pattern")
});

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        // A blank one is left to an image trigger or a webhook.
        for container in workload.all_containers().filter(|container| !container.get("image").text().trim().is_empty())
        {
            out.judged();
            let (id, image) = (workload.object.id(), container.get("image"));
            if !REFERENCE.is_match(image.text()) {
                let finding =
                    Finding::error(format!("the pods of {id} cannot start: {} is no image reference", image.value));
                let finding = finding.at(&image).label("InvalidImageName").key(container.get("name").text());
                out.report(finding.alike_in(image.text()).explains(Symptom::NotReady(id.clone())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("registry.example:5000/shop/api_v2:1.0-RC_1", Status::Passed)]
    #[case("auto", Status::Passed)]
    #[case("Repo/X:${TAG}", Status::Failed)]
    #[case("shop/api:", Status::Failed)]
    #[case("shop/api:1.0+build", Status::Failed)]
    #[case("shop/api@sha256:abc", Status::Failed)]
    #[case("/shop/api", Status::Failed)]
    fn it_follows_the_grammar_of_references(#[case] image: &str, #[case] expected: Status) {
        assert_eq!(
            CHECK.status(&fixtures::linted(&fixtures::deployment("web", "", &format!("image: '{image}'")))),
            expected
        );
    }
}
