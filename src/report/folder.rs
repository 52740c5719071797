//! The report folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Report, RunReport, document::SCHEMA_VERSION, html, junit, markdown, sarif};
use crate::{
    host::{FileError, OwnError, OwnFile},
    manifest::{self, InputError},
    model::Objects,
    snapshot::safe_name,
    verdict::Verdict,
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

type Render = fn(&Report) -> io::Result<String>;

/// Each form's file, and the words by which it is known for the harness's own. `report.json` is written last.
const FORMS: [(&str, &str, Render); 5] = [
    ("junit.xml", "<testsuites name=\"shakedown\"", junit::render),
    ("report.sarif", "\"name\": \"shakedown\"", |report| Ok(sarif::render(report))),
    ("summary.md", "## shakedown: ", |report| Ok(markdown::render(report))),
    (PAGE, "<p class=\"dim\">shakedown ", html::render),
    (REPORT, "\"toolVersion\"", |report| Ok(serde_json::to_string_pretty(report)? + "\n")),
];

fn signed(path: PathBuf, signature: &'static str) -> OwnFile<impl Fn(&[u8]) -> bool> {
    // Users put a job's summary into pages of their own.
    let is_page = path.extension().is_some_and(|extension| extension == "md");
    let proof =
        move |bytes: &[u8]| memchr::memmem::find(bytes, signature.as_bytes()).is_some_and(|at| at == 0 || !is_page);
    OwnFile { path, proof }
}

fn claim(dir: &Path) -> Result<(), OwnError> {
    FORMS.iter().try_for_each(|(name, signature, _)| signed(dir.join(name), signature).claim())
}

/// Makes sure that a run can leave its reports here, and that an earlier run's cannot pass for them if it leaves none.
/// The earlier `report.json` keeps its findings, since it may be the baseline.
pub fn begin(dir: &Path) -> Result<(), OwnError> {
    claim(dir)?;
    let [others @ .., (name, signature, _)] = FORMS;
    let earlier = fs::read(dir.join(name)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    if let Some(serde_json::Value::Object(mut earlier)) = earlier {
        earlier.extend([("superseded".into(), true.into()), ("verdict".into(), Verdict::Error.to_string().into())]);
        signed(dir.join(name), signature).replace(format!("{:#}\n", serde_json::Value::Object(earlier)))?;
    }
    Ok(others.iter().try_for_each(|(name, signature, _)| signed(dir.join(name), signature).remove())?)
}

/// Writes every form of the report. Each file is replaced whole.
pub fn write(dir: &Path, report: &Report) -> Result<(), OwnError> {
    claim(dir)?;
    // One file in the way is no reason to keep the verdict back.
    let resources = report.runs.iter().try_for_each(|run| write_resources(dir, run));
    for (name, signature, render) in FORMS {
        let file = signed(dir.join(name), signature);
        file.replace(render(report).map_err(FileError::at("write", &file.path))?)?;
    }
    resources
}

fn write_resources(dir: &Path, run: &RunReport) -> Result<(), OwnError> {
    let file = signed(resources_path(dir, run), "{\"schemaVersion\":1,\"objects\":[");
    // An earlier run's would pass for this one's.
    let Some(objects) = run.record.resources.clone() else { return Ok(file.remove()?) };
    let json = serde_json::to_vec(&Resources { schema_version: SCHEMA_VERSION, objects });
    file.replace(json.map_err(|error| FileError::at("write", &file.path)(error.into()))?)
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
