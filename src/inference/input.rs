//! One input, written in any protocol's form and turned into the others.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::datatype::Datatype;
use crate::evidence::inference::{Output, Protocol, flatten};

/// What KServe's runtimes call a lone input.
const LONE_INPUT: &str = "input-0";

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("the input must be a request of one of the protocols, or a list of instances")]
    Unknown,
    #[error("the input is not an Open Inference Protocol request: {0}")]
    Request(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("the input's tensor {name} is wrong: {problem}")]
    Tensor { name: String, problem: String },
    #[error("the input cannot be sent as {protocol}: {why}")]
    Unfit { protocol: Protocol, why: &'static str },
}

/// A tensor whose values fill its shape and fit its datatype, unless it was spoiled on purpose.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub name: String,
    pub datatype: Datatype,
    pub shape: Vec<i64>,
    pub parameters: Map<String, Value>,
    pub values: Vec<Value>,
    pub raw: Vec<u8>,
}

/// An Open Inference Protocol request, less its id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensors {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<WrittenOutput>,
    pub parameters: Map<String, Value>,
    /// Whether the inputs' names and datatypes are the harness's guess, for a request that was written as instances.
    pub is_guessed: bool,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// The protocol in whose form it was written.
    pub form: Protocol,
    pub body: Map<String, Value>,
}

#[derive(Deserialize)]
struct WrittenRequest {
    inputs: Vec<WrittenTensor>,
    #[serde(default)]
    outputs: Vec<WrittenOutput>,
    #[serde(default)]
    parameters: Map<String, Value>,
}

#[derive(Deserialize)]
struct WrittenTensor {
    name: String,
    datatype: Datatype,
    shape: Vec<i64>,
    #[serde(default)]
    parameters: Map<String, Value>,
    data: Value,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct WrittenOutput {
    pub name: String,
    #[serde(default)]
    pub parameters: Map<String, Value>,
}

/// One input, as a model's metadata tells of it.
#[derive(Clone, Debug, Deserialize)]
pub struct Declared {
    name: String,
    datatype: Datatype,
}

impl Input {
    pub fn new(written: Value) -> Result<Self, InputError> {
        let body = match written {
            Value::Object(body) => body,
            Value::Array(_) => Map::from_iter([("instances".into(), written)]),
            _ => return Err(InputError::Unknown),
        };
        let has_tensors =
            body.get("inputs").is_some_and(|inputs| ["datatype", "shape"].iter().any(|key| !inputs[0][key].is_null()));
        let form = if has_tensors {
            Protocol::V2
        } else if ["messages", "prompt", "input"].iter().any(|key| body.contains_key(*key)) {
            Protocol::Openai
        } else {
            Protocol::V1
        };
        Ok(Self { form, body })
    }

    /// The model that an OpenAI request names.
    pub fn model(&self) -> Option<&str> {
        self.body.get("model")?.as_str()
    }

    /// Whether asking twice must give one answer. Text is sampled unless the temperature is 0.
    pub fn is_deterministic(&self) -> bool {
        self.form != Protocol::Openai
            || self.body.contains_key("input")
            || self.body.get("temperature").and_then(Value::as_f64) == Some(0.0)
    }

    pub(super) fn for_openai(&self) -> Result<Map<String, Value>, InputError> {
        let why = "it has none of `messages`, `prompt` and `input`";
        (self.form == Protocol::Openai)
            .then(|| self.body.clone())
            .ok_or(InputError::Unfit { protocol: Protocol::Openai, why })
    }

    pub(super) fn for_v1(&self) -> Result<Value, InputError> {
        if self.form != Protocol::V2 {
            return Ok(self.body.clone().into());
        }
        let Tensors { inputs, parameters, .. } = self.tensors(Protocol::V1)?;
        let columns: Vec<_> = inputs.iter().map(|tensor| rows(&tensor.values, &tensor.shape)).collect();
        let instances = match &columns[..] {
            [lone] => lone.clone(),
            [first, ..] if columns.iter().all(|column| column.len() == first.len()) => (0..first.len())
                .map(|row| {
                    inputs.iter().zip(&columns).map(|(tensor, column)| (&tensor.name, column[row].clone())).collect()
                })
                .collect(),
            _ => {
                return Err(InputError::Unfit {
                    protocol: Protocol::V1,
                    why: "its tensors differ in their first dimension",
                });
            }
        };
        let mut body = json!({"instances": instances});
        if !parameters.is_empty() {
            body["parameters"] = parameters.into();
        }
        Ok(body)
    }

