//! Files that outlast a run: the cache folder, and writing so that no reader sees half a file.

use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

/// A file or folder of the harness's own could not be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}", path.display())]
pub struct FileError {
    verb: &'static str,
    path: PathBuf,
    source: io::Error,
}

impl FileError {
    /// For `map_err`: says what was being done to which path.
    pub fn at(verb: &'static str, path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self { verb, path: path.clone(), source }
    }
}

/// Where downloads and images stay between runs. The folder may not exist yet.
pub fn cache_dir() -> Result<PathBuf, FileError> {
    let chosen = env::var_os("SHAKEDOWN_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("shakedown")))
        .ok_or_else(|| io::Error::other("this user has no home; set SHAKEDOWN_CACHE_DIR"))
        // Children run in other folders, and are started by paths below this one.
        .and_then(path::absolute)
        .map_err(FileError::at("find", Path::new("the cache folder")))
}

/// Writes a file, and any folders above it, so that it holds either its old content or all of the new.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> Result<(), FileError> {
    let write = || {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // The umask narrows this, as it does for any other new file.
        let mode = fs::Permissions::from_mode(0o666);
        let mut draft = tempfile::Builder::new().prefix(".shakedown-").permissions(mode).tempfile_in(folder)?;
        draft.as_file_mut().write_all(content.as_ref())?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(FileError::at("write", path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_whole_and_no_draft_stays() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("new/report.json");
        replace_file(&path, "the first, longer content").unwrap();
        replace_file(&path, "second").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "second");
        assert_eq!(fs::read_dir(root.path().join("new")).unwrap().count(), 1);
    }

    #[test]
    fn a_failed_replacement_names_the_file_and_leaves_no_draft() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("taken");
        fs::create_dir(&path).unwrap();
        assert_eq!(replace_file(&path, "x").unwrap_err().to_string(), format!("cannot write {}", path.display()));
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
