//! Runs of small ops between a model's products, which a backend may join.

use ggbay_core::DType::{F16, I64, Q8_0};
use ggbay_core::op::{Norm, Rope, RopeMode, Unary};
use ggbay_core::{Op, Result};
use ggbay_runtime::Value;

use crate::case::Cases;
use crate::setup::{Role, Setup};

const EXPERTS: usize = 24;
const USED: usize = 5;

pub(super) fn add(cases: &mut Cases) {
    for tokens in [1, 2, 7] {
        for (gating, is_biased) in [("soft-max", false), ("sigmoid", true)] {
            cases.graph(format!("glue/routing/{gating}/n{tokens}"), move |s| {
                routing(s, tokens, is_biased)
            });
        }
        cases.graph(format!("glue/mixing/n{tokens}"), move |s| mixing(s, tokens));
        cases
            .graph(format!("glue/latent-cache/n{tokens}"), move |s| latent_cache(s, tokens))
            .within(1e-5);
        cases.graph(format!("glue/heads/n{tokens}"), move |s| heads(s, tokens)).within(5e-4);
    }
    cases.graph("glue/long-run", long_run);
}

/// More ops in a row than one kernel can have arguments for.
fn long_run(s: &Setup) -> Result<Value> {
    let input = || s.floats(&[52, 3]);
    (0..75).try_fold(input()?, |x, _| s.add(s.unary(Unary::Neg, x)?, input()?))
}

/// The normalized weights of the experts that each token chooses.
fn routing(s: &Setup, tokens: usize, is_biased: bool) -> Result<Value> {
    let logits = s.floats(&[EXPERTS, tokens])?;
    let odds =
        if is_biased { s.unary(Unary::Sigmoid, logits)? } else { s.soft_max(logits, None, 1.0)? };
    let scores = if is_biased { s.add(odds, s.floats(&[EXPERTS])?)? } else { odds };
    let chosen = s.op(Op::ArgSort { descending: true }, &[Some(scores)])?.slice(0, 0..USED)?;
    let weights =
        s.get_rows(odds.reshape(&[1, EXPERTS, tokens])?, chosen)?.reshape(&[USED, tokens])?;
    let total = s.op(Op::SumRows, &[Some(weights)])?;
    let total = s.op(Op::Clamp { min: 6e-5, max: f32::INFINITY }, &[Some(total)])?;
    s.scale(s.div(weights, total)?, 1.8)
}

/// The weighted sum of the experts' results.
fn mixing(s: &Setup, tokens: usize) -> Result<Value> {
    let weighted = s.mul(s.floats(&[100, USED, tokens])?, s.floats(&[1, USED, tokens])?)?;
    let of = |expert: usize| weighted.slice(1, expert..expert + 1);
    (1..USED).try_fold(of(0)?, |sum, expert| s.add(sum, of(expert)?))
}

/// A key that is normalized in one part and rotated in the other, in its cache.
fn latent_cache(s: &Setup, tokens: usize) -> Result<Value> {
    let key = s.floats(&[96, 1, tokens])?;
    let plain = s.mul(s.norm(Norm::Rms, key.slice(0, 0..64)?, 1e-6)?, s.floats(&[64])?)?;
    let rope = Rope::new(RopeMode::Normal, 32, 1e4);
    let turned = s.rope(rope, key.slice(0, 64..96)?, s.ids(&[tokens], 0..50)?, None)?;
    let rows = s.op(Op::Concat { dim: 0 }, &[Some(plain), Some(turned)])?.reshape(&[96, tokens])?;
    s.set_rows(s.random(Role::Plain, F16, &[96, 9])?, rows, s.distinct_ids(I64, &[tokens], 9)?)
}

/// A product for each head, with the results of each token then put side by side.
fn heads(s: &Setup, tokens: usize) -> Result<Value> {
    let each =
        s.mul_mat(s.random(Role::Weight, Q8_0, &[64, 19, 3])?, s.floats(&[64, tokens, 3])?)?;
    s.op_sized(Op::Copy, &[57, tokens], &[Some(each.permute([0, 2, 1, 3])?)])
}
