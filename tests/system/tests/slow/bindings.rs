//! An app on whisper-rs, which builds a static ggml of its own.

use std::process::Command;

use ggbay_testkit::{command, run, workspace_root, write_whisper};

use crate::{computed, target_dir};

#[test]
fn whisper_rs_transcribes_on_the_device() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("build").current_dir(workspace_root().join("examples/whisper"));
    cargo.env("CARGO_TARGET_DIR", target_dir()).env("WHISPER_DONT_GENERATE_BINDINGS", "1");
    cargo.env("CMAKE_C_FLAGS_RELEASE", "-O1").env("CMAKE_CXX_FLAGS_RELEASE", "-O1");
    assert!(cargo.status().unwrap().success());

    let folder = tempfile::tempdir().unwrap();
    let mut app = command(target_dir().join("debug/transcribe"));
    app.arg(write_whisper(folder.path())).arg(folder.path().join("tone.wav"));
    let on_device = run(app.env("GGBAY_PROFILE", "1")).success();
    computed(&on_device);
    let on_cpu = run(app.env("OCL_ICD_VENDORS", folder.path())).success();
    assert!(on_cpu.stderr.contains("computing on the CPU: the OpenCL loader"), "{on_cpu}");
    let [got, expected] =
        [&on_device, &on_cpu].map(|it| it.stdout.split_whitespace().take(6).collect::<Vec<_>>());
    assert!(got.len() == 6 && got == expected, "{got:?} for {expected:?}");
}
