//! Ops that carry a state from token to token.

use ggbay_core::{Op, Result, Signature};

use super::elementwise::softplus;
use super::product::{add_scaled, dot};
use super::{Kernel, fallible, kernel};
use crate::view::{At, Output, Sources, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::SsmConv => kernel(|out, srcs| conv(out, &srcs[0], &srcs[1])),
        Op::SsmScan { snapshots } => fallible(move |out, srcs| scan(out, srcs, snapshots as usize)),
        Op::GatedDeltaNet { snapshots } => {
            kernel(move |out, srcs| delta_net(out, srcs, snapshots as usize))
        }
        Op::Rwkv6 => kernel(rwkv6),
        Op::GatedLinearAttention { scale } => kernel(move |out, srcs| gated(out, srcs, scale)),
        Op::Rwkv7 => kernel(rwkv7),
        _ => None,
    }
}

fn conv(out: &mut Output<'_>, x: &View<'_>, kernel: &View<'_>) {
    let ([channels, tokens, seqs, _], kernels) = (out.shape(), kernel.matrix(0, 0));
    for seq in 0..seqs {
        let history = x.matrix(seq, 0);
        for token in 0..tokens {
            let filtered = |c: usize| dot(&history[c][token..][..kernels[c].len()], &kernels[c]);
            out.set_row([token, seq, 0], &(0..channels).map(filtered).collect::<Vec<_>>());
        }
    }
}

/// Takes one head of one sequence through its tokens, and stores its yields and snapshots.
///
/// `shape` is that of the yields. `step` gets the token and the state, a row for each yield.
fn advance(
    out: &mut Output<'_>,
    shape @ [width, heads, tokens, seqs]: [usize; 4],
    [head, seq]: [usize; 2],
    snapshots: usize,
    mut state: Vec<Vec<f32>>,
    step: impl Fn(usize, &mut [Vec<f32>]) -> Vec<f32>,
) {
    for token in 0..tokens {
        out.set_run(((seq * tokens + token) * heads + head) * width, &step(token, &mut state));
        let age = tokens - 1 - token;
        if age < snapshots {
            let (yields, flat) = (shape.iter().product::<usize>(), state.concat());
            out.set_run(yields + ((age * seqs + seq) * heads + head) * flat.len(), &flat);
        }
    }
}

fn scan(out: &mut Output<'_>, srcs: &Sources<'_>, snapshots: usize) -> Result<()> {
    let [states, x, dt, a, b, c, ids] = std::array::from_fn(|index| &srcs[index]);
    let shape @ [_, heads, _, seqs] = x.shape();
    let slots = ids.ids([0; 3], states.shape()[3])?;
    for [head, seq, _] in rows([1, heads, seqs, 1]) {
        let (group, decay) = (head / (heads / b.shape()[1]), a.row([head, 0, 0]));
        let start = states.matrix(head, slots[seq]);
        advance(out, shape, [head, seq], snapshots, start, |token, state| {
            let time = softplus(dt.row([token, seq, 0])[head]);
            let kept: Vec<_> = decay.iter().map(|a| (a * time).exp()).collect();
            let [b, c] = [b, c].map(|src| src.row([group, token, seq]));
            let update = |(row, x): (&mut Vec<f32>, f32)| {
                multiply(row, &kept);
                add_scaled(row, &b, x * time);
                dot(row, &c)
            };
            state.iter_mut().zip(x.row([head, token, seq])).map(update).collect()
        });
    }
    Ok(())
}

fn delta_net(out: &mut Output<'_>, srcs: &Sources<'_>, snapshots: usize) {
    let [q, k, v, gate, beta, states] = std::array::from_fn(|index| &srcs[index]);
    let shape @ [width, heads, _, seqs] = v.shape();
    for [head, seq, _] in rows([1, heads, seqs, 1]) {
        advance(out, shape, [head, seq], snapshots, states.matrix(head, seq), |token, state| {
            let at = [head, token, seq];
            let [q, k] = [q, k].map(|x| x.tiled_row([head, token, seq / (seqs / x.shape()[3])]));
            let kept: Vec<_> = gate.row(at).into_iter().map(f32::exp).collect();
            let beta = beta.row(at)[0];
            let update = |(row, v): (&mut Vec<f32>, f32)| {
                multiply(row, &kept);
                let miss = v - dot(row, &k);
                add_scaled(row, &k, miss * beta);
                dot(row, &q) / (width as f32).sqrt()
            };
            state.iter_mut().zip(v.row(at)).map(update).collect()
        });
    }
}

/// Linear attention, from these states. `step` gets where a head's token lies in the sources.
fn linear(
    out: &mut Output<'_>,
    [d, heads, all_tokens, _]: [usize; 4],
    states: &View<'_>,
    step: impl Fn(At, &mut [Vec<f32>]) -> Vec<f32>,
) {
    let (seqs, states) = (states.shape()[1], states.values());
    let tokens = all_tokens / seqs;
    for ([head, seq, _], state) in rows([1, heads, seqs, 1]).zip(states.chunks(d * d)) {
        let state = state.chunks(d).map(<[f32]>::to_vec).collect();
        advance(out, [d, heads, tokens, seqs], [head, seq], 1, state, |token, state| {
            step([head, seq * tokens + token, 0], state)
        });
    }
}

fn rwkv6(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let first = srcs[3].values();
    linear(out, srcs[0].shape(), &srcs[5], |at, state| {
        let [k, v, r, decay] = [0, 1, 2, 4].map(|index| srcs[index].row(at));
        let mut mixed = vec![0.0; k.len()];
        for (i, row) in state.iter_mut().enumerate() {
            add_scaled(&mut mixed, row, r[i]);
            add_scaled(&mut mixed, &v, r[i] * first[at[0] * k.len() + i] * k[i]);
            multiply(row, &[decay[i]]);
            add_scaled(row, &v, k[i]);
        }
        mixed
    });
}

fn gated(out: &mut Output<'_>, srcs: &Sources<'_>, scale: f32) {
    linear(out, srcs[0].shape(), &srcs[4], |at, state| {
        let [k, v, q, decay] = std::array::from_fn(|index| srcs[index].row(at));
        let mut mixed = vec![0.0; k.len()];
        for (i, row) in state.iter_mut().enumerate() {
            multiply(row, &[decay[i]]);
            add_scaled(row, &v, k[i]);
            add_scaled(&mut mixed, row, q[i] * scale);
        }
        mixed
    });
}

fn rwkv7(out: &mut Output<'_>, srcs: &Sources<'_>) {
    linear(out, srcs[0].shape(), &srcs[6], |at, state| {
        let [r, decay, k, v, a, b] = std::array::from_fn(|index| srcs[index].row(at));
        let update = |(row, v): (&mut Vec<f32>, f32)| {
            let recalled = dot(row, &a);
            multiply(row, &decay);
            add_scaled(row, &k, v);
            add_scaled(row, &b, recalled);
            dot(row, &r)
        };
        state.iter_mut().zip(v).map(update).collect()
    });
}

/// Multiplies by one factor for each element, or by one for all.
fn multiply(row: &mut [f32], factors: &[f32]) {
    match factors {
        [factor] => row.iter_mut().for_each(|x| *x *= factor),
        _ => row.iter_mut().zip(factors).for_each(|(x, factor)| *x *= factor),
    }
}
