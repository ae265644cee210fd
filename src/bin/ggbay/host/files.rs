//! The files that go into a host, and how ours are told from any other.

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use ggbay::__private::{inspect, usual_folders};
use memchr::memmem;

use super::kinds::BINDINGS;
use crate::Context;

/// ggml looks for `.so` on macOS too.
pub const PLUGIN: &str =
    if cfg!(windows) { "ggml-opencl-ggbay.dll" } else { "libggml-opencl-ggbay.so" };

pub const HOW_TO_GET_IT: &str = "this ggbay has no plugin file, as `cargo install` gives none. \
    Run `cargo xtask dist` in a checkout and use target/dist/bin/ggbay, or name the file with \
    `--plugin`";

/// The package that `ggbay_host.pth` starts in a Python environment.
pub const HOOK: &str = "ggbay_host";
/// The first line of each text file that we install.
const HEADING: &str = "# Part of ggbay.";

/// Whether these are the bytes of a file that some release of ggbay installs.
pub fn is_ours(bytes: &[u8]) -> bool {
    let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
    bytes.starts_with(HEADING.as_bytes()) || has("ggbay_backend_init") && has("GGBAY_OPENCL_")
}

/// Our OpenCL plugin: the one that `--plugin` names, or else that of this installation.
pub fn plugin(context: &Context) -> Option<PathBuf> {
    let as_built = format!("{DLL_PREFIX}ggml_opencl_ggbay{DLL_SUFFIX}");
    let within = |place: &PathBuf| {
        let packaged = place.join(PLUGIN).with_extension(DLL_EXTENSION);
        [place.clone(), place.join(PLUGIN), packaged, place.join(&as_built)]
    };
    let listed = std::env::var_os("GGML_BACKEND_PATH").unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
    let places = match context.plugins.is_empty() {
        true => usual_folders().into_iter().chain(listed).collect(),
        false => context.plugins.clone(),
    };
    let is_the_plugin = |file: &PathBuf| {
        file.is_file()
            && fs::read(file).is_ok_and(|bytes| {
                is_ours(&bytes) && inspect(&mut std::io::Cursor::new(bytes)).is_ok()
            })
    };
    let found = places.iter().flat_map(within).find(is_the_plugin);
    std::path::absolute(found?).ok()
}

/// Text files that make Python load the plugin with each binding. The one that starts it is last.
pub fn hook(site: &Path) -> Vec<(PathBuf, String)> {
    let modules: Vec<_> = BINDINGS.iter().map(|binding| format!("{:?}", binding.module)).collect();
    let start = format!("{HEADING}\nimport {HOOK}; {HOOK}.watch({})\n", modules.join(", "));
    let package = site.join(HOOK);
    vec![
        (package.join("_loader.py"), include_str!("../../../../python/ggbay/_loader.py").into()),
        (package.join("__init__.py"), include_str!("../../../../python/ggbay/_hook.py").into()),
        (package.with_extension("pth"), start),
    ]
}

/// The entries of a folder, in order. One that cannot be read has none.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries.map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
