//! The stack's hooks, grouped by the Service port that they call, so that one broken wire is one finding.

use std::collections::BTreeMap;

use crate::{
    check::{Facts, Outcome, phrase::and_more},
    model::{
        Depth, Finding, ObjectId, Symptom,
        webhook::{CaSource, Webhook, WebhookKind},
        wiring::{self, Backend, DeadEnd},
    },
};

pub struct WebhookBackend<'a> {
    pub service: ObjectId,
    pub port: i64,
    /// Never empty, and in an order that does not depend on the files.
    pub hooks: Vec<Webhook<'a>>,
    pub route: Result<Backend<'a>, DeadEnd<'a>>,
}

impl<'a> WebhookBackend<'a> {
    pub fn all(facts: &Facts<'a>) -> Vec<Self> {
        let mut grouped: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for hook in facts.hooks().filter(is_called) {
            if let Some(address) = hook.service() {
                grouped.entry(address).or_default().push(hook);
            }
        }
        let callee = |((service, port), mut hooks): ((ObjectId, i64), Vec<Webhook<'a>>)| {
            hooks.sort_by_key(|hook| (!hook.is_admission(), hook.owner.id(), hook.name));
            Self { route: wiring::resolve(facts.world, &service, port), service, port, hooks }
        };
        grouped.into_iter().map(callee).collect()
    }

    /// Those that the manifests must be asked about. The others have been seen to work.
    pub fn unproven(facts: &Facts<'a>, out: &mut Outcome) -> Vec<Self> {
        let mut callees = Self::all(facts);
        if !callees.is_empty() {
            out.judged();
        }
        callees.retain(|callee| !callee.hooks.iter().all(|hook| has_answered(facts, hook)));
        callees
    }

    pub fn first(&self) -> &Webhook<'a> {
        &self.hooks[0]
    }

    pub fn backend(&self) -> Option<&Backend<'a>> {
        self.route.as_ref().ok()
    }

    /// The failed calls that follow when `broken`, a Service or workload behind some of the callees, is not there.
    pub fn cut_off_by(callees: &[Self], broken: &ObjectId) -> Vec<Symptom> {
        let needs_it = |callee: &&Self| {
            let mut servers = callee.backend().into_iter().flat_map(|backend| &backend.workloads);
            callee.service == *broken || servers.any(|server| server.object.id() == broken)
        };
        let hooks = callees.iter().filter(needs_it).flat_map(|callee| &callee.hooks);
        hooks.map(|hook| Symptom::Unreachable(hook.owner.id().clone())).collect()
    }

    /// The objects that declare the hooks, for a message.
    pub fn callers(&self) -> String {
        let mut owners: Vec<_> = self.hooks.iter().map(|hook| hook.owner.id()).collect();
        owners.dedup();
        and_more(self.first().owner.id(), owners.len())
    }

    /// A finding that no call gets through.
    pub fn fault(&self, message: String) -> Finding {
        Finding::error(message).key(format!("{}:{}", self.service, self.port))
    }
}

/// A CRD with one version has nothing to convert.
pub fn is_called(hook: &Webhook<'_>) -> bool {
    hook.kind != WebhookKind::Conversion || hook.owner.at("/spec/versions").items().count() > 1
}

/// Whether the stack's own server has answered the API server. A stand-in's answer proves less.
pub fn has_answered(facts: &Facts<'_>, hook: &Webhook<'_>) -> bool {
    facts.setting.depth == Depth::Pods && facts.probe.call_of(hook).is_some_and(|call| call.answer.is_alive())
}

/// Whether something other than cert-manager is to fill the hook in once the stack runs.
pub fn is_completed_at_run_time(facts: &Facts<'_>, hook: &Webhook<'_>) -> bool {
    let by_platform = ["beta", "alpha"]
        .iter()
        .any(|stage| hook.owner.annotation(&format!("service.{stage}.openshift.io/inject-cabundle")).exists());
    CaSource::of(hook.owner).is_none() && (by_platform || facts.stack_may_change(hook.owner.id()))
}

/// Leaves a question to the stack's own pods. Where they ran, `webhook/unreachable` has the answer.
pub fn leave_to_pods(facts: &Facts<'_>, out: &mut Outcome, what: String) {
    if facts.setting.depth < Depth::Pods {
        out.not_checked(format!("{what} at run time, which needs running pods"));
    }
}

/// Makes a finding the cause of the failed calls to these hooks, and quotes the API server. With
/// `signs`, only of failures that hold one of these phrases.
pub fn blame(mut finding: Finding, facts: &Facts<'_>, hooks: &[Webhook<'_>], signs: &[&str]) -> Finding {
    let fits = |words: &str| signs.is_empty() || signs.iter().any(|sign| words.contains(sign));
    let is_ours = |words: &str| fits(words) && hooks.iter().any(|hook| hook.is_blamed_by(words));
    let refusals: Vec<_> = facts.refusals().filter(|refusal| is_ours(&refusal.status.message)).collect();
    finding.observed = match refusals.as_slice() {
        [] => finding.observed,
        [one] => Some(format!("{} was refused: {}", one.object, one.status.message)),
        [first, ..] => Some(format!("{} objects were refused: {}", refusals.len(), first.status.message)),
    };
    finding.explains.extend(refusals.iter().map(|refusal| Symptom::Refused(refusal.object.clone())));
    for unsettled in facts.unsettled() {
        let is_owner = hooks.iter().any(|hook| *hook.owner.id() == unsettled.object);
        if is_ours(&unsettled.cause) || (is_owner && fits(&unsettled.cause)) {
            finding = finding.explains(Symptom::NotReady(unsettled.object.clone()));
        }
    }
    for hook in hooks {
        if facts.probe.failure_of(hook).is_some_and(fits) {
            finding = finding.explains(Symptom::Unreachable(hook.owner.id().clone()));
        }
        if finding.object.as_ref() != Some(hook.owner.id()) {
            finding = finding.related(hook.owner.id());
        }
    }
    finding
}

/// How the API server words it when it has no usable CA for a hook.
pub const NO_CA: &[&str] = &["root certificates", "unknown authority", "InvalidCABundle", "caBundle"];
