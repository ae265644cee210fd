//! Losses, optimizers and gradients.

use ggbay_core::{Op, Result, Signature};

use super::elementwise::{binary, sigmoid};
use super::product::{add_scaled, dot};
use super::reduce::mean;
use super::{Kernel, fallible, kernel};
use crate::view::{Output, Sources, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::SiluBack => {
            binary(|gradient, x| gradient * sigmoid(x) * (1.0 + x * (1.0 - sigmoid(x))))
        }
        Op::SigmoidBack => binary(|gradient, x| gradient * sigmoid(x) * (1.0 - sigmoid(x))),
        Op::RmsNormBack { eps } => by_rows(move |gradient, x| {
            let square = dot(x, x) / x.len() as f32 + eps;
            let along = dot(x, gradient) / x.len() as f32 / square;
            gradient
                .iter()
                .zip(x)
                .map(|(gradient, x)| (gradient - x * along) / square.sqrt())
                .collect()
        }),
        Op::SoftMaxBack { scale } => by_rows(move |gradient, y| {
            let mean = dot(gradient, y);
            gradient.iter().zip(y).map(|(gradient, y)| scale * (gradient - mean) * y).collect()
        }),
        Op::RepeatBack => kernel(|out, srcs| add_tiles(out, &srcs[0])),
        Op::GetRowsBack => fallible(|out, srcs| add_rows(out, &srcs[0], &srcs[1])),
        Op::CrossEntropy => kernel(|out, srcs| {
            let all = rows(srcs[0].shape());
            let losses = all.map(|at| -dot(&log_soft_max(&srcs[0].row(at)), &srcs[1].row(at)));
            out.set_all(&[mean(&losses.collect::<Vec<_>>()) as f32]);
        }),
        Op::CrossEntropyBack => kernel(|out, srcs| {
            let factor = srcs[0].values()[0] / rows(out.shape()).count() as f32;
            out.fill(|at| {
                let pairs = log_soft_max(&srcs[1].row(at)).into_iter().zip(srcs[2].row(at));
                pairs.map(|(log, label)| (log.exp() - label) * factor).collect()
            });
        }),
        Op::Sgd => kernel(|out, srcs| {
            let [alpha, decay] = settings(&srcs[2]);
            descend(out, &srcs[0], &srcs[1].values(), alpha, decay);
        }),
        Op::AdamW => kernel(adamw),
        _ => None,
    }
}

fn by_rows(f: impl Fn(&[f32], &[f32]) -> Vec<f32> + 'static) -> Option<Kernel> {
    kernel(move |out, srcs| out.fill(|at| f(&srcs[0].row(at), &srcs[1].row(at))))
}

pub(super) fn log_soft_max(row: &[f32]) -> Vec<f32> {
    let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let total = row.iter().map(|x| f64::from(x - top).exp()).sum::<f64>().ln() as f32;
    row.iter().map(|x| x - top - total).collect()
}

fn add_tiles(out: &mut Output<'_>, x: &View<'_>) {
    let ([len, n, p, q], mut sums) = (out.shape(), vec![0.0; out.len()]);
    for at @ [i1, i2, i3] in rows(x.shape()) {
        let sum = &mut sums[((i3 % q * p + i2 % p) * n + i1 % n) * len..][..len];
        x.row(at).chunks(len).for_each(|tile| add_scaled(sum, tile, 1.0));
    }
    out.set_all(&sums);
}

fn add_rows(out: &mut Output<'_>, gradient: &View<'_>, ids: &View<'_>) -> Result<()> {
    let ([len, count, ..], mut sums) = (out.shape(), vec![0.0; out.len()]);
    for (i1, id) in ids.ids([0; 3], count)?.into_iter().enumerate() {
        add_scaled(&mut sums[id * len..][..len], &gradient.row([i1, 0, 0]), 1.0);
    }
    out.set_all(&sums);
    Ok(())
}

fn settings<const N: usize>(source: &View<'_>) -> [f32; N] {
    source.values().try_into().expect("the signature has counted the settings")
}

fn descend(out: &mut Output<'_>, w: &View<'_>, steps: &[f32], alpha: f32, decay: f32) {
    let mut w: Vec<_> = w.values().into_iter().map(|w| w * (1.0 - alpha * decay)).collect();
    add_scaled(&mut w, steps, -alpha);
    out.set_all(&w);
}

fn adamw(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let [alpha, beta1, beta2, eps, decay, c1, c2] = settings(&srcs[4]);
    let [mut steps, mut m, mut v] = [1, 2, 3].map(|index| srcs[index].values());
    for ((step, m), v) in steps.iter_mut().zip(&mut m).zip(&mut v) {
        let gradient = *step;
        *m = *m * beta1 + gradient * (1.0 - beta1);
        *v = *v * beta2 + gradient * gradient * (1.0 - beta2);
        *step = *m * c1 / ((*v * c2).sqrt() + eps);
    }
    descend(out, &srcs[0], &steps, alpha, decay);
    out.updated.iter_mut().zip([m, v]).for_each(|(moment, values)| moment.set_all(&values));
}
