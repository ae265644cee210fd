//! Where to look.

use std::ffi::OsStr;
use std::path::PathBuf;

use ggbay_core::__private::{is_privileged, settings};

use crate::catalog::Catalog;
use crate::{Entry, Outcome, Source};

const VARIABLE: &str = "GGML_BACKEND_PATH";
/// The most entries in the variable.
const MAX_LISTED: usize = 1024;

/// A folder to search, or a plugin file.
pub(crate) struct Place {
    pub path: PathBuf,
    /// Why it is searched, for the report.
    pub role: &'static str,
    /// Someone named it, so it ought to exist.
    pub asked_for: bool,
    /// It is kept for plugins, so those that ggml has no name for count too.
    pub any_name: bool,
}

fn asked_for(paths: Vec<PathBuf>, role: &'static str) -> Vec<Place> {
    paths.into_iter().map(|path| Place { path, role, asked_for: true, any_name: true }).collect()
}

pub(crate) fn from_app(paths: Vec<PathBuf>) -> Vec<Place> {
    asked_for(paths, "given by the program")
}

/// The entries of a list such as `PATH`. An empty one does not mean the working directory.
pub fn split_list(list: &OsStr) -> Result<Vec<PathBuf>, String> {
    let paths = std::env::split_paths(list).filter(|path| !path.as_os_str().is_empty());
    let paths: Vec<_> = paths.take(MAX_LISTED + 1).collect();
    if paths.len() > MAX_LISTED {
        return Err(format!("it lists more than {MAX_LISTED} paths"));
    }
    Ok(paths)
}

pub(crate) fn from_variable(catalog: &mut Catalog) -> Vec<Place> {
    let Some(list) = std::env::var_os(VARIABLE) else { return Vec::new() };
    let paths = match is_privileged() {
        true => Err("a program that runs with raised privileges ignores it".into()),
        // ggml takes one file, whose name may hold the separator.
        false if std::path::Path::new(&list).is_file() => Ok(vec![list.into()]),
        false => split_list(&list),
    };
    let paths = paths.unwrap_or_else(|why| {
        catalog.note(Entry::new(
            Source::Path(format!("${VARIABLE}").into()),
            Outcome::Rejected,
            why,
        ));
        Vec::new()
    });
    let meant =
        |path: PathBuf| if path.exists() { path } else { settings::meant_path(path.as_ref()) };
    let paths = paths.into_iter().map(meant).filter(|path| !path.as_os_str().is_empty()).collect();
    asked_for(paths, "in GGML_BACKEND_PATH")
}

pub(crate) fn user_folder() -> Option<PathBuf> {
    Some(dirs::data_dir().filter(|data| data.is_absolute())?.join("ggbay").join("plugins"))
}

/// The paths of the folders that are searched without being asked for.
pub fn usual_folders() -> Vec<PathBuf> {
    usual().into_iter().map(|place| place.path).collect()
}

/// The folders that are searched without being asked for.
pub(crate) fn usual() -> Vec<Place> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize()).ok();
    // On Windows a canonical path takes no `..`, and elsewhere it reads better without.
    let bin = program.as_deref().and_then(|program| program.parent());
    let prefix = bin.and_then(|bin| bin.parent());
    let lib = prefix.map(|prefix| prefix.join("lib"));
    let built_in = option_env!("GGBAY_PLUGIN_DIR").filter(|folder| !folder.is_empty());
    let built_in = built_in.map(|folder| prefix.unwrap_or("".as_ref()).join(folder));
    let built_in = built_in.filter(|path| path.is_absolute());
    let folders = [
        (bin.map(PathBuf::from), "the program's folder", false),
        (lib.clone(), "beside the program's folder", false),
        (lib.map(|lib| lib.join("ggml")), "beside the program's folder", false),
        // Variables decide where this is.
        (user_folder().filter(|_| !is_privileged()), "the user's folder", true),
        (built_in, "fixed at build time", false),
    ];
    let place = |(path, role, any_name): (Option<_>, _, _)| {
        Some(Place { path: path?, role, asked_for: false, any_name })
    };
    folders.into_iter().filter_map(place).collect()
}
