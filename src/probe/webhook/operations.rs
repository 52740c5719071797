//! Asks a webhook about the update and the deletion of a real object, where its rules name those.

use super::{
    backend::Backend,
    review::{Breakdown, Reviewer},
    sample,
};
use crate::{
    evidence::probe::{Handling, Operation, Reviewed},
    model::webhook::Webhook,
    probe::Subject,
    redact::clip,
};

pub async fn of(subject: Subject<'_>, hook: &Webhook<'_>, backend: &Backend<'_>) -> Vec<Reviewed> {
    let mut all = Vec::new();
    for operation in [Operation::Update, Operation::Delete] {
        let Some((resource, object)) = sample::stored(hook, operation, subject.served, subject.live) else { continue };
        let reviewer = Reviewer { cluster: subject.cluster, hook, backend, resource };
        let once = async || match reviewer.review(operation, object).await {
            Ok(response) if response["allowed"] == true => Some(Handling::Allowed),
            Ok(response) => Some(Handling::Denied(clip(response["status"]["message"].as_str().unwrap_or(""), 600))),
            // A status below 500 may only say that the harness is not the API server.
            Err(obstacle) => match obstacle.downcast_ref()? {
                Breakdown::Status(status) if !status.is_server_error() => None,
                _ => Some(Handling::BrokeDown(obstacle.to_string())),
            },
        };
        // A port-forward can break too.
        let handling = match once().await {
            Some(Handling::BrokeDown(_)) => once().await,
            handling => handling,
        };
        all.extend(handling.map(|handling| Reviewed { operation, object: object.id().clone(), handling }));
    }
    all
}
