//! Hyper-connections, which widen a model's residual to several streams.

use ggbay_core::{Op, Signature};

use super::elementwise::sigmoid;
use super::product::add_scaled;
use super::training::log_soft_max;
use super::{Kernel, kernel};
use crate::view::{Output, Sources};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::HyperMix { eps, iterations } => {
            kernel(move |out, srcs| mix(out, srcs, eps, iterations))
        }
        Op::HyperPre { scale, gated } => kernel(move |out, srcs| merge(out, srcs, scale, gated)),
        Op::HyperPost => kernel(spread),
        _ => None,
    }
}

fn mix(out: &mut Output<'_>, srcs: &Sources<'_>, eps: f32, iterations: u32) {
    let ([n, _, tokens, _], scale, base) = (out.shape(), srcs[1].values()[2], srcs[2].values());
    // Divides each of the lines that start `apart` and go on by `step`.
    let balance = |matrix: &mut [f32], apart: usize, step: usize| {
        for line in (0..n).map(|line| (0..n).map(move |i| line * apart + i * step)) {
            let sum = line.clone().fold(eps, |sum, at| sum + matrix[at]);
            line.for_each(|at| matrix[at] /= sum);
        }
    };
    for token in 0..tokens {
        let mut logits = base.clone();
        add_scaled(&mut logits, &srcs[0].row([token, 0, 0]), scale);
        let shares = logits[2 * n..].chunks(n).flat_map(log_soft_max);
        let mut matrix: Vec<_> = shares.map(|x| x.exp() + eps).collect();
        balance(&mut matrix, 1, n);
        for _ in 1..iterations {
            balance(&mut matrix, n, 1);
            balance(&mut matrix, 1, n);
        }
        matrix.chunks(n).enumerate().for_each(|(i1, row)| out.set_row([i1, token, 0], row));
    }
}

fn merge(out: &mut Output<'_>, srcs: &Sources<'_>, scale: f32, gated: bool) {
    let len = out.shape()[0];
    out.fill(|[token, ..]| {
        let mut sum = vec![0.0; len];
        for (stream, x) in srcs[0].matrix(token, 0).iter().enumerate() {
            let weights = match gated {
                true => srcs[1].row([stream, token, 0]).into_iter().map(sigmoid).collect(),
                false => vec![srcs[1].row([token, 0, 0])[stream]; len],
            };
            sum.iter_mut().zip(x).zip(weights).for_each(|((sum, x), weight)| *sum += x * weight);
        }
        sum.into_iter().map(|sum| sum * scale).collect()
    });
}

fn spread(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let (residual, [len, streams, ..]) = (&srcs[1], out.shape());
    out.fill(|at @ [stream, token, _]| {
        let mut sum = if srcs.get(3).is_some() { vec![0.0; len] } else { residual.row(at) };
        add_scaled(&mut sum, &srcs[0].row([token, 0, 0]), srcs[2].row([token, 0, 0])[stream]);
        if let Some(mix) = srcs.get(3) {
            for from in (0..streams).map(|from| [from, token, 0]) {
                add_scaled(&mut sum, &residual.row(from), mix.row(from)[stream]);
            }
        }
        sum
    });
}
