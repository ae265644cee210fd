//! A driver that miscompiles one kernel: results stay right, with one warning.

use std::process::Command;

use ggbay_testkit::Output;
use tempfile::TempDir;

use crate::{FAULTY, calls, cases, fallbacks, layer, passes};

/// Runs cases on a driver that replaces some text in every program.
#[track_caller]
fn miscompiled(cache: &TempDir, filter: &str, fault: [&str; 2]) -> Output {
    miscompile(&mut cases(filter), cache, fault)
}

#[track_caller]
fn miscompile(command: &mut Command, cache: &TempDir, [find, replace]: [&str; 2]) -> Output {
    command.envs(layer()).env("GGBAY_TEST_CL_FIND", find).env("GGBAY_TEST_CL_REPLACE", replace);
    let output = passes(
        command.env("GGBAY_CACHE_DIR", cache.path()).env("GGBAY_PROFILE", "1").env(FAULTY, "1"),
    );
    let warnings = fallbacks(&output);
    assert!(matches!(warnings[..], [warning] if warning.contains("self-check")), "{output}");
    output
}

fn declined(output: &Output) -> bool {
    !output.stdout.contains(" 0 declined")
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_wrong_fused_kernel_gives_way_to_plain_ones() {
    let (cache, fault) = (TempDir::new().unwrap(), ["of##number = ", "of##number = 1.02f * "]);
    for is_warm in [false, true] {
        let output = miscompiled(&cache, "rms_norm/gain-and-bias", fault);
        assert!(calls(&output, "norm") > 0 && calls(&output, "elementwise") > 0, "{output}");
        assert_eq!(output.stderr.contains("compiling"), !is_warm, "{output}");
        assert!(!declined(&output), "{output}");
    }
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn an_op_with_no_right_kernel_goes_to_the_host_and_is_then_declined() {
    let (cache, fault) = (TempDir::new().unwrap(), ["= FORMULA", "= 1.02f * FORMULA"]);
    let first = miscompiled(&cache, "gelu/in-place", fault);
    assert!(!declined(&first) && calls(&first, "elementwise") == 0, "{first}");
    let second = miscompiled(&cache, "gelu/in-place, norm/len1025", fault);
    assert!(second.stdout.contains("declined gelu/in-place"), "{second}");
    assert!(calls(&second, "norm") > 0, "{second}");
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_layer_is_right_with_nodes_on_the_host() {
    let fault = ["#define HAS_SINKS 0", "#error"];
    let output = miscompiled(&TempDir::new().unwrap(), "layer/llama/keep-gate/flash/n1", fault);
    assert!(!declined(&output) && calls(&output, "product_vector") > 0, "{output}");
    assert_eq!(calls(&output, "attention_vector"), 0);
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn weights_are_not_repacked_by_a_wrong_kernel() {
    let fault =
        ["KERNEL pack(", "#define get_global_id(dim) (get_global_id(dim) & ~1)\nKERNEL pack("];
    let output = miscompiled(&TempDir::new().unwrap(), "transfer/q4_0/weight/n1", fault);
    assert!(fallbacks(&output)[0].contains("pack q4_0") && !declined(&output), "{output}");
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn weights_that_overlap_raise_no_alarm() {
    passes(&mut cases("mul_mat/q4_K/weight/whole-and-some-rows"));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn a_wrong_train_gives_way_to_its_cars() {
    let (cache, mut command) = (TempDir::new().unwrap(), cases("block/two-products/q4_0/n1"));
    // Every seat of a car does the work of its first.
    let fault = ["CALL(link, own);", "CALL(link, 0);"];
    let output = miscompile(command.env("GGBAY_OPENCL_KNOBS", "train_stand_in=1"), &cache, fault);
    assert_eq!([calls(&output, "train"), calls(&output, "product_vector")], [0, 2], "{output}");
}
