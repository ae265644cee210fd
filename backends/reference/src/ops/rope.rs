use std::f32::consts::TAU;

use ggbay_core::op::{Rope, RopeMode};
use ggbay_core::{Op, Signature};

use super::product::matrices;
use super::{Kernel, kernel};
use crate::view::{Output, Sources, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    let (rope, direction) = match *signature.op() {
        Op::Rope(rope) => (rope, 1.0),
        Op::RopeBack(rope) => (rope, -1.0),
        _ => return None,
    };
    let axis: Axis = match rope.mode {
        RopeMode::Normal | RopeMode::Neox => |_, _| 0,
        RopeMode::Multi | RopeMode::Vision => {
            |slot, sizes| starts(sizes).partition_point(|&start| start <= slot) - 1
        }
        RopeMode::Interleaved => {
            |slot, sizes| if slot < 3 * sizes[slot % 3] { slot % 3 } else { 3 }
        }
        _ => return None,
    };
    kernel(move |out, srcs| rotate(out, srcs, &rope, axis, direction))
}

/// Which of a token's positions turns a pair, given its place in the sections and their sizes.
type Axis = fn(usize, [usize; 4]) -> usize;

fn starts(sizes: [usize; 4]) -> [usize; 4] {
    std::array::from_fn(|axis| sizes[..axis].iter().sum())
}

fn rotate(out: &mut Output<'_>, srcs: &Sources<'_>, rope: &Rope, axis: Axis, direction: f32) {
    let (x, [_, heads, tokens, _]) = (&srcs[0], out.shape());
    let positions: Vec<_> = rows(srcs[1].shape()).flat_map(|at| srcs[1].integers(at)).collect();
    let rates = rates(rope, axis, srcs.get(2).map(View::values).as_deref());
    let yarn_gain = if rope.ext_factor == 0.0 { 1.0 } else { 1.0 - 0.1 * rope.freq_scale.ln() };
    let gain = rope.attn_factor * yarn_gain;
    let (step, gap) = if rope.mode == RopeMode::Normal { (2, 1) } else { (1, rates.len()) };
    for (token, i3) in matrices(out.shape()) {
        let turn = |&(axis, rate): &(usize, f64)| {
            let (sin, cos) = (positions[axis * tokens + token] as f64 * rate).sin_cos();
            (sin as f32 * gain * direction, cos as f32 * gain)
        };
        let turns: Vec<_> = rates.iter().map(turn).collect();
        for at in (0..heads).map(|head| [head, token, i3]) {
            let mut row = x.row(at);
            for (pair, (sin, cos)) in turns.iter().enumerate() {
                let first = rope.offset as usize + pair * step;
                let (a, b) = (row[first], row[first + gap]);
                (row[first], row[first + gap]) = (a * cos - b * sin, a * sin + b * cos);
            }
            out.set_row(at, &row);
        }
    }
}

/// For each pair: which of a token's positions turns it, and by what angle per unit.
fn rates(rope: &Rope, axis: Axis, factors: Option<&[f32]>) -> Vec<(usize, f64)> {
    let (vision, dims) = (rope.mode == RopeMode::Vision, rope.dims as usize);
    let sizes = rope.sections.map(|size| size as usize);
    let ratio = f64::from(rope.freq_base.powf(-2.0 / dims as f32));
    let mut restarts = [0; 4];
    let rate = |pair: usize| {
        let slot = pair % sizes.iter().sum::<usize>().max(1);
        let axis = axis(slot, sizes);
        if let Some(begun) = starts(sizes).iter().position(|&start| vision && start == slot) {
            restarts[begun] = pair;
        }
        let factor = interpolation(rope, pair) / factors.map_or(1.0, |factors| factors[pair]);
        (axis, ratio.powf((pair - restarts[axis]) as f64) * f64::from(factor))
    };
    (0..if vision { dims } else { dims / 2 }).map(rate).collect()
}

/// YaRN's factor on a pair's angle: 1 for fast pairs, `freq_scale` for slow ones, a ramp between.
fn interpolation(rope: &Rope, pair: usize) -> f32 {
    if rope.ext_factor == 0.0 {
        return rope.freq_scale;
    }
    let (dims, context) = (rope.dims as f32, rope.original_context as f32);
    let pair_with =
        |turns: f32| dims * (context / (turns * TAU)).ln() / (2.0 * rope.freq_base.ln());
    let (fast, slow) = (pair_with(rope.beta_fast), pair_with(rope.beta_slow));
    let (fast, slow) = if rope.exact_ramp { (fast, slow) } else { (fast.floor(), slow.ceil()) };
    let (fast, slow) = (fast.max(0.0), slow.min(dims - 1.0));
    let ramp = ((pair as f32 - fast) / (slow - fast).max(0.001)).clamp(0.0, 1.0);
    let extrapolated = (1.0 - ramp) * rope.ext_factor;
    rope.freq_scale * (1.0 - extrapolated) + extrapolated
}
