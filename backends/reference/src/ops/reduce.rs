//! Ops whose every result depends on a whole row, or more.

use ggbay_core::op::Norm;
use ggbay_core::{Op, Signature};

use super::{Kernel, kernel};
use crate::view::{Output, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::Norm { kind, eps } => norm(kind, eps),
        Op::GroupNorm { groups, eps } => {
            kernel(move |out, srcs| group_norm(out, &srcs[0], groups as usize, eps))
        }
        Op::Sum => kernel(|out, srcs| out.set_all(&[sum(&srcs[0].values()) as f32])),
        Op::SumRows => kernel(|out, srcs| out.fill_each(|_, at| sum(&srcs[0].row(at)) as f32)),
        Op::Mean => kernel(|out, srcs| out.fill_each(|_, at| mean(&srcs[0].row(at)) as f32)),
        Op::CumSum => kernel(|out, srcs| running_sum(out, &srcs[0])),
        Op::ArgMax => kernel(|out, srcs| arg_max(out, &srcs[0])),
        Op::ArgSort { descending } => kernel(move |out, srcs| arg_sort(out, &srcs[0], descending)),
        Op::TopK => kernel(|out, srcs| arg_sort(out, &srcs[0], true)),
        Op::CountEqual => kernel(|out, srcs| count_equal(out, &srcs[0], &srcs[1])),
        _ => None,
    }
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}

pub(super) fn mean(values: &[f32]) -> f64 {
    sum(values) / values.len() as f64
}

/// `(x - centre) / divisor`, where `divisor` gets the sum of the squares of `x - centre`.
fn normalized(values: &[f32], centre: f64, divisor: impl Fn(f64) -> f64) -> Vec<f32> {
    let centred = values.iter().map(|&x| f64::from(x) - centre);
    let divisor = divisor(centred.clone().map(|x| x * x).sum());
    centred.map(|x| (x / divisor) as f32).collect()
}

fn by_deviation(values: &[f32], centre: f64, eps: f32) -> Vec<f32> {
    normalized(values, centre, |squares| (squares / values.len() as f64 + f64::from(eps)).sqrt())
}

fn norm(kind: Norm, eps: f32) -> Option<Kernel> {
    let f: fn(&[f32], f32) -> Vec<f32> = match kind {
        Norm::Rms => |row, eps| by_deviation(row, 0.0, eps),
        Norm::Layer => |row, eps| by_deviation(row, mean(row), eps),
        Norm::L2 => |row, eps| normalized(row, 0.0, |squares| squares.sqrt().max(eps.into())),
        _ => return None,
    };
    kernel(move |out, srcs| out.fill(|at| f(&srcs[0].row(at), eps)))
}

fn group_norm(out: &mut Output<'_>, x: &View<'_>, groups: usize, eps: f32) {
    let ([w, h, channels, _], values) = (x.shape(), x.values());
    let images = values.chunks(w * h * channels);
    let groups = images.flat_map(|image| image.chunks(w * h * channels.div_ceil(groups)));
    let values: Vec<_> = groups.flat_map(|group| by_deviation(group, mean(group), eps)).collect();
    out.set_all(&values);
}

fn running_sum(out: &mut Output<'_>, x: &View<'_>) {
    let add = |total: &mut f64, x: f32| {
        *total += f64::from(x);
        Some(*total as f32)
    };
    out.fill(|at| x.row(at).into_iter().scan(0.0, add).collect());
}

fn as_i32(indices: impl Iterator<Item = usize>) -> Vec<u8> {
    indices.flat_map(|index| (index as i32).to_le_bytes()).collect()
}

fn arg_max(out: &mut Output<'_>, x: &View<'_>) {
    let largest = rows(x.shape()).map(|at| {
        let row = x.row(at);
        let top = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        row.iter().rposition(|&x| x == top).unwrap_or(0)
    });
    out.set_all_raw(&as_i32(largest));
}

/// Stores as many of each row's sorting indices as the result has room for.
fn arg_sort(out: &mut Output<'_>, x: &View<'_>, descending: bool) {
    for at in rows(out.shape()) {
        let keys: Vec<_> = x.row(at).iter().map(|&x| if descending { -x } else { x }).collect();
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
        out.set_raw_row(at, &as_i32(order.into_iter().take(out.shape()[0])));
    }
}

fn count_equal(out: &mut Output<'_>, a: &View<'_>, b: &View<'_>) {
    let pairs = rows(a.shape()).flat_map(|at| a.integers(at).into_iter().zip(b.integers(at)));
    out.set_all_raw(&(pairs.filter(|(a, b)| a == b).count() as i64).to_le_bytes());
}
