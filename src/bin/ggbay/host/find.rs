//! Finds hosts, by the names of their files.

use std::collections::HashSet;
use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};

use ggbay::__private::settings;

use super::files::{HOOK, PLUGIN, entries, name_of};
use super::kinds::{BINDINGS, FAMILIES, Family, HELP, USUAL_PLACES};
use super::library::{self, Ggml};

pub struct Host {
    /// What the user knows it by.
    pub path: PathBuf,
    pub name: &'static str,
    pub way: Way,
}

/// How a host takes a plugin.
pub enum Way {
    /// ggml reads the folder of the program.
    Program(Program),
    /// Ollama reads each folder below this one.
    Ollama {
        libraries: PathBuf,
    },
    Python {
        site: PathBuf,
        interpreter: PathBuf,
        module: &'static str,
        ggml: Ggml,
    },
    /// A ggml whose program we do not know.
    Library(PathBuf),
}

pub struct Program {
    /// With links resolved, as ggml sees it.
    pub file: PathBuf,
    pub args: &'static [&'static str],
    pub device_variable: Option<&'static str>,
}

impl Host {
    /// Where the plugin goes.
    pub fn plugin(&self) -> PathBuf {
        match &self.way {
            Way::Program(Program { file, .. }) | Way::Library(file) => file.with_file_name(PLUGIN),
            Way::Ollama { libraries } => libraries.join("opencl").join(PLUGIN),
            Way::Python { site, .. } => site.join(HOOK).join("lib").join(PLUGIN),
        }
    }

    /// Its ggml. This may run parts of its program.
    pub fn ggml(&self) -> Ggml {
        match &self.way {
            Way::Program(program) => library::of(&program.file),
            Way::Ollama { libraries } => {
                library::within([libraries.clone()].into_iter().chain(entries(libraries)))
            }
            Way::Python { ggml, .. } => ggml.clone(),
            Way::Library(file) => Ggml::Library(file.clone()),
        }
    }
}

/// The hosts on `PATH`, in the active Python environment, and in the usual places.
pub fn everywhere() -> Vec<Host> {
    let on_path = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
    let usual = USUAL_PLACES.iter().flat_map(|place| match place.strip_suffix("/*") {
        Some(parent) => entries(&settings::meant_path(parent.as_ref())),
        None => vec![settings::meant_path(place.as_ref())],
    });
    let folders = on_path.into_iter().chain(active.map(PathBuf::from)).chain(usual);
    // The working folder counts only where it is named.
    let folders = folders.filter(|folder| folder.is_absolute() && folder.is_dir());
    let hosts = folders.flat_map(|folder| {
        let mut hosts = in_folder(&folder);
        hosts.extend(environment_of(&folder).map(in_environment).unwrap_or_default());
        hosts
    });
    once_each(hosts)
}

/// The hosts that a path stands for. A bare name may be that of a program on `PATH`.
pub fn at(given: &Path) -> Result<Vec<Host>, String> {
    let meant = Some(given.into()).filter(|path: &PathBuf| path.exists());
    let meant = meant.or_else(|| on_path(given)).unwrap_or(settings::meant_path(given.as_ref()));
    let path = std::path::absolute(&meant).and_then(|path| path.metadata().map(|_| path));
    let path = path.map_err(|error| format!("{}: {error}", given.display()))?;
    let hosts = match path.is_dir() {
        true => at_folder(&path),
        false => at_file(&path),
    };
    Ok(once_each(hosts.into_iter().map(|host| Host { path: path.clone(), ..host })))
}

fn at_folder(folder: &Path) -> Vec<Host> {
    let mut hosts = in_folder(folder);
    if hosts.is_empty() && name_of(folder) == "lib" {
        hosts = folder.parent().map(in_folder).unwrap_or_default();
    }
    if hosts.is_empty() {
        hosts = environment_of(folder).map(in_environment).unwrap_or_default();
    }
    match library::within([folder.into(), folder.join("lib"), folder.join("bin")]) {
        Ggml::Library(file) if hosts.is_empty() => vec![bare_library(folder, file)],
        _ => hosts,
    }
}

fn at_file(file: &Path) -> Vec<Host> {
    let real = resolved(file);
    let (name, folder) = (name_of(file).to_lowercase(), real.parent().unwrap_or(&real));
    let name = name.strip_suffix(EXE_SUFFIX).unwrap_or(&name);
    let family = FAMILIES.iter().find(|family| name.starts_with(family.prefix));
    let found = match family {
        // An environment's interpreter is a link to one outside it.
        _ if name.starts_with("python") => {
            let folder = file.parent().unwrap_or(file);
            return in_environment(environment_of(folder).unwrap_or(folder));
        }
        _ if library::is_core(file) => Some(bare_library(file, real.clone())),
        _ if name == "ollama" || is_ollamas(folder) => Some(ollama(file, folder)),
        Some(family) => member(family, folder),
        None => None,
    };
    let host = found.unwrap_or_else(|| {
        let device_variable = family.and_then(|family| family.device_variable);
        let way = Way::Program(Program { file: real.clone(), args: HELP, device_variable });
        let name = family.map_or("a program", |family| family.name);
        Host { path: file.into(), name, way }
    });
    vec![host]
}