    pub(super) fn tensors(&self, protocol: Protocol) -> Result<Tensors, InputError> {
        let unfit = |why| InputError::Unfit { protocol, why };
        let request: WrittenRequest = if self.form == Protocol::V2 {
            serde_path_to_error::deserialize(Value::from(self.body.clone()))?
        } else {
            let instances = self.body.get("instances").and_then(Value::as_array);
            let instances =
                instances.ok_or(unfit("it has neither a list of `instances` nor tensors under `inputs`"))?;
            let parameters = self.body.get("parameters").and_then(Value::as_object).cloned().unwrap_or_default();
            WrittenRequest {
                inputs: columns(instances, LONE_INPUT).into_iter().map(guess_tensor).collect(),
                outputs: Vec::new(),
                parameters,
            }
        };
        let inputs = request.inputs.into_iter().map(Tensor::new).collect::<Result<Vec<_>, _>>()?;
        if protocol == Protocol::V2 && inputs.iter().any(|tensor| tensor.datatype.is_raw_only()) {
            return Err(unfit("16-bit floats travel only in v2-binary and grpc"));
        }
        if protocol == Protocol::V2 && inputs.iter().flat_map(|tensor| &tensor.values).any(Value::is_object) {
            return Err(unfit("bytes that are not text travel only in v1, v2-binary and grpc"));
        }
        Ok(Tensors {
            inputs,
            outputs: request.outputs,
            parameters: request.parameters,
            is_guessed: self.form != Protocol::V2,
        })
    }
}

impl Tensor {
    fn new(WrittenTensor { name, datatype, shape, parameters, data }: WrittenTensor) -> Result<Self, InputError> {
        let wrong = |problem| InputError::Tensor { name: name.clone(), problem };
        let flat = Output { shape: Some(shape.clone()), values: flatten(&data), ..Output::default() };
        if !flat.fills_its_shape() {
            return Err(wrong(format!("{} values do not fill the shape {shape:?}", flat.values.len())));
        }
        let raw = datatype.encode(&flat.values).map_err(wrong)?;
        Ok(Self { name, datatype, shape, parameters, values: flat.values, raw })
    }
}

impl Tensors {
    /// The same request under the model's own names and datatypes, if it was guessed and those are others.
    pub(super) fn fitted(&self, signature: &[Declared]) -> Option<Self> {
        let fit = |tensor: &Tensor| {
            let lone = signature.first().filter(|_| signature.len() == 1 && self.inputs.len() == 1);
            let Declared { name, datatype } =
                signature.iter().find(|input| input.name == tensor.name).or(lone)?.clone();
            Some(Tensor { name, datatype, raw: datatype.encode(&tensor.values).ok()?, ..tensor.clone() })
        };
        let inputs = self.inputs.iter().map(fit).collect::<Option<_>>().filter(|_| self.is_guessed)?;
        Some(Self { inputs, ..self.clone() }).filter(|fitted| fitted != self)
    }

    /// The same request, but that its first tensor's data no longer fills its shape.
    pub(super) fn spoiled(&self) -> Self {
        let mut spoiled = self.clone();
        if let Some(tensor) = spoiled.inputs.first_mut() {
            tensor.shape.iter_mut().for_each(|size| *size += 1);
            if tensor.shape.is_empty() {
                tensor.shape.push(2);
            }
        }
        spoiled
    }
}

/// V1 writes rows, where the other protocols write columns: one for each key, if the rows are maps.
pub(super) fn columns(rows: &[Value], lone: &str) -> Vec<(String, Value)> {
    match rows.first().and_then(Value::as_object) {
        Some(first) if !first.contains_key("b64") => {
            first.keys().map(|key| (key.clone(), rows.iter().map(|row| row[key].clone()).collect())).collect()
        }
        _ => vec![(lone.into(), rows.into())],
    }
}

fn guess_tensor((name, data): (String, Value)) -> WrittenTensor {
    let lists = std::iter::successors(data.as_array(), |list| list.first()?.as_array());
    let shape = lists.map(|list| list.len() as i64).collect();
    let values = flatten(&data);
    let datatype = match values.first() {
        Some(Value::Bool(_)) => Datatype::Bool,
        Some(Value::String(_) | Value::Object(_)) => Datatype::Bytes,
        _ if values.iter().all(Value::is_i64) => Datatype::Int64,
        _ => Datatype::Fp32,
    };
    WrittenTensor { name, datatype, shape, parameters: Map::new(), data }
}

/// Nests flat values that fill `shape`.
fn rows(values: &[Value], shape: &[i64]) -> Vec<Value> {
    match shape {
        [count, rest @ ..] if !rest.is_empty() && !values.is_empty() => {
            values.chunks(values.len() / *count as usize).map(|row| rows(row, rest).into()).collect()
        }
        _ => values.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn tensor(name: &str, datatype: &str, shape: Value, data: Value) -> Value {
        json!({"name": name, "datatype": datatype, "shape": shape, "data": data})
    }

    #[rstest]
    #[case(json!([[1.5, 2], [3, 4]]), json!([tensor("input-0", "FP32", json!([2, 2]), json!([1.5, 2, 3, 4]))]))]
    #[case(json!(["a", "b"]), json!([tensor("input-0", "BYTES", json!([2]), json!(["a", "b"]))]))]
    #[case(
        json!([{"a": [1, 2], "b": true}]),
        json!([tensor("a", "INT64", json!([1, 2]), json!([[1, 2]])), tensor("b", "BOOL", json!([1]), json!([true]))])
    )]
    fn instances_and_tensors_turn_into_each_other(#[case] instances: Value, #[case] inputs: Value) {
        let (v1, v2) = (Input::new(instances.clone()).unwrap(), Input::new(json!({"inputs": inputs})).unwrap());
        assert_eq!(v1.tensors(Protocol::Grpc).unwrap().inputs, v2.tensors(Protocol::Grpc).unwrap().inputs);
        assert_eq!(v2.for_v1().unwrap(), json!({"instances": instances}));
    }

    #[rstest]
    #[case(json!([[1, 2], [3]]), "3 values do not fill the shape [2, 2]")]
    #[case(json!({"inputs": [tensor("a", "FP16", json!([1]), json!([1]))]}), "16-bit floats travel only")]
    #[case(json!({"inputs": [tensor("a", "UINT8", json!([1]), json!([-1]))]}), "-1 is not of the datatype UINT8")]
    #[case(json!({"inputs": [tensor("a", "FLOAT", json!([1]), json!([1]))]}), "inputs[0].datatype: unknown variant")]
    #[case(json!({"prompt": "hello"}), "cannot be sent as v2")]
    fn an_input_that_cannot_be_sent_says_why(#[case] written: Value, #[case] expected: &str) {
        let error = Input::new(written).unwrap().tensors(Protocol::V2).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
