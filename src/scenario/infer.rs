//! The `infer` step.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    burst::Shot,
    context::{Attempt, Mode},
    error::Stop,
    load,
    route::Way,
    tries::{Miss, Tries},
};
use crate::{
    evidence::{
        inference::{Call, Fault, Probe, RoundTrip},
        runtime::Cause,
        scenario::Failure,
    },
    host::timeouts,
    inference::{Client, Input, Model, Question},
    suite::{
        Port, Suite,
        step::{Address, Infer},
    },
};

/// The model's name, its input, and that input in each protocol.
pub fn prepare(suite: &Suite, step: &Infer) -> Result<(String, Input, Vec<Question>), Stop> {
    let written = match &step.input {
        Value::String(file) => load::value(suite, Path::new(file))?,
        inline => inline.clone(),
    };
    let input = Input::new(written).map_err(Stop::mistake)?;
    let questions = Question::all(&input, step.protocols.as_deref().unwrap_or(&[input.form]), step.stream)
        .map_err(Stop::mistake)?;
    let of_address = match step.route().address {
        Address::Target(address) | Address::Service(address) => address.rsplit('/').next(),
        Address::Url(_) => None,
    };
    let name = step.model.as_deref().or(input.model()).or(of_address);
    let name = name.ok_or_else(|| Stop::mistake("a step with `url` needs `model`, the model's name"))?;
    Ok((name.to_owned(), input, questions))
}

/// The values of each output, as CEL sees them.
fn outputs(call: &Call) -> Value {
    let outputs = call.outcome.iter().flat_map(|answer| &answer.outputs);
    outputs.map(|output| json!({"name": output.name, "values": output.values})).collect()
}

impl Attempt<'_, '_> {
    pub async fn infer(&mut self, step: &Infer) -> Result<(), Stop> {
        let (name, input, questions) = prepare(self.world.suite, step)?;
        let way = self.way(step.route(), step.grpc_port.as_ref()).await?;
        let ready = way.target.as_ref().filter(|target| target.has_condition("Ready"));
        let mut trip = RoundTrip {
            model: name.clone(),
            expected: step.expect.clone(),
            tolerance: step.tolerance,
            deterministic: input.is_deterministic(),
            published: ready.map(|target| target.at("/status/url").text().to_owned()),
            ..RoundTrip::default()
        };
        let mut model = Model {
            name,
            version: step.version.clone(),
            rest: Client::new(way.endpoint(false, self.timeout)),
            grpc: way.endpoint(true, self.timeout),
            openai_prefix: step.openai_prefix.clone(),
            signature: Vec::new(),
        };
        if let (None, Some(Port::Number(port))) = (model.grpc.via, &step.grpc_port) {
            // This cannot fail on an http or https URL.
            let _ = model.grpc.url.set_port(Some(*port));
        }
        let mut tries = Tries::new(&way);
        for question in &questions {
            tries = Tries::new(&way);
            let call = self.along(&way, self.ask(step, &way, &mut model, question, &trip, &mut tries)).await??;
            // The other protocols would get no time, or wait for the same.
            let is_over = call.outcome.is_err() && (tries.is_hopeless() || (step.eventually && self.is_out_of_time()));
            trip.calls.push(call);
            if is_over {
                break;
            }
        }
        if self.mode == Mode::First && step.duties != Some(false) {
            let _disturbing = self.world.cluster.disturb(Cause::MadeUpRequest);
            model.set_timeout(self.timeout.min(timeouts().answer));
            let answered = questions.iter().zip(&trip.calls).filter(|(_, call)| call.outcome.is_ok() && !call.streamed);
            let answered: Vec<_> = answered.map(|(question, _)| question).collect();
            // Each worker of a gateway learns of a route by itself, so one answer does not show that all have it.
            let until =
                Instant::now() + if step.eventually && way.is_inside() { timeouts().reaction } else { Duration::ZERO };
            let has_no_route = |probe: &Probe| probe.outcome.as_ref().is_err_and(Fault::is_gateway_error);
            loop {
                trip.probes = self.along(&way, model.probe(&answered)).await?;
                if !trip.probes.iter().any(has_no_route) || Instant::now() >= until || !self.may_retry().await {
                    break;
                }
            }
        }
        let failure = trip.failure();
        let unanswered = trip
            .calls
            .iter()
            .any(|call| call.outcome.as_ref().is_err_and(|fault| !matches!(fault, Fault::Malformed(_))));
        self.result = json!({"outputs": trip.calls.first().map(outputs)});
        self.record.round_trip = Some(trip.clone());
        if let Some(summary) = failure {
            return Err(tries.explain(self, Failure { unanswered, ..Failure::new(summary) }).await.into());
        }
        let Some(load) = step.load.as_ref().filter(|_| self.mode == Mode::First) else { return Ok(()) };
        model.set_timeout(self.request_timeout(false));
        let send = async |number: usize| {
            let call = model.ask_again(&questions[number % questions.len()]).await;
            let failure = trip.complaint(&call).map(|complaint| Failure::new(format!("{call}: {complaint}")));
            Shot { reply: json!({"protocol": call.protocol, "outputs": outputs(&call)}), failure }
        };
        self.burst(load, &way, send).await
    }

    async fn ask(
        &self,
        step: &Infer,
        way: &Way,
        model: &mut Model,
        question: &Question,
        trip: &RoundTrip,
        tries: &mut Tries<'_>,
    ) -> Result<Call, Stop> {
        let (mut latencies, mut last) = (Vec::new(), None);
        loop {
            model.set_timeout(self.request_timeout(step.eventually));
            let mut call = model.ask(question).await;
            way.clarify(&mut call.outcome);
            latencies.append(&mut call.latencies_ms);
            let miss = match &call.outcome {
                Ok(answer) => trip.mistake(answer).map(|_| Miss::OtherAnswer),
                Err(fault) if fault.is_gateway_error() => Some(Miss::NoRoute(fault.to_string())),
                Err(fault) => Some(Miss::LetDown(fault.to_string())),
            };
            // The last request gets only what is left of the time, so an earlier reply says more than its silence.
            let is_silence = matches!(call.outcome, Err(Fault::TimedOut { .. })) && self.is_out_of_time();
            let call = last.take().filter(|_| is_silence).unwrap_or(call);
            if let Some(miss) = miss.filter(|_| step.eventually)
                && tries.go_on(self, miss).await?
            {
                last = Some(call);
            } else {
                return Ok(Call { latencies_ms: latencies, first_failure: tries.first_failure(), ..call });
            }
        }
    }
}
