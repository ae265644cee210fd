//! Runs the scan in a child process, so that a backend that crashes or hangs is survived.
//!
//! The child names each backend before it runs that backend's code. If the child then dies or falls
//! silent, the last one named is blamed, and a new child scans without it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ggbay::{DeviceHandle, DeviceKind, Entry, Source};
use serde_json::{Value, json};

use crate::{Context, Exit, output};

pub const PATIENCE: Duration = Duration::from_secs(15);

/// These start the child's lines. Plugins print what they like, and not always whole lines.
const STEP: &str = "ggbay-probe-step ";
const DONE: &str = "ggbay-probe-done ";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Scope {
    Everything,
    /// Only what `--plugin` names.
    Named,
}

#[derive(clap::Args)]
pub struct Args {
    scope: Scope,
    /// Backends to reject, each as its key, `=` and the reason
    blamed: Vec<String>,
}

/// An [`Entry`] of the child's report.
pub struct Finding {
    pub path: String,
    pub backend: Option<String>,
    pub outcome: String,
    pub reason: String,
    pub problem: bool,
    /// How much its best device would help a ggml program. The lower the better.
    pub rank: u64,
}

/// A ggml program has a CPU backend already, and can offload to any other device.
fn rank(device: &DeviceHandle) -> u64 {
    match device.info().kind {
        DeviceKind::Gpu => 0,
        DeviceKind::IntegratedGpu => 1,
        DeviceKind::Cpu if !device.backend().eq_ignore_ascii_case("cpu") => 2,
        DeviceKind::Accelerator => 3,
        _ => 4,
    }
}

impl Finding {
    fn of(entry: Entry, devices: &[DeviceHandle]) -> Self {
        let Entry { source, backend, outcome, reason, problem, .. } = entry;
        let own = devices.iter().filter(|device| *device.source() == source);
        let rank = own.map(rank).min().unwrap_or(u64::MAX);
        let (path, outcome) = (source.to_string(), outcome.to_string());
        Self { path, backend, outcome, reason, problem, rank }
    }

    pub fn to_json(&self) -> Value {
        let Self { path, backend, outcome, reason, problem, .. } = self;
        json!({ "path": path, "backend": backend, "outcome": outcome, "reason": reason, "problem": problem })
    }

    fn from_json(value: &Value) -> Self {
        let text = |key: &str| value[key].as_str().map(String::from);
        let [path, outcome, reason] =
            ["path", "outcome", "reason"].map(|key| text(key).unwrap_or_default());
        let (problem, rank) =
            (value["problem"] == true, value["rank"].as_u64().unwrap_or(u64::MAX));
        Self { path, backend: text("backend"), outcome, reason, problem, rank }
    }
}

/// The child's side.
pub fn run(context: &Context, Args { scope, blamed }: Args) -> Exit {
    let blamed = blamed.iter().filter_map(|blame| blame.split_once('='));
    let blamed: HashMap<String, String> =
        blamed.map(|(key, why)| (key.into(), why.into())).collect();
    let filter = move |source: &Source, name: &str| {
        let mut hasher = DefaultHasher::new();
        (source, name).hash(&mut hasher);
        let key = hasher.finish().to_string();
        match blamed.get(&key) {
            Some(why) if *source == Source::Static => Err(format!("{name}: {why}")),
            Some(why) => Err(why.clone()),
            None => output::line(format_args!("{STEP}{key}")).map_err(|error| error.to_string()),
        }
    };
    let everything = scope == Scope::Everything;
    let builder = context.builder().static_backends(everything).default_paths(everything);
    let registry = builder.filter(filter).build();
    if everything {
        context.connect(&registry);
    }
    let describe = |entry| {
        let finding = Finding::of(entry, &registry.devices());
        let mut described = finding.to_json();
        described["rank"] = finding.rank.into();
        described
    };
    let report: Value = registry.report().into_iter().map(describe).collect();
    output::line(format_args!("{DONE}{report}"))?;
    Ok(ExitCode::SUCCESS)
}

/// The report of a scan that no backend could end.
pub fn scan(context: &Context, scope: Scope, patience: Duration) -> io::Result<Vec<Finding>> {
    let mut blamed = Vec::new();
    loop {
        let mut child = Command::new(std::env::current_exe()?);
        context.pass_to(&mut child);
        child
            .args(["probe", if scope == Scope::Named { "named" } else { "everything" }])
            .args(&blamed);
        match watch(&mut child, patience)? {
            Ending::Report(report) => return Ok(report),
            Ending::Failure { last: Some(key), why } => blamed.push(format!("{key}={why}")),
            Ending::Failure { last: None, why } => {
                return Err(io::Error::other(format!(
                    "the search failed before any backend ran: {why}"
                )));
            }
        }
    }
}

enum Ending {
    Report(Vec<Finding>),
    Failure { last: Option<String>, why: String },
}

fn watch(command: &mut Command, patience: Duration) -> io::Result<Ending> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let (sender, lines) = mpsc::sync_channel(16);
    let stdout = child.stdout.take().map(BufReader::new);
    std::thread::spawn(move || {
        let mut lines =
            stdout.into_iter().flat_map(|stdout| stdout.split(b'\n')).map_while(Result::ok);
        lines.try_for_each(|line| {
            sender.send(String::from_utf8_lossy(&line).into_owned()).map_err(drop)
        })
    });
    let (mut last, mut since) = (None, Instant::now());
    let ending = loop {
        let why = match lines.recv_timeout(Duration::from_millis(20)) {
            Ok(line) => {
                if let Some(Ok(Value::Array(report))) =
                    line.split_once(DONE).map(|(_, json)| json.parse())
                {
                    break Ending::Report(report.iter().map(Finding::from_json).collect());
                }
                if let Some((_, key)) = line.split_once(STEP) {
                    (last, since) = (Some(key.to_owned()), Instant::now());
                }
                None
            }
            Err(RecvTimeoutError::Timeout) => None,
            // Every line has been read, so the last step is known.
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(Duration::from_millis(5));
                child
                    .try_wait()?
                    .map(|status| format!("it crashed the process that probed it ({status})"))
            }
        };
        let late = || format!("it hung: there was no answer within {} s", patience.as_secs());
        if let Some(why) = why.or_else(|| (since.elapsed() > patience).then(late)) {
            break Ending::Failure { last, why };
        }
    };
    // A driver may hang on the way out too.
    let _ = child.kill();
    child.wait()?;
    Ok(ending)
}
