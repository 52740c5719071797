//! What an inference round trip showed.

mod answer;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::answer::{Answer, Output, flatten};

/// A way of asking a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    /// KServe's V1 protocol
    V1,
    /// The Open Inference Protocol over REST
    V2,
    /// The same with its binary tensor extension
    V2Binary,
    /// The Open Inference Protocol over gRPC
    Grpc,
    /// OpenAI's chat completions, completions or embeddings, whichever the input is
    Openai,
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Protocol {
    /// Whether a written specification says what a server must do. The others are conventions.
    pub fn is_open_inference(self) -> bool {
        matches!(self, Self::V2 | Self::V2Binary | Self::Grpc)
    }
}

/// One input, sent in each protocol that was asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RoundTrip {
    pub model: String,
    pub expected: Option<Value>,
    pub tolerance: Option<f64>,
    /// Whether asking twice must give one answer, which is not so for sampled text.
    pub deterministic: bool,
    /// The `status.url` by which the model was asked, if its object said that it was ready.
    pub published: Option<String>,
    pub calls: Vec<Call>,
    pub probes: Vec<Probe>,
}

impl RoundTrip {
    /// The calls that were answered.
    pub fn answers(&self) -> impl Iterator<Item = (&Call, &Answer)> {
        self.calls.iter().filter_map(|call| Some((call, call.outcome.as_ref().ok()?)))
    }

    /// How an answer differs from the expected one.
    pub fn mistake(&self, answer: &Answer) -> Option<String> {
        let how = answer.differs_from(self.expected.as_ref()?, self.tolerance)?;
        let reason = answer.finish_reason.as_ref().filter(|reason| *reason != "stop");
        Some(reason.map_or(how.clone(), |reason| format!("{how}; its finish_reason is {reason}")))
    }

    /// What is wrong with a call: it failed, or its answer is not the expected one.
    pub fn complaint(&self, call: &Call) -> Option<String> {
        call.outcome.as_ref().map_or_else(|fault| Some(fault.to_string()), |answer| self.mistake(answer))
    }

    /// The first two calls whose answers are both acceptable and yet differ, and how.
    pub fn disagreement(&self) -> Option<(&Call, &Call, String)> {
        let mut sound = self.answers().filter(|(_, answer)| {
            self.deterministic && self.mistake(answer).is_none() && answer.outputs.iter().all(Output::fills_its_shape)
        });
        let (first, reference) = sound.next()?;
        sound.find_map(|(call, answer)| Some((first, call, answer.disagrees_with(reference, self.tolerance)?)))
    }

    /// Why a user of the model would be let down. A broken duty alone does not do that, nor two completions that
    /// differ: a server that batches promises no two alike.
    pub fn failure(&self) -> Option<String> {
        let complaint = self.calls.iter().find_map(|call| Some(format!("{call}: {}", self.complaint(call)?)));
        let disagreement = || self.disagreement().filter(|(first, ..)| first.protocol != Protocol::Openai);
        complaint.or_else(|| disagreement().map(|(first, other, how)| format!("{other} against {first}: {how}")))
    }
}

/// The input in one protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub protocol: Protocol,
    pub streamed: bool,
    /// The method and URL, or the gRPC method.
    pub request: String,
    /// The id that went with the request, in protocols that have one.
    pub id: Option<String>,
    pub outcome: Result<Answer, Fault>,
    /// How long each attempt took.
    pub latencies_ms: Vec<u64>,
    /// How the first attempt was let down, where that was more than a route on its way.
    pub first_failure: Option<String>,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.protocol, if self.streamed { " (streamed)" } else { "" })
    }
}

/// A request that tests one of a protocol's duties.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub protocol: Protocol,
    pub duty: Duty,
    pub request: String,
    /// For metadata, the reply as JSON; otherwise null.
    pub outcome: Result<Value, Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Duty {
    ServerLive,
    ServerReady,
    ModelReady,
    ServerMetadata,
    ModelMetadata,
    UnknownModel,
    BadInput,
}

/// Why a request brought no usable reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Fault {
    #[error("{0}")]
    Unreachable(String),
    #[error("no complete reply within {:?}", std::time::Duration::from_millis(*ms))]
    TimedOut { ms: u64 },
    #[error("the reply is larger than {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    /// `well_formed`: the body is the protocol's error object, so the model server itself spoke.
    #[error("HTTP {status}{}{body}", if body.is_empty() { "" } else { ": " })]
    Http { status: u16, body: String, well_formed: bool },
    #[error("gRPC {code}: {message}")]
    Grpc { code: String, message: String },
    #[error("{0}")]
    Malformed(String),
    #[error("the stream ends with an error: {0}")]
    InStream(String),
}

impl Fault {
    /// Whether the request seems to have ended before it reached a model server.
    pub fn is_gateway_error(&self) -> bool {
        match self {
            Self::Unreachable(_) => true,
            Self::Http { status, well_formed, .. } => !well_formed && Self::is_of_gateway(*status),
            Self::Grpc { code, .. } => code == "Unavailable",
            Self::TimedOut { .. } | Self::TooLarge { .. } | Self::Malformed(_) | Self::InStream(_) => false,
        }
    }

    /// Whether a gateway answers with this HTTP status when it has no route, or nothing at its end.
    pub fn is_of_gateway(status: u16) -> bool {
        matches!(status, 404 | 502..=504)
    }

    /// Whether an access rule stopped the request, which says nothing about the server behind it.
    pub fn is_denial(&self) -> bool {
        match self {
            Self::Http { status, .. } => matches!(status, 401 | 403),
            Self::Grpc { code, .. } => code == "Unauthenticated" || code == "PermissionDenied",
            _ => false,
        }
    }
}

/// How a streamed reply arrived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pacing {
    /// The events that held text, reasoning or a tool call.
    pub pieces: usize,
    /// When the first and the last of them came, from the reply's headers.
    pub first_ms: u64,
    pub last_ms: u64,
    /// The reply stated its length, so all of it was known before any was sent.
    pub sized: bool,
    /// It ended with `[DONE]`.
    pub done: bool,
}
