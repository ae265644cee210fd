//! Whole blocks of experts, of recurrent layers and of pooling, with their nodes in the order of llama.cpp.

use ggbay_core::DType::{F32, I32, MXFP4, Q4_K, Q6_K, Q8_0};
use ggbay_core::op::{Glu, Norm, Unary};
use ggbay_core::{DType, Layout, Op, Result};
use ggbay_runtime::Value;

use super::weight_types;
use crate::case::Cases;
use crate::setup::{Role, Setup};

const WIDTH: usize = 256;
const EXPERTS: usize = 16;
const USED: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Experts {
    /// Chosen by a soft-max.
    Plain,
    /// Every matrix has biases, and the soft-max comes after the choice.
    Biased,
    /// Chosen by a sigmoid with a bias, beside one that all tokens use.
    Shared,
}

pub(super) fn add(cases: &mut Cases) {
    for tokens in [1, 2, 6, 30, 200] {
        for (name, kind) in
            [("plain", Experts::Plain), ("biased", Experts::Biased), ("shared", Experts::Shared)]
        {
            cases
                .graph(format!("block/experts/{name}/n{tokens}"), move |s| experts(s, kind, tokens))
                .within(1e-3);
        }
    }
    for (tokens, seqs) in [(1, 1), (2, 1), (37, 1), (1, 3), (5, 2)] {
        cases
            .graph(format!("block/delta-net/n{tokens}-seqs{seqs}"), move |s| {
                delta_net(s, tokens, seqs)
            })
            .within(1e-3);
    }
    for (dtype, tokens) in weight_types().flat_map(|dtype| [(dtype, 1), (dtype, 11)]) {
        let name = format!("block/two-products/{dtype}/n{tokens}");
        cases.graph(name, move |s| two_products(s, dtype, tokens)).within(1e-3);
    }
    cases.graph("block/pooling", pooling);
}

/// Each result of the second needs a whole column of the first's, yet a backend may run both in one
/// launch. Those columns are too long for each work-group to stage many.
fn two_products(s: &Setup, dtype: DType, tokens: usize) -> Result<Value> {
    let matrix = |dims| s.random(Role::Weight, dtype, dims);
    let x = s.mul_mat(matrix(&[WIDTH, 5 * WIDTH])?, s.floats(&[WIDTH, tokens])?)?;
    s.mul_mat(matrix(&[5 * WIDTH, 150])?, x)
}

/// Means of short runs, weighted by a soft-max, so that each row of scores becomes one element.
fn pooling(s: &Setup) -> Result<Value> {
    let input = || s.random(Role::Input, F32, &[8, 64, 5]);
    let weighted = s.mul(input()?, s.soft_max(input()?, None, 1.0)?)?;
    let sums = s.op(Op::SumRows, &[Some(weighted)])?;
    s.scale(sums.reshape(&[64, 5])?, 0.5)
}

fn weights(s: &Setup, dtype: DType, dims: &[usize]) -> Result<Value> {
    s.mapped(Role::Weight, dtype, dims, |x| 1.4 * x / (dims[0] as f32).sqrt())
}

fn norm(s: &Setup, x: Value) -> Result<Value> {
    let normed = s.norm(Norm::Rms, x, 1e-5)?;
    s.mul(normed, s.mapped(Role::Weight, F32, &x.shape()[..1], |x| 1.0 + 0.2 * x)?)
}

/// The chosen experts, and their weights as `[1, USED, tokens]`.
fn route(s: &Setup, kind: Experts, x: Value) -> Result<(Value, Value)> {
    let (tokens, bias) = (x.shape()[1], || s.random(Role::Weight, F32, &[EXPERTS]));
    let logits = s.mul_mat(weights(s, F32, &[WIDTH, EXPERTS])?, x)?;
    let odds = match kind {
        Experts::Plain => s.soft_max(logits, None, 1.0)?,
        Experts::Biased => s.add(logits, bias()?)?,
        Experts::Shared => s.unary(Unary::Sigmoid, logits)?,
    };
    let scores = if kind == Experts::Shared { s.add(odds, bias()?)? } else { odds };
    let chosen = s.op(Op::ArgSort { descending: true }, &[Some(scores)])?.slice(0, 0..USED)?;
    let own = s.get_rows(odds.reshape(&[1, EXPERTS, tokens])?, chosen)?.reshape(&[USED, tokens])?;
    let shares = if kind == Experts::Biased {
        s.soft_max(own, None, 1.0)?
    } else {
        let total = s.op(Op::SumRows, &[Some(own)])?;
        s.div(own, s.op(Op::Clamp { min: 6e-5, max: f32::INFINITY }, &[Some(total)])?)?
    };
    Ok((chosen, shares.reshape(&[1, USED, tokens])?))
}

