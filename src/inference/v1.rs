//! KServe's V1 protocol.

use std::{borrow::Cow, sync::LazyLock};

use regex::bytes::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use super::{Client, client::parse, input::columns};
use crate::evidence::inference::{Answer, Fault, Output, flatten};

#[derive(Deserialize)]
struct Response {
    #[serde(alias = "outputs")]
    predictions: Value,
}

/// TensorFlow Serving and Python write numbers that JSON does not have. They are read as text.
fn with_quoted_infinities(json: &[u8]) -> Cow<'_, [u8]> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("a valid pattern"));
    WORD.replace_all(json, |found: &Captures<'_>| {
        found.get(1).map_or(found[0].to_vec(), |word| [b"\"", word.as_bytes(), b"\""].concat())
    })
}

pub async fn predict(client: &Client, path: &str, body: &Value) -> Result<Answer, Fault> {
    let response: Response = parse(&with_quoted_infinities(&client.post(path, body).await?.body))?;
    let named = match response.predictions {
        Value::Array(rows) => columns(&rows, ""),
        Value::Object(named) => named.into_iter().collect(),
        lone => vec![(String::new(), lone)],
    };
    let outputs = named.into_iter().map(|(name, data)| Output { name, values: flatten(&data), ..Output::default() });
    Ok(Answer { outputs: outputs.collect(), ..Answer::default() })
}
