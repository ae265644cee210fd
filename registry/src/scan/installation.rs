//! Keeps to one ggml for each soname. The system's loader gives every later library the
//! `libggml-base` that it has already, and a backend crashes with one of another release.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::Candidate;

const CORE: &[u8] = b"libggml-base.";

fn os_string(bytes: &[u8]) -> OsString {
    #[cfg(unix)]
    return std::os::unix::ffi::OsStringExt::from_vec(bytes.into());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// The `libggml-base` that was installed with this plugin, if we can find it.
fn own_core(candidate: &Candidate, needed: &Path) -> Option<PathBuf> {
    let real = candidate.path.canonicalize().ok()?;
    let origin = real.parent()?;
    let listed =
        candidate.header.search_paths.iter().flat_map(|list| list.split(|&byte| byte == b':'));
    let listed = listed.map(|folder| {
        match [&b"$ORIGIN"[..], b"${ORIGIN}"].iter().find_map(|name| folder.strip_prefix(*name)) {
            Some(rest) => origin.join(os_string(rest.strip_prefix(b"/").unwrap_or(rest))),
            None => os_string(folder).into(),
        }
    });
    let near = [origin.into(), origin.join(".."), origin.join("../lib")];
    let mut files =
        listed.chain(near).filter(|folder| folder.is_absolute()).map(|folder| folder.join(needed));
    files.find(|file| file.is_file())?.canonicalize().ok()
}

fn same_contents(a: &Path, b: &Path) -> bool {
    let len = |path: &Path| path.metadata().map(|metadata| metadata.len()).ok();
    a == b || len(a) == len(b) && fs::read(a).is_ok_and(|a| fs::read(b).is_ok_and(|b| a == b))
}

pub(super) fn check(candidate: &Candidate) -> Result<(), String> {
    let needed = candidate.header.needed.iter().find(|name| name.starts_with(CORE));
    let Some(needed) = needed.map(|name| PathBuf::from(os_string(name))) else { return Ok(()) };
    let Some(own) = own_core(candidate, &needed) else { return Ok(()) };
    match ggbay_ffi::import::loaded_ggml(&needed).and_then(|loaded| loaded.canonicalize().ok()) {
        Some(loaded) if !same_contents(&own, &loaded) => Err(format!(
            "it belongs to another ggml installation: it needs {}, this process already has {}, and \
             mixing the two would crash",
            own.display(),
            loaded.display()
        )),
        _ => Ok(()),
    }
}
