//! ggml's own libraries in our registry, and our plugins in programs other than llama.cpp's tools.

use std::path::{Path, PathBuf};
use std::process::Command;

use ggbay::Registry;
use ggbay_checks::Suite;
use ggbay_testkit::{Package, cdylib, command, plugin, run};

use crate::sandbox::{Report, Sandbox, check, devices};

fn ggbay(search: &[&Path]) -> Command {
    let mut ggbay = command(env!("CARGO_BIN_EXE_ggbay"));
    ggbay.env("GGML_BACKEND_PATH", std::env::join_paths(search).unwrap());
    ggbay
}

#[track_caller]
fn has_all(passed: &[String], families: &[&str]) {
    for family in families {
        assert!(passed.iter().any(|name| name.starts_with(family)), "no {family} in {passed:?}");
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn ggmls_cpu_backend_computes_our_graphs_in_every_layout() {
    for package in
        [Package::LLAMA_7126, Package::LLAMA_9222, Package::GGML_0_26, Package::LLAMA_1_0]
    {
        let passed =
            check(&mut ggbay(&[&package.library("libggml-cpu.so")]), "CPU-ggml", &["--quick"]);
        has_all(&passed, &["mul_mat", "rope", "flash_attn", "layer"]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp and OpenBLAS: run `cargo xtask test`"]
fn ggmls_blas_backend_computes_our_graphs() {
    let library = Package::LLAMA_9222.library("libggml-blas.so");
    has_all(&check(&mut ggbay(&[&library]), "BLAS-ggml", &["--quick"]), &["mul_mat", "layer"]);
}

#[test]
#[ignore = "needs stock llama.cpp and lavapipe: run `cargo xtask test`"]
fn ggmls_vulkan_backend_computes_our_graphs() {
    let mut ggbay = ggbay(&[&Package::LLAMA_9222.library("libggml-vulkan.so")]);
    let some = ["--quick", "--filter", "transfer f16, rope, layer q4_k_m/flash/n1"];
    has_all(
        &check(ggbay.envs(Package::lavapipe_env()), "Vulkan0", &some),
        &["transfer", "rope", "layer"],
    );
}

#[test]
#[ignore = "needs stock llama.cpp and PoCL: run `cargo xtask test`"]
fn our_plugin_computes_with_a_stock_library_loaded_first() {
    // Of the other layout than the one that we speak to our plugins.
    let (stock, ours) = (Package::LLAMA_7700.library("libggml-cpu.so"), plugin("opencl"));
    let sources: Vec<_> =
        devices(&mut ggbay(&[&stock, &ours])).into_iter().map(|(_, source)| source).collect();
    assert!(
        [&stock, &ours].iter().all(|file| sources.contains(&file.display().to_string())),
        "{sources:?}"
    );
    let passed = check(
        &mut ggbay(&[&stock, &ours]),
        "OpenCL0",
        &["--quick", "--filter", "transfer q4_0, layer q4_k_m/flash/n1"],
    );
    has_all(&passed, &["transfer", "layer"]);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_second_installation_is_rejected() {
    let s = Sandbox::new();
    for [first, second] in
        [[Package::LLAMA_7700, Package::LLAMA_9222], [Package::LLAMA_9222, Package::LLAMA_7700]]
    {
        let (cpu, blas) = (first.library("libggml-cpu.so"), second.library("libggml-blas.so"));
        let report = Report::of(&mut s.ggbay(&[&cpu, &blas]));
        report.expect(cpu, "loaded", &[]);
        report.expect(
            blas,
            "rejected",
            &["another ggml installation", first.name(), second.name()],
        );
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn installations_of_two_major_versions_load_together() {
    let old = Package::LLAMA_9222.library("libggml-blas.so");
    let new = Package::LLAMA_1_0.library("libggml-cpu.so");
    for device in ["BLAS-ggml", "CPU-ggml"] {
        let some = ["--quick", "--filter", "mul_mat f16"];
        has_all(&check(&mut ggbay(&[&old, &new]), device, &some), &["mul_mat"]);
    }
}

#[test]
#[ignore = "needs a build of the first release: run `cargo xtask test`"]
fn a_plugin_of_the_first_release_computes() {
    let plugin = Package::RELEASED_PLUGIN.library("libggml_tiny.so");
    has_all(&check(&mut ggbay(&[&plugin]), "Tiny0", &["--filter", "rms_norm"]), &["rms_norm"]);
}

/// Builds and runs one of the C programs here.
fn c_program(source: &str, args: &[&Path]) -> ggbay_testkit::Output {
    let s = Sandbox::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/loader").join(source);
    run(Command::new("cc").arg(source).arg("-ldl").arg("-o").arg(s.path("host"))).success();
    run(s.command(s.path("host")).args(args)).success()
}

/// Runs a plugin in a host that opens ggml privately, as language bindings do.
fn in_a_private_host(ggml: &Path, plugin: &Path) -> ggbay_testkit::Output {
    c_program("host.c", &[ggml, plugin])
}

/// Copies a ggml under other file names and sonames, as a wheel's repair does. Gives its `libggml`.
fn renamed(s: &Sandbox, ggml: Package, major: u8) -> PathBuf {
    // Each new name is as long as the old, so that it can be patched in.
    let names = [("libggml-base", "lib0f3a-base"), ("libggml", "lib0f3a")]
        .map(|(old, new)| [old, new].map(|name| format!("{name}.so.{major}")));
    let copies = names.each_ref().map(|[file, copy]| {
        let mut bytes = std::fs::read(ggml.library(file)).unwrap();
        for [old, new] in &names {
            while let Some(at) = bytes.windows(old.len()).position(|text| text == old.as_bytes()) {
                bytes[at..][..old.len()].copy_from_slice(new.as_bytes());
            }
        }
        std::fs::write(s.path(copy), bytes).unwrap();
        s.path(copy)
    });
    copies[1].clone()
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_plugin_serves_each_renamed_ggml_that_loads_it() {
    let s = Sandbox::new();
    let (d, e) = (renamed(&s, Package::GGML_0_26, 0), renamed(&s, Package::LLAMA_1_0, 1));
    // Its interface has another version, so it would refuse a registry that was made for those.
    let c = Package::LLAMA_9222.library("libggml.so");
    let output = c_program("wheels.c", &[&cdylib("ggml-tiny", "ggml_tiny"), &d, &c, &e]);
    assert_eq!(output.stdout, "Tiny0\n".repeat(3), "{output}");
    // With no ggml among its callers, the plugin looks through the whole process.
    assert!(in_a_private_host(&e, &cdylib("ggml-tiny", "ggml_tiny")).stdout.ends_with("Tiny0\n"));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_plugin_finds_a_ggml_that_was_opened_privately() {
    for package in [Package::LLAMA_7126, Package::LLAMA_9222] {
        let output = in_a_private_host(&package.library("libggml.so"), &plugin("cpu"));
        assert_eq!(output.stdout, "score 1, the same registry twice, CPU-ggbay\n");
        assert_eq!(
            output.stderr.lines().filter(|line| line.starts_with("ggbay: CPU-ggbay: ")).count(),
            1,
            "{output}"
        );
    }
}

#[test]
fn a_host_without_ggmls_symbols_gets_a_clear_refusal() {
    let output = in_a_private_host(Path::new("libm.so.6"), &plugin("cpu"));
    assert!(
        output.stdout.contains("no registry")
            && output.stderr.contains("does not export ggml's functions"),
        "{output}"
    );
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn ggmls_cpu_backend_survives_ids_that_name_nothing() {
    let registry = Registry::empty();
    let device = registry.load(Package::LLAMA_1_0.library("libggml-cpu.so")).unwrap().remove(0);
    let report = ggbay_checks::run(&device, Suite::BadInput, "");
    assert!(report.succeeded() && report.passed() >= 15, "{report}");
}
