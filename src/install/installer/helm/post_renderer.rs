//! Helm renders again when it installs, so images are swapped in its output.

use std::{fs, process::Command};

use serde_json::json;

use crate::host::{FileError, Scratch, programs::Helm};

const PLUGIN: &str = "shakedown-swap";

pub fn swap_images(
    command: &mut Command,
    helm: &Helm,
    swaps: &[(String, String)],
    scratch: &Scratch,
) -> Result<(), FileError> {
    let edge = "[^A-Za-z0-9./:@_-]";
    let swap = |(old, new): &(String, String)| {
        let context = if old.contains([':', '/', '@']) { edge } else { "image: *\"?" };
        format!("s#({context}){}({edge}|$)#\\1{new}\\2#g\n", old.replace('.', "\\."))
    };
    let program = swaps.iter().map(swap).collect::<String>() + "s#(imagePullPolicy: *\"?)Always#\\1IfNotPresent#\n";
    let program = scratch.write("swap.sed", program)?;
    if !helm.is_v3() {
        let (plugins, folder) = (scratch.path().join("plugins"), scratch.path().join("plugins").join(PLUGIN));
        fs::create_dir_all(&folder).map_err(FileError::at("make", &folder))?;
        let plugin = json!({
            "apiVersion": "v1",
            "type": "postrenderer/v1",
            "name": PLUGIN,
            "version": "1.0.0",
            "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": "sed"}]},
        });
        scratch.write(&format!("plugins/{PLUGIN}/plugin.yaml"), plugin.to_string())?;
        command.env("HELM_PLUGINS", plugins);
    }
    command.args(["--post-renderer", if helm.is_v3() { "sed" } else { PLUGIN }]);
    command.args(["--post-renderer-args=-E", "--post-renderer-args=-f", "--post-renderer-args"]).arg(program);
    Ok(())
}
