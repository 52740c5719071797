//! Looks into containers that run on this machine's kernel, which takes nothing from their images.

use std::{fs, io::Read, path::PathBuf};

use super::{procfs::Inside, status};
use crate::model::Object;

const LARGEST_FILE: u64 = 1 << 20;

/// The folders under `/proc` of a running container's processes, known by its id in their control groups.
fn processes(pod: &Object, container: &str) -> Vec<PathBuf> {
    let Some(id) = status::container_id(pod, container) else { return Vec::new() };
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    // CRI-O's monitor has a group named after the container, but runs outside it.
    let is_inside = |groups: String| groups.contains(id) && !groups.contains("conmon");
    folders.filter(|folder| fs::read_to_string(folder.join("cgroup")).is_ok_and(is_inside)).collect()
}

/// `None` if the pod runs elsewhere.
pub fn inside(pod: &Object) -> Option<Inside> {
    let mut inside = Inside::default();
    for container in status::running(pod).map(|status| status.get("name").text()) {
        for folder in processes(pod, container) {
            inside.add(container, Inside::FILES.map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default()));
        }
    }
    inside.sockets.is_some().then_some(inside)
}

/// A file as a container sees it. Takes root.
pub fn read_file(pod: &Object, container: &str, path: &str) -> Option<Vec<u8>> {
    let file = processes(pod, container).first()?.join("root").join(path.trim_start_matches('/'));
    let mut bytes = Vec::new();
    fs::File::open(Some(file).filter(|file| file.is_file())?).ok()?.take(LARGEST_FILE).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
