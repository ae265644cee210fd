//! Tests that take minutes to build: `cargo xtask test --slow`.

mod bindings;
mod outside;
mod platforms;

use std::path::{Path, PathBuf};

use ggbay_testkit::{Output, Profile};

/// A build folder of their own, since the tests' is locked.
fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("slow")
}

#[track_caller]
fn computed(output: &Output) {
    assert!(Profile::of("OpenCL0", &output.stderr).launches > 0, "no kernel ran: {output}");
}
