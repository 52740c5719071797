//! The Open Inference Protocol over gRPC.

use std::{collections::HashMap, error::Error, sync::Arc};

use http::{Response, header::HOST, uri::PathAndQuery};
use rustls::crypto::CryptoProvider;
use serde_json::{Map, Value};
use tonic::{
    Code, Status,
    metadata::MetadataMap,
    transport::{self, Channel, ClientTlsConfig},
};
use tower::{BoxError, ServiceExt};
use url::Position;

use super::{
    Endpoint,
    client::{MAX_REPLY, unreachable},
    datatype::{Datatype, bytes_of, from_bytes, from_float, integer},
    input::{Tensor, Tensors},
    messages::{self, About, Choice, Contents, Health, InferRequest, InferResponse, Parameter, RequestedOutput},
};
use crate::{
    evidence::inference::{Answer, Fault, Output},
    host::tls::AnyCertificate,
};

const SERVICE: &str = "inference.GRPCInferenceService";

pub fn describe(endpoint: &Endpoint, method: &str) -> String {
    format!("gRPC {method} at {}", endpoint.authority())
}

async fn connect(endpoint: &Endpoint) -> Result<Channel, BoxError> {
    let (url, scheme) = (&endpoint.url, endpoint.url.scheme());
    let address =
        endpoint.via.map_or_else(|| url[Position::BeforeHost..Position::AfterPort].into(), |via| via.to_string());
    let channel = Channel::from_shared(format!("{scheme}://{address}"))?
        .origin(format!("{scheme}://{}", endpoint.authority()).parse()?);
    let tls = || ClientTlsConfig::new().domain_name(url.host_str().unwrap_or_default());
    let channel = match (scheme, endpoint.via) {
        ("https", Some(_)) => {
            let crypto = CryptoProvider::get_default().ok_or("no TLS implementation is installed")?;
            channel.tls_config_with_verifier(tls(), Arc::new(AnyCertificate(crypto)))?
        }
        ("https", None) => channel.tls_config(tls().with_native_roots())?,
        _ => channel,
    };
    Ok(channel.connect().await?)
}

pub async fn call<Q, R>(endpoint: &Endpoint, method: &str, message: Q) -> Result<R, Fault>
where
    Q: prost::Message + 'static,
    R: prost::Message + Default + 'static,
{
    let mut headers = endpoint.headers.clone();
    headers.remove(HOST);
    let request = tonic::Request::from_parts(MetadataMap::from_headers(headers), Default::default(), message);
    let path = PathAndQuery::try_from(format!("/{SERVICE}/{method}")).map_err(|error| unreachable(&error))?;
    let exchange = async {
        let channel = connect(endpoint).await.map_err(|error| unreachable(&*error))?;
        let mut client = tonic::client::Grpc::new(channel.map_result(only_grpc)).max_decoding_message_size(MAX_REPLY);
        client.ready().await.map_err(|error| unreachable(&*error))?;
        let response = client.unary(request, path, tonic_prost::ProstCodec::default()).await;
        response.map(tonic::Response::into_inner).map_err(|status| fault(&status))
    };
    endpoint.in_time(exchange).await
}

/// A gateway with no route answers in plain HTTP, whose body tonic would take for a garbled message.
fn only_grpc<B>(reply: Result<Response<B>, transport::Error>) -> Result<Response<B>, BoxError> {
    match reply? {
        reply if reply.status().is_success() || reply.headers().contains_key(Status::GRPC_STATUS) => Ok(reply),
        reply => {
            let body = "the reply is not gRPC".into();
            Err(Fault::Http { status: reply.status().as_u16(), body, well_formed: false }.into())
        }
    }
}

fn fault(status: &Status) -> Fault {
    match status.source() {
        // Only a status that tonic made of an error below it has a cause.
        Some(cause) => cause.downcast_ref().cloned().unwrap_or_else(|| unreachable(cause)),
        None if status.code() == Code::OutOfRange && status.message().contains("message length too large") => {
            Fault::TooLarge { limit: MAX_REPLY }
        }
        None => {
            Fault::Grpc { code: format!("{:?}", status.code()), message: super::quote(status.message().as_bytes()) }
        }
    }
}

pub async fn health(endpoint: &Endpoint, method: &str, about: About) -> Result<Value, Fault> {
    let Health { good } = call(endpoint, method, about).await?;
    good.then_some(Value::Null).ok_or_else(|| Fault::Malformed("the reply is false".into()))
}

pub async fn infer(endpoint: &Endpoint, model: About, id: &str, tensors: &Tensors) -> Result<Answer, Fault> {
    // Raw and typed contents may not be mixed in one request.
    let raw = tensors.inputs.iter().any(|tensor| tensor.datatype.is_raw_only());
    let inputs = tensors.inputs.iter().map(|tensor| messages::Tensor {
        name: tensor.name.clone(),
        datatype: tensor.datatype.to_string(),
        shape: tensor.shape.clone(),
        parameters: parameters(&tensor.parameters),
        contents: (!raw).then(|| contents(tensor)),
    });
    let request = InferRequest {
        model_name: model.name,
        model_version: model.version,
        id: id.into(),
        parameters: parameters(&tensors.parameters),
        inputs: inputs.collect(),
        outputs: tensors
            .outputs
            .iter()
            .map(|it| RequestedOutput { name: it.name.clone(), parameters: parameters(&it.parameters) })
            .collect(),
        raw_input_contents: tensors.inputs.iter().filter(|_| raw).map(|tensor| tensor.raw.clone()).collect(),
    };
    answer(call(endpoint, "ModelInfer", request).await?).map_err(Fault::Malformed)
}

