//! The keys of the steps that send requests.

use std::collections::BTreeMap;

use http::{HeaderName, Method};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::short::Shorthand;
use crate::{
    evidence::inference::Protocol,
    suite::{Condition, Port},
};

/// What a request is sent to.
#[derive(Clone, Copy, Debug)]
pub enum Address<'a> {
    Target(&'a str),
    Service(&'a str),
    Url(&'a str),
}

/// The keys that `http` and `infer` share.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    pub address: Address<'a>,
    pub namespace: Option<&'a str>,
    pub port: Option<&'a Port>,
    pub headers: &'a BTreeMap<String, String>,
    pub account: Option<&'a str>,
}

/// Declares a step that takes an address, and more keys. serde's `flatten` would spoil its errors.
macro_rules! request_step {
    ($(#[$doc:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            /// An object, as KIND/NAME. The request goes through the gateway, with the host of its `status.url`.
            pub target: Option<String>,
            /// A Service, as NAME or NAMESPACE/NAME. The request goes to one of its ready pods.
            pub service: Option<String>,
            /// A URL. A host of the form NAME.NAMESPACE.svc is reached as that Service.
            pub url: Option<String>,
            /// The namespace of the target or Service. Default: the scenario's.
            pub namespace: Option<String>,
            /// The Service's port, by number or name. Default: its only port, else 80.
            pub port: Option<Port>,
            /// Headers to send. `Host` replaces the host.
            #[serde(default)]
            pub headers: BTreeMap<String, String>,
            /// Send a token of this ServiceAccount, as NAME or NAMESPACE/NAME.
            #[serde(rename = "as")]
            pub account: Option<String>,
            /// Try again until the step's timeout. How the first attempt went is still reported.
            #[serde(default)]
            pub eventually: bool,
            /// Once one request has passed, send it many times over.
            pub load: Option<Load>,
            $($fields)*
        }

        impl $name {
            pub fn route(&self) -> Route<'_> {
                let address = match (&self.target, &self.service) {
                    (Some(target), _) => Address::Target(target),
                    (_, Some(service)) => Address::Service(service),
                    _ => Address::Url(self.url.as_deref().unwrap_or_default()),
                };
                Route {
                    address,
                    namespace: self.namespace.as_deref(),
                    port: self.port.as_ref(),
                    headers: &self.headers,
                    account: self.account.as_deref(),
                }
            }

            fn validate_route(&self) -> Result<(), String> {
                if [&self.target, &self.service, &self.url].into_iter().flatten().count() != 1 {
                    return Err("give exactly one of `target`, `service` and `url`".into());
                }
                self.load.as_ref().map_or(Ok(()), Load::validate)?;
                self.route().validate()
            }
        }
    };
}

request_step! {
    /// An HTTP request, and what its reply must be.
    Http {
        /// The path and query, added to the address.
        pub path: Option<String>,
        /// Default: GET, or POST if there is a body.
        pub method: Option<String>,
        /// Text is sent as it is, and anything else as JSON.
        pub body: Option<Value>,
        /// The status that the reply must have. Default: any from 200 to 299.
        pub status: Option<u16>,
        /// Text that the reply's body must contain.
        pub contains: Option<String>,
        /// What the reply's JSON must look like. Maps are subsets, and lists mean "contains".
        pub json: Option<Value>,
        /// A CEL expression over `status`, `headers`, `body` and `json` that must hold.
        pub that: Option<Condition>,
    }
}

request_step! {
    /// One input for a model, and the answer expected in every protocol.
    Infer {
        /// The Service's port for gRPC. Default: the port whose name starts with grpc, else `port`.
        pub grpc_port: Option<Port>,
        /// The model's name. Default: the input's `model`, else the name of the target or Service.
        pub model: Option<String>,
        /// The model's version, in all protocols but openai.
        pub version: Option<String>,
        /// Default: the protocol in whose form the input is written.
        pub protocols: Option<Vec<Protocol>>,
        /// A JSON or YAML file, or the same inline: a V1 request, a list of instances, a V2 request or an OpenAI request.
        pub input: Value,
        /// The first output's values, flat or nested; a map from outputs' names to their values; or a completion's text.
        pub expect: Option<Value>,
        /// By how much a number may differ from the expected one. Default: by rounding only.
        pub tolerance: Option<f64>,
        /// Also ask for an OpenAI completion as a stream.
        #[serde(default)]
        pub stream: bool,
        /// What stands before /v1 in the OpenAI routes. Default: /openai, and nothing if that is not found.
        pub openai_prefix: Option<String>,
        /// Check the protocols' own duties: health, metadata and errors. Default: true.
        pub duties: Option<bool>,
    }
}

/// Many requests at once. Each is judged as the step's first one is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Load {
    /// How many in all, up to 10000.
    pub requests: usize,
    /// How many at a time, up to 200. Default: 10.
    pub concurrency: Option<usize>,
    /// How many may fail. Default: none.
    #[serde(default)]
    pub failures: usize,
    /// A CEL expression over `replies`, `latencyMs` and `durationMs` that must hold.
    pub that: Option<Condition>,
}

impl Load {
    pub(super) const VARIABLES: &[&str] = &["replies", "latencyMs", "durationMs"];

    pub fn concurrency(&self) -> usize {
        self.concurrency.unwrap_or(10)
    }

    fn validate(&self) -> Result<(), &'static str> {
        match () {
            () if !(1..=10_000).contains(&self.requests) => Err("`load.requests` is from 1 to 10000"),
            () if !(1..=200).contains(&self.concurrency()) => Err("`load.concurrency` is from 1 to 200"),
            () => Ok(()),
        }
    }
}

impl Route<'_> {
    fn validate(&self) -> Result<(), String> {
        if let Some(name) = self.headers.keys().find(|name| name.parse::<HeaderName>().is_err()) {
            return Err(format!("`{name}` is not a header's name"));
        }
        match self.address {
            Address::Target(target) => validate_target(target),
            Address::Url(url) if !["http://", "https://", "${saved."].iter().any(|start| url.starts_with(start)) => {
                Err(format!("`{url}` is not an http:// or https:// URL"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn validate_target(target: &str) -> Result<(), String> {
    match target.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !kind.is_empty() && !name.is_empty() => Ok(()),
        _ => Err(format!("write the target `{target}` as KIND/NAME")),
    }
}

impl Http {
    pub fn method(&self) -> Method {
        let written = self.method.as_ref().and_then(|method| method.to_uppercase().parse().ok());
        written.unwrap_or(if self.body.is_some() { Method::POST } else { Method::GET })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        match &self.method {
            Some(method) if method.parse::<Method>().is_err() => Err(format!("`{method}` is not an HTTP method")),
            _ => self.validate_route(),
        }
    }
}

impl Shorthand for Http {
    const TEXT: &'static str = "a URL";

    fn from_text(url: String) -> Self {
        Self { url: Some(url), ..Self::default() }
    }
}

impl Infer {
    pub(super) fn validate(&self) -> Result<(), String> {
        let protocols = self.protocols.as_deref();
        if protocols.is_some_and(<[_]>::is_empty) {
            return Err("name at least one protocol".into());
        }
        if self.stream && protocols.is_some_and(|protocols| !protocols.contains(&Protocol::Openai)) {
            return Err("`stream` is for the protocol openai".into());
        }
        if self.tolerance.is_some_and(|tolerance| tolerance < 0.0) {
            return Err("`tolerance` cannot be negative".into());
        }
        self.validate_route()
    }
}
