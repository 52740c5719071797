use super::moved;
use crate::{check::Check, evidence::chart::Move, model::Depth};

pub const CHECK: Check = Check {
    id: "install/release-name",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A chart works under its default release name only",
    cause: "It is rendered again as `prod` and under a name of 40 characters, and a check then finds what it does \
            not find otherwise. Mostly one name is written out while the others follow the release, or a suffix is \
            added after `trunc 63`.",
    remediation: "derive every name from the same helper, and truncate last",
    rule: |facts, out| moved::compare(facts, out, &[Move::OtherName, Move::LongName]),
};

#[cfg(test)]
mod tests {
    use super::{super::moved::sample::moved, *};
    use crate::check::Status;

    #[test]
    fn only_what_differs_is_reported() {
        let service = |name: &str, port| {
            format!(
                "{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}}}"
            )
        };
        let finding = CHECK.fires(&moved(Move::LongName, &service("shop", 31000), &service(&"a".repeat(64), 31000)));
        assert!(finding.message.contains("64 characters") && finding.object.unwrap().name == "shop");
        assert_eq!(
            CHECK.status(&moved(Move::OtherName, &service("shop", 31000), &service("prod", 31000))),
            Status::Passed
        );
    }
}
