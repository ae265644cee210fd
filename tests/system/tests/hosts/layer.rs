//! Programs of ggml alone, for the builds that come without llama.cpp.

use std::process::Command;

use ggbay_testkit::{GgmlProgram, Package, dist, plugin, run};

use crate::computed;

fn agrees_with_the_cpu(name: &str, ggml: Package, options: &[&str]) {
    let program =
        GgmlProgram::compile("cc", name, ggml, &[options, &["-lggml-base", "-ldl"]].concat());
    computed(&program.agrees(program.command(plugin("opencl"))));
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

#[test]
#[ignore = "needs PoCL and stock ggml: run `cargo xtask test`"]
fn a_static_ggml_takes_three_static_libraries_and_exports_nothing() {
    let program = GgmlProgram::link_statically("cc", Package::GGML_STATIC, dist());
    // Without its symbols, too, as it would be shipped.
    run(Command::new("strip").arg(program.path())).success();
    let exports = run(Command::new("nm").arg("-D").arg(program.path())).success().stdout;
    assert!(exports.contains("malloc") && !exports.contains(" T ggml"), "{exports}");
    computed(&program.agrees(program.command("OpenCL")));
    program.agrees(program.command("CPU"));
}

#[test]
#[ignore = "needs PoCL and stock ggml: run `cargo xtask test`"]
fn a_forked_child_fails_on_opencl_and_computes_on_the_cpu() {
    let options = ["-DFORKS", "-lggml", "-lggml-base"];
    let program = GgmlProgram::compile("cc", "layer", Package::GGML_0_26, &options);
    let output = program.agrees(program.command(plugin("opencl")));
    let told = output.stderr.contains("forked after OpenCL had started");
    assert!(told && output.stderr.contains("the child failed"), "{output}");

    // Where the process has ggml's registry, our CPU backend waits for ggml's to load first.
    let options = ["-DFORKS", "-DWITHOUT_REGISTRY", "-lggml-base", "-ldl"];
    let program = GgmlProgram::compile("cc", "layer", Package::GGML_0_26, &options);
    let output = program.agrees(program.command(plugin("cpu")));
    assert!(output.stderr.contains("the child computed"), "{output}");
}
