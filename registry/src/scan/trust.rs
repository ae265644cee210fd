//! Refuses what another user of the machine could have put in a plugin's place.
#![allow(unsafe_code)]

use std::fs::Metadata;
use std::path::Path;

use super::Policy;

/// Checks a program or a library that is no plugin, by the rule for plugins.
pub fn check_file(path: &Path) -> Result<(), String> {
    if Policy::from_environment().allow_world_writable {
        return Ok(());
    }
    let found = path.canonicalize().and_then(|real| Ok((path.metadata()?, real)));
    found
        .map_err(|error| error.to_string())
        .and_then(|(metadata, real)| check(path, &real, &metadata))
}

/// Checks a file or folder, and the folders above it both as it was named and as it really lies.
#[cfg(unix)]
pub(super) fn check(named: &Path, real: &Path, metadata: &Metadata) -> Result<(), String> {
    use std::os::unix::fs::MetadataExt;
    const WORLD_WRITABLE: u32 = 0o002;
    const STICKY: u32 = 0o1000;

    if metadata.mode() & WORLD_WRITABLE != 0 && (metadata.is_file() || metadata.is_dir()) {
        return Err("any user can write to it".into());
    }
    // SAFETY: it only reads a number.
    let ours = [0, unsafe { libc::geteuid() }].contains(&metadata.uid());
    for path in [real, named] {
        for (depth, folder) in path.ancestors().skip(1).enumerate() {
            let mode = folder.metadata().map_or(0, |metadata| metadata.mode());
            // In a sticky folder, others can add files but cannot replace ours.
            let planted = depth == 0 && metadata.is_file() && !ours;
            if mode & WORLD_WRITABLE != 0 && (mode & STICKY == 0 || planted) {
                return Err(format!("any user can write to {}, which holds it", folder.display()));
            }
        }
    }
    Ok(())
}

/// Access lists are not examined.
#[cfg(not(unix))]
pub(super) fn check(_: &Path, _: &Path, _: &Metadata) -> Result<(), String> {
    Ok(())
}