fn bare_library(path: &Path, file: PathBuf) -> Host {
    Host { path: path.into(), name: "ggml", way: Way::Library(file) }
}

/// The hosts in a folder of programs, a prefix, or a checkout that has been built.
fn in_folder(top: &Path) -> Vec<Host> {
    if is_ollamas(top) {
        return vec![ollama(top, top)];
    }
    let mut hosts = Vec::new();
    for below in ["", "bin", "build/bin", "build/bin/Release"] {
        let folder: PathBuf = top.components().chain(Path::new(below).components()).collect();
        hosts.extend(FAMILIES.iter().filter_map(|family| member(family, &folder)));
        if let Some(program) = program_in(&folder, "ollama") {
            hosts.extend(resolved(&program).parent().map(|real| ollama(&program, real)));
        }
    }
    if top.join("lib/ollama").is_dir() {
        hosts.push(ollama(top, top));
    }
    hosts.extend(in_environment(top));
    hosts
}

/// The program that speaks for a family's others in this folder.
fn member(family: &Family, folder: &Path) -> Option<Host> {
    let mut programs = family.programs.iter();
    let (path, args) =
        programs.find_map(|&(name, args)| Some((program_in(folder, name)?, args)))?;
    let program = Program { file: resolved(&path), args, device_variable: family.device_variable };
    Some(Host { path: folder.into(), name: family.name, way: Way::Program(program) })
}

fn is_ollamas(folder: &Path) -> bool {
    folder.ends_with("lib/ollama")
}

/// The Ollama whose program, or whose libraries, are in this folder.
fn ollama(path: &Path, folder: &Path) -> Host {
    let places = [Some(folder), folder.parent()].into_iter().flatten();
    let mut places = places.map(|place| place.join("lib").join("ollama"));
    // On macOS the libraries lie beside the program.
    let libraries = places.find(|place| !is_ollamas(folder) && place.is_dir());
    let libraries = resolved(libraries.as_deref().unwrap_or(folder));
    Host { path: path.into(), name: "Ollama", way: Way::Ollama { libraries } }
}

/// The Python environment whose programs or packages this folder may hold.
fn environment_of(folder: &Path) -> Option<&Path> {
    match &*name_of(folder) {
        "bin" | "Scripts" => folder.parent(),
        "site-packages" | "dist-packages" => {
            folder.ancestors().nth(if cfg!(windows) { 2 } else { 3 })
        }
        _ => None,
    }
}

fn in_environment(prefix: &Path) -> Vec<Host> {
    let versions = entries(&prefix.join("lib")).into_iter();
    let versions = versions.filter(|folder| name_of(folder).starts_with("python3"));
    let mut hosts = Vec::new();
    for version in versions.chain([prefix.join("Lib")]) {
        let sites = ["site-packages", "dist-packages"].map(|site| version.join(site));
        for (site, binding) in
            sites.iter().flat_map(|site| BINDINGS.iter().map(move |it| (site, it)))
        {
            let package = site.join(binding.package);
            if !package.is_dir() {
                continue;
            }
            // A repaired wheel uses the copies in `.libs`, and a conda package the prefix's.
            let folders =
                [package.with_extension("libs"), package.join(".dylibs"), package.join("lib")];
            let ggml =
                library::within(folders.into_iter().chain([site.clone(), prefix.join("lib")]));
            let (interpreter, module) = (interpreter(prefix, &name_of(&version)), binding.module);
            let way = Way::Python { site: resolved(site), interpreter, module, ggml };
            hosts.push(Host { path: prefix.into(), name: binding.name, way });
        }
    }
    hosts
}

/// An environment's Python. The user's own packages have none, and belong to that on `PATH`.
fn interpreter(prefix: &Path, version: &str) -> PathBuf {
    let folders = [prefix.join("bin"), prefix.join("Scripts"), prefix.into()];
    let names = [version, "python3", "python"].into_iter();
    let mut own = names.flat_map(|name| folders.iter().filter_map(move |it| program_in(it, name)));
    own.next().unwrap_or_else(|| version.into())
}

fn program_in(folder: &Path, name: &str) -> Option<PathBuf> {
    Some(folder.join(format!("{name}{EXE_SUFFIX}"))).filter(|file| file.is_file())
}

fn on_path(name: &Path) -> Option<PathBuf> {
    let name = name.to_str().filter(|_| name.components().count() == 1)?;
    let mut folders = env::split_paths(&env::var_os("PATH")?).collect::<Vec<_>>().into_iter();
    folders.find_map(|folder| program_in(&folder, name).filter(|file| file.is_absolute()))
}

/// On Windows a canonical path has a form that many programs refuse.
fn resolved(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.into())
}

fn once_each(hosts: impl IntoIterator<Item = Host>) -> Vec<Host> {
    let mut seen = HashSet::new();
    hosts.into_iter().filter(|host| seen.insert((host.name, host.plugin()))).collect()
}
