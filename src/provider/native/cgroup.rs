//! The control group under which one node's pods run. No namespace takes it away, so it is removed by name.

use std::{
    fs, io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use walkdir::WalkDir;

use crate::{
    host::{FileError, Scratch, timeouts},
    provider::tool::name_of,
};

const KUBELETS_CONTROLLERS: [&str; 5] = ["cpu", "cpuset", "hugetlb", "memory", "pids"];

/// Whether this is a container under cgroup v2 whose top group holds processes, so that it can hand no controller down.
pub fn is_top_occupied() -> bool {
    // Only the machine's own top group has no type.
    Path::new("/sys/fs/cgroup/cgroup.type").exists()
        && fs::read("/sys/fs/cgroup/cgroup.procs").is_ok_and(|ids| !ids.is_empty())
}

/// Named after the run's folder. Dropping it removes it, unless that folder was kept.
pub struct Cgroup(Scratch);

impl Cgroup {
    pub fn create(scratch: &Scratch) -> Result<Self, FileError> {
        let group = Self(scratch.clone());
        create(&group.name())?;
        Ok(group)
    }

    pub fn name(&self) -> String {
        name_of(self.0.path())
    }

    /// Blocks until the processes of the run in `folder`, which must have been killed, are gone, and its group too.
    pub fn remove_of(folder: &Path) -> Result<(), FileError> {
        remove(&name_of(folder))
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if !self.0.is_kept()
            && let Err(error) = Self::remove_of(self.0.path())
        {
            tracing::warn!(?error, "left for `shakedown clean`");
            let _ = self.0.keep();
        }
    }
}

/// The group's folder in each hierarchy: one under cgroup v2, one a controller under v1.
fn folders(name: &str) -> Result<Vec<PathBuf>, FileError> {
    let table = Path::new("/proc/self/mounts");
    let mounts = fs::read_to_string(table).map_err(FileError::at("read", table))?;
    let hierarchies = mounts.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, path, "cgroup" | "cgroup2", ..] if path.starts_with("/sys/fs/cgroup") => Some(Path::new(path).join(name)),
        _ => None,
    });
    Ok(hierarchies.collect())
}

fn create(name: &str) -> Result<(), FileError> {
    for folder in folders(name)? {
        fs::create_dir_all(&folder).map_err(FileError::at("make the control group", &folder))?;
        if let Ok(controllers) = fs::read_to_string(folder.with_file_name("cgroup.controllers")) {
            // The kubelet wants each of these that the kernel has, and systemd never hands hugetlb down.
            let wanted = controllers.split_whitespace().filter(|name| KUBELETS_CONTROLLERS.contains(name));
            let (path, line) = (
                folder.with_file_name("cgroup.subtree_control"),
                String::from_iter(wanted.map(|name| format!("+{name} "))),
            );
            if !line.is_empty() {
                fs::write(&path, line).map_err(FileError::at("enable the kubelet's controllers in", &path))?;
            }
            continue;
        }
        // Under v1 a new cpuset has no processors and no memory, and takes no process.
        for setting in ["cpuset.cpus", "cpuset.mems"] {
            if let Ok(all) = fs::read(folder.with_file_name(setting)) {
                let path = folder.join(setting);
                fs::write(&path, all).map_err(FileError::at("write", &path))?;
            }
        }
    }
    Ok(())
}

fn remove(name: &str) -> Result<(), FileError> {
    let folders = folders(name)?;
    let deadline = Instant::now() + timeouts().finalizer;
    loop {
        let failures: Vec<_> = folders.iter().filter_map(|folder| Some((folder, remove_tree(folder).err()?))).collect();
        match failures.into_iter().next() {
            None => return Ok(()),
            Some((_, error)) if error.kind() == io::ErrorKind::ResourceBusy && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(10));
            }
            Some((folder, error)) => return Err(FileError::at("remove the control group", folder)(error)),
        }
    }
}

fn remove_tree(top: &Path) -> io::Result<()> {
    let entries = WalkDir::new(top).contents_first(true).into_iter().flatten();
    for group in entries.filter(|entry| entry.file_type().is_dir()) {
        // runc freezes a container for a moment while it updates it, and under v1 a frozen process cannot die.
        let freezer = group.path().join("freezer.state");
        if freezer.exists() {
            fs::write(freezer, "THAWED")?;
        }
        fs::remove_dir(group.path())?;
    }
    Ok(())
}
