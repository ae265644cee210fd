//! Programs of ggml alone, for the builds that come without llama.cpp.

use std::path::Path;
use std::process::Command;

use ggbay_testkit::{Output, Package, command, plugin, run};

use crate::computed;

/// What a program prints, given a backend and then the CPU's.
fn numbers(name: &str, ggml: Package, options: &[&str], backend: &Path) -> (Vec<f64>, Output) {
    let folder = tempfile::tempdir().unwrap();
    let (program, libraries) = (folder.path().join(name), ggml.library(""));
    let mut cc = Command::new("cc");
    cc.arg(format!("{}/tests/hosts/{name}.c", env!("CARGO_MANIFEST_DIR"))).arg("-o").arg(&program);
    cc.arg("-I").arg(ggml.prefix().join("include")).arg("-L").arg(&libraries);
    run(cc.args(options).args(["-lggml-base", "-ldl"])).success();
    let mut program = command(program);
    program.arg(backend).arg(ggml.library("libggml-cpu.so"));
    program.env("LD_LIBRARY_PATH", libraries).env("GGBAY_PROFILE", "1");
    let output = run(&mut program).success();
    (output.stdout.lines().map(|line| line.parse().unwrap()).collect(), output)
}

fn agrees_with_the_cpu(name: &str, ggml: Package, options: &[&str]) {
    let cpu = Package::GGML_0_26;
    let (expected, _) = numbers(name, cpu, &["-lggml"], &cpu.library("libggml-cpu.so"));
    let (got, output) = numbers(name, ggml, options, &plugin("opencl"));
    computed(&output);
    assert_eq!(got.len(), expected.len());
    let error: f64 = got.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
    let error = error / expected.iter().map(|x| x * x).sum::<f64>();
    // ggml's own bound for one product, whose columns its CPU backend rounds to 8 bits.
    assert!(error < 5e-4, "normalized squared error {error}");
}

#[test]
#[ignore = "needs PoCL and stock ggml: run `cargo xtask test`"]
fn layout_d_0_26() {
    agrees_with_the_cpu("layer", Package::GGML_0_26, &["-lggml"]);
}

#[test]
#[ignore = "needs PoCL and stock ggml: run `cargo xtask test`"]
fn tensors_with_long_names() {
    agrees_with_the_cpu(
        "layer",
        Package::GGML_LONG_NAMES,
        &["-DGGML_MAX_NAME=160", "-DWITHOUT_REGISTRY"],
    );
}

#[test]
#[ignore = "needs PoCL and stock ggml: run `cargo xtask test`"]
fn parameters_on_the_device_are_trained() {
    agrees_with_the_cpu("fit", Package::GGML_0_26, &["-lggml"]);
}
