//! Ops that put elements elsewhere.

use std::time::Duration;

use ggbay_core::op::{Patch, Triangle};
use ggbay_core::{Op, Result, Signature};

use super::{Kernel, fallible, kernel};
use crate::types::can_encode;
use crate::view::{Output, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::Copy | Op::GetRows | Op::SetRows if !converts(signature) => None,
        Op::Copy => kernel(|out, srcs| copy(out, &srcs[0])),
        Op::GetRows => fallible(|out, srcs| get_rows(out, &srcs[0], &srcs[1])),
        Op::SetRows => fallible(|out, srcs| set_rows(out, &srcs[0], &srcs[1])),
        Op::Concat { dim } => {
            kernel(move |out, srcs| concat(out, &srcs[0], &srcs[1], dim as usize))
        }
        Op::Repeat => kernel(|out, srcs| repeat(out, &srcs[0])),
        Op::Pad { before, circular, .. } => {
            kernel(move |out, srcs| shift(out, &srcs[0], before.map(i64::from), circular))
        }
        Op::Roll { shift: by } => {
            kernel(move |out, srcs| shift(out, &srcs[0], by.map(i64::from), true))
        }
        Op::PadReflect { before, .. } => {
            kernel(move |out, srcs| reflect(out, &srcs[0], before as usize))
        }
        Op::Set(place) => kernel(move |out, srcs| patch(out, &srcs[0], &srcs[1], &place, false)),
        Op::Acc(place) => kernel(move |out, srcs| patch(out, &srcs[0], &srcs[1], &place, true)),
        Op::Diag => kernel(|out, srcs| diagonal(out, &srcs[0])),
        Op::Tri(triangle) => keep(0.0, move |column, row| match triangle {
            Triangle::UpperDiag => column >= row,
            Triangle::Upper => column > row,
            Triangle::LowerDiag => column <= row,
            Triangle::Lower => column < row,
        }),
        Op::DiagMaskInf { past } => {
            keep(f32::NEG_INFINITY, move |column, row| column <= row + past as usize)
        }
        Op::Sleep { microseconds } => kernel(move |out, srcs| {
            std::thread::sleep(Duration::from_micros(microseconds.into()));
            copy(out, &srcs[0]);
        }),
        _ => None,
    }
}

/// Whether the first source's type converts to the result's. Integers of two widths would lose bits
/// on their way through f32.
fn converts(signature: &Signature) -> bool {
    let to = signature.dst().dtype();
    let from = signature.src(0).map_or(to, |src| src.dtype());
    from == to || (can_encode(to) && (from.is_real() || to.is_real()))
}

fn copy(out: &mut Output<'_>, x: &View<'_>) {
    let raw = if x.dtype() == out.dtype() {
        rows(x.shape()).flat_map(|at| x.raw_row(at)).collect()
    } else {
        out.encoded(&x.values())
    };
    out.set_all_raw(&raw);
}

fn get_rows(out: &mut Output<'_>, table: &View<'_>, ids: &View<'_>) -> Result<()> {
    for [i2, i3, _] in rows(ids.shape()) {
        for (i1, id) in ids.ids([i2, i3, 0], table.shape()[1])?.into_iter().enumerate() {
            out.copy_row([i1, i2, i3], table, [id, i2, i3]);
        }
    }
    Ok(())
}

fn set_rows(out: &mut Output<'_>, x: &View<'_>, ids: &View<'_>) -> Result<()> {
    let [_, count, p, q] = out.shape();
    for [i2, i3, _] in rows([1, p, q, 1]) {
        for (i1, id) in ids.ids(ids.wrap([i2, i3, 0]), count)?.into_iter().enumerate() {
            out.copy_row([id, i2, i3], x, [i1, i2, i3]);
        }
    }
    Ok(())
}

fn concat(out: &mut Output<'_>, a: &View<'_>, b: &View<'_>, dim: usize) {
    for at in rows(out.shape()) {
        if dim == 0 {
            out.set_raw_row(at, &[a.raw_row(at), b.raw_row(at)].concat());
        } else if let Some(past) = at[dim - 1].checked_sub(a.shape()[dim]) {
            let mut from = at;
            from[dim - 1] = past;
            out.copy_row(at, b, from);
        } else {
            out.copy_row(at, a, at);
        }
    }
}

fn repeat(out: &mut Output<'_>, x: &View<'_>) {
    let times = out.shape()[0] / x.shape()[0];
    rows(out.shape()).for_each(|at| out.set_raw_row(at, &x.raw_row(x.wrap(at)).repeat(times)));
}

/// Element `i` of the result is element `i - by` of `x`, which wraps around or has zeros outside.
fn shift(out: &mut Output<'_>, x: &View<'_>, by: [i64; 4], wraps: bool) {
    let source = |dim: usize, index: usize| {
        let (index, len) = (index as i64 - by[dim], x.shape()[dim] as i64);
        let index = if wraps { index.rem_euclid(len) } else { index };
        (0..len).contains(&index).then_some(index as usize)
    };
    let len = out.shape()[0];
    out.fill(|[i1, i2, i3]| {
        let (Some(i1), Some(i2), Some(i3)) = (source(1, i1), source(2, i2), source(3, i3)) else {
            return vec![0.0; len];
        };
        let row = x.row([i1, i2, i3]);
        (0..len).map(|i| source(0, i).map_or(0.0, |i| row[i])).collect()
    });
}

fn reflect(out: &mut Output<'_>, x: &View<'_>, before: usize) {
    let (len, last) = (out.shape()[0], x.shape()[0] - 1);
    out.fill(|at| {
        let row = x.row(at);
        (0..len).map(|i| row[last - last.abs_diff(i.abs_diff(before))]).collect()
    });
}

/// Copies `base`, then replaces a patch with `part` or adds `part` to it.
fn patch(out: &mut Output<'_>, base: &View<'_>, part: &View<'_>, patch: &Patch, adds: bool) {
    copy(out, base);
    for at in rows(part.shape()).filter(|_| part.shape()[0] > 0) {
        let offset = patch.offset + (0..3).map(|dim| at[dim] * patch.strides[dim]).sum::<usize>();
        if adds {
            let (first, mut row) = (offset / out.dtype().block_bytes(), part.row(at));
            let old = out.run(first, row.len());
            row.iter_mut().zip(old).for_each(|(x, old)| *x += old);
            out.set_run(first, &row);
        } else {
            out.set_raw(offset, &part.raw_row(at));
        }
    }
}

fn diagonal(out: &mut Output<'_>, x: &View<'_>) {
    out.fill(|[i1, i2, i3]| {
        let row = x.row([0, i2, i3]).into_iter().enumerate();
        row.map(|(i, x)| if i == i1 { x } else { 0.0 }).collect()
    });
}

/// Keeps the elements whose column and row pass `kept`, and puts `filler` elsewhere.
fn keep(filler: f32, kept: impl Fn(usize, usize) -> bool + 'static) -> Option<Kernel> {
    kernel(move |out, srcs| {
        out.fill(|at| {
            let row = srcs[0].row(at).into_iter().enumerate();
            row.map(|(column, x)| if kept(column, at[0]) { x } else { filler }).collect()
        });
    })
}
