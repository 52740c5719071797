//! Runs the built program as a user does, in a folder of its own.
#![allow(dead_code, reason = "each test program uses its own part")]

mod case;

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

#[allow(unused_imports, reason = "as above")]
pub use case::Case;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

/// A path in this repository.
pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Says that a test is skipped, and why. In CI that is a failure.
pub fn skip(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "nothing may be skipped in CI: {reason}");
    eprintln!("skipped: {reason}");
}

/// Turns a path in the corpus of published releases into a full one, unless there is no corpus.
pub fn corpus() -> Option<impl Fn(&str) -> String> {
    let Ok(root) = std::env::var("SHAKEDOWN_CORPUS") else {
        skip("SHAKEDOWN_CORPUS does not name the folder of published releases");
        return None;
    };
    Some(move |path: &str| format!("{root}/{path}"))
}

/// A path in the cache that `scripts/setup` fills.
pub fn cached(path: &str) -> PathBuf {
    let cache = std::env::var_os("SHAKEDOWN_CACHE_DIR").map(PathBuf::from);
    cache.or_else(|| Some(dirs::cache_dir()?.join("shakedown"))).unwrap().join(path)
}

/// Whether `scripts/setup` has built the images, and pods can be run.
pub fn runs_pods() -> bool {
    let is_ready = nix::unistd::geteuid().is_root() && cached("images/reference-model-server.tar").exists();
    if !is_ready {
        skip("running pods takes root and scripts/setup");
    }
    is_ready
}

/// A working folder with a temporary folder of its own, so that what a run leaves behind shows.
pub struct TestEnv {
    work: TempDir,
    pub temporary: TempDir,
}

impl TestEnv {
    pub fn new() -> Self {
        Self { work: TempDir::new().unwrap(), temporary: TempDir::new().unwrap() }
    }

    /// With a copy of a folder of `fixtures`.
    pub fn with(fixture: &str) -> Self {
        let env = Self::new();
        for (name, content) in files_in(Path::new(&project(&format!("fixtures/{fixture}")))) {
            env.write(&name, content);
        }
        env
    }

    /// Runs the program with the words of a line.
    pub fn sh(&self, line: &str) -> RunOutput {
        self.finish(self.command(line.split(' ')).output().unwrap())
    }

    /// Replaces some text in a file.
    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) -> &Self {
        assert!(self.read(name).contains(old), "{name} has no {old}");
        self.write(name, self.read(name).replace(old, new))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shakedown"));
        command.args(args).current_dir(self.work.path()).env("TMPDIR", self.temporary.path());
        command.env_remove("GITHUB_ACTIONS").env_remove("GITHUB_STEP_SUMMARY");
        command
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> RunOutput {
        _ = fs::remove_file(self.path("shakedown-report/report.json"));
        self.finish(self.command(args).output().unwrap())
    }

    /// Reads the outcome of a command that was started by hand.
    pub fn finish(&self, output: Output) -> RunOutput {
        let report = fs::read(self.path("shakedown-report/report.json")).ok();
        RunOutput {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            report: report.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default(),
        }
    }

    /// The temporary files that are left, and the processes that still live.
    pub fn leftovers(&self) -> Vec<String> {
        let files = entries(self.temporary.path()).into_iter().map(|path| path.display().to_string());
        files.chain(self.processes().into_values()).collect()
    }

    /// The command line of each process that was started from here, by its id.
    pub fn processes(&self) -> BTreeMap<i32, String> {
        let mark = self.temporary.path().to_string_lossy().into_owned();
        let processes = entries(Path::new("/proc")).into_iter().filter_map(|process| {
            let id = process.file_name()?.to_str()?.parse().ok()?;
            let read =
                |name| fs::read(process.join(name)).map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', " "));
            // One that has been killed has no arguments any more, although the kernel lists it a moment longer.
            let line = read("cmdline").ok().filter(|line| !line.is_empty())?;
            let is_inside = fs::read_link(process.join("cwd")).is_ok_and(|folder| folder.starts_with(&mark));
            (is_inside || line.contains(&mark) || read("environ").ok()?.contains(&mark)).then_some((id, line))
        });
        processes.collect()
    }
}

/// The text of every file below a folder, by its path there.
pub fn files_in(folder: &Path) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.path().is_file());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    files.map(|file| (name(file.path()), fs::read_to_string(file.path()).unwrap())).collect()
}

/// The head of a suite file, for its other keys to follow.
pub const SUITE: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: s\n";

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path()).collect()
}

pub struct RunOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// `shakedown-report/report.json`, or null.
    pub report: Value,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub check: String,
    pub severity: String,
    pub phase: String,
    pub fingerprint: String,
    pub message: String,
    #[serde(default)]
    pub object: Value,
    #[serde(default)]
    pub related: Vec<Value>,
    source: Value,
    observed: Option<String>,
}

impl Finding {
    /// The name of its object.
    pub fn name(&self) -> &str {
        self.object["name"].as_str().unwrap_or_default()
    }

    pub fn file(&self) -> &str {
        self.source["file"].as_str().unwrap_or_default()
    }

    pub fn line(&self) -> u64 {
        self.source["line"].as_u64().unwrap_or_default()
    }

    pub fn observed(&self) -> &str {
        self.observed.as_deref().unwrap_or_default()
    }
}

impl RunOutput {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stderr, self.stdout);
        self
    }

    /// Asserts that the terminal shows a text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let shown = [&self.stderr, &self.stdout].map(|shown| shown.split_whitespace().collect::<Vec<_>>().join(" "));
        assert!(shown.iter().any(|shown| shown.contains(text)), "no `{text}` in:\n{}\n{}", self.stderr, self.stdout);
        self
    }

    pub fn runs(&self) -> &[Value] {
        self.report["runs"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Of all runs.
    pub fn findings(&self) -> Vec<Finding> {
        self.runs().iter().flat_map(|run| Vec::<Finding>::deserialize(&run["findings"]).unwrap()).collect()
    }

    pub fn errors(&self) -> Vec<Finding> {
        self.findings().into_iter().filter(|finding| finding.severity == "error").collect()
    }

    pub fn of(&self, check: &str) -> Vec<Finding> {
        self.findings().into_iter().filter(|finding| finding.check == check).collect()
    }

    /// The one finding of a check.
    #[track_caller]
    pub fn only(&self, check: &str) -> Finding {
        let [finding] = self.of(check).try_into().unwrap_or_else(|_| panic!("not one {check} in:\n{}", self.stdout));
        finding
    }

    /// A check's status in the first run.
    #[track_caller]
    pub fn status(&self, check: &str) -> &str {
        let checks = self.runs()[0]["checks"].as_array().unwrap();
        checks.iter().find(|result| result["id"] == check).unwrap()["status"].as_str().unwrap()
    }
}

/// One of the programs that `scripts/setup` has fetched, in its newest version.
pub fn program(package: &str, name: &str) -> PathBuf {
    let mut folders = entries(&cached("programs"));
    folders.retain(|folder| folder.file_name().unwrap().to_string_lossy().starts_with(package));
    let files = walkdir::WalkDir::new(folders.iter().max().expect("scripts/setup fetches it")).into_iter().flatten();
    files.map(walkdir::DirEntry::into_path).find(|path| path.ends_with(name) && path.is_file()).unwrap()
}

pub fn kubectl() -> PathBuf {
    program("kubectl-1.37", "kubectl")
}
