//! From a suite's `scenarios` to one scenario for each run: those in files of their own, and one for each row of parameters.

use std::{fs, path::Path, sync::Arc};

use serde_json::{Value, json};

use super::{Cell, Scenario, template::Template, vars};
use crate::{
    manifest::{self, InputError},
    model::SourceFile,
};

const KIND: &str = "Scenario";
const MOST_ROWS: usize = 1000;

pub fn is_scenario_file(file: &SourceFile) -> bool {
    Template::read(file, KIND).is_ok()
}

/// `entries` are those of `suite`, with its variables filled in.
pub(super) fn read(suite: &Template, entries: Value, open: &Cell) -> Result<Vec<Scenario>, InputError> {
    let entries: Vec<Value> = suite.typed("/scenarios", &entries)?;
    let mut scenarios = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        let pointer = format!("/scenarios/{index}");
        let Value::String(path) = entry else {
            scenarios.extend(rows(suite, &pointer, entry)?);
            continue;
        };
        let named = suite.dir().join(&path);
        for file in files(&named).map_err(|error| error.named_at(suite.origin.source_at(&pointer).as_ref()))? {
            let file = Template::read(&file, KIND)?;
            let mut keys = file.filled(open)?;
            keys.as_object_mut()
                .into_iter()
                .for_each(|keys| keys.retain(|key, _| key != "apiVersion" && key != "kind"));
            // Steps name their files from the suite's folder.
            let below = Path::new(&*file.masked.name).strip_prefix(manifest::tidy(&named)).unwrap_or(Path::new(""));
            let home = manifest::tidy(&Path::new(&path).join(below)).with_file_name("");
            for mut scenario in rows(&file, "", keys)? {
                for action in scenario.all_steps_mut().map(|step| &mut step.action) {
                    let moved = action.file().map(|file| manifest::tidy(&home.join(file)));
                    moved.into_iter().for_each(|file| action.set_file(&file.to_string_lossy()));
                }
                scenarios.push(scenario);
            }
        }
    }
    Ok(scenarios)
}

/// A file, or those below a folder that say that they are scenarios. The others there are what their steps apply.
fn files(path: &Path) -> Result<Vec<SourceFile>, InputError> {
    let read = |path: &Path| {
        let name = manifest::tidy(path).to_string_lossy().into_owned();
        match fs::metadata(path).and_then(|file| if file.is_file() { fs::read(path).map(Some) } else { Ok(None) }) {
            Ok(Some(bytes)) => manifest::decode(&name, &bytes),
            Ok(None) => Err(InputError::new(&name, "is neither a file nor a folder")),
            Err(error) => Err(InputError::new(&name, error)),
        }
    };
    if !path.is_dir() {
        return Ok(vec![read(path)?]);
    }
    let mut found = manifest::yaml_files(path)?.files.iter().map(|path| read(path)).collect::<Result<Vec<_>, _>>()?;
    // One that cannot be parsed must not be passed over.
    found.retain(|file| {
        file.text.contains("shakedown/") && file.text.contains(KIND) && Template::read(file, "Suite").is_err()
    });
    if found.is_empty() {
        return Err(InputError::new(path.to_string_lossy(), format!("holds no file with `kind: {KIND}`")));
    }
    Ok(found)
}

/// Each keeps its own row as its only one.
fn rows(file: &Template, pointer: &str, mut keys: Value) -> Result<Vec<Scenario>, InputError> {
    let at = format!("{pointer}/parameters");
    let table: Vec<serde_json::Map<String, Value>> = match &keys["parameters"] {
        Value::Null => vec![Default::default()],
        table => file.typed(&at, table)?,
    };
    if !(1..=MOST_ROWS).contains(&table.len()) {
        return Err(file.error(&at, format!("`parameters` takes from 1 to {MOST_ROWS} rows")));
    }
    let (origin, is_numbered) =
        (Arc::new(file.origin.clone()), table.len() > 1 && !keys["name"].to_string().contains("${params."));
    keys.as_object_mut().into_iter().for_each(|keys| _ = keys.remove("parameters"));
    let one = |(index, row): (usize, serde_json::Map<String, Value>)| {
        let mut keys = keys.clone();
        let is_named_by_value = keys["name"].is_string();
        vars::fill_late(&mut keys, &json!({"params": row})).map_err(|vars::Unknown { name, pointer: inner }| {
            let lack = if row.is_empty() {
                "the scenario has no `parameters`".into()
            } else {
                format!("row {} of `parameters` lacks it", index + 1)
            };
            file.error(&format!("{pointer}{inner}"), format!("unknown variable `{name}`: {lack}"))
        })?;
        if is_named_by_value && !keys["name"].is_string() {
            keys["name"] = keys["name"].to_string().into();
        }
        let mut scenario: Scenario = file.typed(pointer, &keys)?;
        if is_numbered {
            scenario.name += &format!(" #{}", index + 1);
        }
        scenario.parameters.extend(Some(row).filter(|row| !row.is_empty()));
        scenario.home = Some((origin.clone(), pointer.to_owned()));
        Ok(scenario)
    };
    table.into_iter().enumerate().map(one).collect()
}
