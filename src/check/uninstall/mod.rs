//! What removing the stack leaves.

mod cannot_reinstall;
mod failed;
mod leftover;
mod own_webhook;
mod remaining;
mod stuck;
mod system_namespace;

pub use remaining::leftovers;

pub const CHECKS: &[super::Check] = &[
    cannot_reinstall::CHECK,
    failed::CHECK,
    leftover::CHECK,
    own_webhook::CHECK,
    stuck::CHECK,
    system_namespace::CHECK,
];

#[cfg(test)]
fn after(uninstall: crate::evidence::install::Uninstall) -> crate::evidence::Evidence {
    let stack = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
    crate::evidence::Evidence { uninstall: Some(uninstall), ..super::fixtures::installed(stack) }
}
