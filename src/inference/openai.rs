//! OpenAI's chat completions, completions and embeddings.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Client, Reply,
    client::{milliseconds, parse, quote},
    datatype::Datatype,
};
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
    #[serde(default)]
    message: Value,
    #[serde(default)]
    delta: Value,
    finish_reason: Option<String>,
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
        return embeddings(parse(&reply.body)?);
    }
    let mut texts = Texts::default();
    let pacing = if stream {
        Some(read_stream(&reply, &mut texts)?)
    } else {
        texts.add(parse(&reply.body)?);
        None
    };
    if texts.by_choice.is_empty() {
        return Err(Fault::Malformed("the reply holds no choice".into()));
    }
    let output = |name: &str, texts: BTreeMap<_, String>| Output {
        name: name.into(),
        values: texts.into_values().map(Value::from).collect(),
        ..Output::default()
    };
    let calls = (!texts.tool_calls.is_empty()).then(|| output("tool_calls", texts.tool_calls));
    let outputs = [output("text", texts.by_choice)].into_iter().chain(calls).collect();
    Ok(Answer { id: None, outputs, pacing, finish_reason: texts.finish_reason })
}

/// What the model has said so far.
#[derive(Default)]
struct Texts {
    by_choice: BTreeMap<usize, String>,
    /// The name of each function that it calls, and then the arguments.
    tool_calls: BTreeMap<usize, String>,
    finish_reason: Option<String>,
}

impl Texts {
    /// Returns whether the model said anything, if only to itself.
    fn add(&mut self, completion: Completion) -> bool {
        let mut added = false;
        for Choice { index, text, message, delta, finish_reason } in completion.choices {
            let message = if delta.is_null() { message } else { delta };
            let parts = message["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
            let text = text.unwrap_or_else(|| parts.chain(message["content"].as_str()).collect());
            let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
            for (place, call) in calls.iter().enumerate() {
                let said =
                    self.tool_calls.entry(call["index"].as_u64().map_or(place, |index| index as usize)).or_default();
                said.extend(["name", "arguments"].iter().filter_map(|key| call["function"][key].as_str()));
            }
            let has_thought = ["reasoning", "reasoning_content"]
                .iter()
                .any(|key| message[key].as_str().is_some_and(|it| !it.is_empty()));
            added |= !text.is_empty() || !calls.is_empty() || has_thought;
            self.by_choice.entry(index).or_default().push_str(&text);
            self.finish_reason = finish_reason.or(self.finish_reason.take());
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

fn read_stream(reply: &Reply, texts: &mut Texts) -> Result<Pacing, Fault> {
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
        let event: Value = parse(&data)?;
        if !event["error"].is_null() || event["object"] == "error" {
            return Err(Fault::InStream(quote(&data)));
        }
        if texts.add(parse(&data)?) {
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
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::both_fields(json!({"delta": {"content": "a"}, "message": {"content": "all"}}), "a", true)]
    #[case::in_parts(json!({"message": {"content": [{"type": "text", "text": "a"}, {"text": "b"}]}}), "ab", true)]
    #[case::reasoning(json!({"delta": {"content": null, "reasoning_content": "hm"}}), "", true)]
    #[case::a_tool_call(json!({"delta": {"tool_calls": [{"index": 0, "function": {"name": "f"}}]}}), "", true)]
    #[case::only_a_role(json!({"delta": {"role": "assistant", "content": ""}}), "", false)]
    fn all_that_a_model_says_counts_as_a_piece(#[case] choice: Value, #[case] text: &str, #[case] is_piece: bool) {
        let mut texts = Texts::default();
        assert_eq!(texts.add(Completion::deserialize(json!({"choices": [choice]})).unwrap()), is_piece);
        assert_eq!(texts.by_choice[&0], text);
    }

    #[test]
    fn events_skip_comments_and_join_their_lines() {
        let found = events(b": ping\r\n\r\nevent: a\r\ndata: [1,\r\ndata:2]\r\n\r\ndata: [DONE]");
        let data: Vec<_> = found.iter().map(|(_, data)| data.trim_ascii()).collect();
        assert_eq!(data, [&b"[1,\r\n2]"[..], b"[DONE]"]);
    }
}
