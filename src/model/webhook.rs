//! Everything that the API server calls: admission webhooks, conversion webhooks and aggregated APIs.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Field, Object, ObjectId, Objects, wiring};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookKind {
    Mutating,
    Validating,
    Conversion,
    AggregatedApi,
}

/// One callee of the API server, whichever API version declares it.
#[derive(Clone, Debug)]
pub struct Webhook<'a> {
    pub kind: WebhookKind,
    /// The webhook configuration, CRD or APIService.
    pub owner: &'a Object,
    /// The name under which the API server speaks of it.
    pub name: &'a str,
    /// The entry of `webhooks`, a CRD's `conversion`, or an APIService's `spec`.
    pub entry: Field<'a>,
    /// What holds `service` and `caBundle`.
    pub client: Field<'a>,
}

/// Where cert-manager's injector is told to get a CA. The field is the annotation.
#[derive(Clone, Debug)]
pub enum CaSource<'a> {
    Secret(Field<'a>),
    Certificate(Field<'a>),
    ApiServer(Field<'a>),
}

impl<'a> Webhook<'a> {
    pub const OWNER_KINDS: [&'static str; 4] =
        ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "CustomResourceDefinition", "APIService"];

    pub fn all(objects: &'a Objects) -> impl Iterator<Item = Webhook<'a>> {
        Self::owners(objects).flat_map(Self::of)
    }

    /// The objects of the kinds that can declare one.
    pub fn owners(objects: &Objects) -> impl Iterator<Item = &Object> {
        Self::OWNER_KINDS.iter().flat_map(|kind| objects.of_kind(kind))
    }

    /// Whether one of its rules takes an operation, such as `DELETE`.
    pub fn takes(&self, operation: &str) -> bool {
        let mut named = self.entry.get("rules").items().flat_map(|rule| rule.get("operations").strings());
        named.any(|named| named == operation || named == "*")
    }

    /// Those among `live` that the stack does not ship, and that its own pods serve.
    pub fn registered_at_run_time(stack: &Objects, live: &'a Objects) -> Vec<Self> {
        let is_served_by_stack = |service: ObjectId| {
            let servers = || live.get(&service).and_then(|service| wiring::selected(live, service)).unwrap_or_default();
            stack.contains(&service) || servers().iter().any(|server| stack.contains(server.object.id()))
        };
        let others = Self::all(live).filter(|hook| !stack.contains(hook.owner.id()) && !hook.owner.is_of_harness());
        others
            .filter(|hook| hook.service().map(|(id, _)| id).or(hook.service_in_url()).is_some_and(is_served_by_stack))
            .collect()
    }

    /// The hooks that one object declares.
    pub fn of(owner: &'a Object) -> Vec<Self> {
        let admission = |kind| {
            let hook = |entry: Field<'a>| Self {
                kind,
                owner,
                name: entry.get("name").text(),
                client: entry.get("clientConfig"),
                entry,
            };
            owner.at("/webhooks").items().map(hook).collect()
        };
        let single = |kind, entry, client| vec![Self { kind, owner, name: owner.name(), entry, client }];
        if owner.is("MutatingWebhookConfiguration") {
            admission(WebhookKind::Mutating)
        } else if owner.is("ValidatingWebhookConfiguration") {
            admission(WebhookKind::Validating)
        } else if owner.is("CustomResourceDefinition") && owner.at("/spec/conversion/strategy").text() == "Webhook" {
            let entry = owner.at("/spec/conversion");
            let client = entry.at("/webhook/clientConfig").or(entry.get("webhookClientConfig"));
            single(WebhookKind::Conversion, entry, client)
        } else if owner.is("APIService") && owner.at("/spec/service").exists() {
            single(WebhookKind::AggregatedApi, owner.at("/spec"), owner.at("/spec"))
        } else {
            Vec::new()
        }
    }

    /// The Service that is called and its port, unless the hook has a URL instead.
    pub fn service(&self) -> Option<(ObjectId, i64)> {
        let service = self.client.get("service");
        let id = ObjectId::core("Service", service.get("namespace").text(), service.get("name").str()?);
        Some((id, service.get("port").int().unwrap_or(443)))
    }

    /// The Service whose DNS name stands in the hook's URL.
    pub fn service_in_url(&self) -> Option<ObjectId> {
        let url = url::Url::parse(self.client.get("url").str()?).ok()?;
        let mut labels = url.domain()?.split('.');
        let (name, namespace) = (labels.next()?, labels.next()?);
        (labels.next()? == "svc").then(|| ObjectId::core("Service", namespace, name))
    }

    /// The path at its Service.
    pub fn path(&self) -> &'a str {
        self.client.at("/service/path").str().filter(|path| !path.is_empty()).unwrap_or("/")
    }

    /// The name that the served certificate must be valid for.
    pub fn host(&self) -> Option<String> {
        self.service().map(|(id, _)| format!("{}.{}.svc", id.name, id.namespace))
    }

    pub fn ca_bundle(&self) -> Field<'a> {
        self.client.get("caBundle")
    }

    /// Whether the bundle holds a certificate, and not nothing or a placeholder.
    pub fn has_ca(&self) -> bool {
        let bundle = STANDARD.decode(self.ca_bundle().text().split_whitespace().collect::<String>());
        bundle.is_ok_and(|pem| String::from_utf8_lossy(&pem).contains("-----BEGIN CERTIFICATE-----"))
    }

    pub fn is_admission(&self) -> bool {
        matches!(self.kind, WebhookKind::Mutating | WebhookKind::Validating)
    }

    pub fn skips_verification(&self) -> bool {
        self.client.get("insecureSkipTLSVerify").bool() == Some(true)
    }

    /// Whether requests fail while the hook cannot be called.
    pub fn fails_closed(&self) -> bool {
        let by_default = !self.owner.api_version().ends_with("/v1beta1");
        !self.is_admission() || self.entry.get("failurePolicy").str().map_or(by_default, |policy| policy == "Fail")
    }

    /// Whether an error of the API server says that this hook could not be called.
    pub fn is_blamed_by(&self, message: &str) -> bool {
        match self.kind {
            WebhookKind::Mutating | WebhookKind::Validating => {
                message.contains(&format!("failed calling webhook \"{}\"", self.name))
            }
            WebhookKind::Conversion => {
                let group = self.owner.at("/spec/group").text();
                let kind = self.owner.at("/spec/names/kind").text();
                message.contains(&format!("conversion webhook for {group}/"))
                    && message.contains(&format!("Kind={kind}"))
            }
            WebhookKind::AggregatedApi => false,
        }
    }
}

