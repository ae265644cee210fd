//! Builds and finds the workspace's own plugins and programs.

use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, OnceLock, PoisonError};

/// The folder of the workspace's manifest.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the kit lies in tests/kit")
}

/// The plugin of a backend: `cpu`, `opencl` or `blas`.
pub fn plugin(backend: &str) -> PathBuf {
    cdylib(&format!("ggbay-plugin-{backend}"), &format!("ggml_{backend}_ggbay"))
}

/// The shared library that `package` builds under the crate name `name`.
pub fn cdylib(package: &str, name: &str) -> PathBuf {
    artifact(&["--package", package, "--lib"], format!("{DLL_PREFIX}{name}{DLL_SUFFIX}"))
}

/// The program `name` of `package`, with its default features.
pub fn binary(package: &str, name: &str) -> PathBuf {
    artifact(&["--package", package, "--bin", name], format!("{name}{EXE_SUFFIX}"))
}

/// What `cargo xtask dist` makes of this build's programs and libraries.
pub fn dist() -> &'static Path {
    static DIST: OnceLock<PathBuf> = OnceLock::new();
    DIST.get_or_init(|| {
        for backend in ["cpu", "opencl", "blas"] {
            let package = format!("ggbay-static-{backend}");
            artifact(&["--package", &package], format!("libggbay_static_{backend}.a"));
            plugin(backend);
        }
        let built = binary("ggbay", "ggbay").with_file_name("");
        let dist = built.join("dist");
        if dist.exists() {
            std::fs::remove_dir_all(&dist).expect("the last run's package is removed");
        }
        let mut xtask = crate::command(binary("xtask", "xtask"));
        crate::run(xtask.args(["dist", "--prebuilt"]).arg(built).arg("--out").arg(&dist)).success();
        dist
    })
}

fn artifact(target: &[&str], file: String) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let given = std::env::var_os("GGBAY_TEST_ARTIFACTS").map(|dir| Path::new(&dir).join(&file));
    given.filter(|path| path.exists()).unwrap_or_else(|| {
        let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
        built.entry(file).or_insert_with_key(|file| build(target, file)).clone()
    })
}

fn build(target: &[&str], file: &str) -> PathBuf {
    let output = Command::new(env!("CARGO"))
        .current_dir(workspace_root())
        .args(["build", "--message-format=json-render-diagnostics"])
        .args(target)
        .output()
        .expect("cargo starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .flatten()
        .filter_map(|message| message["filenames"].as_array().cloned())
        .flatten()
        .filter_map(|path| path.as_str().map(PathBuf::from))
        .find(|path| path.ends_with(file))
        .unwrap_or_else(|| panic!("`cargo build {}` made no {file}", target.join(" ")))
}
