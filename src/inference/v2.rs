//! The Open Inference Protocol over REST, with and without its binary tensor extension.

use http::{HeaderMap, HeaderName, HeaderValue, Method, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Client, Reply,
    client::parse,
    datatype::Datatype,
    input::{Tensors, WrittenOutput},
};
use crate::evidence::inference::{Answer, Fault, Output, flatten};

/// Says where the JSON ends and the tensors' raw data begins.
const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

#[derive(Deserialize)]
struct Response {
    /// Read only because the specification requires it.
    #[serde(rename = "model_name")]
    _model_name: String,
    id: Option<String>,
    outputs: Vec<ResponseOutput>,
}

#[derive(Deserialize)]
struct ResponseOutput {
    name: String,
    datatype: Datatype,
    shape: Vec<i64>,
    parameters: Option<OutputParameters>,
    data: Option<Value>,
}

#[derive(Deserialize)]
struct OutputParameters {
    binary_data_size: Option<usize>,
}

pub async fn infer(client: &Client, path: &str, id: &str, tensors: &Tensors, binary: bool) -> Result<Answer, Fault> {
    let header = request(id, tensors, binary);
    let reply = if binary {
        let mut body = header.to_string().into_bytes();
        let kind = (CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        let headers = HeaderMap::from_iter([kind, (JSON_LENGTH, body.len().into())]);
        body.extend(tensors.inputs.iter().flat_map(|tensor| &tensor.raw));
        client.send(Method::POST, path, headers, body).await?.accept()?
    } else {
        client.post(path, &header).await?
    };
    answer(&reply)
}

fn request(id: &str, tensors: &Tensors, binary: bool) -> Value {
    let inputs = tensors.inputs.iter().map(|tensor| {
        let mut input = json!({"name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape});
        if !tensor.parameters.is_empty() {
            input["parameters"] = tensor.parameters.clone().into();
        }
        if binary {
            input["parameters"]["binary_data_size"] = tensor.raw.len().into();
        } else {
            input["data"] = tensor.values.clone().into();
        }
        input
    });
    let mut request = json!({"id": id, "inputs": inputs.collect::<Value>()});
    if !tensors.parameters.is_empty() {
        request["parameters"] = tensors.parameters.clone().into();
    }
    if binary {
        request["parameters"]["binary_data_output"] = true.into();
    }
    if !tensors.outputs.is_empty() {
        let output = |WrittenOutput { name, parameters }: &WrittenOutput| {
            let mut parameters = parameters.clone();
            parameters.remove("binary_data");
            parameters.extend(binary.then(|| ("binary_data".into(), true.into())));
            if parameters.is_empty() { json!({"name": name}) } else { json!({"name": name, "parameters": parameters}) }
        };
        request["outputs"] = tensors.outputs.iter().map(output).collect();
    }
    request
}

fn answer(reply: &Reply) -> Result<Answer, Fault> {
    let (json, mut raw) = match reply.headers.get(JSON_LENGTH) {
        None => (&reply.body[..], &[][..]),
        Some(length) => (length.to_str().ok().and_then(|length| reply.body.split_at_checked(length.parse().ok()?)))
            .ok_or_else(|| {
                Fault::Malformed(format!("{JSON_LENGTH} is {length:?}, in a body of {} bytes", reply.body.len()))
            })?,
    };
    let response: Response = parse(json)?;
    let mut outputs = Vec::new();
    for output in response.outputs {
        let values = values(&output, &mut raw);
        let values = values.map_err(|problem| Fault::Malformed(format!("the output {}: {problem}", output.name)))?;
        outputs.push(Output {
            name: output.name,
            datatype: Some(output.datatype.to_string()),
            shape: Some(output.shape),
            values,
        });
    }
    if !raw.is_empty() {
        return Err(Fault::Malformed(format!("{} bytes of binary data belong to no output", raw.len())));
    }
    Ok(Answer { id: response.id, outputs, ..Answer::default() })
}

fn values(output: &ResponseOutput, raw: &mut &[u8]) -> Result<Vec<Value>, String> {
    match (output.parameters.as_ref().and_then(|parameters| parameters.binary_data_size), &output.data) {
        (Some(size), _) => output.datatype.decode(raw.split_off(..size).ok_or("its binary data is cut short")?),
        (None, Some(data)) => {
            let values = flatten(data);
            // Servers write NaN as null, and put any JSON into BYTES.
            let typed: Vec<_> = values.iter().filter(|value| !value.is_null()).cloned().collect();
            if output.datatype != Datatype::Bytes {
                output.datatype.encode(&typed)?;
            }
            Ok(values)
        }
        (None, None) => Err("it has no data".into()),
    }
}
