//! The portable kernels under Oclgrind, which reports data races and accesses outside a buffer.

use std::process::Command;

use crate::{FAULTY, cases, layer, passes};

/// Kernels that share local memory, or pass data through scratch memory. It simulates them slowly.
const SAMPLE: &str = "norm/len1025, rope/neox/offset, soft_max/alibi-sinks, argmax/len67, \
    top_k/k6/len1025, cumsum/f32/67x5x3x2, ssm_scan/odd/n1-seqs1, gated_delta_net/d20/n5, \
    rwkv_wkv6 20x2x6, rwkv_wkv7 20x2x6, lightning_indexer/odd/f32/20x3, top_k_mask/out-of-range, \
    out_prod/transposed-second, repeat_back/plain/to-1x1x1x1, get_rows_back/plain/to-131x5 f32, \
    mul_mat/q4_K/weight/k768-m37-n2, mul_mat/q8_0/weight/k768-m37-n17, \
    conv_2d/uneven/f16/3x3x5x7, conv_transpose_2d/one-column, pool_2d_back/max, \
    flash_attn/f16/1-heads-on-1/d64-kv113-n1, flash_attn/f16/1-heads-on-1/d64-kv113-n35";

/// What Oclgrind has to say about a process.
fn complaints(command: &mut Command) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    command.env("OCL_ICD_VENDORS", "/usr/lib/oclgrind/liboclgrind-rt-icd.so");
    command.env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_LOG", log.path());
    // It misreads the narrow integers that the optimizer makes, and the hints that inlining leaves.
    command.env("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable -Dalways_inline=unused");
    command
        .env("GGBAY_OPENCL_SELF_CHECK", "off")
        .envs(layer())
        .env("GGBAY_TEST_CL_PLATFORMS", "gpu");
    let cache = tempfile::tempdir().unwrap();
    passes(command.env("GGBAY_CACHE_DIR", cache.path()));
    std::fs::read_to_string(log).unwrap()
}

#[test]
#[ignore = "needs Oclgrind: run `cargo xtask test`"]
fn it_finds_no_fault() {
    assert_eq!(complaints(&mut cases(SAMPLE)), "");
}

#[test]
#[ignore = "needs Oclgrind: run `cargo xtask test`"]
fn it_finds_a_barrier_that_fences_nothing() {
    let mut command = cases("sum_rows/f32/8x5x3x2");
    command
        .env("GGBAY_TEST_CL_FIND", "CLK_LOCAL_MEM_FENCE")
        .env("GGBAY_TEST_CL_REPLACE", "CLK_GLOBAL_MEM_FENCE");
    assert!(complaints(command.env(FAULTY, "1")).contains("data race"));
}
