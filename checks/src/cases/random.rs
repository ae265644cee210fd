//! Seeded random graphs of the ops that backends fuse, in memory that is reused as hosts reuse it.

use ggbay_core::DType::{F16, F32, I64, Q8_0};
use ggbay_core::op::{Glu, Norm, Rope, RopeMode, Unary};
use ggbay_core::{Op, Result};
use ggbay_runtime::Value;

use crate::case::Cases;
use crate::setup::{Role, Setup};

const GRAPHS: usize = 120;
const OPS: usize = 14;
const WIDTH: usize = 192;
const HEAD: usize = 32;

pub(super) fn add(cases: &mut Cases) {
    for seed in 0..GRAPHS {
        let tokens = [1, 2, 5, 1, 12, 3, 40, 70][seed % 8];
        cases.graph(format!("random/{seed:03}/n{tokens}"), move |s| graph(s, tokens)).within(2e-3);
    }
}

/// Every value is `[WIDTH, tokens]`, and most are read once, soon. One that nobody reads is compared.
fn graph(s: &Setup, tokens: usize) -> Result<Value> {
    let mut values = vec![(s.random(Role::Input, F32, &[WIDTH, tokens])?, false)];
    let positions = s.ids(&[tokens], 0..90)?;
    for _ in 0..OPS {
        let mut operand = |reach: usize| {
            let index = values.len() - 1 - s.pick(0..reach).min(values.len() - 1);
            values[index].1 = true;
            values[index].0
        };
        let x = operand(1 + s.pick(0..4) / 3);
        let value = match s.pick(0..3) {
            0 => binary(s, x, operand(5))?,
            _ => unary(s, x, positions)?,
        };
        values.push((value.reshape(&[WIDTH, tokens])?, false));
    }
    let unread = values.iter().filter(|(_, is_read)| !is_read || s.pick(0..12) == 0);
    unread.for_each(|&(value, _)| s.also_compare(value));
    Ok(values[OPS].0)
}

fn product(s: &Setup, rows: usize, x: Value) -> Result<Value> {
    let (dtype, length) = ([Q8_0, Q8_0, F16, F32][s.pick(0..4)], x.shape()[0]);
    s.mul_mat(s.mapped(Role::Weight, dtype, &[length, rows], |w| w / (length as f32).sqrt())?, x)
}

fn gain(s: &Setup, length: usize) -> Result<Value> {
    s.mapped(Role::Weight, F32, &[length], |x| 1.0 + 0.2 * x)
}

fn dense(s: &Setup, x: Value) -> Result<Value> {
    s.op_sized(Op::Copy, &x.shape(), &[Some(x)])
}

fn unary(s: &Setup, x: Value, positions: Value) -> Result<Value> {
    let (tokens, heads) = (x.shape()[1], x.split_rows(HEAD)?);
    let rope = |mode, dims| s.rope(Rope::new(mode, dims, 1e4), heads, positions, None);
    match s.pick(0..16) {
        0 => s.unary([Unary::Silu, Unary::Tanh, Unary::Neg][s.pick(0..3)], x),
        1 => s.scale(x, 0.75),
        2 => s.mul(s.norm(Norm::Rms, x, 1e-5)?, gain(s, WIDTH)?),
        3 => s.add(s.norm(Norm::Layer, x, 1e-5)?, gain(s, WIDTH)?),
        4 => s.mul(s.norm(Norm::Rms, heads, 1e-5)?, gain(s, HEAD)?),
        5 => rope(RopeMode::Normal, [32, 8][s.pick(0..2)]),
        6 => rope(RopeMode::Neox, [32, 16, 12][s.pick(0..3)]),
        7 => s.scale(s.soft_max(heads, None, 0.5)?, 16.0),
        8 => dense(s, heads.permute([1, 0, 2, 3])?),
        9 => s.get_rows(x, s.ids(&[tokens], 0..tokens)?),
        10 => {
            let eights = x.reshape(&[8, WIDTH / 8, tokens])?;
            s.sub(eights, s.op(Op::Mean, &[Some(eights)])?)
        }
        11 => {
            let ids = s.distinct_ids(I64, &[tokens], tokens + 2)?;
            let cache = s.set_rows(s.random(Role::Plain, F16, &[WIDTH, tokens + 2])?, x, ids)?;
            s.cast(cache.slice(1, 1..tokens + 1)?, F32)
        }
        12 => s.glu(Glu::Swiglu, product(s, WIDTH, x)?, Some(product(s, WIDTH, x)?)),
        13 => s.glu(Glu::Geglu, product(s, 2 * WIDTH, x)?, None),
        _ => product(s, WIDTH, x),
    }
}

fn binary(s: &Setup, a: Value, b: Value) -> Result<Value> {
    match s.pick(0..6) {
        0 => s.mul(s.unary(Unary::Sigmoid, a)?, b),
        1 => {
            let split = [64, 96, 7][s.pick(0..3)];
            let halves = [a.slice(0, WIDTH - split..WIDTH)?, b.slice(0, 0..WIDTH - split)?];
            s.op(Op::Concat { dim: 0 }, &halves.map(Some))
        }
        // A state that is read, and then replaced.
        2 => {
            let state = s.floats(&a.shape())?;
            let sum = s.add(s.scale(state, 0.5)?, a)?;
            s.add(sum, s.copy_into(state, b)?)
        }
        3 => s.add(product(s, WIDTH, a)?, b),
        _ => s.add(a, b),
    }
}
