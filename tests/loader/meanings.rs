//! The reference against ggml's CPU backend, on the ops that the quick cases leave out.

use ggbay_testkit::{Package, command};

use crate::sandbox::check;

/// Each is a part of the names of some cases.
const OPS: &str = "conv_2d/, conv_2d_dw, conv_3d, conv_transpose_1d, conv_transpose_2d, im2col_3d, \
    im2col_back, col2im, pool_1d, pool_2d_back, timestep, win_part, win_unpart, get_rel_pos, \
    add_rel_pos, lightning, top_k_mask, hc_comb, hc_pre, hc_post, wkv6, wkv7, gated_linear, \
    out_prod, count_equal, silu_back, sigmoid_back, rms_norm_back, soft_max_back, repeat_back, \
    get_rows_back, rope_back, entropy_loss/, entropy_loss_back, sgd, adamw, swiglu_clamp/split, \
    exact-ramp, flash_attn_rows, f16/id-1, add_id/id-1";

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn ggml_computes_its_rarer_ops_as_the_reference_does() {
    let mut ggbay = command(env!("CARGO_BIN_EXE_ggbay"));
    ggbay.env("GGML_BACKEND_PATH", Package::LLAMA_1_0.library("libggml-cpu.so"));
    let passed = check(&mut ggbay, "CPU-ggml", &["--filter", OPS]);
    for op in OPS.split(", ") {
        assert!(passed.iter().any(|name| name.contains(op)), "no case of {op} passed");
    }
}
