//! Puts our files into a host and takes them out again. No other file is ever changed.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::files::{self, HOOK, HOW_TO_GET_IT, entries, is_ours, name_of};
use super::find::{Host, Way};
use super::library::Ggml;
use super::trial::{self, Sighting};
use super::verdict::{Judge, Standing};

pub struct Installed {
    pub file: PathBuf,
    pub devices: Vec<String>,
    /// What was seen to work, for the user.
    pub proof: String,
}

/// Why nothing was installed.
pub struct Refusal {
    pub why: String,
    /// The variables that do the job instead.
    pub settings: Vec<(String, String)>,
}

impl From<String> for Refusal {
    fn from(why: String) -> Self {
        Self { why, settings: Vec::new() }
    }
}

/// Installs the plugin and proves that the host finds it, or else leaves all as it was.
pub fn install(host: &Host, judge: &Judge) -> Result<Installed, Refusal> {
    let plugin = judge.plugin.as_ref().ok_or(HOW_TO_GET_IT.to_owned())?;
    let verdict = judge.afresh(host);
    if verdict.standing != Standing::Installable {
        let remedy = match verdict.settings.is_empty() {
            true => verdict.remedy.unwrap_or_default(),
            false => "start it with these settings".into(),
        };
        let why = format!("{}\nNothing was installed. Remedy: {remedy}", verdict.reason);
        return Err(Refusal { why, settings: verdict.settings });
    }
    let file = host.plugin();
    let mut wanted = vec![(file.clone(), fs::read(plugin).map_err(at(plugin))?)];
    wanted.extend(texts(host).into_iter().map(|(path, text)| (path, text.into_bytes())));
    let before: Vec<_> = wanted.iter().map(|(path, _)| ours(path)).collect::<Result<_, _>>()?;
    let changes = || wanted.iter().zip(&before).filter(|((_, new), old)| old.as_ref() != Some(new));

    let written = changes().try_for_each(|((path, bytes), _)| write(path, bytes).map_err(at(path)));
    match written.and_then(|()| prove(host, judge)) {
        Ok((devices, proof)) => {
            warn_of_rival(&file);
            Ok(Installed { file, devices, proof })
        }
        Err(why) => {
            for ((path, _), old) in changes() {
                let undone = match old {
                    Some(old) if fs::read(path).is_ok_and(|now| now != *old) => write(path, old),
                    None if path.exists() => fs::remove_file(path),
                    _ => Ok(()),
                };
                undone.map_err(at(path))?;
            }
            tidy(host);
            let settings = vec![(trial::PLUGIN_VARIABLE.into(), plugin.display().to_string())];
            Err(match host.way {
                Way::Program(_) => {
                    let why = format!("{why}\nNothing was installed. This setting works instead");
                    Refusal { why, settings }
                }
                _ => format!("{why}\nNothing was installed.").into(),
            })
        }
    }
}

/// Deletes our files from these hosts, and names them. One that is not ours stops it all.
pub fn remove(hosts: &[Host]) -> Result<Vec<PathBuf>, String> {
    let mut found = Vec::new();
    for host in hosts {
        // The file that starts the others goes first.
        for path in texts(host).into_iter().map(|(path, _)| path).rev().chain([host.plugin()]) {
            // A library's folder may be that of ggbay's own installation.
            let installs_here = !matches!(host.way, Way::Library(_));
            if installs_here && !found.contains(&path) && ours(&path)?.is_some() {
                found.push(path);
            }
        }
    }
    found.iter().try_for_each(|path| fs::remove_file(path).map_err(at(path)))?;
    hosts.iter().filter(|host| found.contains(&host.plugin())).for_each(tidy);
    Ok(found)
}

fn texts(host: &Host) -> Vec<(PathBuf, String)> {
    match &host.way {
        Way::Python { site, .. } => files::hook(site),
        _ => Vec::new(),
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| match error.kind() {
        ErrorKind::PermissionDenied => {
            format!("{}: {error}; run this as the folder's owner, as with sudo", path.display())
        }
        _ => format!("{}: {error}", path.display()),
    }
}

/// The bytes of our file at this path, if there is one. Anything else there is an error.
fn ours(path: &Path) -> Result<Option<Vec<u8>>, String> {
    let bytes = match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(at(path)(error)),
        Ok(metadata) => metadata.is_file().then(|| fs::read(path)).transpose().map_err(at(path))?,
    };
    let foreign = || format!("{} is not a file of ggbay's, so it was left alone", path.display());
    bytes.filter(|bytes| is_ours(bytes)).map(Some).ok_or_else(foreign)
}

/// Writes aside and renames, so that no program loads half a file, and one that runs keeps the old.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        share(folder, 0o755)?;
    }
    let mut aside = tempfile::Builder::new().prefix(".ggbay-").tempfile_in(folder)?;
    aside.write_all(bytes)?;
    aside.as_file().sync_all()?;
    share(aside.path(), if path.ends_with(files::PLUGIN) { 0o755 } else { 0o644 })?;
    aside.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A service runs as another user, so the umask must not decide.
fn share(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    return fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    return Ok(_ = (path, mode));
}

/// Removes the folders that `install` makes, where nothing else has come into them.
fn tidy(host: &Host) {
    let folders = match &host.way {
        Way::Ollama { libraries } => vec![libraries.join("opencl")],
        Way::Python { site, .. } => {
            let (package, cache) = (site.join(HOOK), site.join(HOOK).join("__pycache__"));
            let compiled = |file: &PathBuf| {
                ["__init__.", "_loader."].iter().any(|module| name_of(file).starts_with(module))
            };
            // Python makes these again if it needs them.
            entries(&cache).into_iter().filter(compiled).for_each(|file| _ = fs::remove_file(file));
            vec![cache, package.join("lib"), package]
        }
        _ => Vec::new(),
    };
    // This fails for a folder that is not empty, as it should.
    folders.into_iter().for_each(|folder| _ = fs::remove_dir(folder));
}

/// Starts the host with no variable. Gives the devices that it got, and what was seen.
fn prove(host: &Host, judge: &Judge) -> Result<(Vec<String>, String), String> {
    let (seen, proof) = match (&host.way, host.ggml()) {
        (Way::Program(program), _) => {
            let proof =
                format!("{} loaded it with no variable and no flag", name_of(&program.file));
            (judge.start(program, &[]), proof)
        }
        (Way::Python { interpreter, module, .. }, _) => {
            let import = format!("import {module}");
            let seen = trial::start(interpreter, &["-c", &import], &[], judge.patience);
            (seen, format!("`{import}` loaded it"))
        }
        // Ollama is a service, which is not ours to start.
        (_, Ggml::Library(library)) => {
            let seen = trial::probe(&library, Some(&host.plugin()), judge.patience)?.plugin;
            (seen, "Restart Ollama, which was not run. Its ggml loaded the file".into())
        }
        _ => return Err("its ggml has gone".into()),
    };
    match seen {
        Sighting::Devices(devices) => {
            let proof = format!("{proof}, and has {}.", devices.join(", "));
            Ok((devices, proof))
        }
        Sighting::Idle(why) | Sighting::Declined(why) | Sighting::Unseen(why) => {
            Err(format!("it did not get a device from the installed plugin: {why}"))
        }
    }
}

/// ggml loads one library for each name of a backend, and prefers a variant such as ours.
fn warn_of_rival(file: &Path) {
    let rival = file.with_file_name(files::PLUGIN.replace("-ggbay", ""));
    if rival.exists() {
        log::warn!("the host will load this plugin in place of its own {}", rival.display());
    }
}