fn answer(InferResponse { id, outputs, raw_output_contents: raw }: InferResponse) -> Result<Answer, String> {
    if !raw.is_empty() && raw.len() != outputs.len() {
        return Err(format!("{} raw contents for {} outputs", raw.len(), outputs.len()));
    }
    let outputs = outputs.into_iter().enumerate().map(|(index, output)| {
        let values = Datatype::parse(&output.datatype).and_then(|datatype| match raw.get(index) {
            Some(raw) => datatype.decode(raw),
            None => values(datatype, output.contents.unwrap_or_default()),
        });
        let values = values.map_err(|problem| format!("the output {}: {problem}", output.name))?;
        Ok(Output { name: output.name, datatype: Some(output.datatype), shape: Some(output.shape), values })
    });
    Ok(Answer {
        id: Some(id).filter(|id| !id.is_empty()),
        outputs: outputs.collect::<Result<_, String>>()?,
        ..Answer::default()
    })
}

fn parameters(written: &Map<String, Value>) -> HashMap<String, Parameter> {
    let choice = |value: &Value| match value {
        Value::Bool(flag) => Some(Choice::Bool(*flag)),
        Value::Number(number) => number.as_i64().map(Choice::Integer).or(number.as_f64().map(Choice::Double)),
        Value::String(text) => Some(Choice::Text(text.clone())),
        other => Some(Choice::Text(other.to_string())),
    };
    written.iter().map(|(name, value)| (name.clone(), Parameter { choice: choice(value) })).collect()
}

fn contents(tensor: &Tensor) -> Contents {
    let (mut contents, values) = (Contents::default(), tensor.values.iter());
    match tensor.datatype {
        Datatype::Bool => contents.bools = values.filter_map(Value::as_bool).collect(),
        Datatype::Int8 | Datatype::Int16 | Datatype::Int32 => contents.ints = values.filter_map(integer).collect(),
        Datatype::Int64 => contents.longs = values.filter_map(integer).collect(),
        Datatype::Uint8 | Datatype::Uint16 | Datatype::Uint32 => {
            contents.unsigned_ints = values.filter_map(integer).collect()
        }
        Datatype::Uint64 => contents.unsigned_longs = values.filter_map(integer).collect(),
        Datatype::Fp32 => contents.floats = values.filter_map(Value::as_f64).map(|value| value as f32).collect(),
        Datatype::Fp64 => contents.doubles = values.filter_map(Value::as_f64).collect(),
        Datatype::Bytes => contents.bytes = values.filter_map(bytes_of).collect(),
        Datatype::Fp16 | Datatype::Bf16 => {}
    }
    contents
}

fn values(datatype: Datatype, contents: Contents) -> Result<Vec<Value>, String> {
    fn all<T: Into<Value>>(values: Vec<T>) -> Vec<Value> {
        values.into_iter().map(Into::into).collect()
    }
    Ok(match datatype {
        Datatype::Bool => all(contents.bools),
        Datatype::Int8 | Datatype::Int16 | Datatype::Int32 => all(contents.ints),
        Datatype::Int64 => all(contents.longs),
        Datatype::Uint8 | Datatype::Uint16 | Datatype::Uint32 => all(contents.unsigned_ints),
        Datatype::Uint64 => all(contents.unsigned_longs),
        Datatype::Fp32 => contents.floats.into_iter().map(|value| from_float(value.into())).collect(),
        Datatype::Fp64 => contents.doubles.into_iter().map(from_float).collect(),
        Datatype::Bytes => contents.bytes.iter().map(|bytes| from_bytes(bytes)).collect(),
        Datatype::Fp16 | Datatype::Bf16 => return Err(format!("{datatype} travels only as raw contents")),
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use bytes::Bytes;
    use http_body_util::Full;
    use hyper::{server::conn::http2, service::service_fn};
    use hyper_util::rt::{TokioExecutor, TokioIo};
    use rstest::rstest;
    use tokio::net::TcpListener;

    use super::*;

    #[rstest]
    #[case::no_route(404, None, "HTTP 404: the reply is not gRPC", true)]
    #[case::no_backend(503, None, "HTTP 503: the reply is not gRPC", true)]
    #[case::the_servers_own_word(404, Some("5"), "gRPC NotFound: ", false)]
    #[tokio::test]
    async fn a_reply_in_plain_http_is_the_gateways(
        #[case] status: u16,
        #[case] grpc_status: Option<&'static str>,
        #[case] words: &str,
        #[case] is_gateways: bool,
    ) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let service = service_fn(move |_| async move {
            let reply = grpc_status.into_iter().fold(Response::builder(), |it, code| it.header("grpc-status", code));
            reply.status(status).body(Full::new(Bytes::from(r#"{"detail":"Not Found"}"#)))
        });
        tokio::spawn(async move {
            let stream = TokioIo::new(listener.accept().await.unwrap().0);
            http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await
        });
        let endpoint = Endpoint { url, via: None, headers: Default::default(), timeout: Duration::from_secs(60) };
        let fault = health(&endpoint, "ServerLive", About::default()).await.unwrap_err();
        assert_eq!((&*fault.to_string(), fault.is_gateway_error()), (words, is_gateways));
    }
}
