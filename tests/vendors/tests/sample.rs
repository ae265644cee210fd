//! The rules hold, and a kernel that breaks one is caught.

use ggbay_testkit::{Output, command, run};

fn vendors(arguments: &[&str]) -> Output {
    run(command(env!("CARGO_BIN_EXE_ggbay-vendors")).args(arguments))
}

#[test]
#[ignore = "needs AMD's and Intel's compilers: run `cargo xtask test`"]
fn the_hot_kernels_keep_the_rules_on_every_chip() {
    let output = vendors(&["--sample", "--kernels", "probe, product, attention"]).success();
    assert!(output.stdout.matches("product_matrix q4_K").count() >= 4, "{output}");
}

#[test]
#[ignore = "needs AMD's and Intel's compilers: run `cargo xtask test`"]
fn a_tile_that_is_too_large_is_at_fault() {
    let knobs = "tiled_integer=0,tiled_first=0";
    let workload = "mul_mat/q4_0/k4096-m4096-n512";
    let output = vendors(&["--chips", "gfx906,xe-lp", "--workloads", workload, "--knobs", knobs]);
    for fault in ["one wave at most", "spills registers", "no dot product"] {
        assert!(output.stdout.contains(fault), "{output}");
    }
    assert!(output.stderr.contains("2 kernels break a rule"), "{output}");
}
