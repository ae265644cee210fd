//! `cargo xtask`: packages and tests ggbay.

mod bundle;
mod dist;
mod documents;
mod glibc;
mod notices;
mod platform;
mod setup;
mod test;
mod wheel;

use std::io::{self, Result};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use clap::Parser;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Packages and tests ggbay.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds the CLI, the plugins and the static libraries into target/dist, with an archive and a wheel
    Dist(dist::Dist),
    /// Builds the same files and installs them under a prefix
    Install(dist::Install),
    /// Installs the drivers, libraries and stock hosts that the tests need, and prints their variables
    Setup,
    /// Does `setup`, then runs every test
    Test(test::Test),
    /// Compiles the hot kernels with AMD's and Intel's compilers, and judges the result
    #[command(disable_help_flag = true)]
    Vendors {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        args: Vec<String>,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Dist(dist) => dist.run(),
        Task::Install(install) => install.run(),
        Task::Setup => setup::run().map(|variables| print!("{variables}")),
        Task::Test(test) => test.run(),
        Task::Vendors { args } => setup::compilers().and_then(|()| {
            run(cargo("run").args(["--quiet", "--package", "ggbay-vendors", "--"]).args(args))
        }),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies in the workspace")
}

fn target_dir() -> Result<PathBuf> {
    let metadata = capture(cargo("metadata").args(["--format-version=1", "--no-deps"]))?;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata)?;
    let folder = metadata["target_directory"].as_str().map(PathBuf::from);
    folder.ok_or_else(|| io::Error::other("`cargo metadata` names no target directory"))
}

/// A cargo command in the workspace's root.
fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(workspace_root()).arg(subcommand);
    command
}

/// Runs a command that must succeed.
fn run(command: &mut Command) -> Result<()> {
    capture(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs a command that must succeed, and gives its standard output.
fn capture(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    match output {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(io::Error::other(format!("{command:?} ended with {}", output.status))),
        Err(error) => Err(io::Error::new(error.kind(), format!("{command:?}: {error}"))),
    }
}