/// A block of experts, and the product that starts the next layer.
fn experts(s: &Setup, kind: Experts, tokens: usize) -> Result<Value> {
    let input = s.random(Role::Input, F32, &[WIDTH, tokens])?;
    let x = norm(s, input)?;
    let (chosen, shares) = route(s, kind, x)?;
    let product = |dtype, x: Value| {
        let dtype = if kind == Experts::Biased { MXFP4 } else { dtype };
        let y = s.mul_mat_id(weights(s, dtype, &[WIDTH, WIDTH, EXPERTS])?, x, chosen)?;
        if kind != Experts::Biased {
            return Ok(y);
        }
        let biases = s.mapped(Role::Weight, F32, &[WIDTH, EXPERTS], |x| 0.3 * x)?;
        s.op(Op::AddId, &[y, biases, chosen].map(Some))
    };
    let unit = match kind {
        Experts::Biased => Glu::SwigluOai { alpha: 1.702, limit: 7.0 },
        _ => Glu::Swiglu,
    };
    let each = x.reshape(&[WIDTH, 1, tokens])?;
    let gated = s.glu(unit, product(Q4_K, each)?, Some(product(Q4_K, each)?))?;
    let weighted = s.mul(product(Q6_K, gated)?, shares)?;
    let [element, row, token, all] = weighted.layout().strides();
    let of = |n: usize| weighted.view([WIDTH, tokens, 1, 1], [element, token, all, all], n * row);
    let mut sum = (1..USED).try_fold(of(0)?, |sum, n| s.add(sum, of(n)?))?;
    let dense = |x| s.mul_mat(weights(s, Q4_K, &[WIDTH, WIDTH])?, x);
    if kind == Experts::Shared {
        sum = s.add(sum, dense(s.glu(unit, dense(x)?, Some(dense(x)?))?)?)?;
    }
    let output = s.add(sum, input)?;
    s.add(dense(norm(s, output)?)?, output)
}

/// A layer of the gated delta rule, whose two states lie in caches.
fn delta_net(s: &Setup, tokens: usize, seqs: usize) -> Result<Value> {
    const D: usize = 32;
    const HEADS: usize = 4;
    const CHANNELS: usize = 2 * D * HEADS;
    // The sequences move to other rows, which some of the others have had.
    let rows: Vec<_> = (0..seqs).map(|seq| (seqs - seq) as f32).collect();
    let rows = s.exactly(Role::Input, I32, &[seqs], &rows)?;
    let x = norm(s, s.random(Role::Input, F32, &[WIDTH, tokens * seqs])?)?;
    let product = |count: usize| s.mul_mat(weights(s, Q8_0, &[WIDTH, count])?, x);
    let keep = |cache: Value, states: Value| {
        s.copy_into(cache.slice(1, 0..seqs)?, states).map(|_| s.also_compare(cache))
    };

    let histories = s.floats(&[3 * CHANNELS, 4])?;
    let history = s.get_rows(histories, rows)?.reshape(&[3, CHANNELS, seqs])?;
    let new = product(CHANNELS)?.reshape(&[CHANNELS, tokens, seqs])?.transpose()?;
    let window = s.op(Op::Concat { dim: 0 }, &[Some(history), Some(new)])?;
    keep(histories, window.slice(0, tokens..tokens + 3)?)?;
    let cache = s.floats(&[D * D * HEADS, 4])?;
    let states = s.get_rows(cache, rows)?.reshape(&[D, D, HEADS, seqs])?;
    let mixed = s.op(Op::SsmConv, &[Some(window), Some(weights(s, F32, &[4, CHANNELS])?)])?;
    let heads = s.unary(Unary::Silu, mixed)?.reshape(&[D, 2 * HEADS, tokens, seqs])?;
    let unit = |first: usize| s.norm(Norm::L2, heads.slice(1, first..first + HEADS / 2)?, 1e-6);
    let (q, k, v) = (unit(0)?, unit(HEADS / 2)?, heads.slice(1, HEADS..2 * HEADS)?);

    let time = s.unary(Unary::Softplus, s.add(product(HEADS)?, weights(s, F32, &[HEADS])?)?)?;
    let gate = s.mul(time, s.mapped(Role::Weight, F32, &[HEADS], |x| -0.3 * x.abs())?)?;
    let beta = s.unary(Unary::Sigmoid, product(HEADS)?)?;
    let each = [1, HEADS, tokens, seqs];
    let srcs = [q, k, v, gate.reshape(&each)?, beta.reshape(&each)?, states];
    let result = Layout::new(F32, &[D * HEADS, (tokens + D) * seqs])?;
    let result = s.apply(Op::GatedDeltaNet { snapshots: 1 }, result, &srcs.map(Some))?;
    keep(cache, result.slice(1, tokens * seqs..(tokens + D) * seqs)?)?;

    let yields = norm(s, result.slice(1, 0..tokens * seqs)?.split_rows(D)?)?;
    let gated = s.mul(yields, s.unary(Unary::Silu, product(D * HEADS)?.split_rows(D)?)?)?;
    s.mul_mat(weights(s, Q8_0, &[D * HEADS, WIDTH])?, gated.reshape(&[D * HEADS, tokens * seqs])?)
}
