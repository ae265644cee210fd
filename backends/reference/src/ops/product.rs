use ggbay_core::{Op, Result, Signature};

use super::{Kernel, fallible, kernel};
use crate::view::{Output, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::MulMat { .. } => kernel(|out, srcs| mul_mat(out, &srcs[0], &srcs[1])),
        Op::MulMatId => fallible(|out, srcs| mul_mat_id(out, &srcs[0], &srcs[1], &srcs[2])),
        Op::OutProd => kernel(|out, srcs| outer(out, &srcs[0], &srcs[1])),
        Op::SolveTri => kernel(|out, srcs| solve_triangular(out, &srcs[0], &srcs[1])),
        _ => None,
    }
}

/// Sums in 16 interleaved parts, which is both faster and more accurate than in one.
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut parts = [0.0f32; 16];
    for (a, b) in a.iter().zip(b) {
        parts = std::array::from_fn(|lane| parts[lane] + a[lane] * b[lane]);
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    parts.into_iter().chain(rest).map(f64::from).sum::<f64>() as f32
}

/// `y += x * factor`
pub(super) fn add_scaled(y: &mut [f32], x: &[f32], factor: f32) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += x * factor);
}

/// The product of one matrix of `a` with each column.
fn times(a: &View<'_>, [i2, i3]: [usize; 2], columns: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut results = vec![Vec::new(); columns.len()];
    for i1 in 0..a.shape()[1] {
        let row = a.row([i1, i2, i3]);
        results.iter_mut().zip(columns).for_each(|(result, x)| result.push(dot(&row, x)));
    }
    results
}

/// The position of each matrix in a shape.
pub(super) fn matrices([_, _, p, q]: [usize; 4]) -> impl Iterator<Item = (usize, usize)> {
    rows([1, 1, p, q]).map(|[_, i2, i3]| (i2, i3))
}

fn mul_mat(out: &mut Output<'_>, a: &View<'_>, b: &View<'_>) {
    for (i2, i3) in matrices(b.shape()) {
        let results = times(a, a.shared(b.shape(), i2, i3), &b.matrix(i2, i3));
        results.iter().enumerate().for_each(|(i1, row)| out.set_row([i1, i2, i3], row));
    }
}

fn mul_mat_id(
    out: &mut Output<'_>,
    experts: &View<'_>,
    b: &View<'_>,
    ids: &View<'_>,
) -> Result<()> {
    let mut served = vec![Vec::new(); experts.shape()[2]];
    for token in 0..out.shape()[2] {
        let chosen = ids.some_ids([token, 0, 0], served.len(), |id| id == -1)?;
        for (slot, id) in chosen.into_iter().enumerate() {
            match id {
                Some(id) => served[id].push([slot, token, 0]),
                None => out.set_row([slot, token, 0], &vec![0.0; out.shape()[0]]),
            }
        }
    }
    for (expert, places) in served.iter().enumerate().filter(|(_, places)| !places.is_empty()) {
        let columns: Vec<_> = places.iter().map(|&at| b.tiled_row(at)).collect();
        let results = times(experts, [expert, 0], &columns);
        places.iter().zip(results).for_each(|(&at, row)| out.set_row(at, &row));
    }
    Ok(())
}

fn solve_triangular(out: &mut Output<'_>, a: &View<'_>, b: &View<'_>) {
    for (i2, i3) in matrices(b.shape()) {
        let mut solved: Vec<Vec<f32>> = Vec::new();
        for (i1, mut row) in b.matrix(i2, i3).into_iter().enumerate() {
            let weights = a.row([i1, i2, i3]);
            solved.iter().zip(&weights).for_each(|(x, weight)| add_scaled(&mut row, x, -weight));
            row.iter_mut().for_each(|x| *x /= weights[i1]);
            out.set_row([i1, i2, i3], &row);
            solved.push(row);
        }
    }
}

fn outer(out: &mut Output<'_>, a: &View<'_>, b: &View<'_>) {
    for (i2, i3) in matrices(b.shape()) {
        let [a2, a3] = a.shared(b.shape(), i2, i3);
        let pairs: Vec<_> = a.matrix(a2, a3).into_iter().zip(b.matrix(i2, i3)).collect();
        for i1 in 0..out.shape()[1] {
            let mut sum = vec![0.0; out.shape()[0]];
            pairs.iter().for_each(|(a, b)| add_scaled(&mut sum, a, b[i1]));
            out.set_row([i1, i2, i3], &sum);
        }
    }
}