impl<'a> CaSource<'a> {
    /// The annotation that the injector obeys: the first of these that is present, with no fallback.
    pub fn of(owner: &'a Object) -> Option<Self> {
        let annotation = |name: &str| {
            let current = owner.annotation(&format!("cert-manager.io/{name}"));
            Some(current.or(owner.annotation(&format!("certmanager.k8s.io/{name}")))).filter(Field::exists)
        };
        (annotation("inject-ca-from-secret").map(Self::Secret))
            .or_else(|| annotation("inject-ca-from").map(Self::Certificate))
            .or_else(|| annotation("inject-apiserver-ca").filter(|on| on.text() == "true").map(Self::ApiServer))
    }

    pub fn annotation(&self) -> &Field<'a> {
        let (Self::Secret(field) | Self::Certificate(field) | Self::ApiServer(field)) = self;
        field
    }

    /// The namespace and name that the annotation gives, if it is well formed.
    pub fn reference(&self) -> Option<(&'a str, &'a str)> {
        self.annotation().text().split_once('/')
    }

    /// The Secret or Certificate that is named, if it exists.
    pub fn resolve<'o>(&self, objects: &'o Objects) -> Option<&'o Object> {
        let (namespace, name) = self.reference()?;
        objects.find(if matches!(self, Self::Secret(_)) { "Secret" } else { "Certificate" }, namespace, name)
    }
}
