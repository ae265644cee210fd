//! Samples of the checks under other settings and limits. Each kernel costs a compilation.

use crate::{calls, cases, layer, passes};

/// Kernels whose threads work together.
const TEAMWORK: &str = "norm/len1025, soft_max/alibi-sinks, mul_mat/q4_0/weight/k768-m37-n3, \
    mul_mat/f16/weight/k768-m37-n131, flash_attn/q8_0/head/d128-kv113-n1, argsort/descending, \
    gated_delta_net/d128/n19-seqs2-snapshots1";

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn bad_ids_leave_other_memory_alone() {
    let sample = "bad-ids/get_rows/q4_K, bad-ids/mul_mat_id/q8_0, bad-ids/set_rows, \
        bad-ids/add_id, bad-ids/ssm_scan";
    // Its verdicts need ids that are all different, which these cases have no room for.
    passes(cases(sample).env("GGBAY_OPENCL_SELF_CHECK", "off"));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn a_layer_is_right_without_fusion() {
    let gated_units = |fusion| {
        let mut layer = cases("layer/llama/q4_k_m/flash/n1");
        let output = passes(layer.env("GGBAY_OPENCL_FUSION", fusion).env("GGBAY_PROFILE", "1"));
        calls(&output, "elementwise")
    };
    assert!(gated_units("off") > gated_units("on"));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn fused_blocks_and_random_graphs_are_right() {
    passes(&mut cases(
        "block/experts/shared/n1, block/experts/biased/n6, block/delta-net/n37, block/pooling, random/000, \
         random/002, random/006",
    ));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn products_are_right_on_8_bit_columns() {
    let types = ["q4_1", "q8_0", "q2_K", "q4_K", "q6_K", "iq4_xs"];
    let sample = types.map(|dtype| format!("mul_mat/{dtype}/weight/k768-m37-n2")).join(",");
    // Several threads share the staging of a column as short as this.
    let sample = sample + ",mul_mat/q4_K/weight/k256-m3-n1";
    passes(cases(&sample).env("GGBAY_OPENCL_KNOBS", "vector_integer=1"));
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn work_groups_of_32_are_enough() {
    passes(cases(TEAMWORK).env("POCL_MAX_WORK_GROUP_SIZE", "32"));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn the_shapes_chosen_for_a_gpu_are_right() {
    passes(cases(TEAMWORK).envs(layer()).env("GGBAY_TEST_CL_PLATFORMS", "gpu"));
}

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn small_ops_are_right_in_chains() {
    let mut glue = cases("glue n2");
    let output = passes(glue.env("GGBAY_OPENCL_KNOBS", "chain_turns=32").env("GGBAY_PROFILE", "1"));
    // Each kind of routing is one chain. The mixing and the latent key are one expression each.
    assert_eq!([calls(&output, "chain"), calls(&output, "glue")], [2, 2], "{output}");
    assert_eq!(calls(&output, "sort_runs") + calls(&output, "rope"), 0, "{output}");
}

#[test]
#[ignore = "needs PoCL: run `cargo xtask test`"]
fn products_are_right_in_trains() {
    let mut blocks = cases("block/experts/plain/n1, block/two-products/q4_0/n1");
    let output = passes(
        blocks
            .env("GGBAY_OPENCL_KNOBS", "train_stand_in=1,chain_turns=2")
            .env("GGBAY_PROFILE", "1"),
    );
    // PoCL's limit on parameters makes two of the experts' block.
    assert_eq!([calls(&output, "train"), calls(&output, "product_vector")], [3, 0], "{output}");
}
