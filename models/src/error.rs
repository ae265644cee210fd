use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why a model file cannot be opened. `?` turns it into ggbay's own error.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileError {
    /// The file, which may be another part than the one that was named. Bytes in memory have none.
    pub path: Option<PathBuf>,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a model file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The system would not show it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is something else, which this names if it can.
    #[error("not a GGUF or safetensors file{}", .0.map_or(String::new(), |what| format!(", but {what}")))]
    Foreign(Option<&'static str>),
    /// It ends too early, as after a broken download.
    #[error("the file is truncated: {what} needs {needed} bytes, and it has {len}")]
    Truncated {
        /// The header, or a tensor.
        what: String,
        /// The length that the file must have to hold that.
        needed: u64,
        /// The file's length.
        len: u64,
    },
    /// It breaks its format's rules.
    #[error("the file is malformed: {0}")]
    Malformed(String),
    /// It is of another version, or past a limit.
    #[error("the file is not supported: {0}")]
    Unsupported(String),
}

impl Fault {
    pub(crate) fn at(self, path: &Path) -> FileError {
        FileError { path: Some(path.into()), fault: self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.iter().try_for_each(|path| write!(f, "{path:?}: "))?;
        self.fault.fmt(f)
    }
}

impl std::error::Error for FileError {}

impl From<FileError> for ggbay_core::Error {
    fn from(error: FileError) -> Self {
        Self::Invalid(error.to_string())
    }
}
