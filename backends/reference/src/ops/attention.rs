use ggbay_core::op::{Attention, alibi_slope};
use ggbay_core::{Op, Result, Signature};

use super::product::{add_scaled, dot, matrices};
use super::{Kernel, fallible, kernel};
use crate::view::{At, Output, Sources, View};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::SoftMax { scale, max_bias } => {
            kernel(move |out, srcs| soft_max(out, srcs, scale, max_bias))
        }
        Op::FlashAttention(params) | Op::IndexedAttention(params) => {
            fallible(move |out, srcs| attend(out, srcs, &params))
        }
        Op::LightningIndexer => kernel(index),
        Op::TopKMask => kernel(keep_picked),
        _ => None,
    }
}

/// Unused cells of a cache hold anything, so a hidden score must not count.
fn masked(score: f32, bias: f32, slope: f32) -> f32 {
    if bias == f32::NEG_INFINITY { bias } else { score + slope * bias }
}

/// What turns a row of scores into weights.
struct Weighing<'a> {
    mask: Option<&'a View<'a>>,
    sinks: Option<Vec<f32>>,
    heads: usize,
    max_bias: f32,
}

impl<'a> Weighing<'a> {
    /// The mask is source `first`, and the sinks follow it.
    fn new(srcs: &'a Sources<'a>, first: usize, max_bias: f32) -> Self {
        let sinks = srcs.get(first + 1).map(View::values);
        Self { mask: srcs.get(first), sinks, heads: srcs[0].shape()[2], max_bias }
    }

    fn weights(&self, at: At, mut scores: Vec<f32>) -> Vec<f32> {
        if let Some(mask) = self.mask {
            let slope = alibi_slope(self.max_bias, at[1], self.heads);
            for (score, bias) in scores.iter_mut().zip(mask.tiled_row(at)) {
                *score = masked(*score, bias, slope);
            }
        }
        let sink = self.sinks.as_ref().map_or(f32::NEG_INFINITY, |sinks| sinks[at[1]]);
        let top = scores.iter().copied().fold(sink, f32::max);
        let power = |x: f32| if x == f32::NEG_INFINITY { 0.0 } else { f64::from(x - top).exp() };
        let powers: Vec<_> = scores.into_iter().map(power).collect();
        let total = powers.iter().sum::<f64>() + power(sink);
        powers.iter().map(|&x| if x == 0.0 { 0.0 } else { (x / total) as f32 }).collect()
    }
}

fn soft_max(out: &mut Output<'_>, srcs: &Sources<'_>, scale: f32, max_bias: f32) {
    let weighing = Weighing::new(srcs, 1, max_bias);
    out.fill(|at| weighing.weights(at, srcs[0].row(at).iter().map(|x| x * scale).collect()));
}

fn attend(out: &mut Output<'_>, srcs: &Sources<'_>, params: &Attention) -> Result<()> {
    let (q, weighing) = (&srcs[0], Weighing::new(srcs, 3, params.max_bias));
    let (cap, cells) = (params.softcap, srcs[1].shape()[1]);
    let capped = |score: f32| if cap == 0.0 { score } else { cap * (score / cap).tanh() };
    for (head, i3) in matrices(q.shape()) {
        let listed = match srcs.get(5) {
            Some(rows) => rows.some_ids([i3, 0, 0], cells, |row| row < 0)?,
            None => (0..cells).map(Some).collect(),
        };
        let [keys, values] = [&srcs[1], &srcs[2]].map(|cache| {
            let [i2, i3] = cache.shared(q.shape(), head, i3);
            listed.iter().map(|cell| cell.map(|i1| cache.row([i1, i2, i3]))).collect::<Vec<_>>()
        });
        for (token, query) in q.matrix(head, i3).iter().enumerate() {
            let score = |key: &Option<Vec<f32>>| {
                key.as_ref().map_or(f32::NEG_INFINITY, |key| capped(dot(key, query) * params.scale))
            };
            let weights = weighing.weights([token, head, i3], keys.iter().map(score).collect());
            let mut mixed = vec![0.0; out.shape()[0]];
            for (value, weight) in values.iter().zip(weights).filter(|(_, w)| *w != 0.0) {
                add_scaled(&mut mixed, value.as_deref().unwrap_or_default(), weight);
            }
            out.set_row([head, token, i3], &mixed);
        }
    }
    Ok(())
}

fn index(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let [q, k, weights, mask] = std::array::from_fn(|index| &srcs[index]);
    let [kv, queries, _, seqs] = out.shape();
    for seq in 0..seqs {
        let keys: Vec<_> = (0..kv).map(|key| k.row([0, key, seq])).collect();
        for at @ [query, ..] in (0..queries).map(|query| [query, 0, seq]) {
            let mut scores = vec![0.0; kv];
            for (head, weight) in q.matrix(query, seq).iter().zip(weights.row(at)) {
                let matches: Vec<_> = keys.iter().map(|key| dot(head, key).max(0.0)).collect();
                add_scaled(&mut scores, &matches, weight);
            }
            for (score, bias) in scores.iter_mut().zip(mask.tiled_row(at)) {
                *score = masked(*score, bias, 1.0);
            }
            out.set_row(at, &scores);
        }
    }
}

fn keep_picked(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let ([scores, blocks, extra], cells) = ([2, 3, 4].map(|index| srcs.get(index)), out.shape()[0]);
    let candidates = blocks.map(|b| b.shape()[1]).or(scores.map(|s| s.shape()[0])).unwrap_or(cells);
    let below = |ids: Vec<i64>, limit: usize| {
        ids.into_iter().filter_map(move |id| usize::try_from(id).ok().filter(|&id| id < limit))
    };
    out.fill(|at| {
        let scores = scores.map(|scores| scores.row(at));
        let live = |&pick: &usize| scores.as_ref().is_none_or(|s| s[pick] > f32::NEG_INFINITY);
        let members =
            |pick| blocks.map_or(vec![pick as i64], |blocks| blocks.integers([pick, 0, 0]));
        let picked = below(srcs[1].integers(at), candidates).filter(live).flat_map(members);
        let kept = picked.chain(extra.into_iter().flat_map(|extra| extra.integers(at))).collect();
        let (mask, mut row) = (srcs[0].tiled_row(at), vec![f32::NEG_INFINITY; cells]);
        below(kept, cells).for_each(|cell| row[cell] = mask[cell]);
        row
    });
}
