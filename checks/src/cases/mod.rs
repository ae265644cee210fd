//! The cases, one family a file. To add a family, give it an `add` function and list it below.
//!
//! Keep tensors small and sizes odd. Mark a case quick only if it reaches code that no other quick
//! case does: some devices take a second to compile each kernel.

pub(crate) mod attention;
mod bad_ids;
mod blocks;
mod convolution;
mod copy;
mod elementwise;
mod functions;
mod glue;
mod images;
mod layers;
mod mul_mat;
mod mul_mat_id;
mod norm;
mod random;
mod recurrent;
mod reductions;
mod reshaping;
mod rope;
mod rows;
mod sampled;
mod soft_max;
mod sparse;
mod streams;
mod training;
mod transfers;
mod views;

use ggbay_core::{DType, Op};

use crate::case::Cases;

pub(crate) fn add_all(cases: &mut Cases) {
    transfers::add(cases);
    copy::add(cases);
    rows::add(cases);
    elementwise::add(cases);
    norm::add(cases);
    rope::add(cases);
    soft_max::add(cases);
    mul_mat::add(cases);
    mul_mat_id::add(cases);
    attention::add(cases);
    functions::add(cases);
    reshaping::add(cases);
    reductions::add(cases);
    recurrent::add(cases);
    convolution::add(cases);
    images::add(cases);
    sparse::add(cases);
    streams::add(cases);
    training::add(cases);
    views::add(cases);
    glue::add(cases);
    blocks::add(cases);
    random::add(cases);
    layers::add(cases);
    bad_ids::add(cases);
}

/// Every type that a model's matrices come in.
pub(crate) fn weight_types() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| dtype.is_real())
}

/// The first part of the names of an op's cases.
pub(crate) fn family(op: Op) -> String {
    op.name().to_lowercase()
}

/// Sizes as part of a name, as in `64x3x2`.
pub(crate) fn label(dims: &[usize]) -> String {
    dims.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}
