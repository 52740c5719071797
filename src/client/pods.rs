//! A container's log, and running a program in it.

use futures::AsyncReadExt as _;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, LogParams};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Api, ApiError};
use crate::{host::timeouts, model::Object};

const LARGEST_OUTPUT: u64 = 8 << 20;

pub struct Executed {
    pub stdout: String,
    pub stderr: String,
    /// Its exit code, or the kubelet's words if it could not be run.
    pub ending: Result<i32, String>,
}

impl Api {
    fn pods_beside(&self, pod: &Object) -> kube::Api<Pod> {
        kube::Api::namespaced(self.client.clone(), pod.namespace())
    }

    /// Empty if the container has not started, or is gone.
    pub async fn log(&self, pod: &Object, container: &str, params: LogParams) -> String {
        let (pods, params) = (self.pods_beside(pod), LogParams { container: Some(container.into()), ..params });
        let mut log = Vec::new();
        let read =
            async { Box::pin(pods.log_stream(pod.name(), &params).await.ok()?).read_to_end(&mut log).await.ok() };
        let _ = tokio::time::timeout(timeouts().answer, read).await;
        // The kubelet says so in place of a log that it has removed.
        if log.starts_with(b"unable to retrieve container logs") {
            return String::new();
        }
        console::strip_ansi_codes(&String::from_utf8_lossy(&log)).into_owned()
    }

    pub async fn exec(&self, pod: &Object, container: &str, command: &[String]) -> Result<Executed, ApiError> {
        async fn text(stream: Option<impl AsyncRead + Unpin>) -> String {
            let mut bytes = Vec::new();
            if let Some(mut stream) = stream {
                _ = (&mut stream).take(LARGEST_OUTPUT).read_to_end(&mut bytes).await;
                _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
            }
            String::from_utf8_lossy(&bytes).into_owned()
        }
        let params = AttachParams::default().container(container);
        let mut process = self.pods_beside(pod).exec(pod.name(), command, &params).await?;
        let status = process.take_status().expect("it is taken only here");
        let (stdout, stderr, status) = tokio::join!(text(process.stdout()), text(process.stderr()), status);
        let status = status.unwrap_or_default();
        let mut causes = status.details.into_iter().filter_map(|details| details.causes).flatten();
        let code = causes.find(|cause| cause.reason.as_deref() == Some("ExitCode")).and_then(|cause| cause.message);
        let ending = match status.status.as_deref() {
            Some("Success") => Ok(0),
            _ => code.and_then(|code| code.parse().ok()).ok_or(status.message.unwrap_or("the connection broke".into())),
        };
        Ok(Executed { stdout, stderr, ending })
    }
}
