//! The `http` step.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};
use serde_json::{Value, json};

use super::{
    assert::expected_and_found,
    burst::Shot,
    context::{Attempt, Context, Mode},
    error::Stop,
    matching,
    tries::{Miss, Tries},
};
use crate::{
    evidence::{inference::Fault, runtime::Cause, scenario::Failure},
    inference::{Client, Reply, quote},
    suite::step::Http,
};

impl Attempt<'_, '_> {
    pub async fn http(&mut self, step: &Http) -> Result<(), Stop> {
        let way = self.way(step.route(), None).await?;
        let mut client = Client::new(way.endpoint(false, self.timeout));
        let (headers, body) = match &step.body {
            None => (HeaderMap::new(), String::new()),
            Some(Value::String(text)) => (HeaderMap::new(), text.clone()),
            Some(json) => {
                (HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]), json.to_string())
            }
        };
        let path = step.path.as_deref().unwrap_or_default();
        let (mut tries, mut last) = (Tries::new(&way), None);
        let is_to_fail = step.status.is_some_and(|status| status >= 400) || step.that.is_some();
        let _disturbing = is_to_fail.then(|| self.world.cluster.disturb(Cause::BadRequest));
        loop {
            client.endpoint.timeout = self.request_timeout(step.eventually);
            let request = client.send(step.method(), path, headers.clone(), body.clone().into_bytes());
            let mut reply = self.along(&way, request).await?;
            way.clarify(&mut reply);
            let has_no_route = reply
                .as_ref()
                .map_or_else(Fault::is_gateway_error, |reply| Fault::is_of_gateway(reply.status.as_u16()));
            let is_silence = matches!(reply, Err(Fault::TimedOut { .. })) && self.is_out_of_time();
            let Shot { reply, failure } = judge(self.context, step, reply);
            let Some(failure) = failure else {
                (self.record.first_failure, self.result) = (tries.first_failure(), reply);
                break;
            };
            let miss = match failure.summary.clone() {
                _ if !failure.unanswered => Miss::OtherAnswer,
                words if has_no_route => Miss::NoRoute(words),
                words => Miss::LetDown(words),
            };
            // The last request gets only what is left of the time, so an earlier reply says more than its silence.
            let failure = last.take().filter(|_| is_silence).unwrap_or(failure);
            if !(step.eventually && tries.go_on(self, miss).await?) {
                return Err(tries.explain(self, failure).await.into());
            }
            last = Some(failure);
        }
        let Some(load) = step.load.as_ref().filter(|_| self.mode == Mode::First) else { return Ok(()) };
        let send = async |_| {
            let reply = client.send(step.method(), path, headers.clone(), body.clone().into_bytes()).await;
            judge(self.context, step, reply)
        };
        self.burst(load, &way, send).await
    }
}

fn judge(context: &Context<'_>, step: &Http, reply: Result<Reply, Fault>) -> Shot {
    let reply = match reply {
        Ok(reply) => reply,
        Err(fault) => {
            let failure = Some(Failure { unanswered: true, ..Failure::new(fault.to_string()) });
            return Shot { reply: json!({"status": 0, "headers": {}, "body": "", "json": null}), failure };
        }
    };
    let headers: BTreeMap<_, _> =
        reply.headers.iter().map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes()))).collect();
    let (status, body) = (reply.status.as_u16(), String::from_utf8_lossy(&reply.body));
    let seen =
        json!({"status": status, "headers": headers, "body": body, "json": serde_json::from_str::<Value>(&body).ok()});
    let failure = matches(step, &reply).err().or_else(|| {
        let summary = context.require(step.that.as_ref(), &seen).err()?;
        let of_reply =
            if summary.ends_with("is false") { format!(" of a reply with status {status}") } else { String::new() };
        Some(Failure::new(summary + &of_reply).observed(quote(&reply.body)))
    });
    Shot { reply: seen, failure }
}

fn matches(step: &Http, reply: &Reply) -> Result<(), Failure> {
    let wrong = |summary: String| Failure::new(summary).observed(quote(&reply.body));
    let status = reply.status.as_u16();
    // `that` may ask for any status by itself.
    let open = step.that.as_ref().is_some_and(|that| that.text.contains("status"));
    if !step.status.map_or(open || reply.status.is_success(), |wanted| wanted == status) {
        let wanted = step.status.map_or("one of success".into(), |wanted| wanted.to_string());
        let unanswered = reply.status.is_server_error() || status == 404;
        return Err(Failure { unanswered, ..wrong(format!("the status is {status}, not {wanted}")) });
    }
    let body = String::from_utf8_lossy(&reply.body);
    if let Some(text) = step.contains.as_ref().filter(|text| !body.contains(*text)) {
        return Err(wrong(format!("the reply does not contain {text:?}")));
    }
    if let Some(pattern) = &step.json {
        let json = serde_json::from_str(&body).map_err(|error| wrong(format!("the reply is not JSON: {error}")))?;
        let lines: Vec<_> = matching::mismatches(pattern, &json).iter().map(expected_and_found).collect();
        if !lines.is_empty() {
            return Err(Failure::new("the reply's JSON does not match").observed(quote(lines.join("\n").as_bytes())));
        }
    }
    Ok(())
}
