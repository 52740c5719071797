//! The default StorageClass, which kind and k3s have too: each claim gets a folder of the node.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use futures::StreamExt;
use k8s_openapi::api::{
    core::v1::{HostPathVolumeSource, PersistentVolume, PersistentVolumeClaim, PersistentVolumeSpec},
    storage::v1::StorageClass,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};

use crate::{client::own, host::FileError, provider::ClusterError};

const CLASS: &str = "standard";
const PROVISIONER: &str = "shakedown.invalid/node-folder";
/// The controller manager hands a claim over by this annotation.
const ASKED_OF: &str = "volume.beta.kubernetes.io/storage-provisioner";

pub async fn define_class(client: &Client) -> Result<(), ClusterError> {
    let mut class =
        StorageClass { metadata: own::metadata(CLASS), provisioner: PROVISIONER.into(), ..Default::default() };
    class.annotations_mut().insert("storageclass.kubernetes.io/is-default-class".into(), "true".into());
    Api::all(client.clone()).create(&own::post(), &class).await?;
    Ok(())
}

/// Serves claims until it is dropped. `folder` has the same path on the host and on the node.
pub async fn provide(client: Client, folder: PathBuf) {
    let claims = watcher(Api::<PersistentVolumeClaim>::all(client.clone()), watcher::Config::default());
    let mut claims = claims.default_backoff().applied_objects().boxed();
    while let Some(claim) = claims.next().await {
        let Ok(claim) = claim else { continue };
        let unbound = claim.spec.as_ref().is_some_and(|spec| spec.volume_name.is_none());
        if unbound
            && claim.annotations().get(ASKED_OF).is_some_and(|asked| asked == PROVISIONER)
            && let Err(error) = make_volume(&client, &claim, folder.clone()).await
        {
            tracing::warn!(?error, claim = claim.name_any(), "cannot make a volume");
        }
    }
}

async fn make_volume(client: &Client, claim: &PersistentVolumeClaim, mut folder: PathBuf) -> Result<(), ClusterError> {
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    folder.push(&name);
    // fsGroup does not apply to a hostPath, so any user must be able to write.
    let made =
        fs::create_dir_all(&folder).and_then(|()| fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)));
    made.map_err(FileError::at("make", &folder))?;
    let asked = claim.spec.clone().unwrap_or_default();
    let spec = PersistentVolumeSpec {
        access_modes: asked.access_modes,
        capacity: asked.resources.and_then(|resources| resources.requests),
        claim_ref: Some(claim.object_ref(&())),
        host_path: Some(HostPathVolumeSource { path: folder.to_string_lossy().into_owned(), type_: None }),
        storage_class_name: asked.storage_class_name,
        ..Default::default()
    };
    let volume = PersistentVolume { metadata: own::metadata(&name), spec: Some(spec), status: None };
    match Api::all(client.clone()).create(&own::post(), &volume).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        created => Ok(created.map(drop)?),
    }
}
