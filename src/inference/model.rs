//! A served model: asking it in each protocol, and testing the protocols' duties.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::{
    Client, Endpoint, Input, InputError,
    client::{milliseconds, parse},
    grpc,
    input::{Declared, Tensors},
    messages::{About, ModelMetadata, ServerMetadata},
    openai, v1, v2,
};
use crate::evidence::inference::{Call, Duty, Fault, Probe, Protocol};

const UNKNOWN_MODEL: &str = "shakedown-no-such-model";
/// Where KServe serves the OpenAI routes. Other servers have them at the root.
const KSERVE_PREFIX: &str = "/openai";

/// An input made ready for one protocol.
#[derive(Clone, Debug)]
pub struct Question(Payload);

#[derive(Clone, Debug)]
enum Payload {
    V1(Value),
    Rest { tensors: Tensors, binary: bool },
    Grpc(Tensors),
    Openai { body: Map<String, Value>, stream: bool },
}

impl Question {
    /// One for each protocol, and with `stream` a second one for OpenAI.
    pub fn all(input: &Input, protocols: &[Protocol], stream: bool) -> Result<Vec<Self>, InputError> {
        let mut payloads = Vec::new();
        for &protocol in protocols {
            payloads.push(match protocol {
                Protocol::V1 => Payload::V1(input.for_v1()?),
                Protocol::V2 => Payload::Rest { tensors: input.tensors(protocol)?, binary: false },
                Protocol::V2Binary => Payload::Rest { tensors: input.tensors(protocol)?, binary: true },
                Protocol::Grpc => Payload::Grpc(input.tensors(protocol)?),
                Protocol::Openai => Payload::Openai { body: input.for_openai()?, stream: false },
            });
        }
        if stream || (protocols.contains(&Protocol::Openai) && input.body.get("stream") == Some(&json!(true))) {
            let body = input.for_openai()?;
            if openai::is_embedding(&body) {
                return Err(InputError::Unfit { protocol: Protocol::Openai, why: "embeddings cannot be streamed" });
            }
            payloads.push(Payload::Openai { body, stream: true });
        }
        Ok(payloads.into_iter().map(Self).collect())
    }

    fn protocol(&self) -> Protocol {
        match self.0 {
            Payload::V1(_) => Protocol::V1,
            Payload::Rest { binary: false, .. } => Protocol::V2,
            Payload::Rest { binary: true, .. } => Protocol::V2Binary,
            Payload::Grpc(_) => Protocol::Grpc,
            Payload::Openai { .. } => Protocol::Openai,
        }
    }

    /// The same with an input that no model can take, where the protocol says what that is.
    fn spoiled(&self) -> Option<Self> {
        Some(Self(match &self.0 {
            Payload::V1(body) => body.get("instances").map(|_| Payload::V1(json!({"instances": "not a list"})))?,
            Payload::Rest { tensors, binary } => Payload::Rest { tensors: tensors.spoiled(), binary: *binary },
            Payload::Grpc(tensors) => Payload::Grpc(tensors.spoiled()),
            Payload::Openai { .. } => return None,
        }))
    }
}

pub struct Model {
    pub name: String,
    pub version: Option<String>,
    pub rest: Client,
    pub grpc: Endpoint,
    /// What stands before the OpenAI routes. `None` until one of the usual places has answered.
    pub openai_prefix: Option<String>,
    /// Its inputs, once it has refused a guess at them.
    pub signature: Vec<Declared>,
}

