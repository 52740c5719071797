//! Many requests at once, for the `load` of an `http` or `infer` step.

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{context::Attempt, error::Stop, route::Way};
use crate::{evidence::scenario::Failure, inference::milliseconds, suite::step::Load};

/// Of the replies that `that` is asked about, together.
const MOST_BYTES: usize = 128 << 20;

/// How one request went.
pub struct Shot {
    /// What CEL sees of it.
    pub reply: Value,
    /// Why the step would not accept it.
    pub failure: Option<Failure>,
}

impl Attempt<'_, '_> {
    /// `send` is given the number of the request.
    pub async fn burst(&self, load: &Load, way: &Way, send: impl AsyncFn(usize) -> Shot) -> Result<(), Stop> {
        let start = Instant::now();
        let timed = async |number| {
            let start = Instant::now();
            (send(number).await, milliseconds(start.elapsed()))
        };
        let (mut replies, mut latencies, mut failures, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let all = async {
            let mut shots = stream::iter(0..load.requests).map(timed).buffer_unordered(load.concurrency());
            while let Some((Shot { mut reply, failure }, latency)) = shots.next().await.filter(|_| bytes <= MOST_BYTES)
            {
                latencies.push(latency);
                if load.that.is_some() {
                    (reply["ok"], reply["latencyMs"]) = (failure.is_none().into(), latency.into());
                    bytes += reply.to_string().len();
                    replies.push(reply);
                }
                failures.extend(failure);
            }
        };
        self.along(way, tokio::time::timeout_at(self.deadline, all)).await?.ok();
        let (total, done) = (load.requests, latencies.len());
        if bytes > MOST_BYTES {
            return Err(Stop::Mistake(format!("`load.that` takes at most {} MiB of replies", MOST_BYTES >> 20)));
        }
        if let Some(first) = failures.first().filter(|_| failures.len() > load.failures) {
            let summary = format!("{} of {total} requests failed, the first since {}", failures.len(), first.summary);
            return Err(Failure { summary, ..first.clone() }.into());
        }
        if done < total {
            return Err(Stop::failed(format!(
                "only {done} of {total} requests were answered within {}",
                self.patience()
            )));
        }
        latencies.sort();
        let at = |percent: usize| latencies[(done * percent).div_ceil(100).max(1) - 1];
        let latency = json!({"min": at(0), "p50": at(50), "p90": at(90), "p99": at(99), "max": at(100)});
        let seen =
            format!("{total} requests, of which {} failed; latencyMs: {latency}\n{}", failures.len(), tally(&replies));
        let variables = json!({"replies": replies, "latencyMs": latency, "durationMs": milliseconds(start.elapsed())});
        Ok(self
            .context
            .require(load.that.as_ref(), &variables)
            .map_err(|summary| Failure::new(summary).observed(seen.trim()))?)
    }
}

/// The commonest replies, with how often each came.
fn tally(replies: &[Value]) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for reply in replies {
        let content = reply["body"].as_str().map_or_else(|| reply["outputs"].to_string(), str::to_owned);
        *counts.entry(crate::redact::clip(content.trim(), 120)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Vec::from_iter(counts.iter().take(4).map(|(content, count)| format!("{count} times: {content}"))).join("\n")
}
