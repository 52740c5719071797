//! Server-side apply and create, with the requests that kubectl would make.

use futures::{StreamExt, TryStreamExt, stream};

use super::{Attempt, batches};
use crate::{
    client::{WriteOptions, answer},
    evidence::install::{Intervention, Remark, Workaround},
    install::{InstallError, Target},
    model::{ApplyMode, Object},
};

pub async fn send(
    target: &Target<'_>,
    batch: &[Object],
    mode: ApplyMode,
    attempt: &mut Attempt,
) -> Result<(), InstallError> {
    let options = WriteOptions { metadata_only: true, ..WriteOptions::default() };
    let one = async |(index, object): (usize, &Object)| {
        // A namespace that the harness made ahead of its turn is not the installer's to find in its way.
        let creates = mode == ApplyMode::Create && !target.inventory.known.lock().made_namespaces.contains(object.id());
        let reply = match creates {
            true => answer(target.api.create(object, options).await)?,
            false => answer(target.api.apply(object, options).await)?,
        };
        Ok::<_, InstallError>(match reply {
            Err(conflict) if conflict.is_field_conflict() => (
                index,
                Some(conflict),
                answer(target.api.apply(object, WriteOptions { force: true, ..options }).await)?,
            ),
            reply => (index, None, reply),
        })
    };
    let processors = std::thread::available_parallelism().map_or(1, usize::from).max(2);
    let mut written = Vec::new();
    for run in batches::side_by_side(batch) {
        let sends = stream::iter(run.iter().enumerate()).map(&one).buffer_unordered(processors);
        let mut replies: Vec<_> = sends.try_collect().await?;
        replies.sort_by_key(|(index, ..)| *index);
        for (id, (_, conflict, reply)) in run.iter().map(Object::id).zip(replies) {
            let forced =
                |status| Intervention { status: Some(status), ..Intervention::new(id, Workaround::ForcedConflict) };
            attempt.interventions.extend(conflict.map(forced));
            match reply {
                Ok(reply) => {
                    attempt
                        .warnings
                        .extend(reply.warnings.into_iter().map(|message| Remark { object: id.clone(), message }));
                    written.push(reply.object);
                }
                Err(status) => attempt.refusals.push((id.clone(), status)),
            }
        }
    }
    target.cache.catch_up_with(&written).await;
    Ok(())
}
