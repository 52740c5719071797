//! The report folder.

use std::{fs, path::Path};

use serde::Deserialize;

use super::{Report, document::SCHEMA_VERSION};
use crate::{
    host::{FileError, replace_file},
    manifest::{self, InputError},
};

const REPORT: &str = "report.json";

/// Writes every form of the report. Each file is replaced whole.
pub fn write(dir: &Path, report: &Report) -> Result<(), FileError> {
    let path = dir.join(REPORT);
    let json = serde_json::to_string_pretty(report).map_err(|error| FileError::at("write", &path)(error.into()))?;
    replace_file(&path, json + "\n")
}

/// Reads a `report.json`, or the one in a report folder.
pub fn read(path: &Path) -> Result<Report, InputError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        schema_version: u32,
    }

    let path = if path.is_dir() { path.join(REPORT) } else { path.to_owned() };
    let name = path.display().to_string();
    let bytes = fs::read(&path).map_err(|error| InputError::new(&name, error))?;
    let text = manifest::decode(&name, &bytes)?.text;
    let malformed = |error: serde_json::Error| {
        InputError::new(&name, format!("not a report of shakedown's: {error}")).line(error.line() as u32)
    };
    let version = serde_json::from_str::<Head>(&text).map_err(malformed)?.schema_version;
    if version > SCHEMA_VERSION {
        let cause = format!("its schemaVersion is {version}, and this shakedown reads up to {SCHEMA_VERSION}");
        return Err(InputError::new(&name, cause).help("use a newer shakedown"));
    }
    serde_json::from_str(&text).map_err(malformed)
}
