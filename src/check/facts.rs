//! The evidence, with the views of it that most checks share.

use std::{ops::Deref, sync::OnceLock};

use crate::{
    evidence::{
        Evidence, Stage,
        install::{ApplyResult, Failure, Refusal},
    },
    model::{
        Depth, Field, Finding, Lineage, Object, ObjectId, Objects, Profile, Status, Workload,
        lookalikes::Lookalikes,
        rbac::{self, Powers, Request},
        routes::{Route, Routes},
        webhook::Webhook,
    },
};

/// What a rule is given. It dereferences to the [`Evidence`].
pub struct Facts<'a> {
    evidence: &'a Evidence,
    /// The objects under judgement, as the user wrote them.
    pub stack: &'a Objects,
    /// The same of the previous release, if there is one.
    pub previous_stack: &'a Objects,
    /// All that a reference may resolve to: what is live, given and in the stack. The user's text wins.
    pub world: &'a Objects,
    /// All checks, for a rule that asks what they say of a changed stack.
    pub lint: fn(&Evidence) -> Vec<Finding>,
    powers: OnceLock<Powers<'a>>,
    lineage: OnceLock<Lineage<'a>>,
    routes: OnceLock<Routes<'a>>,
    lookalikes: OnceLock<Lookalikes<'a>>,
    workloads: Vec<Workload<'a>>,
}

impl<'a> Facts<'a> {
    /// Works the views out once, and lends them to `then`.
    pub fn with<T>(evidence: &Evidence, lint: fn(&Evidence) -> Vec<Finding>, then: impl FnOnce(&Facts<'_>) -> T) -> T {
        let stack = &evidence.stack();
        let previous_stack = &Stage::objects_of(&evidence.previous);
        let given = Stage::objects_of(&evidence.given);
        let live = evidence.live.iter().filter(|object| !object.is_of_harness()).collect();
        let world = &Objects::joined([&live, &given, stack]);
        let ((powers, lineage, routes, lookalikes), workloads) = (Default::default(), stack.workloads().collect());
        then(&Facts { evidence, stack, previous_stack, world, lint, powers, lineage, routes, lookalikes, workloads })
    }

    /// Those of the stack. Many checks walk them, so they are found once.
    pub fn workloads(&self) -> impl Iterator<Item = Workload<'a>> {
        self.workloads.iter().cloned()
    }

    /// The ports of the stack's Services that lead to a workload, ordered by Service.
    pub fn routes_to(&self, workload: &Workload<'a>) -> Vec<Route<'a>> {
        self.routes.get_or_init(|| Routes::of(self.stack)).to(workload)
    }

    /// The object of the stack that a dangling reference was most likely meant for.
    pub fn lookalike(&self, missing: &ObjectId) -> Option<&'a Object> {
        self.lookalikes.get_or_init(|| Lookalikes::among(self.stack)).of(missing)
    }

    /// Whether one of the stack's own workloads runs as an account that is allowed the request.
    pub fn stack_may(&self, request: Request<'_>) -> bool {
        self.powers.get_or_init(|| Powers::of(self.world, self.stack)).allow(request)
    }

    /// Whether one of them may patch or update an object.
    pub fn stack_may_change(&self, id: &ObjectId) -> bool {
        let resource = rbac::resource_of(self.world, id);
        ["patch", "update"].iter().any(|verb| self.stack_may(Request::new(verb, &id.group, &resource).on(id)))
    }

    /// The refusals that a retry mended. Where no pods run, what was not up yet can only have been a stand-in.
    pub fn healed<'p>(&self, pass: &'p ApplyResult) -> impl Iterator<Item = &'p Refusal> + use<'p> {
        let runs_pods = self.setting.depth == Depth::Pods;
        pass.refusals.iter().filter(move |refusal| refusal.healed && (runs_pods || !refusal.status.is_transient()))
    }

    /// The same for a program's failure.
    pub fn was_healed(&self, failure: &Failure) -> bool {
        failure.healed
            && (self.setting.depth == Depth::Pods || !Status::of_words(&failure.output).is_failed_webhook_call())
    }

    /// The profile that holds in a namespace.
    pub fn profile_in(&self, namespace: &str) -> Profile {
        let exempt = namespace.starts_with("kube-") || self.setting.profile_exempt.iter().any(|name| name == namespace);
        if exempt { Profile::Default } else { self.setting.profile }
    }

    /// The hooks that the stack ships, and those that it has registered at run time.
    pub fn hooks(&self) -> impl Iterator<Item = Webhook<'a>> + use<'a> {
        let is_given = |hook: &Webhook<'_>| self.given.iter().any(|stage| stage.objects.contains(hook.owner.id()));
        let mut registered = match self.setting.depth {
            Depth::Pods => Webhook::registered_at_run_time(self.stack, self.world),
            _ => Vec::new(),
        };
        registered.retain(|hook| !is_given(hook));
        Webhook::all(self.stack).chain(registered)
    }

    pub fn lineage(&self) -> &Lineage<'a> {
        self.lineage.get_or_init(|| Lineage::new(self.stack, &self.evidence.live))
    }

    /// The object as the user wrote it, or else the one that an operator made it for.
    pub fn shipped_ancestor(&self, id: &ObjectId) -> Option<&'a Object> {
        self.stack.get(id).or_else(|| self.lineage().shipped_ancestor(self.live.get(id)?))
    }

    /// A field of an object, as the user wrote it.
    pub fn written(&self, id: &ObjectId, pointer: &str) -> Option<Field<'a>> {
        Some(self.stack.get(id)?.at(pointer))
    }
}

impl Deref for Facts<'_> {
    type Target = Evidence;

    fn deref(&self) -> &Evidence {
        self.evidence
    }
}
