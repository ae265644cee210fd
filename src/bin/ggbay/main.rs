//! The `ggbay` program.

mod bench;
mod check;
mod context;
mod demo;
mod devices;
mod doctor;
#[cfg(feature = "dynamic")]
mod host;
mod logger;
mod ops;
mod output;
#[cfg(feature = "dynamic")]
mod plugin;
mod report;
mod tune;

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::context::Context;

/// How a command ends. An error is printed, and the exit status is then 1.
type Exit = Result<ExitCode, Box<dyn std::error::Error>>;

/// Finds, explains and checks compute backends for ggml programs and Rust apps.
///
/// With no command, lists the devices, then runs and checks a transformer layer on the best.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    context: Context,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices
    Devices,
    /// Show every folder, plugin and host that was looked at, with a remedy for each problem
    Doctor(doctor::Patience),
    /// List the ops that each device takes, with their types
    Ops(ops::Args),
    /// Compare each device's ops, transfers and layers with the reference
    Check(check::Args),
    /// Time the same ops and layers on each device, side by side
    Bench(bench::Args),
    /// Search for the fastest kernel sizes of OpenCL devices, and store them
    Tune(tune::Args),
    /// Write a Markdown page of the OpenCL devices' facts, checks and timings, for a bug report
    Report(report::Args),
    /// Put the plugin into llama.cpp, whisper.cpp, Ollama and other ggml programs
    #[cfg(feature = "dynamic")]
    #[command(subcommand)]
    Host(host::Command),
    /// Install or remove plugins in the user's folder, which only ggbay's registry reads
    #[cfg(feature = "dynamic")]
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// The child process of `doctor` and `plugin install`
    #[command(hide = true)]
    Probe(doctor::probe::Args),
    /// The child process of `host`
    #[cfg(feature = "dynamic")]
    #[command(hide = true)]
    ProbeHost(host::trial::Args),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
}

fn run(Cli { context, command }: Cli) -> Exit {
    match command {
        None => demo::run(&context),
        Some(Command::Devices) => devices::run(&context),
        Some(Command::Ops(args)) => ops::run(&context, &args),
        Some(Command::Check(args)) => check::run(&context, &args),
        Some(Command::Bench(args)) => bench::run(&context, &args),
        Some(Command::Tune(args)) => tune::run(&context, &args),
        Some(Command::Report(args)) => report::run(&context, &args),
        Some(Command::Doctor(args)) => doctor::run(&context, &args),
        #[cfg(feature = "dynamic")]
        Some(Command::Plugin(command)) => plugin::run(&context, &command),
        #[cfg(feature = "dynamic")]
        Some(Command::Host(command)) => host::run(&context, &command),
        #[cfg(feature = "dynamic")]
        Some(Command::ProbeHost(args)) => host::trial::run(args),
        Some(Command::Manual { folder }) => {
            Ok(clap_mangen::generate_to(Cli::command(), folder).map(|()| ExitCode::SUCCESS)?)
        }
        Some(Command::Completions { shell }) => completions(&context, shell),
        Some(Command::Probe(args)) => doctor::probe::run(&context, args),
    }
}

fn completions(context: &Context, shell: clap_complete::Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ggbay", &mut script);
    let script = String::from_utf8(script)?;
    match context.json {
        true => output::json(&serde_json::json!({ "shell": shell.to_string(), "script": script }))?,
        false => output::line(script.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    logger::install();
    run(cli).unwrap_or_else(|error| {
        // A reader that has had enough, such as `head`, needs no message.
        if error.downcast_ref::<io::Error>().is_none_or(|io| io.kind() != ErrorKind::BrokenPipe) {
            logger::say("error", &error.to_string());
        }
        ExitCode::FAILURE
    })
}
