//! A node's containerd, driven through `ctr`.

use std::{ffi::OsStr, process::Command};

use super::{Archive, archive::UNNAMED};
use crate::{
    model::ProviderKind,
    provider::{ClusterError, access::until, tool::output},
};

pub struct Containerd {
    pub provider: ProviderKind,
    /// Runs the program that is added to it on the node, passing standard input on.
    pub enter: Command,
}

impl Containerd {
    /// An image that the node has held before only needs its names.
    pub async fn load(&self, archive: &Archive) -> Result<(), ClusterError> {
        if !self.holds(archive).await? {
            let import = self.images(["import", "--digests", "--base-name", UNNAMED, "-"]);
            let mut fed = Command::new("/bin/sh");
            fed.args(["-c", r#"exec "$@" <"$0""#]).arg(archive.path());
            fed.arg(import.get_program()).args(import.get_args());
            output(self.provider, "importing an image", fed).await?;
        }
        self.name(archive).await
    }

    /// Gives imported images the names under which the kubelet asks for them, which `ctr` does not always do.
    async fn name(&self, archive: &Archive) -> Result<(), ClusterError> {
        let noticed = || async {
            let held = self.holds(archive).await.map_err(|error| error.to_string())?;
            held.then_some(()).ok_or_else(|| "it is not listed".to_owned())
        };
        until("containerd to take up an image", noticed).await?;
        for image in &archive.images {
            let mut tag = self.images(["tag", "--force", &image.id]);
            tag.args(&image.names);
            output(self.provider, "naming an image", tag).await?;
        }
        Ok(())
    }

    /// The CRI plugin files each image that it has taken up under its id.
    async fn holds(&self, archive: &Archive) -> Result<bool, ClusterError> {
        let listed = output(self.provider, "listing images", self.images(["list", "--quiet"])).await?;
        Ok(archive.images.iter().all(|image| listed.lines().any(|name| name == image.id)))
    }

    fn images(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(self.enter.get_program());
        command.args(self.enter.get_args()).args(["ctr", "--namespace", "k8s.io", "images"]).args(args);
        command
    }
}
