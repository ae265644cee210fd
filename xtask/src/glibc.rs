//! Builds for an older glibc than this machine's, by linking against conda-forge's copy of it.

use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;

use crate::platform::Platform;
use crate::run;
use crate::setup::on_path;

/// Reads `2.28` as 28.
pub(crate) fn parse(version: &str) -> Result<u32> {
    let minor = version.strip_prefix("2.").and_then(|minor| minor.parse().ok());
    minor.ok_or_else(|| Error::other("it is not a version such as 2.28"))
}

/// The newest version that a program or a library names.
pub(crate) fn needed_by(file: &[u8]) -> u32 {
    const TAG: &[u8] = b"\0GLIBC_2.";
    let minors = memmem::find_iter(file, TAG).filter_map(|at| {
        let digits = file[at + TAG.len()..].split(|byte| !byte.is_ascii_digit()).next()?;
        str::from_utf8(digits).ok()?.parse().ok()
    });
    minors.max().unwrap_or(0)
}

/// Installs that glibc under `target`, unless it is there, and gives its root.
pub(crate) fn sysroot(platform: &Platform, minor: u32, target: &Path) -> Result<PathBuf> {
    if !platform.has_glibc() {
        return Err(Error::other(format!("--glibc: {} has no glibc", platform.triple)));
    }
    let arch = platform.arch();
    let prefix = target.join(format!("glibc-2.{minor}-{arch}"));
    let root = prefix.join(format!("{arch}-conda-linux-gnu/sysroot"));
    if !root.exists() {
        let tool = ["micromamba", "mamba", "conda"].into_iter().find(|tool| on_path(tool));
        let tool = tool.ok_or_else(|| {
            Error::other(
                "--glibc takes it from conda-forge: put micromamba, mamba or conda on PATH",
            )
        })?;
        let package = format!("sysroot_linux-{}=2.{minor}", arch.trim_start_matches("x86_"));
        let mut create = Command::new(tool);
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]);
        run(create.arg(package).arg("--prefix").arg(&prefix))?;
    }
    Ok(root)
}

/// Options for rustc that link against a sysroot.
pub(crate) fn rustflags(root: &Path) -> Vec<String> {
    let (root, libraries) = (root.display(), root.join("usr/lib64"));
    // Debian's compiler looks beside itself before it looks in a sysroot. Its libgcc_s names a
    // newer glibc, but is not the one that the files will run with.
    let first = ["-B", "-L"].map(|option| format!("{option}{}", libraries.display()));
    let options = [format!("--sysroot={root}"), "-Wl,--allow-shlib-undefined".into()];
    options.into_iter().chain(first).map(|option| format!("-Clink-arg={option}")).collect()
}

#[test]
fn the_newest_version_counts() {
    assert_eq!(needed_by(b"\0GLIBC_2.2.5\0GLIBC_2.28\0GLIBC_2.3\0GLIBC_2."), 28);
}
