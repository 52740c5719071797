//! A run's private folder, and finding those that kept or killed runs left.
//!
//! Two things in a folder tell its state, and the kernel keeps both true whatever happens to the harness.
//! The folder is locked while its run is live. Its *lifeline*, a named pipe, is held open for writing by the run
//! (or its successor under `--keep`) and read by the guardian of each daemon, which ends that daemon on a line or at the end of input.

use std::{
    env,
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{self, Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode, unistd};

use super::FileError;

const PREFIX: &str = "shakedown-";
const LIFELINE: &str = "lifeline";
const KEPT: &str = "kept";
/// Private, and sticky. That bit comes with the folder, so it marks one whose run was killed before it held anything.
const MODE: u32 = 0o1700;

/// A folder that only this user can enter. It is removed with its last clone, unless it was kept.
#[derive(Clone, Debug)]
pub struct Scratch(Arc<Folder>);

#[derive(Debug)]
struct Folder {
    path: PathBuf,
    kept: AtomicBool,
    _lock: File,
    _lifeline: File,
}

impl Scratch {
    /// Makes a folder in the system's temporary one. `label` tells `clean` what lived there.
    pub fn new(label: &str) -> Result<Self, FileError> {
        Self::new_in(&env::temp_dir(), label)
    }

    fn new_in(parent: &Path, label: &str) -> Result<Self, FileError> {
        let make = || {
            let folder = tempfile::Builder::new()
                .prefix(&format!("{PREFIX}{label}-"))
                .permissions(fs::Permissions::from_mode(MODE))
                .tempdir_in(path::absolute(parent)?)?;
            let lock = File::open(folder.path())?;
            lock.lock()?;
            unistd::mkfifo(&folder.path().join(LIFELINE), Mode::S_IRUSR | Mode::S_IWUSR)?;
            let lifeline = hold_lifeline(folder.path())?;
            Ok(Folder { path: folder.keep(), kept: AtomicBool::new(false), _lock: lock, _lifeline: lifeline })
        };
        // While it is empty, a `clean` may take it away.
        let made = make().or_else(|_: io::Error| make());
        made.map(Arc::new).map(Self).map_err(FileError::at("make a folder in", parent))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Writes a file that only this user can read, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf, FileError> {
        let path = self.path().join(name);
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(content.as_ref())).map_err(FileError::at("write", &path))?;
        Ok(path)
    }

    /// Leaves the folder to `clean`. Its daemons live on for as long as some process has [adopted](Self::adopt) it.
    pub fn keep(&self) -> Result<(), FileError> {
        self.write(KEPT, "")?;
        self.0.kept.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub fn is_kept(&self) -> bool {
        self.0.kept.load(Ordering::SeqCst)
    }

    /// Keeps the daemons of another process's folder alive while the returned file is open.
    pub fn adopt(folder: &Path) -> Result<File, FileError> {
        hold_lifeline(folder).map_err(FileError::at("take over", folder))
    }

    /// The end of the lifeline that a guardian reads.
    pub(super) fn lifeline(&self) -> io::Result<File> {
        File::open(self.path().join(LIFELINE))
    }
}

/// Opening a pipe both ways does not wait for a reader.
fn hold_lifeline(folder: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(folder.join(LIFELINE))
}

/// The lifeline goes last, so that `clean` still knows a folder whose removal failed or was cut short.
fn remove(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else if entry.file_name() != LIFELINE {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_dir_all(folder)
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !*self.kept.get_mut()
            && let Err(error) = remove(&self.path)
        {
            tracing::warn!(%error, folder = %self.path.display(), "left for `shakedown clean`");
        }
    }
}

/// The folder of a run that has ended. No other `clean` sees it while this value lives.
#[derive(Debug)]
pub struct Leftover {
    pub path: PathBuf,
    /// As given to [`Scratch::new`].
    pub label: String,
    /// Whether it was left on purpose.
    pub kept: bool,
    _lock: File,
}

impl Leftover {
    /// This user's leftovers in the system's temporary folder.
    pub fn find() -> Result<Vec<Self>, FileError> {
        Self::find_in(&env::temp_dir())
    }

    fn find_in(parent: &Path) -> Result<Vec<Self>, FileError> {
        let entries = fs::read_dir(parent).map_err(FileError::at("list", parent))?;
        let mut found: Vec<_> = entries.filter_map(|entry| Self::claim(entry.ok()?.path())).collect();
        found.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    fn claim(path: PathBuf) -> Option<Self> {
        let label = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.rsplit_once('-')?.0.to_owned();
        let folder = path.symlink_metadata().ok()?;
        let has_lifeline = || path.join(LIFELINE).symlink_metadata().is_ok_and(|file| file.file_type().is_fifo());
        let is_unused = || folder.mode() & 0o7777 == MODE && path.read_dir().is_ok_and(|all| all.count() == 0);
        let ours = folder.is_dir() && folder.uid() == unistd::geteuid().as_raw() && (has_lifeline() || is_unused());
        let lock = ours.then(|| File::open(&path))?.ok()?;
        lock.try_lock().ok()?;
        // Its run may have removed it just before letting go of the lock.
        path.exists().then(|| Self { kept: path.join(KEPT).exists(), path, label, _lock: lock })
    }

    /// Ends the folder's daemons. No process id is stored anywhere, so no stranger can be hit.
    pub async fn end_daemons(&self) -> Result<(), FileError> {
        let path = self.path.join(LIFELINE);
        let failed = FileError::at("end the processes of", &self.path);
        for _ in 0..3000 {
            let pipe = OpenOptions::new().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&path);
            match pipe.and_then(|mut pipe| pipe.write_all(&[b'\n'; 16])) {
                Err(error) if error.raw_os_error() == Some(Errno::ENXIO as i32) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(failed(error)),
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
        Err(failed(io::ErrorKind::TimedOut.into()))
    }

    pub fn remove(self) -> Result<(), FileError> {
        remove(&self.path).map_err(FileError::at("remove", &self.path))
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::DirBuilderExt, process::Command};

    use super::*;
    use crate::host::Daemon;

    /// Another test's child holds our lock too, from its fork until its exec.
    async fn only_leftover(parent: &Path) -> Leftover {
        for _ in 0..3000 {
            if let Ok([leftover]) = <[_; 1]>::try_from(Leftover::find_in(parent).unwrap()) {
                return leftover;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        panic!("not exactly one leftover");
    }

    #[test]
    fn a_live_folder_is_private_is_no_leftover_and_goes_with_its_last_clone() {
        let parent = tempfile::tempdir().unwrap();
        let scratch = Scratch::new_in(parent.path(), "control-plane").unwrap();
        let file = scratch.clone().write("key", "secret").unwrap();
        assert_eq!(scratch.path().metadata().unwrap().mode() & 0o777, 0o700);
        assert!(file.exists() && Leftover::find_in(parent.path()).unwrap().is_empty());
        drop(scratch);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }

    #[tokio::test]
    async fn a_kept_folder_is_found_and_lookalikes_are_not() {
        let parent = tempfile::tempdir().unwrap();
        fs::create_dir(parent.path().join("shakedown-report-old")).unwrap();
        Scratch::new_in(parent.path(), "control-plane").unwrap().keep().unwrap();
        let leftover = only_leftover(parent.path()).await;
        assert_eq!((leftover.label.as_str(), leftover.kept), ("control-plane", true));
        leftover.end_daemons().await.unwrap();
        leftover.remove().unwrap();
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    }

    #[tokio::test]
    async fn a_folder_whose_run_was_killed_before_it_had_a_lifeline_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let make = |name, mode| fs::DirBuilder::new().mode(mode).create(parent.path().join(name)).unwrap();
        make("shakedown-native-aB3xyz", MODE);
        make("shakedown-users-aB3xyz", 0o700);
        let leftover = only_leftover(parent.path()).await;
        leftover.end_daemons().await.unwrap();
        leftover.remove().unwrap();
        let left = fs::read_dir(parent.path()).unwrap().map(|entry| entry.unwrap().file_name());
        assert_eq!(Vec::from_iter(left), ["shakedown-users-aB3xyz"]);
    }

    #[tokio::test]
    async fn a_daemon_ends_when_nobody_holds_the_lifeline() {
        let parent = tempfile::tempdir().unwrap();
        let scratch = Scratch::new_in(parent.path(), "test").unwrap();
        let mut sleep = Command::new("/bin/sleep");
        sleep.arg("600");
        let daemon = Daemon::spawn("sleep", sleep, &scratch).unwrap();
        let exited = daemon.exited();
        scratch.keep().unwrap();
        drop((daemon, scratch));
        assert!(exited.await.to_string().contains("SIGKILL"));
    }
}
