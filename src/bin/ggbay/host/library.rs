//! Finds the ggml that a program runs with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;

use super::child::{self, Ending};
use super::files::{entries, name_of};
use crate::doctor::probe::PATIENCE;

#[derive(Clone, PartialEq, Eq)]
pub enum Ggml {
    /// Its `libggml-base`, or the library that has that linked in.
    Library(PathBuf),
    /// It is linked into the program.
    Inside,
    Absent,
}

impl Ggml {
    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::Absent { other() } else { self }
    }
}

/// The libraries that may have ggml linked in, the likeliest first.
const CARRIERS: [&str; 5] = ["ggml-base", "ggml", "stable-diffusion", "whisper", "llama"];

/// Whether this is the library `stem`, under any version, or a hash that a wheel has added.
fn is_library(file: &str, stem: &str) -> bool {
    let rest = file.strip_prefix("lib").unwrap_or(file).strip_prefix(stem).unwrap_or_default();
    let hash = rest.strip_prefix('-').and_then(|rest| rest.split('.').next());
    let hashed = hash.is_some_and(|it| it.len() >= 8 && it.chars().all(|c| c.is_ascii_hexdigit()));
    let suffix = rest.rsplit('.').find(|part| part.parse::<u32>().is_err());
    (rest.starts_with('.') || hashed) && matches!(suffix, Some("so" | "dll" | "dylib"))
}

/// The first library in these folders that holds ggml's core.
pub fn within(folders: impl IntoIterator<Item = PathBuf>) -> Ggml {
    let found = folders.into_iter().find_map(|folder| core_among(&entries(&folder)));
    found.map_or(Ggml::Absent, Ggml::Library)
}

fn core_among(files: &[PathBuf]) -> Option<PathBuf> {
    CARRIERS.iter().find_map(|stem| {
        files.iter().find(|file| is_library(&name_of(file), stem) && file.is_file()).cloned()
    })
}

pub fn is_core(file: &Path) -> bool {
    core_among(&[file.into()]).is_some()
}

/// The system's loader says which it is. Failing that, a library near the program counts.
pub fn of(program: &Path) -> Ggml {
    let folder = program.parent().unwrap_or(program);
    let prefix = folder.parent().unwrap_or(folder);
    let near = || within([folder.into(), prefix.join("lib"), prefix.join("lib64")]);
    let built_in = || match fs::read(program) {
        Ok(bytes) if memmem::find(&bytes, b"GGML_ASSERT").is_some() => Ggml::Inside,
        _ => Ggml::Absent,
    };
    match dependencies(program) {
        // A program that needs none may still open one.
        Some(files) => core_among(&files).map_or_else(built_in, Ggml::Library).or_else(near),
        None => near().or_else(built_in),
    }
}

/// The libraries that the system's loader would give a program, where it can tell.
fn dependencies(program: &Path) -> Option<Vec<PathBuf>> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let run = child::run(Command::new("ldd").arg(program), PATIENCE, |_| false).ok()?;
    // `libggml.so.0 => /usr/lib/libggml.so.0 (0x7f00)`
    let files =
        run.output.lines().filter_map(|line| line.split_once(" => ")?.1.rsplit_once(" (0x"));
    let files: Vec<_> = files.map(|(file, _)| PathBuf::from(file)).collect();
    let whole = core_among(&files).is_some() || !run.output.contains("not found");
    matches!(run.ending, Ending::Exited(status) if status.success() && whole).then_some(files)
}

#[test]
fn libraries_are_known_under_each_systems_names() {
    let cores = "libggml-base.so libggml-base.so.0.12.0 libggml-base-319ad4fb.so.0.13.1 \
        ggml-base.dll libggml-base.dll libggml-base.0.dylib";
    assert!(
        cores.split(' ').all(|file| is_library(file, "ggml-base") && !is_library(file, "ggml"))
    );
    let others = "libggml-cpu.so libggml-opencl-ggbay.so libggml.a ggml.h libggml ggml.dll.a";
    assert_eq!(others.split(' ').find(|file| is_library(file, "ggml")), None);
}
