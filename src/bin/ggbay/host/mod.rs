//! `ggbay host`: the plugin in other people's programs.
//!
//! Each module uses only those before it: `child`, `kinds`, `files`, `library`, `find`, `trial`,
//! `verdict`, `install`.

mod child;
mod files;
mod find;
mod install;
mod kinds;
mod library;
pub mod trial;
mod verdict;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use self::install::Refusal;
use self::verdict::Judge;
pub use self::verdict::Verdict;
use crate::doctor::Patience;
use crate::output::{self, printable};
use crate::{Context, Exit, logger};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find ggml programs and Python environments, and try the plugin in each
    List {
        /// Programs, their folders or Python environments, instead of PATH and the usual places
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        patience: Patience,
    },
    /// Put the OpenCL plugin where a host finds it with no variable, and prove that it does
    Install {
        /// A program, its folder, or a Python environment
        path: PathBuf,
        #[command(flatten)]
        patience: Patience,
    },
    /// Take out what `install` put in
    Remove {
        /// A program, its folder, or a Python environment
        path: PathBuf,
    },
}

pub fn run(context: &Context, command: &Command) -> Exit {
    match command {
        Command::List { paths, patience } => list(context, paths, patience.duration()),
        Command::Install { path, patience } => install(context, path, patience.duration()),
        Command::Remove { path } => remove(context, path),
    }
}

/// The verdict on each host that is on `PATH` or in a usual place.
pub fn survey(context: &Context, patience: Duration) -> Vec<Verdict> {
    let judge = Judge::new(context, patience);
    find::everywhere().iter().map(|host| judge.as_it_stands(host)).collect()
}

fn list(context: &Context, paths: &[PathBuf], patience: Duration) -> Exit {
    let mut verdicts = if paths.is_empty() { survey(context, patience) } else { Vec::new() };
    let judge = Judge::new(context, patience);
    for path in paths {
        match &find::at(path)?[..] {
            [] => verdicts.push(Verdict::no_host(path)),
            hosts => verdicts.extend(hosts.iter().map(|host| judge.as_it_stands(host))),
        }
    }
    if context.json {
        output::json(
            &json!({ "hosts": verdicts.iter().map(Verdict::to_json).collect::<Value>() }),
        )?;
    } else if verdicts.is_empty() {
        output::line(
            "No ggml program or Python binding is on PATH or in a usual place. Name one, as in \
             `ggbay host list ~/llama.cpp/build/bin`.",
        )?;
    } else {
        verdicts.iter().try_for_each(Verdict::print)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn hosts_at(path: &Path) -> Result<Vec<find::Host>, String> {
    let hosts = find::at(path)?;
    match hosts.is_empty() {
        true => Err(format!("{}: {}", path.display(), verdict::NO_HOST)),
        false => Ok(hosts),
    }
}

fn install(context: &Context, path: &Path, patience: Duration) -> Exit {
    let (hosts, judge) = (hosts_at(path)?, Judge::new(context, patience));
    let (mut results, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for host in &hosts {
        let mut result = json!({ "path": host.path.display().to_string(), "name": host.name });
        let text = match install::install(host, &judge) {
            Ok(done) => {
                let file = done.file.display().to_string();
                (result["installed"], result["devices"]) =
                    (file.clone().into(), json!(done.devices));
                vec![format!("installed {file}"), done.proof]
            }
            Err(Refusal { why, settings }) => {
                logger::say("error", &format!("{}: {why}", host.path.display()));
                (result["installed"], result["reason"], status) =
                    (Value::Null, why.into(), ExitCode::FAILURE);
                result["settings"] = settings.iter().cloned().collect();
                settings.iter().map(|(name, value)| verdict::assignment(name, value)).collect()
            }
        };
        if !context.json {
            text.iter().try_for_each(|line| output::line(printable(line)))?;
        }
        results.push(result);
    }
    if context.json {
        output::json(&json!({ "hosts": results }))?;
    }
    Ok(status)
}

fn remove(context: &Context, path: &Path) -> Exit {
    let hosts = hosts_at(path)?;
    let removed = install::remove(&hosts)?;
    if removed.is_empty() {
        return Err(format!("{}: ggbay's plugin is not installed there", path.display()).into());
    }
    let removed: Vec<_> = removed.iter().map(|file| file.display().to_string()).collect();
    match context.json {
        true => output::json(&json!({ "removed": removed }))?,
        false => removed
            .iter()
            .try_for_each(|file| output::line(format_args!("removed {}", printable(file))))?,
    }
    Ok(ExitCode::SUCCESS)
}
