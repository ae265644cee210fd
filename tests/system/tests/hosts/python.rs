//! The wheel and `ggbay host install`, in a fresh virtual environment with stock bindings.

use std::fs;
use std::path::Path;
use std::process::Command;

use ggbay_testkit::{Family, Model, Output, Package, command, dist, run, workspace_root};
use ggbay_testkit::{Profile, write_whisper};
use serde_json::Value;

use crate::install::{ggbay, host, snapshot};
use crate::{DEVICE, FEW_TYPES, computed};

fn pip(folder: &Path, args: &[&str]) {
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "--python", "env/bin/python"]).args(args).current_dir(folder);
    let links = format!("{} {}", dist().display(), Package::BINDINGS.prefix().display());
    run(pip.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", links)).success();
}

/// Runs steps of `bindings.py`.
fn python(folder: &Path, steps: &str) -> Command {
    let mut python = command(folder.join("env/bin/python"));
    python.arg(workspace_root().join("tests/system/tests/hosts/bindings.py")).current_dir(folder);
    python.args(steps.split(' ')).env("GGBAY_PROFILE", "1").env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

#[track_caller]
fn fails(command: &mut Command, words: &str) {
    let output = run(command);
    assert!(!output.status.success() && output.stderr.contains(words), "{output}");
}

#[test]
#[ignore = "needs PoCL and Python's bindings: run `cargo xtask test`"]
fn both_bindings_compute_on_the_device() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, env) = (folder.path(), folder.path().join("env"));
    run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&env)).success();
    pip(folder, &["install", "--no-compile", "ggbay", "pywhispercpp", "llama-cpp-python"]);
    // The libraries that pip would have spent ten minutes on.
    let site = fs::read_dir(env.join("lib")).unwrap().next().unwrap().unwrap().path();
    let libraries = site.join("site-packages/llama_cpp/lib");
    std::os::unix::fs::symlink(Package::LLAMA_1_0.library(""), libraries).unwrap();
    write_whisper(folder);
    fs::rename(Model::new(Family::Llama, &FEW_TYPES).write(folder), folder.join("llama.gguf"))
        .unwrap();

    let steps = |steps: &str| run(&mut python(folder, steps)).success();
    let on_cpu = |output: Output| {
        assert_eq!(Profile::of(DEVICE, &output.stderr), Profile::default(), "{output}");
        output.stdout
    };
    // This build of llama.cpp needs `load` to find even its CPU backend.
    let words = on_cpu(steps("llama load generate_on_cpu")).replace("['OpenCL0']\n", "");
    let transcript = on_cpu(steps("transcribe"));
    assert!(words.len() > 10 && transcript.len() > 10, "{words} {transcript}");
    let agrees = |steps: Output, expected: &str| {
        computed(&steps);
        assert_eq!(steps.stdout, expected, "{steps}");
    };
    // The two have ggmls of different layouts.
    let loaded = "['OpenCL0']\n";
    agrees(steps("llama load load generate"), &format!("{loaded}{loaded}{words}"));
    agrees(steps("llama whisper load transcribe"), &format!("{loaded}{transcript}"));

    fails(&mut python(folder, "load"), "import a binding such as llama_cpp");
    fails(python(folder, "llama load").env("OCL_ICD_VENDORS", &env), "no OpenCL device");
    let listed = run(command(env.join("bin/ggbay")).arg("doctor")).success().stdout;
    assert!(listed.contains("site-packages/ggbay/lib/libggml-opencl-ggbay.so"), "{listed}");

    // With no wheel, and no change to the user's code.
    pip(folder, &["uninstall", "--yes", "ggbay"]);
    let before = snapshot(&env);
    let mut install = ggbay(&["host", "install"]);
    run(install.arg(env.join("bin/python")).env("PYTHONDONTWRITEBYTECODE", "1")).success();
    let listed: Value = run(ggbay(&["host", "list", "--json"]).arg(&env)).stdout.parse().unwrap();
    let ready = listed["hosts"].as_array().unwrap().iter().filter(|host| host["ready"] == true);
    assert_eq!(ready.count(), 2, "{listed:#}");
    agrees(steps("generate"), &words);
    agrees(steps("transcribe"), &transcript);
    // Python leaves compiled files in our package.
    let start = "import ggbay_host._loader";
    run(command(env.join("bin/python")).args(["-c", start]).env_remove("PYTHONDONTWRITEBYTECODE"))
        .success();
    host("remove", &env).success();
    assert!(snapshot(&env) == before);
}
