//! What every hot kernel must do on every chip.

use ggbay_compiler::Variant;
use ggbay_core::DType;

use crate::chips::{Chip, Unit};
use crate::compilers::{Compiler, Report};

/// With one wave, a SIMD has nothing to do while that waits.
const FEWEST_WAVES: usize = 2;
/// The vector instructions that RDNA may take for a group of Q4_K from each of two rows.
const MOST_FOR_Q4_K: usize = 130;
/// The dot products among them.
const DOTS_FOR_Q4_K: usize = 16;

/// The best unit that a kernel's work allows.
fn wanted(variant: &Variant) -> Unit {
    let name = variant.to_string();
    let first_type = name.split(' ').nth(1);
    let is_quantized =
        DType::ALL.iter().any(|it| Some(it.name()) == first_type && it.is_quantized());
    match variant.kernel.split_once('_') {
        Some(("product", "vector")) if is_quantized => Unit::Dots,
        Some(("product", _)) if is_quantized => Unit::Matrices,
        Some(("attention", "tiled" | "matrix")) => Unit::Matrices,
        _ => Unit::Floats,
    }
}

pub(crate) fn faults(chip: &Chip, variant: &Variant, report: &Report) -> Vec<String> {
    if matches!(chip.compiler, Compiler::SpirV) {
        return Vec::new();
    }
    let (mix, unit) = (report.hot_loop.unwrap_or_default(), wanted(variant).min(chip.best));
    let is_product = variant.kernel.starts_with("product");
    let is_q4_k_on_rdna = chip.name.starts_with("gfx1")
        && variant.to_string().replace(" q4_K", "") == "product_vector";
    let rules = [
        (report.spilt_bytes > Some(0), "it spills registers".into()),
        (report.private_bytes > Some(0), "it uses private memory".into()),
        (report.waves.is_some_and(|n| n < FEWEST_WAVES), "a SIMD runs one wave at most".into()),
        (unit == Unit::Matrices && mix.matrices == 0, "its loop has no matrix instruction".into()),
        (unit == Unit::Dots && is_product && mix.dots == 0, "its loop has no dot product".into()),
        (
            is_q4_k_on_rdna && mix.vector * DOTS_FOR_Q4_K > MOST_FOR_Q4_K * mix.dots,
            format!("it takes over {MOST_FOR_Q4_K} instructions for {DOTS_FOR_Q4_K} dot products"),
        ),
    ];
    rules.into_iter().filter_map(|(is_broken, fault)| is_broken.then_some(fault)).collect()
}
