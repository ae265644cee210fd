//! Runs other programs, with a clean environment and a time limit.

use std::ffi::OsStr;
use std::fmt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// Only a hang takes this long, even with every kernel compiled on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// A command that sees none of the user's ggml or ggbay settings, and shares the kernel caches.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let setting = ["GGML_", "GGBAY_", "LLAMA_"].iter().any(|prefix| text.starts_with(prefix));
        if setting && !text.starts_with("GGBAY_TEST_") {
            command.env_remove(name);
        }
    }
    command.envs(crate::kernel_caches());
    command
}

/// Runs a command to its end, whatever its exit status.
pub fn run(command: &mut Command) -> Output {
    Running::start(command).finish()
}

/// A child process, killed on drop.
pub struct Running {
    child: Child,
    command: String,
    deadline: Instant,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Starts a command with its output captured.
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let handle = |file: &NamedTempFile| file.reopen().expect("a second handle");
        let child = command.stdin(Stdio::null()).stdout(handle(&stdout)).stderr(handle(&stderr));
        let child = child.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let deadline = Instant::now() + TIME_LIMIT;
        Self { child, command: format!("{command:?}"), deadline, stdout, stderr }
    }

    /// Waits for a line of standard error that has `marker`, and gives the rest of that line.
    pub fn wait_for(&mut self, marker: &str) -> String {
        loop {
            let log = text(&self.stderr);
            if let Some((rest, _)) = log.split_once(marker).and_then(|(_, r)| r.split_once('\n')) {
                return rest.into();
            }
            if let Some(output) = self.poll() {
                panic!("ended without {marker:?}: {output}");
            }
        }
    }

    /// Waits for something that the process must live to bring about.
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) {
        while !ready() {
            if let Some(output) = self.poll() {
                panic!("ended too early: {output}");
            }
        }
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Asks the process to stop, as Ctrl-C would, and waits for it.
    pub fn interrupt(self) -> Output {
        run(Command::new("sh").arg("-c").arg(format!("kill -INT {}", self.child.id()))).success();
        self.finish()
    }

    /// Waits for the process to end.
    pub fn finish(mut self) -> Output {
        loop {
            if let Some(output) = self.poll() {
                return output;
            }
        }
    }

    fn poll(&mut self) -> Option<Output> {
        std::thread::sleep(Duration::from_millis(5));
        let Some(status) = self.child.try_wait().expect("the child can be waited for") else {
            assert!(
                Instant::now() < self.deadline,
                "{} hangs:\n{}",
                self.command,
                text(&self.stderr)
            );
            return None;
        };
        let (stdout, stderr) = (text(&self.stdout), text(&self.stderr));
        Some(Output { command: self.command.clone(), status, stdout, stderr })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).expect("the output is readable")).into_owned()
}

/// What a process left behind. It displays as a report for a failed assertion.
#[derive(Debug, Clone)]
pub struct Output {
    command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Output {
    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.command, self.status)?;
        for (name, text) in [("output", &self.stdout), ("error", &self.stderr)] {
            let lines: Vec<_> = text.lines().collect();
            let last = &lines[lines.len().saturating_sub(60)..];
            writeln!(f, "--- end of standard {name}\n{}", last.join("\n"))?;
        }
        Ok(())
    }
}
