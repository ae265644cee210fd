//! No import runs upward, in the backend or in its compiler.

use std::path::{Path, PathBuf};

use ggbay_testkit::workspace_root;

fn files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// `floors` are all modules of a crate, from the top down.
#[track_caller]
fn point_down(folder: &str, floors: &[&str]) {
    let root = workspace_root().join(folder);
    assert_eq!(
        std::fs::read_dir(&root).unwrap().count(),
        floors.len() + 1,
        "a module is not listed"
    );
    for (level, floor) in floors.iter().enumerate() {
        for file in files(&root.join(floor)) {
            let text = std::fs::read_to_string(&file).unwrap();
            for path in text.split("crate::").skip(1) {
                let named = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                assert!(floors[level..].contains(&named), "{} uses crate::{named}", file.display());
            }
        }
    }
}

#[test]
fn the_backend_uses_only_lower_floors() {
    point_down("backends/opencl/src", &["backend", "verify", "run", "memory", "driver"]);
}

#[test]
fn the_compiler_uses_only_later_modules() {
    let order = "apart compile train steps homes fuse foresee values probe repack ops emit seats \
        access plan kernel vendor target";
    point_down("compiler/src", &order.split(' ').collect::<Vec<_>>());
}
