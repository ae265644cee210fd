//! Each op on views whose offsets are not multiples of any device's alignment.
//!
//! The result is such a view too, within a larger tensor that is compared whole, so a write outside
//! the result shows.

use ggbay_core::DType::{self, F16, F32, I32, I64, Q4_0, Q4_K, Q6_K, Q8_0};
use ggbay_core::op::{Attention, Binary, Glu, Norm, Rope, RopeMode, Unary};
use ggbay_core::{Layout, Op, Result};
use ggbay_runtime::Value;

use super::family;
use crate::case::Cases;
use crate::setup::{Role, Setup};

/// A type and sizes. Integers are ids below 5.
type Operand = (DType, Vec<usize>);

/// A view that starts one block into its tensor, with `gap` blocks between its rows.
/// Returns the view and the tensor.
fn shifted(s: &Setup, (dtype, dims): &Operand, gap: usize) -> Result<(Value, Value)> {
    let (dtype, block) = (*dtype, dtype.block_len());
    let is_id = matches!(dtype, I32 | I64);
    let mut padded = dims.clone();
    padded[0] += if is_id { 0 } else { gap * block };
    let padded = Layout::new(dtype, &padded)?;
    let len = padded.len() + 3 * block;
    let whole = if is_id {
        s.exactly(Role::Plain, dtype, &[len], &[4.0, 2.0, 0.0, 3.0, 1.0])?
    } else {
        s.random(Role::Plain, dtype, &[len])?
    };
    let shape = Layout::new(dtype, dims)?.shape();
    Ok((whole.view(shape, padded.strides(), dtype.block_bytes())?, whole))
}

pub(super) fn add(cases: &mut Cases) {
    for (variant, op, result, srcs) in ops() {
        for (spacing, gap) in [("dense", 0), ("gaps", 1)] {
            let (result, srcs) = (result.clone(), srcs.clone());
            let name = format!("views/{}/{variant}/{spacing}", family(op));
            let quick = gap == 1 && matches!(op, Op::Binary(_) | Op::Norm { .. } | Op::Rope(_));
            cases
                .graph(name, move |s| {
                    let srcs = srcs.iter().map(|src| Ok(Some(shifted(s, src, gap)?.0)));
                    let srcs = srcs.collect::<Result<Vec<_>>>()?;
                    let (target, whole) = shifted(s, &result, 0)?;
                    s.apply_into(op, target, &srcs)?;
                    Ok(whole)
                })
                .quick_if(quick);
        }
    }
}

/// Each op with a name, its result and its sources.
fn ops() -> Vec<(String, Op, Operand, Vec<Operand>)> {
    let floats = |dims: &[usize]| (F32, dims.to_vec());
    let rows = || floats(&[68, 3, 2]);
    let heads = || floats(&[64, 3, 2]);
    let rope = Op::Rope(Rope::new(RopeMode::Normal, 64, 10_000.0));
    let mut ops = Vec::new();
    let mut add = |variant: &str, op, result, srcs| ops.push((variant.into(), op, result, srcs));

    add("f32", Op::Copy, rows(), vec![rows()]);
    add("f32-to-f16", Op::Copy, (F16, vec![68, 3, 2]), vec![rows()]);
    add("f32", Op::Binary(Binary::Add), rows(), vec![rows(), floats(&[68, 3])]);
    add("f32", Op::Unary(Unary::Silu), rows(), vec![rows()]);
    add("f32", Op::Scale { scale: 2.0, bias: 1.0 }, rows(), vec![rows()]);
    add("f32", Op::Glu { kind: Glu::Swiglu, swapped: false }, rows(), vec![rows(), rows()]);
    add("f32", Op::Norm { kind: Norm::Rms, eps: 1e-5 }, rows(), vec![rows()]);
    add("f32", Op::SoftMax { scale: 1.0, max_bias: 0.0 }, rows(), vec![rows(), floats(&[68, 3])]);
    add("f32", rope, heads(), vec![heads(), (I32, vec![2])]);
    for op in [Op::RmsNormBack { eps: 1e-5 }, Op::SoftMaxBack { scale: 0.5 }] {
        add("f32", op, rows(), vec![rows(), rows()]);
    }
    add("f32", Op::GetRowsBack, floats(&[68, 5]), vec![floats(&[68, 7]), (I32, vec![7])]);
    add("f32", Op::OutProd, floats(&[68, 5, 2]), vec![rows(), floats(&[5, 3, 2])]);
    add("f32", Op::HyperPost, rows(), vec![floats(&[68, 2]), rows(), floats(&[3, 2])]);
    let by_token = vec![floats(&[8, 3, 2]); 4].into_iter().chain([floats(&[192, 2])]);
    add("f32", Op::GatedLinearAttention { scale: 1.0 }, floats(&[24, 18]), by_token.collect());
    let srcs = vec![rows(), (F16, vec![68, 1, 7]), floats(&[3, 2]), (F16, vec![7, 2])];
    add("f16", Op::LightningIndexer, floats(&[7, 2]), srcs);
    for dtype in [F32, F16, Q4_0, Q8_0, Q4_K, Q6_K] {
        let (name, table) = (dtype.name(), (dtype, vec![256, 5]));
        add(name, Op::GetRows, floats(&[256, 3]), vec![table.clone(), (I32, vec![3])]);
        for n in [1, 3, 37] {
            let (op, srcs) =
                (Op::MulMat { precise: false }, vec![table.clone(), floats(&[256, n])]);
            add(&format!("{name}-n{n}"), op, floats(&[5, n]), srcs);
        }
        let srcs = vec![(dtype, vec![256, 7, 5]), floats(&[256, 1, 3]), (I32, vec![2, 3])];
        add(name, Op::MulMatId, floats(&[7, 2, 3]), srcs);
    }
    for dtype in [F16, Q8_0] {
        let name = dtype.name();
        add(name, Op::SetRows, (dtype, vec![64, 5]), vec![floats(&[64, 3]), (I64, vec![3])]);
        for n in [1, 35] {
            let cache = (dtype, vec![64, 45, 1]);
            let srcs = vec![floats(&[64, n, 2]), cache.clone(), cache, (F16, vec![45, n])];
            let op = Op::FlashAttention(Attention::new(0.25));
            add(&format!("{name}-n{n}"), op, floats(&[64, 2, n]), srcs);
        }
    }
    ops
}
