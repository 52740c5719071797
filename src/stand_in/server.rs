//! The server that would answer behind a Service: whether it would be up, and with which certificate.

use std::cmp::Reverse;

use super::{
    cert_manager,
    secret::{decoded, holds_certificate, identities},
};
use crate::{
    host::tls::pki::{Authority, Identity},
    model::{
        Object, ObjectId, Objects, Workload,
        rbac::{self, Permissions, Request},
        selector,
        webhook::{CaSource, Webhook},
        wiring::{self, Backend, DeadEnd},
    },
};

/// OpenShift's own operator makes the certificate and injects its CA.
const SERVICE_CA: &str = "service.beta.openshift.io/inject-cabundle";

/// Why a call is not answered.
#[derive(Debug, PartialEq, Eq)]
pub enum Silence {
    /// A real cluster would not answer either.
    Refused(String),
    /// A real cluster might, but not in a way that can be played.
    Unfollowed(&'static str),
}

/// How far the pods behind a Service have come.
#[derive(Debug, PartialEq, Eq)]
pub enum Pods {
    Admitted,
    Awaited,
    Never(String),
}

pub struct Server<'a> {
    pub backend: Backend<'a>,
    /// All that call this port of this Service.
    pub hooks: Vec<Webhook<'a>>,
    objects: &'a Objects,
    host: String,
    /// The certificate that it would load, and whether that is for the name by which it is called.
    mounted: Option<(Identity, bool)>,
}

impl<'a> Server<'a> {
    pub fn behind(objects: &'a Objects, service: &ObjectId, port: i64) -> Result<Self, Silence> {
        let name = format!("Service {}/{}", service.namespace, service.name);
        let backend = wiring::resolve(objects, service, port).map_err(|end| match end {
            DeadEnd::NoService => Silence::Refused(format!("there is no {name}")),
            DeadEnd::NoPort(_) => Silence::Refused(format!("{name} has no port {port}")),
            DeadEnd::NoPods(_) => Silence::Refused(format!("{name} selects no pods")),
            DeadEnd::Opaque => Silence::Unfollowed("its Service has no selector"),
        })?;
        let target = wiring::target(&backend.port);
        if backend.workloads.iter().all(|workload| wiring::port_number(workload, &target).is_none()) {
            return Err(Silence::Refused(format!("no pod of {name} has a port named {}", target.text())));
        }
        let calls_it = |hook: &Webhook<'_>| hook.service().is_some_and(|(id, at)| (&id, at) == (service, port));
        let hooks: Vec<_> = Webhook::all(objects).filter(calls_it).collect();
        let host = format!("{}.{}.svc", service.name, service.namespace);
        let trusted: Vec<_> = hooks.iter().filter_map(|hook| cert_manager::ca_secret(objects, hook.owner)).collect();
        // A pod may mount several, and only its arguments say which it serves: assume the one that fits best.
        let secrets = backend.mounted_secrets().into_iter().filter_map(|id| objects.get(&id));
        let candidates =
            secrets.flat_map(|secret| identities(secret).into_iter().map(move |identity| (secret, identity)));
        let mounted = candidates
            .map(|(secret, identity)| (identity.is_for(&host), trusted.iter().any(|t| t.id() == secret.id()), identity))
            .min_by_key(|&(fits, is_trusted, _)| Reverse((fits, is_trusted)))
            .map(|(fits, _, identity)| (identity, fits));
        Ok(Self { backend, hooks, objects, host, mounted })
    }

    /// The certificate to answer with. `own` signs those that the stack would make at run time.
    pub fn identity(&self, own: &Authority) -> Result<Identity, Silence> {
        let made = || own.server(&[&self.host]).map_err(|error| Silence::Refused(error.to_string()));
        let anything_will_do = self.hooks.iter().all(Webhook::skips_verification)
            || self.hooks.iter().any(|hook| self.is_made_at_run_time(hook, own));
        match &self.mounted {
            Some((identity, fits)) if *fits || !anything_will_do => return Ok(identity.clone()),
            _ if anything_will_do => return made(),
            _ => {}
        }
        if let Some(secret) = self.missing_secret() {
            return Err(Silence::Refused(format!("its pods cannot start without the Secret {secret}")));
        }
        // Some servers read their Secret through the API.
        let named = self.hooks.iter().filter_map(|hook| cert_manager::ca_secret(self.objects, hook.owner));
        match named.flat_map(identities).next() {
            Some(identity) => Ok(identity),
            None if self.hooks.iter().any(|hook| holds_certificate(&decoded(&hook.ca_bundle()))) => {
                Err(Silence::Unfollowed("its certificate is in no Secret"))
            }
            // Nothing trusts it, and the API server will say so.
            None => made(),
        }
    }

