//! The `infer` step.

use std::{path::Path, time::Duration};

use serde_json::Value;

use super::{
    context::{Attempt, Mode},
    error::Stop,
    load,
    route::Way,
};
use crate::{
    evidence::{
        inference::{Call, Fault, RoundTrip},
        scenario::Failure,
    },
    inference::{Client, Input, Model, Question},
    suite::{
        Port, Suite,
        step::{Address, Infer},
    },
};

/// Health, metadata and errors need no model to run.
const DUTY_TIMEOUT: Duration = Duration::from_secs(20);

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
        };
        if let (None, Some(Port::Number(port))) = (model.grpc.via, &step.grpc_port) {
            // This cannot fail on an http or https URL.
            let _ = model.grpc.url.set_port(Some(*port));
        }
        for question in &questions {
            let call = self.along(&way, self.ask(step, &way, &mut model, question, &trip)).await?;
            trip.calls.push(call);
        }
        if self.mode == Mode::First && step.duties != Some(false) {
            model.set_timeout(self.timeout.min(DUTY_TIMEOUT));
            let answered = questions.iter().zip(&trip.calls).filter(|(_, call)| call.outcome.is_ok() && !call.streamed);
            let answered: Vec<_> = answered.map(|(question, _)| question).collect();
            trip.probes = self.along(&way, model.probe(&answered)).await?;
        }
        let failure = trip.failure();
        let unanswered = trip
            .calls
            .iter()
            .any(|call| call.outcome.as_ref().is_err_and(|fault| !matches!(fault, Fault::Malformed(_))));
        self.record.round_trip = Some(trip);
        let Some(summary) = failure else { return Ok(()) };
        let context = if unanswered { self.explain_way(&way).await } else { String::new() };
        Err(Failure { unanswered, ..Failure::new(summary).observed(context) }.into())
    }

    async fn ask(&self, step: &Infer, way: &Way, model: &mut Model, question: &Question, trip: &RoundTrip) -> Call {
        let (mut latencies, mut first_failure) = (Vec::new(), None);
        loop {
            model.set_timeout(self.request_timeout(step.eventually));
            let mut call = model.ask(question).await;
            way.clarify(&mut call.outcome);
            let is_first = latencies.is_empty();
            latencies.append(&mut call.latencies_ms);
            if trip.complaint(&call).is_none() || !(step.eventually && self.may_retry().await) {
                return Call { latencies_ms: latencies, first_failure, ..call };
            }
            // Waiting for another answer, as from a canary, is what `eventually` is for.
            if is_first {
                first_failure = call.outcome.err().map(|fault| fault.to_string());
            }
        }
    }
}
