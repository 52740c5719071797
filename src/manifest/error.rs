//! What is wrong with the user's input.

use std::fmt;

use crate::{
    host::{FileError, ProgramError, RunError},
    model::Source,
};

/// Why manifests could not be had: by the user's fault, or by the machine's.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot download {what}: {cause}")]
    Download { what: String, cause: String },
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Input that cannot be used, with its file, line and cause. It ends the program with exit code 2.
#[derive(Clone, Debug, thiserror::Error)]
pub struct InputError {
    pub file: String,
    pub line: Option<u32>,
    pub cause: String,
    pub help: Option<String>,
}

impl InputError {
    pub fn new(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { file: file.to_string(), line: None, cause: cause.to_string(), help: None }
    }

    pub fn unreadable(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(file, format!("cannot be read: {cause}"))
    }

    /// An error at a line, or at no place if the value came from the command line.
    pub fn at(source: Option<Source>, cause: impl fmt::Display) -> Self {
        match source {
            Some(source) => Self::new(source.file, cause).line(source.line),
            None => Self::new("", cause),
        }
    }

    /// Puts an error that has no line of its own, such as a missing file, at the line that named it.
    pub fn named_at(self, source: Option<&Source>) -> Self {
        match source.filter(|_| self.line.is_none()) {
            Some(source) => {
                Self { help: self.help.clone(), ..Self::at(Some(source.clone()), Self { help: None, ..self }) }
            }
            None => self,
        }
    }

    pub fn line(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => write!(f, "{}", self.cause)?,
            (file, None) => write!(f, "{file}: {}", self.cause)?,
            (file, Some(line)) => write!(f, "{file}:{line}: {}", self.cause)?,
        }
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}
