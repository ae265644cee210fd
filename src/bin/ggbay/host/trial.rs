//! Tries a host's ggml, or the host itself, in a child process, and hears what the plugin says.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use ggbay_ffi::export::{DECLINES, IDLE, LOADED};
use ggbay_ffi::inspect;
use serde_json::{Value, json};

use super::child;
use crate::{Exit, output};

/// Starts the child's report on a ggml.
const REPORT: &str = "ggbay-host-probe ";
pub const PLUGIN_VARIABLE: &str = "GGML_BACKEND_PATH";

#[derive(clap::Args)]
pub struct Args {
    library: PathBuf,
    plugin_file: Option<PathBuf>,
}

/// The child's side of [`probe`].
pub fn run(Args { library, plugin_file }: Args) -> Exit {
    // SAFETY: the files were named or found in trusted places, and this process is there to be lost.
    let report = match unsafe { inspect::ggml(&library) } {
        Ok(found) => json!({ "version": found.version, "misfit": found.misfit }),
        Err(why) => json!({ "failure": why }),
    };
    output::line(format_args!("\n{REPORT}{report}"))?;
    if let Some(plugin) = plugin_file {
        // SAFETY: as above.
        unsafe { inspect::start(&plugin) }?;
    }
    Ok(ExitCode::SUCCESS)
}

/// What came of the plugin in a process.
pub enum Sighting {
    Devices(Vec<String>),
    /// With why it has no device.
    Idle(String),
    Declined(String),
    /// With how the process ended instead.
    Unseen(String),
}

/// The rest of the first whole line that has `marker`.
fn after<'a>(output: &'a str, marker: &str) -> Option<&'a str> {
    Some(output.split_once(marker)?.1.split_once('\n')?.0.trim())
}

fn sighting(output: &str) -> Option<Sighting> {
    let said = |words| after(output, &format!("ggbay: OpenCL {words}")).map(String::from);
    let devices = said(LOADED).map(|names| names.split(", ").map(String::from).collect());
    let idle = || said(IDLE).map(Sighting::Idle);
    devices.map(Sighting::Devices).or_else(idle).or_else(|| said(DECLINES).map(Sighting::Declined))
}

/// Runs a command until the plugin has spoken. Of the variables that steer a host, it gets `settings`.
fn listen(
    command: &mut Command,
    settings: &[(&str, &OsStr)],
    patience: Duration,
) -> (String, Sighting) {
    for (name, _) in std::env::vars_os() {
        // llama.cpp's would have it fetch models, or connect to servers.
        if name == PLUGIN_VARIABLE || name.as_encoded_bytes().starts_with(b"LLAMA_ARG_") {
            command.env_remove(name);
        }
    }
    command.env("GGBAY_LOG", "debug").envs(settings.iter().copied());
    match child::run(command, patience, |output| sighting(output).is_some()) {
        Ok(run) => {
            let seen = sighting(&run.output);
            // The child's report is not among its last words.
            let lines = run.output.lines().filter(|line| !line.starts_with(REPORT));
            let rest =
                child::Run { output: lines.collect::<Vec<_>>().join("\n"), ending: run.ending };
            (run.output, seen.unwrap_or_else(|| Sighting::Unseen(rest.to_string())))
        }
        Err(error) => (String::new(), Sighting::Unseen(format!("it did not start: {error}"))),
    }
}

/// Starts a program as a user would.
pub fn start(
    program: &Path,
    args: &[&str],
    settings: &[(&str, &OsStr)],
    patience: Duration,
) -> Sighting {
    listen(Command::new(program).args(args), settings, patience).1
}

/// A ggml that could be loaded and asked.
pub struct Probed {
    pub version: Option<String>,
    /// Why the plugin declines it.
    pub misfit: Option<String>,
    pub plugin: Sighting,
}

/// Runs the plugin's own probe against a library, and then starts the plugin's file in it.
pub fn probe(library: &Path, plugin: Option<&Path>, patience: Duration) -> Result<Probed, String> {
    let mut command = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let (output, plugin) =
        listen(command.arg("probe-host").arg(library).args(plugin), &[], patience);
    let report = after(&output, REPORT).and_then(|report| report.parse::<Value>().ok());
    let text = |key: &str| Some(report.as_ref()?[key].as_str()?.to_owned());
    match (text("failure"), plugin) {
        (Some(why), _) => Err(why),
        (None, Sighting::Unseen(ending)) if report.is_none() => Err(ending),
        (None, plugin) => Ok(Probed { version: text("version"), misfit: text("misfit"), plugin }),
    }
}