    /// The `caBundle` for a hook that the stack would fill in at run time.
    pub fn supplied_bundle(&self, hook: &Webhook<'_>, own: &Authority) -> Option<String> {
        let served = self.mounted.as_ref().filter(|(_, fits)| *fits).map_or("", |(identity, _)| &identity.certificate);
        self.is_made_at_run_time(hook, own).then(|| format!("{}{served}", own.certificate))
    }

    fn is_made_at_run_time(&self, hook: &Webhook<'_>, own: &Authority) -> bool {
        match CaSource::of(hook.owner) {
            _ if hook.skips_verification() => false,
            // Whatever else the stack may do, it has said that cert-manager does this.
            Some(CaSource::Certificate(_)) => false,
            Some(source @ CaSource::Secret(_)) => source.reference().is_some_and(|(namespace, name)| {
                let id = ObjectId::core("Secret", namespace, name);
                let present = self.objects.get(&id);
                present.is_none_or(|secret| cert_manager::ca_of(secret).is_none())
                    && wiring::certificate_for(self.objects, &id).is_none()
                    && self.may_be_written(&id, if present.is_some() { &["update", "patch"] } else { &["create"] })
            }),
            // The cluster's CA signs on request, at run time.
            Some(CaSource::ApiServer(_)) => true,
            None => {
                let bundle = decoded(&hook.ca_bundle());
                // A real CA with nothing to match it is a leftover, unless the match is only still to be applied.
                let is_open =
                    !holds_certificate(&bundle) || (self.mounted.is_none() && self.missing_secret().is_none());
                bundle.contains(&own.certificate)
                    || hook.owner.annotation(SERVICE_CA).text() == "true"
                    || (is_open && self.may_be_written(hook.owner.id(), &["update", "patch"]))
            }
        }
    }

    /// Whether the stack's own code could write an object. Other operators on the cluster may write anything, so an
    /// account counts if it is in the server's namespace or its grant names the object.
    fn may_be_written(&self, id: &ObjectId, verbs: &[&str]) -> bool {
        let resource = rbac::resource_of(self.objects, id);
        self.objects.workloads().map(|workload| workload.account()).any(|account| {
            let permissions = Permissions::of(self.objects, &account);
            let mut grants =
                verbs.iter().filter_map(|verb| permissions.grant(Request::new(verb, &id.group, &resource).on(id)));
            grants.any(|grant| {
                account.namespace == self.backend.service.namespace() || grant.rule.get("resourceNames").exists()
            })
        })
    }

    fn missing_secret(&self) -> Option<&'a str> {
        let names = self.backend.workloads.iter().flat_map(Workload::mounted_secrets);
        let mut required = names.filter(|name| {
            let source = name.pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
            name.object.at(source).get("optional").bool() != Some(true)
        });
        let namespace = self.backend.service.namespace();
        required.find(|name| self.objects.find("Secret", namespace, name.text()).is_none()).map(|name| name.text())
    }

    pub fn pods(&self) -> Pods {
        let service = self.backend.service;
        let is_selected = |pod: &Object| {
            pod.namespace() == service.namespace()
                && selector::has_all(service.at("/spec/selector").value, pod.labels().value)
        };
        if self.objects.of_kind("Pod").any(is_selected) {
            return Pods::Admitted;
        }
        let reasons: Option<Vec<_>> =
            self.backend.workloads.iter().map(|workload| self.why_no_pods(workload)).collect();
        reasons.map_or(Pods::Awaited, |reasons| Pods::Never(reasons.join("; ")))
    }

    fn why_no_pods(&self, workload: &Workload<'_>) -> Option<String> {
        let object = workload.object;
        let name = format!("{} {}/{}", object.id().kind, object.namespace(), object.name());
        if object.at("/spec/replicas").int() == Some(0) {
            return Some(format!("{name} has no replicas"));
        }
        let is_about_it = |event: &&Object| {
            let subject = event.at("/involvedObject");
            // A ReplicaSet has its Deployment's name and a hash.
            let parent = subject.get("name").text().rsplit_once('-').map(|(parent, _)| parent);
            event.at("/reason").text() == "FailedCreate"
                && subject.get("namespace").text() == object.namespace()
                && (subject.get("uid").text() == object.uid()
                    || (object.is("Deployment") && parent == Some(object.name())))
        };
        // An account that is not there yet, or a webhook that is not up yet, only delays a pod.
        let lasts = |event: &Object| {
            ["violates PodSecurity", "security context constraint"]
                .iter()
                .any(|words| event.at("/message").text().contains(words))
        };
        self.objects.of_kind("Event").filter(is_about_it).any(lasts).then(|| format!("the pods of {name} are refused"))
    }
}
