//! Has each of the stack's hooks called, and at depth `pods` examines those that can be reached.

use futures::future::join_all;

use super::{
    backend::{self, Backend},
    certificate,
    isolation::{self, Trial},
    operations, repetition, sample,
};
use crate::{
    client::{Api, ApiError},
    cluster::Cluster,
    evidence::{
        Resource,
        probe::{Answer, WebhookCall},
        runtime::Cause,
    },
    host::{Wait, timeouts},
    model::{
        Objects,
        webhook::{Webhook, WebhookKind},
    },
    probe::Subject,
};

/// The hooks that the stack declares, and those that it has registered at run time.
fn of_stack(Subject { stack, live, .. }: Subject<'_>) -> Vec<Webhook<'_>> {
    let shipped = Webhook::all(live).filter(|hook| stack.contains(hook.owner.id()));
    shipped.chain(Webhook::registered_at_run_time(stack, live)).collect()
}

pub async fn call_all(subject: Subject<'_>) -> Result<Vec<WebhookCall>, ApiError> {
    call(subject, of_stack(subject)).await
}

/// Waits until the hooks that `stack` declares or serves answer, or plainly will not. A Service reaches a pod only some
/// time after the pod is ready, and whatever is applied in between would fail for no fault of its own.
pub async fn await_hooks(
    cluster: &Cluster,
    api: &Api,
    stack: &Objects,
    live: &Objects,
    earlier: &[WebhookCall],
) -> Result<Vec<WebhookCall>, ApiError> {
    let hooks = backend::hooks_with_ready_pod(stack, live);
    if hooks.is_empty() {
        return Ok(Vec::new());
    }
    call(Subject { cluster, api, stack, live, served: &api.resources().await?, earlier }, hooks).await
}

/// Calls each hook through the API server, again and again while it fails and might yet recover.
async fn call(subject: Subject<'_>, mut open: Vec<Webhook<'_>>) -> Result<Vec<WebhookCall>, ApiError> {
    // A Service may still lead nowhere and a CA be on its way, whereas stand-ins need only learn of the last write.
    let limit = if subject.runs_pods() { timeouts().routing + timeouts().silence * 4 } else { timeouts().silence };
    let mut wait = Wait::polling_slowly(limit);
    let mut calls = Vec::<WebhookCall>::new();
    while !open.is_empty() {
        let is_last = wait.elapsed() >= limit;
        let answers = call_once(subject, &open).await?;
        for (hook, answer) in std::mem::take(&mut open).into_iter().zip(answers) {
            let may_recover = !subject.runs_pods() || Backend::of(&hook, subject.live).is_some();
            let has_failed = |call: &WebhookCall| call.is_to(&hook) && call.answer.failure().is_some();
            if answer.failure().is_some() && may_recover && !is_last && !subject.earlier.iter().any(has_failed) {
                open.push(hook);
            } else {
                calls.push(WebhookCall::new(&hook, answer));
            }
        }
        if !open.is_empty() {
            wait.again().await;
        }
    }
    calls.sort_by(|a, b| (&a.owner, &a.name).cmp(&(&b.owner, &b.name)));
    Ok(calls)
}

/// Like [`call_all`], with what only a running server can tell.
pub async fn examine_all(subject: Subject<'_>) -> Result<Vec<WebhookCall>, ApiError> {
    let hooks = of_stack(subject);
    let calls = call_all(subject).await?;
    Ok(join_all(calls.into_iter().map(|call| examine(subject, &hooks, call))).await)
}

async fn examine(subject: Subject<'_>, hooks: &[Webhook<'_>], mut call: WebhookCall) -> WebhookCall {
    let Some(hook) = hooks.iter().find(|hook| call.is_to(hook)) else {
        return call;
    };
    let _disturbing = subject.cluster.disturb(Cause::MadeUpRequest);
    let backend = Backend::of(hook, subject.live);
    if let Some(backend) = &backend {
        call.certificate = certificate::served(subject, backend).await;
    }
    // A server that completes a handshake and then hangs up has panicked over the request.
    if let Some(words) = call.answer.failure().filter(|words| words.ends_with(": EOF") && call.certificate.is_some()) {
        call.answer = isolation::errored(words);
    }
    if hook.kind == WebhookKind::Mutating && call.answer.is_alive() {
        call.repetition = Some(repetition::of(subject, hook, backend.as_ref()).await);
    }
    let is_safe = hook.entry.get("sideEffects").text().starts_with("None");
    if let Some(backend) = backend.filter(|_| is_safe && call.answer.failure().is_none()) {
        call.reviews = operations::of(subject, hook, &backend).await;
    }
    call
}

