//! The writes that the stand-ins want.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    client::{Api, ApiError, WriteOptions},
    model::{Object, webhook::Webhook},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    CertManager,
    WebhookServer,
    AggregatedApi,
}

impl StandIn {
    pub fn manager(self) -> &'static str {
        match self {
            Self::CertManager => "shakedown-cert-manager",
            Self::WebhookServer => "shakedown-webhook-server",
            Self::AggregatedApi => "shakedown-aggregated-api",
        }
    }
}

impl fmt::Display for StandIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.manager().trim_start_matches("shakedown-"))
    }
}

pub struct Change {
    pub by: StandIn,
    pub object: Object,
    pub action: Action,
}

pub enum Action {
    Create,
    /// A list is a JSON patch, and a map a merge patch.
    Patch(Value),
    Status(Value),
}

impl Change {
    /// Sets the `caBundle` of hooks that have one owner, where it differs. As an update, which is how injectors write.
    pub fn inject<'a>(by: StandIn, bundles: impl IntoIterator<Item = (&'a Webhook<'a>, &'a str)>) -> Option<Self> {
        let (mut owner, mut patch) = (None, Vec::new());
        for (hook, pem) in bundles {
            let (field, bundle) = (hook.ca_bundle(), BASE64_STANDARD.encode(pem));
            if field.text() != bundle && !hook.skips_verification() {
                // The list of webhooks may have been reordered since it was read.
                let name = hook.entry.get("name");
                patch.extend(name.exists().then(|| json!({"op": "test", "path": name.pointer, "value": name.value})));
                patch.push(json!({"op": "add", "path": field.pointer, "value": bundle}));
                owner = Some(hook.owner.clone());
            }
        }
        Some(Self { by, object: owner?, action: Action::Patch(patch.into()) })
    }

    pub async fn write(&self, api: &Api) -> Result<Object, ApiError> {
        let (api, options) =
            (api.as_manager(self.by.manager()), WriteOptions { metadata_only: true, ..WriteOptions::default() });
        let reply = match &self.action {
            Action::Create => api.create(&self.object, options).await,
            Action::Patch(patch) => api.patch(&self.object, patch, options).await,
            Action::Status(status) => api.patch_status(&self.object, status, options).await,
        };
        reply.map(|reply| reply.object)
    }
}
