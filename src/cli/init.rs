//! `shakedown init`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::exit::{Exit, say};
use crate::{
    host,
    manifest::{self, InputError, Reader, Shape},
    run::Failure,
    suite::API_VERSION,
};

const FILE: &str = "shakedown.yaml";

const HINTS: &str = "\
# What is on the cluster beforehand, and is not judged:
# given:
#   - manifests: [cert-manager.yaml]

# To run the stack's pods too:
# cluster: {provider: kind}

# What shows that the stack does its job:
# scenarios:
#   - name: example
#     steps:
#       - apply: example.yaml
#       - assert:
#           resource: {kind: Widget, status: {conditions: [{type: Ready, status: \"True\"}]}}
";

#[derive(clap::Args)]
pub struct Args {
    /// The folder of the manifests, kustomization or chart
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Replace a shakedown.yaml that is there
    #[arg(long)]
    force: bool,
}

pub async fn run(args: &Args, reader: &Reader) -> Result<Exit, Failure> {
    let path = manifest::tidy(&args.dir.join(FILE));
    if !args.dir.is_dir() {
        return Err(InputError::new(args.dir.display(), "is no folder").into());
    }
    if path.exists() && !args.force {
        return Err(InputError::new(path.display(), "exists already").help("add --force to replace it").into());
    }
    let folder = std::path::absolute(&args.dir).map_or_else(|_| args.dir.clone(), |path| manifest::tidy(&path));
    let name = folder.file_name().map_or("stack".into(), |name| name.to_string_lossy());
    let stages = stages(&args.dir, &name, reader).await?;
    let text = format!(
        "# `shakedown schema` describes every key.\napiVersion: {API_VERSION}\nkind: Suite\nname: {}\ninstall:\n{}\n\n{HINTS}",
        scalar(&name),
        stages.join("\n")
    );
    host::replace_file(&path, text.as_bytes())?;
    let input = if path == Path::new(FILE) { String::new() } else { format!(" {}", path.display()) };
    say(format!("wrote {}; run it with `shakedown run{input}`", path.display()));
    Ok(Exit::Conforms)
}

/// The lines of `install`. Of several ways to install, one is chosen, and the others stand as comments.
async fn stages(dir: &Path, name: &str, reader: &Reader) -> Result<Vec<String>, Failure> {
    let base = manifest::tidy(dir);
    let relative = |path: &Path| {
        let path = manifest::tidy(path);
        scalar(&manifest::tidy(path.strip_prefix(&base).unwrap_or(&path)).to_string_lossy())
    };
    let rendered = |path: &Path| match Shape::of(&path.to_string_lossy()) {
        Shape::Chart(_) => Some(format!("- helm: {{chart: {}}}", relative(path))),
        Shape::Kustomization(_) => Some(format!("- kustomize: {}", relative(path))),
        Shape::File | Shape::Folder => None,
    };
    // The second is where kubebuilder and the Operator SDK keep the whole stack.
    if let Some(stage) = rendered(dir).or_else(|| rendered(&dir.join("config/default"))) {
        return Ok(vec![format!("  {stage}")]);
    }
    let mut folders = manifest::yaml_files(dir)?.rendered;
    folders.sort_by_key(|path| !["base", "default", name].iter().any(|usual| path.ends_with(usual)));
    let mut ways: Vec<_> = folders.iter().filter_map(|path| rendered(path)).collect();
    match manifest::load(reader, &dir.to_string_lossy()).await {
        Ok(objects) => {
            // Files are named one by one, so that those of later scenarios do not join the stack.
            let files: BTreeSet<_> = objects.iter().filter_map(|object| Some(object.source_at("")?.file)).collect();
            let lines = files.iter().map(|file| format!("\n      - {}", relative(Path::new(file))));
            ways.insert(0, format!("- manifests:{}", lines.collect::<String>()));
        }
        Err(error) if ways.is_empty() => return Err(error.into()),
        Err(_) => {}
    }
    Ok(ways.iter().enumerate().map(|(index, way)| format!("  {}{way}", if index == 0 { "" } else { "# " })).collect())
}

/// Any text as YAML that holds no variable.
fn scalar(text: &str) -> String {
    let is_plain = text.contains(['-', '.', '/']) && text.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_plain && text.chars().all(|c| c.is_ascii_alphanumeric() || "-./_".contains(c)) {
        text.into()
    } else {
        json!(text.replace("${", "$${")).to_string()
    }
}
