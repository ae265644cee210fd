//! What a registry looked at, and what came of it.

use std::fmt;
use std::path::{Path, PathBuf};

/// Where a backend comes from, or where one was looked for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The program itself: linked in, or registered at run time.
    Static,
    /// A plugin file, or a folder of them.
    Path(PathBuf),
    /// An RPC server, by its `HOST:PORT`.
    Server(String),
}

impl Source {
    /// The file or folder, if it is one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Static | Self::Server(_) => None,
            Self::Path(path) => Some(path),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Static => f.pad("static"),
            Self::Path(path) => path.display().fmt(f),
            Self::Server(endpoint) => f.pad(endpoint),
        }
    }
}

/// What came of a folder, a file or a static backend.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// A folder that was searched.
    Scanned,
    /// It does not exist.
    Missing,
    /// The system would not show it.
    Unreadable,
    /// A backend that started. It may still have no device.
    Loaded,
    /// Another variant of the same backend suits this machine better.
    Outscored,
    /// The same folder, file or backend was reached before.
    Duplicate,
    /// It cannot or must not be used.
    Rejected,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Scanned => "scanned",
            Self::Missing => "missing",
            Self::Unreadable => "unreadable",
            Self::Loaded => "loaded",
            Self::Outscored => "outscored",
            Self::Duplicate => "duplicate",
            Self::Rejected => "rejected",
        })
    }
}

/// One line of a registry's report.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// What was looked at.
    pub source: Source,
    /// The backend's name, if it got as far as to give one.
    pub backend: Option<String>,
    /// What came of it.
    pub outcome: Outcome,
    /// Why, in words.
    pub reason: String,
    /// Whether the user may be missing a device because of this. A default folder that does not
    /// exist is no problem, and a backend that loaded but found no device is one.
    pub problem: bool,
}

impl Entry {
    pub(crate) fn new(source: Source, outcome: Outcome, reason: impl Into<String>) -> Self {
        let problem = matches!(outcome, Outcome::Missing | Outcome::Unreadable | Outcome::Rejected);
        Self { source, backend: None, outcome, reason: reason.into(), problem }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.outcome, self.source, self.reason)
    }
}