impl Model {
    /// Bounds each request from now on.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.rest.endpoint.timeout = timeout;
        self.grpc.timeout = timeout;
    }

    /// Asks once.
    pub async fn ask(&mut self, question: &Question) -> Call {
        let searching = question.protocol() == Protocol::Openai && self.openai_prefix.is_none();
        let not_found = |call: &Call| matches!(call.outcome, Err(Fault::Http { status: 404, .. }));
        let call = self.call(&self.name, question).await;
        if searching && not_found(&call) {
            self.openai_prefix = Some(String::new());
            let at_root = self.call(&self.name, question).await;
            if !not_found(&at_root) {
                return at_root;
            }
            self.openai_prefix = None;
            // Of two refusals, the one that speaks of the model says more.
            if matches!(&at_root.outcome, Err(Fault::Http { body, .. }) if body.contains(&self.name)) {
                return at_root;
            }
        }
        let is_refused = match &call.outcome {
            Err(Fault::Http { status, .. }) => matches!(status, 400 | 422),
            Err(Fault::Grpc { code, .. }) => code == "InvalidArgument",
            _ => false,
        };
        if let Payload::Rest { tensors, .. } | Payload::Grpc(tensors) = &question.0
            && is_refused
            && tensors.is_guessed
            && self.signature.is_empty()
        {
            let metadata =
                self.about_duty(question.protocol(), Duty::ModelMetadata).await.and_then(|(_, reply)| reply.ok());
            self.signature =
                metadata.and_then(|metadata| Vec::deserialize(&metadata["inputs"]).ok()).unwrap_or_default();
            if tensors.fitted(&self.signature).is_some() {
                return self.ask_again(question).await;
            }
        }
        call
    }

    /// Asks in the way that has been found to work.
    pub async fn ask_again(&self, question: &Question) -> Call {
        self.call(&self.name, question).await
    }

    async fn about_duty(&self, protocol: Protocol, duty: Duty) -> Option<(String, Result<Value, Fault>)> {
        if protocol == Protocol::Grpc { self.about_grpc(duty).await } else { self.about_rest(protocol, duty).await }
    }

    /// Tests the duties of the questions' protocols, each duty once for each transport.
    pub async fn probe(&self, questions: &[&Question]) -> Vec<Probe> {
        let mut probes: Vec<Probe> = Vec::new();
        for question in questions {
            let protocol = question.protocol();
            let rest = |protocol| matches!(protocol, Protocol::V2 | Protocol::V2Binary);
            let known =
                probes.iter().any(|probe| probe.protocol == protocol || (rest(probe.protocol) && rest(protocol)));
            let refused = |duty, call: Call| Probe {
                protocol,
                duty,
                request: call.request,
                outcome: call.outcome.map(|_| Value::Null),
            };
            if !known {
                for duty in
                    [Duty::ServerLive, Duty::ServerReady, Duty::ModelReady, Duty::ServerMetadata, Duty::ModelMetadata]
                {
                    let asked = self.about_duty(protocol, duty).await;
                    probes.extend(asked.map(|(request, outcome)| Probe { protocol, duty, request, outcome }));
                }
                probes.push(refused(Duty::UnknownModel, self.call(UNKNOWN_MODEL, question).await));
            }
            if let Some(spoiled) = question.spoiled() {
                probes.push(refused(Duty::BadInput, self.call(&self.name, &spoiled).await));
            }
        }
        probes
    }

    async fn call(&self, model: &str, question: &Question) -> Call {
        let id = format!("shakedown-{:08x}", fastrand::u32(..));
        let post = |path: &str| format!("POST {}", self.rest.endpoint.describe(path));
        let start = Instant::now();
        let (request, outcome) = match &question.0 {
            Payload::V1(body) => {
                let path = format!("{}:predict", self.model_path("v1", model));
                (post(&path), v1::predict(&self.rest, &path, body).await)
            }
            Payload::Rest { tensors, binary } => {
                let path = format!("{}/infer", self.model_path("v2", model));
                let fitted = tensors.fitted(&self.signature);
                (post(&path), v2::infer(&self.rest, &path, &id, fitted.as_ref().unwrap_or(tensors), *binary).await)
            }
            Payload::Grpc(tensors) => {
                let fitted = tensors.fitted(&self.signature);
                let outcome = grpc::infer(&self.grpc, self.about(model), &id, fitted.as_ref().unwrap_or(tensors)).await;
                (grpc::describe(&self.grpc, "ModelInfer"), outcome)
            }
            Payload::Openai { body, stream } => {
                let path = self.openai_path(openai::route(body));
                (post(&path), openai::create(&self.rest, &path, model, body, *stream).await)
            }
        };
        Call {
            protocol: question.protocol(),
            streamed: matches!(question.0, Payload::Openai { stream: true, .. }),
            request,
            id: question.protocol().is_open_inference().then_some(id),
            outcome,
            latencies_ms: vec![milliseconds(start.elapsed())],
            first_failure: None,
        }
    }

    async fn about_rest(&self, protocol: Protocol, duty: Duty) -> Option<(String, Result<Value, Fault>)> {
        let model = self.model_path("v2", &self.name);
        let path = match (protocol, duty) {
            (Protocol::V1, Duty::ModelReady) => self.model_path("v1", &self.name),
            (Protocol::Openai, Duty::ServerMetadata) => self.openai_path("/v1/models"),
            (Protocol::V1 | Protocol::Openai, _) | (_, Duty::UnknownModel | Duty::BadInput) => return None,
            (_, Duty::ServerLive) => "/v2/health/live".into(),
            (_, Duty::ServerReady) => "/v2/health/ready".into(),
            (_, Duty::ModelReady) => format!("{model}/ready"),
            (_, Duty::ServerMetadata) => "/v2".into(),
            (_, Duty::ModelMetadata) => model,
        };
        let mut reply = self.rest.get(&path).await;
        if path == "/v2" && matches!(reply, Err(Fault::Http { status: 300..=399 | 404, .. })) {
            // The specification's prose has no final slash, and its OpenAPI file has one.
            reply = self.rest.get("/v2/").await.or(reply);
        }
        let metadata = matches!(duty, Duty::ServerMetadata | Duty::ModelMetadata);
        let outcome = reply.and_then(|reply| if metadata { parse(&reply.body) } else { Ok(Value::Null) });
        Some((format!("GET {}", self.rest.endpoint.describe(&path)), outcome))
    }

    async fn about_grpc(&self, duty: Duty) -> Option<(String, Result<Value, Fault>)> {
        fn as_json(message: impl Serialize) -> Value {
            json!(message)
        }
        // The duties are named after the methods.
        let (endpoint, method) = (&self.grpc, format!("{duty:?}"));
        let (server, model) = (About::default(), self.about(&self.name));
        let outcome = match duty {
            Duty::ServerLive | Duty::ServerReady => grpc::health(endpoint, &method, server).await,
            Duty::ModelReady => grpc::health(endpoint, &method, model).await,
            Duty::ServerMetadata => grpc::call::<_, ServerMetadata>(endpoint, &method, server).await.map(as_json),
            Duty::ModelMetadata => grpc::call::<_, ModelMetadata>(endpoint, &method, model).await.map(as_json),
            Duty::UnknownModel | Duty::BadInput => return None,
        };
        Some((grpc::describe(endpoint, &method), outcome))
    }

    fn about(&self, model: &str) -> About {
        About { name: model.into(), version: self.version.clone().unwrap_or_default() }
    }

    fn model_path(&self, api: &str, model: &str) -> String {
        let version = self.version.as_ref().map(|version| format!("/versions/{version}")).unwrap_or_default();
        format!("/{api}/models/{model}{version}")
    }

    fn openai_path(&self, route: &str) -> String {
        format!("{}{route}", self.openai_prefix.as_deref().unwrap_or(KSERVE_PREFIX).trim_end_matches('/'))
    }
}
