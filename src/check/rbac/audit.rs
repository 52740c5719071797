//! What the audit log says was forbidden to the stack.

use std::collections::BTreeMap;

use crate::{check::Facts, evidence::cluster::AuditEntry, model::ObjectId};

/// For the accounts that the stack defines, runs as, or makes at run time.
pub fn by_account<'a>(facts: &'a Facts<'_>) -> BTreeMap<ObjectId, Vec<&'a AuditEntry>> {
    let mut refusals: BTreeMap<_, Vec<_>> = BTreeMap::new();
    // For some seconds after a CRD is made, the server refuses owners of its kind whatever the account may do.
    let is_for_want_of_rights =
        |entry: &&AuditEntry| entry.code == 403 && !entry.message.contains("cannot find RESTMapping");
    for entry in facts.probe.refusals.iter().flatten().filter(is_for_want_of_rights) {
        if let Some(account) = entry.account() {
            refusals.entry(account).or_default().push(entry);
        }
    }
    refusals.retain(|account, _| {
        facts.stack.contains(account)
            || facts.workloads().any(|workload| workload.account() == *account)
            || facts.live.get(account).is_some_and(|made| facts.lineage().is_of_stack(made))
    });
    refusals
}
