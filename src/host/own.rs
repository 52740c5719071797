//! Files among the user's that the harness may replace or remove: those that it can prove that it wrote.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::{FileError, replace_file};

#[derive(Debug, thiserror::Error)]
pub enum OwnError {
    #[error("{} would be replaced, and shakedown cannot prove that it wrote it", .0.display())]
    Foreign(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

/// A path, and how to tell from a file's content that the harness wrote it.
pub struct OwnFile<P> {
    pub path: PathBuf,
    pub proof: P,
}

impl<P: Fn(&[u8]) -> bool> OwnFile<P> {
    /// Fails if something of the user's is at the path. An empty file holds nothing to lose.
    pub fn claim(&self) -> Result<(), OwnError> {
        let foreign = || OwnError::Foreign(self.path.clone());
        if self.path.exists() && !self.path.is_file() {
            return Err(foreign());
        }
        match fs::read(&self.path) {
            Ok(bytes) if bytes.is_empty() || (self.proof)(&bytes) => Ok(()),
            Ok(_) => Err(foreign()),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
            Err(error) => Err(FileError::at("read", &self.path)(error).into()),
        }
    }

    pub fn replace(&self, content: impl AsRef<[u8]>) -> Result<(), OwnError> {
        self.claim()?;
        Ok(replace_file(&self.path, content)?)
    }

    /// A file of the user's stays.
    pub fn remove(&self) -> Result<(), FileError> {
        match self.path.is_file() && self.claim().is_ok() {
            true => fs::remove_file(&self.path).map_err(FileError::at("remove", &self.path)),
            false => Ok(()),
        }
    }
}

/// A folder of files that users may edit, so that only their sums prove anything.
pub struct OwnFolder {
    dir: PathBuf,
    /// Names and sums.
    written: BTreeSet<(String, String)>,
}

impl OwnFolder {
    /// Lists the files as `sha256sum` does.
    const SUMS: &str = ".shakedown-export";

    pub fn at(dir: &Path) -> Self {
        let sums = fs::read_to_string(dir.join(Self::SUMS)).unwrap_or_default();
        let is_inside = |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let entries = sums.lines().filter_map(|line| line.split_once("  ")).filter(|(_, name)| is_inside(name));
        Self { dir: dir.into(), written: entries.map(|(sum, name)| (name.into(), sum.into())).collect() }
    }

    pub fn is_one(dir: &Path) -> bool {
        dir.join(Self::SUMS).is_file()
    }

    fn file(&self, name: &str) -> OwnFile<impl Fn(&[u8]) -> bool> {
        OwnFile {
            path: self.dir.join(name),
            proof: move |bytes: &[u8]| self.written.contains(&(name.into(), sum(bytes))),
        }
    }

    /// Whether it holds nothing but what the harness wrote, as it wrote it.
    pub fn is_untouched(&self) -> bool {
        let is_own = |entry: walkdir::DirEntry| {
            let name = entry.path().strip_prefix(&self.dir).unwrap_or(entry.path()).to_string_lossy();
            let is_listed = self.written.iter().any(|(written, _)| *written == name);
            entry.file_type().is_dir() || name == Self::SUMS || (is_listed && self.file(&name).claim().is_ok())
        };
        !self.dir.exists() || WalkDir::new(&self.dir).into_iter().all(|entry| entry.is_ok_and(is_own))
    }

    /// Fails if the folder is the user's, or if a file that the harness wrote there, or one of `names`, is.
    pub fn claim<'n>(&'n self, names: impl IntoIterator<Item = &'n str>) -> Result<(), OwnError> {
        if !Self::is_one(&self.dir) && !self.is_untouched() {
            return Err(OwnError::Foreign(self.dir.clone()));
        }
        self.written.iter().map(|(name, _)| name.as_str()).chain(names).try_for_each(|name| self.file(name).claim())
    }

    /// Puts these files in the place of those that were written before. What the user has added stays.
    pub fn replace(&self, files: &BTreeMap<String, Vec<u8>>) -> Result<(), OwnError> {
        self.claim(files.keys().map(String::as_str))?;
        let new: BTreeSet<_> = files.iter().map(|(name, content)| (name.clone(), sum(content))).collect();
        // With both lists in place, a run that is killed halfway leaves no file without its proof.
        self.list(new.union(&self.written))?;
        for (name, content) in files {
            let path = self.dir.join(name);
            replace_file(&path, content)?;
            if content.starts_with(b"#!") {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).map_err(FileError::at("write", &path))?;
            }
        }
        self.remove_files(|name| !files.contains_key(name))?;
        Ok(self.list(new.iter())?)
    }

    /// The files that the harness wrote there, as they are now.
    pub fn read(&self) -> Result<BTreeMap<String, Vec<u8>>, FileError> {
        let read = |(name, _): &(String, _)| {
            let path = self.dir.join(name);
            Ok((name.clone(), fs::read(&path).map_err(FileError::at("read", &path))?))
        };
        self.written.iter().filter(|(name, _)| self.dir.join(name).is_file()).map(read).collect()
    }

    /// Removes the folder if it is untouched.
    pub fn remove(&self) -> Result<(), FileError> {
        if Self::is_one(&self.dir) && self.is_untouched() {
            fs::remove_dir_all(&self.dir).map_err(FileError::at("remove", &self.dir))?;
        }
        Ok(())
    }

    fn remove_files(&self, is_unwanted: impl Fn(&str) -> bool) -> Result<(), FileError> {
        self.written.iter().filter(|(name, _)| is_unwanted(name)).try_for_each(|(name, _)| self.file(name).remove())
    }

    fn list<'e>(&self, entries: impl Iterator<Item = &'e (String, String)>) -> Result<(), FileError> {
        let lines: String = entries.map(|(name, sum)| format!("{sum}  {name}\n")).collect();
        replace_file(&self.dir.join(Self::SUMS), lines)
    }
}

fn sum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(names: &[&str]) -> BTreeMap<String, Vec<u8>> {
        names.iter().map(|name| (name.to_string(), name.as_bytes().to_vec())).collect()
    }

    #[test]
    fn a_folder_is_rewritten_around_what_the_user_added_and_not_over_what_they_edited() {
        let parent = tempfile::tempdir().unwrap();
        let dir = parent.path().join("out");
        OwnFolder::at(&dir).replace(&files(&["a", "sub/b"])).unwrap();
        assert!(OwnFolder::at(&dir).is_untouched());

        fs::write(dir.join("notes"), "mine").unwrap();
        OwnFolder::at(&dir).replace(&files(&["a"])).unwrap();
        OwnFolder::at(&dir).remove().unwrap();
        assert!(dir.join("notes").exists() && dir.join("a").exists() && !dir.join("sub/b").exists());
        assert!(matches!(OwnFolder::at(&dir).replace(&files(&["notes"])), Err(OwnError::Foreign(_))));

        fs::write(dir.join("a"), "edited").unwrap();
        assert!(matches!(OwnFolder::at(&dir).replace(&files(&["c"])), Err(OwnError::Foreign(_))));
        assert!(!dir.join("c").exists());
    }

    #[test]
    fn a_list_of_sums_reaches_nothing_outside_its_folder() {
        let parent = tempfile::tempdir().unwrap();
        let (dir, outside) = (parent.path().join("out"), parent.path().join("kept"));
        fs::write(&outside, "x").unwrap();
        replace_file(&dir.join(OwnFolder::SUMS), format!("{}  ../kept\n", sum(b"x"))).unwrap();
        OwnFolder::at(&dir).replace(&files(&["a"])).unwrap();
        assert!(outside.exists());
    }
}
