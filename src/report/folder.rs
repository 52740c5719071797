//! The report folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Report, RunReport, document::SCHEMA_VERSION, html, junit, markdown, sarif};
use crate::{
    host::{FileError, replace_file},
    manifest::{self, InputError},
    model::Objects,
    snapshot::safe_name,
};

pub const REPORT: &str = "report.json";
pub(super) const PAGE: &str = "report.html";

/// A run's normalised resources.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resources {
    schema_version: u32,
    objects: Objects,
}

/// Writes every form of the report. Each file is replaced whole, and `report.json` last.
pub fn write(dir: &Path, report: &Report) -> Result<(), FileError> {
    let put =
        |path: PathBuf, text: io::Result<String>| replace_file(&path, text.map_err(FileError::at("write", &path))?);
    for run in &report.runs {
        let path = resources_path(dir, run);
        if let Some(objects) = run.record.resources.clone() {
            put(
                path,
                serde_json::to_string(&Resources { schema_version: SCHEMA_VERSION, objects }).map_err(Into::into),
            )?;
        } else if path.exists() {
            // An earlier run's would pass for this one's.
            fs::remove_file(&path).map_err(FileError::at("remove", &path))?;
        }
    }
    put(dir.join("junit.xml"), junit::render(report))?;
    put(dir.join("report.sarif"), Ok(sarif::render(report)))?;
    put(dir.join("summary.md"), Ok(markdown::render(report)))?;
    put(dir.join(PAGE), html::render(report))?;
    put(dir.join(REPORT), serde_json::to_string_pretty(report).map(|json| json + "\n").map_err(Into::into))
}

/// Reads a `report.json`, or the one in a report folder.
pub fn read(path: &Path) -> Result<Report, InputError> {
    read_json(&report_path(path))
}

/// The same, with the resources of each run that stored any.
pub fn read_with_resources(path: &Path) -> Result<Report, InputError> {
    let path = report_path(path);
    let mut report: Report = read_json(&path)?;
    for run in &mut report.runs {
        let stored = resources_path(path.parent().unwrap_or(&path), run);
        if stored.exists() {
            run.record.resources = Some(read_json::<Resources>(&stored)?.objects);
        }
    }
    Ok(report)
}

fn report_path(path: &Path) -> PathBuf {
    if path.is_dir() { path.join(REPORT) } else { path.to_owned() }
}

fn resources_path(dir: &Path, run: &RunReport) -> PathBuf {
    dir.join("resources").join(safe_name(&run.title()) + ".json")
}

/// The version is looked at first, since a newer file may not parse at all.
fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        schema_version: u32,
    }

    let name = path.display().to_string();
    let bytes = fs::read(path).map_err(|error| InputError::new(&name, error))?;
    let text = manifest::decode(&name, &bytes)?.text;
    let malformed = |error: serde_json::Error| {
        InputError::new(&name, format!("not a report of shakedown's: {error}")).line(error.line().max(1) as u32)
    };
    let version = serde_json::from_str::<Head>(&text).map_err(malformed)?.schema_version;
    if version > SCHEMA_VERSION {
        let cause = format!("its schemaVersion is {version}, and this shakedown reads up to {SCHEMA_VERSION}");
        return Err(InputError::new(&name, cause).help("use a newer shakedown"));
    }
    serde_json::from_str(&text).map_err(malformed)
}
