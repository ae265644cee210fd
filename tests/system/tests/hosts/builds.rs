//! One plugin file in llama.cpp builds of several layouts.

use ggbay_core::DType;
use ggbay_testkit::{Family, Model, Package};

use crate::{FEW_TYPES, Pair};

fn with_and_without_flash_attention(package: Package, family: Family, types: &[DType]) {
    let pair = Pair::new(package, family, types);
    pair.agree_on_device(&["-fa", "on"]);
    pair.agree_on_device(&["-fa", "off"]);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn layout_b_with_padded_masks_7126() {
    with_and_without_flash_attention(Package::LLAMA_7126, Family::Llama, &FEW_TYPES);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn layout_b_7700() {
    with_and_without_flash_attention(Package::LLAMA_7700, Family::Llama, &FEW_TYPES);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn layout_b_with_the_compute_flag_8646() {
    with_and_without_flash_attention(Package::LLAMA_8646, Family::Llama, &FEW_TYPES);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn layout_c_9222_with_every_common_type() {
    with_and_without_flash_attention(Package::LLAMA_9222, Family::Llama, &Model::COMMON_TYPES);
}

#[test]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn layout_e_1_0_with_rope_factors() {
    with_and_without_flash_attention(Package::LLAMA_1_0, Family::Llama31, &FEW_TYPES);
}
