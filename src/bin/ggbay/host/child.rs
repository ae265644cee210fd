//! Runs code that is not ours in a child process, which may crash, hang or flood its output.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// More than any program says while it starts.
const MAX_OUTPUT: u64 = 4 << 20;

pub enum Ending {
    /// It had said enough.
    Stopped,
    Exited(ExitStatus),
    Hung(Duration),
    Flooded,
}

pub struct Run {
    /// Standard output and standard error, as they came.
    pub output: String,
    pub ending: Ending,
}

/// Runs a command in an empty folder, until it ends or its output is `enough`.
pub fn run(
    command: &mut Command,
    patience: Duration,
    enough: impl Fn(&str) -> bool,
) -> io::Result<Run> {
    // ggml also loads the plugins in the working folder.
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("output");
    let file = File::options().append(true).create(true).open(&path)?;
    command.current_dir(&folder).stdin(Stdio::null()).stdout(file.try_clone()?);
    let (mut child, start) = (command.stderr(file).spawn()?, Instant::now());
    let mut watch = || loop {
        let status = child.try_wait()?;
        if path.metadata()?.len() > MAX_OUTPUT {
            return Ok(Run { output: String::new(), ending: Ending::Flooded });
        }
        let output = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let ending = match status {
            _ if enough(&output) => Ending::Stopped,
            Some(status) => Ending::Exited(status),
            None if start.elapsed() > patience => Ending::Hung(patience),
            None => {
                std::thread::sleep(Duration::from_millis(10));
                continue;
            }
        };
        return Ok(Run { output, ending });
    };
    let run = watch();
    // This fails only if it has gone already.
    let _ = child.kill();
    child.wait()?;
    run
}

/// How it ended, and its last words.
impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ending {
            Ending::Stopped => write!(f, "it was stopped")?,
            Ending::Exited(status) if status.code().is_none_or(|code| code < 0) => {
                write!(f, "it crashed ({status})")?
            }
            Ending::Exited(status) => write!(f, "it ended ({status})")?,
            Ending::Hung(patience) => {
                write!(f, "it hung: there was no answer within {} s", patience.as_secs())?
            }
            Ending::Flooded => write!(f, "it printed without end")?,
        }
        match self.output.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(line) => write!(f, ", after \"{line:.200}\""),
            None => Ok(()),
        }
    }
}
