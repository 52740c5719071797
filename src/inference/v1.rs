//! KServe's V1 protocol.

use serde::Deserialize;
use serde_json::Value;

use super::{Client, input::columns};
use crate::evidence::inference::{Answer, Fault, Output, flatten};

#[derive(Deserialize)]
struct Response {
    #[serde(alias = "outputs")]
    predictions: Value,
}

pub fn model_path(model: &str) -> String {
    format!("/v1/models/{model}")
}

pub fn predict_path(model: &str) -> String {
    format!("{}:predict", model_path(model))
}

pub async fn predict(client: &Client, path: &str, body: &Value) -> Result<Answer, Fault> {
    let response: Response = client.parse(&client.post(path, body).await?.body)?;
    let named = match response.predictions {
        Value::Array(rows) => columns(&rows, ""),
        Value::Object(named) => named.into_iter().collect(),
        lone => vec![(String::new(), lone)],
    };
    let outputs = named.into_iter().map(|(name, data)| Output { name, values: flatten(&data), ..Output::default() });
    Ok(Answer { outputs: outputs.collect(), ..Answer::default() })
}