async fn call_once(subject: Subject<'_>, hooks: &[Webhook<'_>]) -> Result<Vec<Answer>, ApiError> {
    let _disturbing = subject.cluster.disturb(Cause::MadeUpRequest);
    // A CA may have been injected since the objects were read.
    let mut owners = Objects::default();
    for Webhook { owner, .. } in hooks {
        let resource = subject.served.iter().find(|r| r.group == owner.id().group && r.kind == owner.id().kind);
        if let Some(resource) = resource.filter(|_| !owners.contains(owner.id())) {
            owners.extend(subject.api.get(resource, "", owner.name()).await?);
        }
    }
    let (mut known, mut trials) = (Vec::new(), Vec::new());
    for old in hooks {
        let current = owners.get(old.owner.id()).into_iter().flat_map(Webhook::of).find(|hook| hook.name == old.name);
        known.push(match current {
            None => Some(Answer::Untried("it is not on the cluster".into())),
            Some(hook) if hook.kind == WebhookKind::AggregatedApi => Some(call_aggregated(subject, &hook).await?),
            Some(hook) => plan(subject, hook).map(|trial| trials.push(trial)).err(),
        });
    }
    let mut tried = isolation::run(subject.api, &trials).await?.into_iter();
    Ok(known.into_iter().filter_map(|answer| answer.or_else(|| tried.next())).collect())
}

/// The request that reaches a webhook, or why there is none.
fn plan<'a>(subject: Subject<'_>, hook: Webhook<'a>) -> Result<Trial<'a>, Answer> {
    let (sent, wanted) = if hook.is_admission() {
        if subject.runs_pods() && !hook.entry.get("sideEffects").text().starts_with("None") {
            return Err(Answer::Untried("it does not promise that a dry run has no side effects".into()));
        }
        let resource = sample::resource_for(&hook, subject.served, subject.live).ok_or_else(|| {
            let is_blank = hook.entry.get("rules").items().next().is_none();
            if is_blank && !subject.runs_pods() {
                Answer::Untried("it has no rules yet; the stack may add them at run time".into())
            } else {
                Answer::Unused("its rules name no kind that can be created here".into())
            }
        })?;
        (resource, resource.clone())
    } else {
        versions_to_convert(&hook, subject.served)?
    };
    let mut sample = sample::samples(&hook, sent, subject.live).swap_remove(0);
    if !subject.runs_pods() && !sample.id().is_built_in() {
        // No stand-in cares for the name, and under an unused one the request is not held back.
        sample = sample.edited(|json| json["metadata"]["name"] = sample::NAME.into());
    }
    Ok(Trial { hook, sample, wanted })
}

/// A served version of a CRD, and another one.
fn versions_to_convert<'r>(hook: &Webhook<'_>, served: &'r [Resource]) -> Result<(&'r Resource, Resource), Answer> {
    let spec = hook.owner.at("/spec");
    let mut versions =
        served.iter().filter(|r| r.group == spec.get("group").text() && r.kind == spec.at("/names/kind").text());
    let sent = versions.next().ok_or_else(|| Answer::Untried("its kind is not served".into()))?;
    let stored = hook.owner.storage_version();
    let stored = stored.map(|version| version.get("name").text()).filter(|name| *name != sent.version);
    let version = stored.or(versions.next().map(|other| other.version.as_str()));
    let version = version.ok_or_else(|| Answer::Unused("only the stored version is served".into()))?;
    Ok((sent, Resource { version: version.into(), ..sent.clone() }))
}

async fn call_aggregated(subject: Subject<'_>, hook: &Webhook<'_>) -> Result<Answer, ApiError> {
    let path = format!("/apis/{}/{}", hook.entry.get("group").text(), hook.entry.get("version").text());
    Ok(match subject.api.fetch(&path).await {
        Ok(_) => Answer::Answered,
        Err(error @ ApiError::Unreachable(_)) => return Err(error),
        Err(error) if error.code() == Some(403) => Answer::Denied(error.to_string()),
        // The reply says only "service unavailable"; the condition says why.
        Err(error) => Answer::Failed(match hook.owner.condition("Available") {
            Some(condition) if condition.get("status").text() == "False" => condition.get("message").text().into(),
            _ => format!("GET {path}: {error}"),
        }),
    })
}
