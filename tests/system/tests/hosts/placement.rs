//! Options that cut the graph in other places, or change what the cache holds.

use ggbay_testkit::{Family, Package, cdylib};

use crate::{FEW_TYPES, Pair, computed};

/// Placements that leave part of the model on the CPU, tried batched and one token at a time.
fn split_at(placement: &[&str]) {
    let pair = Pair::llama();
    for batch in ["64", "1"] {
        pair.agree(&["-ub", batch], placement);
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn some_layers_stay_on_the_cpu() {
    // The output counts as a layer, so this leaves the first of two behind.
    split_at(&["-ngl", "2"]);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn single_tensors_stay_on_the_cpu() {
    // Each breaks up a group of nodes that would be fused.
    split_at(&[
        "-ngl",
        "99",
        "-ot",
        r"blk\.0\.(attn_k|ffn_up)=CPU,blk\.1\.(attn_norm|ffn_down)=CPU",
    ]);
}

/// Only a GPU offers pinned memory. From 16 tokens on, the experts' results are fetched from there.
#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn experts_stay_on_the_cpu_beside_a_gpu() {
    for package in [Package::LLAMA_9222, Package::LLAMA_1_0] {
        let mut pair = Pair::new(package, Family::MixtureOfExperts, &FEW_TYPES);
        pair.opencl = (pair.opencl)
            .env("OPENCL_LAYERS", cdylib("ggbay-test-layer", "ggbay_test_layer"))
            .env("GGBAY_TEST_CL_PLATFORMS", "gpu")
            .env("GGBAY_OPENCL_KNOBS", "read_ahead=1,upload_threads=2");
        let scored = pair.agree(&["-ub", "16"], &["-ngl", "99", "--cpu-moe"]);
        assert!(scored.output.stderr.contains("OpenCL0_Host"), "{}", scored.output);
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn the_cache_stays_on_the_cpu() {
    split_at(&["-ngl", "99", "--no-kv-offload"]);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn large_batches_are_offloaded_from_host_weights() {
    Pair::llama().agree(&["--no-repack"], &["-ngl", "0"]);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn batches_of_a_few_tokens() {
    let pair = Pair::llama();
    for batch in ["3", "17"] {
        pair.agree(&["-ub", batch], &["-ngl", "99"]);
    }
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_q8_0_cache() {
    Pair::llama().agree_on_device(&["-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0"]);
}

/// Its steps are so coarse that any rounding moves the logits, so `ggbay check` judges the values.
#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn an_iq4_nl_cache_stays_on_the_device() {
    let cache = ["-ngl", "99", "-fa", "on", "-ctk", "iq4_nl", "-ctv", "iq4_nl"];
    let pair = Pair::llama();
    let scored = pair.opencl.score(&cache);
    computed(&scored.output);
    assert_eq!(scored.graph_splits(), 2, "{}", scored.output);
}
