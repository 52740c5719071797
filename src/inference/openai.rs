//! OpenAI's chat completions, completions and embeddings.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Client, Reply, client::milliseconds, datatype::Datatype};
use crate::evidence::inference::{Answer, Fault, Output, Pacing, flatten};

/// A whole completion, or one event of a stream.
#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    index: usize,
    text: Option<String>,
    #[serde(alias = "delta")]
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Value,
}

pub fn is_embedding(body: &Map<String, Value>) -> bool {
    !body.contains_key("messages") && !body.contains_key("prompt")
}

pub fn route(body: &Map<String, Value>) -> &'static str {
    match (is_embedding(body), body.contains_key("messages")) {
        (true, _) => "/v1/embeddings",
        (_, true) => "/v1/chat/completions",
        _ => "/v1/completions",
    }
}

pub async fn create(
    client: &Client,
    path: &str,
    model: &str,
    body: &Map<String, Value>,
    stream: bool,
) -> Result<Answer, Fault> {
    let mut request = body.clone();
    request.insert("model".into(), model.into());
    if stream {
        request.insert("stream".into(), true.into());
    } else {
        request.retain(|key, _| key != "stream" && key != "stream_options");
    }
    let reply = client.post(path, &request.into()).await?;
    if is_embedding(body) {
        return embeddings(client.parse(&reply.body)?);
    }
    let mut texts = Texts::default();
    let pacing = if stream {
        Some(read_stream(client, &reply, &mut texts)?)
    } else {
        texts.add(client.parse(&reply.body)?);
        None
    };
    if texts.0.is_empty() {
        return Err(Fault::Malformed("the reply holds no choice".into()));
    }
    let output =
        Output { name: "text".into(), values: texts.0.into_values().map(Value::from).collect(), ..Output::default() };
    Ok(Answer { id: None, outputs: vec![output], pacing })
}

/// The text of each choice.
#[derive(Default)]
struct Texts(BTreeMap<usize, String>);

impl Texts {
    /// Returns whether any text was added.
    fn add(&mut self, completion: Completion) -> bool {
        let mut added = false;
        for choice in completion.choices {
            let text = choice.text.or(choice.message.and_then(|message| message.content)).unwrap_or_default();
            added |= !text.is_empty();
            self.0.entry(choice.index).or_default().push_str(&text);
        }
        added
    }
}

fn embeddings(Embeddings { mut data }: Embeddings) -> Result<Answer, Fault> {
    data.sort_by_key(|item| item.index);
    let mut values = Vec::new();
    for Embedding { embedding, .. } in &data {
        let vector = match embedding {
            Value::String(text) => BASE64_STANDARD
                .decode(text)
                .map_err(|error| error.to_string())
                .and_then(|raw| Datatype::Fp32.decode(&raw)),
            numbers => Ok(flatten(numbers)).and_then(|vector| Datatype::Fp64.encode(&vector).map(|_| vector)),
        };
        values.extend(vector.map_err(|problem| Fault::Malformed(format!("an embedding: {problem}")))?);
    }
    if values.is_empty() {
        return Err(Fault::Malformed("the reply holds no embedding".into()));
    }
    Ok(Answer { outputs: vec![Output { name: "embedding".into(), values, ..Output::default() }], ..Answer::default() })
}

fn read_stream(client: &Client, reply: &Reply, texts: &mut Texts) -> Result<Pacing, Fault> {
    let kind = reply.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("untyped");
    if !kind.starts_with("text/event-stream") {
        return Err(Fault::Malformed(format!(
            "a stream was asked for, and the reply is {kind}, not text/event-stream"
        )));
    }
    let (mut times, mut done) = (Vec::new(), false);
    for (end, data) in events(&reply.body) {
        done = data.trim_ascii() == b"[DONE]";
        if done {
            break;
        }
        if texts.add(client.parse(&data)?) {
            let read = reply.arrivals.partition_point(|(length, _)| *length < end);
            times.extend(reply.arrivals.get(read).map(|(_, time)| milliseconds(*time)));
        }
    }
    Ok(Pacing {
        pieces: times.len(),
        first_ms: times.first().copied().unwrap_or_default(),
        last_ms: times.last().copied().unwrap_or_default(),
        sized: reply.headers.contains_key(CONTENT_LENGTH),
        done,
    })
}

/// The data of each server-sent event, with the offset at which the event ends.
fn events(body: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let (mut events, mut data, mut end) = (Vec::new(), Vec::new(), 0);
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        end += line.len();
        data.extend(line.strip_prefix(b"data:").unwrap_or_default());
        if (line.trim_ascii().is_empty() || end == body.len()) && !data.trim_ascii().is_empty() {
            events.push((end, std::mem::take(&mut data)));
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_skip_comments_and_join_their_lines() {
        let found = events(b": ping\r\n\r\nevent: a\r\ndata: [1,\r\ndata:2]\r\n\r\ndata: [DONE]");
        let data: Vec<_> = found.iter().map(|(_, data)| data.trim_ascii()).collect();
        assert_eq!(data, [&b"[1,\r\n2]"[..], b"[DONE]"]);
    }
}
