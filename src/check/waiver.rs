//! The one check that judges the suite and not the evidence, so that the verdict raises its findings.

use super::{Check, causes::fingerprint};
use crate::model::{Depth, Finding, Phase, Source};

pub const CHECK: Check = Check {
    id: "install/unused-waiver",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A waiver covers no finding",
    cause: "The fault was mended, or the waiver misspells a check or an object. Left in place, it would hide the \
            fault if it came back.",
    remediation: "remove the waiver, or correct its `check` and `object`",
    rule: |_, _| {},
};

pub fn unused(waiver: &str, source: &Option<Source>) -> Finding {
    let finding = Finding::warning(format!("the waiver of {waiver} covers no finding"));
    let mut finding =
        finding.source(source.clone()).label("unused").help(CHECK.remediation).phase(Phase::Render).key(waiver);
    finding.check = CHECK.id.into();
    finding.fingerprint = fingerprint(&finding);
    finding
}
