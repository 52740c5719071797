//! Reaching a pod's port through the API server.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::Portforwarder};
use tokio::io::{AsyncRead, ReadBuf};

use crate::host::Stream;

/// Opens one connection to a port of a pod, over a port-forward of its own.
///
/// A port on which nothing listens shows only later, as an error in the kubelet's words on the first read.
pub async fn connect(client: &Client, namespace: &str, pod: &str, port: u16) -> Result<Box<dyn Stream>, kube::Error> {
    let mut forwarder = Api::<Pod>::namespaced(client.clone(), namespace).portforward(pod, &[port]).await?;
    let stream = forwarder.take_stream(port).expect("this port was asked for, and is taken only here");
    let (reader, writer) = tokio::io::split(stream);
    let complaint = forwarder.take_error(port).map(FutureExt::boxed);
    Ok(Box::new(tokio::io::join(Forwarded { reader, complaint, forwarder }, writer)))
}

struct Forwarded<S> {
    reader: S,
    complaint: Option<BoxFuture<'static, Option<String>>>,
    forwarder: Portforwarder,
}

impl<S> Drop for Forwarded<S> {
    fn drop(&mut self) {
        self.forwarder.abort();
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Forwarded<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let read = Pin::new(&mut self.reader).poll_read(cx, buf);
        if buf.filled().len() == before
            && let Some(Poll::Ready(complaint)) = self.complaint.as_mut().map(|complaint| complaint.poll_unpin(cx))
        {
            self.complaint = None;
            if let Some(words) = complaint {
                return Poll::Ready(Err(io::Error::other(words)));
            }
        }
        read
    }
}
