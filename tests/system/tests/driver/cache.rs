//! The cache of compiled kernels: it saves work, and no state of it does harm.

use std::fs;
use std::path::{Path, PathBuf};

use ggbay_testkit::Running;
use tempfile::TempDir;

use crate::trace::Trace;
use crate::{app, layer};

pub(crate) fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Runs the app, and asserts that the device did the work.
#[track_caller]
fn start(cache: &Path) -> Trace {
    let (output, trace) = app(&["once"]).env("GGBAY_CACHE_DIR", cache).run();
    assert!(trace.between("repeat", "done").launches() > 1, "{output}");
    trace
}

fn warm_cache() -> TempDir {
    let cache = tempfile::tempdir().unwrap();
    assert!(start(cache.path()).compilations() > 0);
    cache
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn listing_devices_compiles_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let (output, trace) = app(&["list"]).env("GGBAY_CACHE_DIR", cache.path()).run();
    assert!(output.stdout.contains("OpenCL0"), "{output}");
    assert_eq!((trace.compilations(), trace.count("clBuildProgram")), (0, 0));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_second_start_compiles_nothing() {
    assert_eq!(start(warm_cache().path()).compilations(), 0);
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn other_batch_sizes_are_built_while_the_host_is_idle() {
    let folder = tempfile::tempdir().unwrap();
    let signal = folder.path().join("signal");
    let app = app(&["foreseen", signal.to_str().unwrap()]).env("GGBAY_CACHE_DIR", folder.path());
    let mut app = app.env("GGBAY_OPENCL_KNOBS", "build_ahead=1").env("RUST_LOG", "debug");
    let mut process = Running::start(&mut app.0);
    process.wait_for("more kernels are ready");
    fs::write(signal, "").unwrap();
    let output = process.finish().success();
    let (idle, serving) = output.stderr.split_once("serving").unwrap();
    assert!(idle.matches("compiling").count() > 3 && !serving.contains("compiling"), "{output}");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn damaged_files_are_rebuilt() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().rev().step_by(97).for_each(|byte| *byte ^= 1),
        |bytes| bytes.fill(0xff),
    ];
    let cache = warm_cache();
    for damage in damages {
        for file in files(cache.path()) {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert!(start(cache.path()).compilations() > 0);
        assert_eq!(start(cache.path()).compilations(), 0);
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_folder_that_cannot_be_written_is_bypassed() {
    // Not even root can make a file in the first, or a folder of the second.
    for folder in ["/proc/self", "/dev/null/cache"] {
        assert!(start(folder.as_ref()).compilations() > 0);
    }
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_full_disk_is_bypassed_and_left_clean() {
    let cache = tempfile::tempdir().unwrap();
    let full =
        app(&["once"]).env("LD_PRELOAD", layer()).driver("FULL_DISK", cache.path().display());
    assert!(full.env("GGBAY_CACHE_DIR", cache.path()).run().1.launches() > 0);
    assert_eq!(files(cache.path()), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn several_processes_fill_it_at_once() {
    let cache = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| start(cache.path()));
        }
    });
    assert_eq!(start(cache.path()).compilations(), 0);
    assert_eq!(files(cache.path()).len(), files(warm_cache().path()).len());
}
