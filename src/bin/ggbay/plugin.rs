//! `ggbay plugin`.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use ggbay::__private::PluginName;
use ggbay::Registry;
use serde_json::{Value, json};

use crate::doctor::probe;
use crate::output::{self, printable};
use crate::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a plugin into the user's folder, if it loads from there
    Install {
        /// The plugin's file
        file: PathBuf,
        /// Replace an installed plugin of the same name
        #[arg(long)]
        force: bool,
    },
    /// Delete a plugin from the user's folder
    Remove {
        /// Its file's name, or the backend's name in it, such as `opencl`
        name: OsString,
    },
    /// List the plugins in the user's folder
    List,
}

type Fallible<T> = Result<T, Box<dyn Error>>;

pub fn run(context: &Context, command: &Command) -> Exit {
    let folder = Registry::user_plugin_dir().ok_or("this user has no home folder")?;
    let (verb, paths) = match command {
        Command::Install { file, force } => {
            ("installed", vec![install(context, &folder, file, *force)?])
        }
        Command::Remove { name } => ("removed", vec![remove(&folder, name)?]),
        Command::List => ("plugins", installed(&folder)?),
    };
    let notes = match command {
        Command::Install { .. } => notes(context, &paths[0])?,
        _ => Vec::new(),
    };
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    match (context.json, command) {
        (true, Command::List) => output::json(&json!({ verb: Value::from(paths) }))?,
        (true, _) => output::json(&json!({ verb: paths[0], "notes": notes }))?,
        (false, Command::List) => {
            paths.iter().try_for_each(|path| output::line(printable(path)))?
        }
        (false, _) => {
            output::line(format_args!("{verb} {}", printable(&paths[0])))?;
            notes.iter().try_for_each(|note| output::line(printable(note)))?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Who will not use an installed plugin, and why.
fn notes(context: &Context, installed: &Path) -> Fallible<Vec<String>> {
    let findings = probe::scan(context, probe::Scope::Everything, probe::PATIENCE)?;
    let passed_over =
        findings.iter().find(|it| Path::new(&it.path) == installed && it.outcome != "loaded");
    let passed_over = passed_over.map(|finding| {
        format!(
            "ggbay will not use this copy, as it has that backend already ({}: {}). \
             `--plugin` or GGML_BACKEND_PATH puts it first.",
            finding.outcome, finding.reason
        )
    });
    let hosts = "llama.cpp and other ggml programs do not read this folder. For them, run \
                 `ggbay host list`, and then `ggbay host install PATH`.";
    Ok(passed_over.into_iter().chain([hosts.into()]).collect())
}

fn at(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

fn installed(folder: &Path) -> Fallible<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(at(folder))?,
    };
    let paths = entries.map(|entry| entry.map(|entry| entry.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>().map_err(at(folder))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    Ok(paths)
}

fn install(context: &Context, folder: &Path, file: &Path, force: bool) -> Fallible<PathBuf> {
    if !fs::metadata(file).map_err(at(file))?.is_file() {
        return Err(format!("{}: it is not a regular file", file.display()).into());
    }
    let name = PluginName::for_folder(file.file_name().unwrap_or_default());
    let target = folder.join(&name);
    if !force && target.exists() && fs::read(&target).ok() != fs::read(file).ok() {
        return Err(
            format!("{} is installed already; --force replaces it", target.display()).into()
        );
    }
    let mut private = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o755);
    private.recursive(true).create(folder).map_err(at(folder))?;

    // The copy is tried aside and then renamed, so that no program ever loads half of it, and one
    // that has the old file loaded keeps it.
    let aside =
        tempfile::Builder::new().prefix(".install-").tempdir_in(folder).map_err(at(folder))?;
    #[cfg(unix)]
    fs::set_permissions(&aside, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let copy = aside.path().join(&name);
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    let mut written = options.write(true).create_new(true).open(&copy).map_err(at(&target))?;
    io::copy(&mut File::open(file).map_err(at(file))?, &mut written).map_err(at(&target))?;
    written.sync_all().map_err(at(&target))?;
    drop(written);

    let alone = Context { plugins: vec![copy.clone()], ..context.clone() };
    for finding in probe::scan(&alone, probe::Scope::Named, probe::PATIENCE)? {
        if finding.outcome != "loaded" {
            return Err(format!("{} was not installed: {}", file.display(), finding.reason).into());
        } else if finding.problem {
            log::warn!("{}", finding.reason);
        }
    }
    fs::rename(&copy, &target).map_err(at(&target))?;
    Ok(target)
}

fn remove(folder: &Path, name: &OsStr) -> Fallible<PathBuf> {
    let all = installed(folder)?;
    let file_of = |path: &PathBuf| path.file_name().unwrap_or_default().to_owned();
    let mut meant: Vec<_> =
        all.iter().filter(|path| file_of(path) == name || *path == name).collect();
    if meant.is_empty() {
        // Cargo names a library with underscores, where ggml has hyphens.
        let named = |path: &&PathBuf| {
            let file = file_of(path);
            let hyphenated = file.to_string_lossy().replace('_', "-").into();
            [file, hyphenated]
                .iter()
                .any(|file| name.eq_ignore_ascii_case(PluginName::of(file).backend))
        };
        meant = all.iter().filter(named).collect();
    }
    let list = |paths: Vec<&PathBuf>| {
        paths
            .into_iter()
            .map(|path| file_of(path).to_string_lossy().into_owned())
            .collect::<Vec<_>>()
            .join(", ")
    };
    match meant[..] {
        [only] => Ok(fs::remove_file(only).map(|()| only.clone()).map_err(at(only))?),
        [] if all.is_empty() => Err(format!("{} holds no plugin", folder.display()).into()),
        [] => {
            Err(format!("{name:?} is not installed; these are: {}", list(all.iter().collect()))
                .into())
        }
        _ => Err(format!("{name:?} could mean any of {}", list(meant)).into()),
    }
}
