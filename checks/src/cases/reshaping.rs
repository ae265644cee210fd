//! Ops that put elements elsewhere: joining, tiling, padding, patching and unfolding.

use ggbay_core::DType::{self, BF16, F16, F32, I8, I16, I32, I64, Q4_0, Q8_0};
use ggbay_core::op::{Patch, Pool, Triangle, Window};
use ggbay_core::{Layout, Op};

use super::sampled::of;
use super::{family, label};
use crate::case::{Case, Cases};
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    joined(cases);
    padded(cases);
    patched(cases);
    matrices(cases);
    windows(cases);
    other_types(cases);
}

fn other_types(cases: &mut Cases) {
    for dtype in [BF16, I8, I16, I64, Q4_0, Q8_0] {
        for (dim, second) in [(0, [32, 5, 3]), (2, [64, 5, 2])] {
            let srcs = [of(dtype, &[64, 5, 3]), of(dtype, &second)];
            cases.op(Op::Concat { dim }, &format!("dim{dim}"), &srcs);
        }
    }
    for dtype in [BF16, I16] {
        cases.op_sized(Op::Repeat, "tiles", [14, 9, 2, 3], &[of(dtype, &[7, 3, 2])]);
    }
    for dtype in [F16, BF16] {
        cases.op(Op::Tri(Triangle::Lower), "lower", &[of(dtype, &[13, 13, 2])]);
        cases.op(Op::Scale { scale: 0.5, bias: 0.0 }, "halved", &[of(dtype, &[131, 3])]);
        for cache in [F32, F16, Q8_0] {
            cases.graph(format!("set_rows/from-{dtype}/{cache}"), move |s| {
                let rows = s.random(Role::Plain, dtype, &[64, 5])?;
                s.set_rows(
                    s.random(Role::Plain, cache, &[64, 9])?,
                    rows,
                    s.distinct_ids(I64, &[5], 9)?,
                )
            });
        }
        cases.graph(format!("cpy/from-{dtype}/q8_0"), move |s| {
            s.cast(s.random(Role::Plain, dtype, &[64, 5])?, Q8_0)
        });
    }
    cases.op(Op::Sleep { microseconds: 10 }, "short", &[of(F32, &[131, 3])]);
}

/// Adds an op on one random F32 source.
pub(super) fn single<'a>(
    cases: &'a mut Cases,
    op: Op,
    variant: &str,
    source: [usize; 4],
    result: (DType, [usize; 4]),
) -> &'a mut Case {
    cases.graph(format!("{}/{variant}/{}", family(op), label(&source)), move |s| {
        s.apply(op, Layout::new(result.0, &result.1)?, &[Some(s.floats(&source)?)])
    })
}

fn joined(cases: &mut Cases) {
    for dtype in [F32, F16, I32] {
        for dim in 0..4 {
            cases
                .graph(format!("concat/{dtype}/dim{dim}"), move |s| {
                    let (mut second, mut both) = ([11, 5, 3, 2], [11, 5, 3, 2]);
                    (second[dim], both[dim]) = (7, both[dim] + 7);
                    let source = |dims| s.mapped(Role::Plain, dtype, dims, |x| 1e3 * x).map(Some);
                    let srcs = [source(&[11, 5, 3, 2])?, source(&second)?];
                    s.apply(Op::Concat { dim: dim as u32 }, Layout::new(dtype, &both)?, &srcs)
                })
                .quick_if((dtype, dim) == (F32, 1));
        }
        for result in [[21, 3, 2, 1], [7, 6, 6, 1], [14, 9, 2, 3]] {
            cases.graph(format!("repeat/{dtype}/{}", label(&result)), move |s| {
                let x = s.mapped(Role::Plain, dtype, &[7, 3, 2], |x| 1e3 * x)?;
                s.apply(Op::Repeat, Layout::new(dtype, &result)?, &[Some(x)])
            });
        }
    }
    cases.graph("concat/history-and-transposed-tokens", |s| {
        let srcs = [Some(s.floats(&[3, 70, 2])?), Some(s.floats(&[70, 5, 2])?.transpose()?)];
        s.apply(Op::Concat { dim: 0 }, Layout::new(F32, &[8, 70, 2])?, &srcs)
    });
    single(cases, Op::Repeat, "column", [1, 5, 1, 1], (F32, [67, 5, 2, 1]));
}

fn padded(cases: &mut Cases) {
    let pad = |before, after, circular| Op::Pad { before, after, circular };
    let (source, around) = ([9, 4, 3, 2], (F32, [14, 7, 5, 3]));
    single(cases, pad([0; 4], [55, 1, 0, 0], false), "after", source, (F32, [64, 5, 3, 2]));
    single(cases, pad([2, 1, 1, 1], [3, 2, 1, 0], false), "around", source, around).quick_if(true);
    single(cases, pad([2, 1, 1, 1], [3, 2, 1, 0], true), "circular", source, around);
    cases.graph("pad/permuted", move |s| {
        let x = s.floats(&source)?.permute([0, 2, 1, 3])?;
        s.apply(pad([0; 4], [0, 5, 0, 0], false), Layout::new(F32, &[9, 8, 4, 2])?, &[Some(x)])
    });
    single(cases, Op::PadReflect { before: 8, after: 3 }, "f32", source, (F32, [20, 4, 3, 2]));
    single(cases, Op::Roll { shift: [3, -2, 1, -1] }, "f32", source, (F32, source));
}

fn patched(cases: &mut Cases) {
    let patch = Patch::new([4 * 13, 4 * 13 * 6, 4 * 13 * 6 * 4], 4 * (13 * 6 + 13 + 2));
    for op in [Op::Set(patch), Op::Acc(patch)] {
        for (variant, in_place) in [("copy", false), ("in-place", true)] {
            cases.graph(format!("{}/{variant}", family(op)), move |s| {
                let base = s.floats(&[13, 6, 4, 2])?;
                let srcs = [Some(base), Some(s.floats(&[9, 4, 3, 2])?)];
                if in_place {
                    s.apply_into(op, base, &srcs)
                } else {
                    s.apply(op, *base.layout(), &srcs)
                }
            });
        }
    }
}

fn matrices(cases: &mut Cases) {
    let square = [13, 13, 3, 2];
    for part in [Triangle::UpperDiag, Triangle::Upper, Triangle::LowerDiag, Triangle::Lower] {
        single(cases, Op::Tri(part), &format!("{part:?}").to_lowercase(), square, (F32, square));
    }
    single(cases, Op::Diag, "f32", [13, 1, 3, 2], (F32, square));
    for (past, shape) in [(0, square), (5, [17, 9, 3, 2])] {
        single(cases, Op::DiagMaskInf { past }, &format!("past{past}"), shape, (F32, shape));
    }
    for (n, k) in [(1, 1), (11, 5), (64, 64), (67, 130)] {
        cases.graph(format!("solve_tri/n{n}-k{k}"), move |s| {
            // A strong diagonal keeps the solution tame. What lies above it must be ignored.
            let element = |i: usize| {
                let noise = s.pick(0..200) as f32 / 100.0 - 1.0;
                if i % n == i / n % n { 2.0 + noise } else { noise / (n as f32).sqrt() }
            };
            let a: Vec<_> = (0..n * n * 6).map(element).collect();
            let (a, b) =
                (s.exactly(Role::Plain, F32, &[n, n, 3, 2], &a)?, s.floats(&[k, n, 3, 2])?);
            s.apply(Op::SolveTri, *b.layout(), &[Some(a), Some(b)])
        });
    }
}

fn windows(cases: &mut Cases) {
    let line = |stride, padding, dilation| Window::new([stride, 0], [padding, 0], [dilation, 0]);
    let plane = Window::new([2, 1], [1, 2], [1, 2]);
    let variants = [
        ("1d", line(1, 1, 1), [3, 5, 4, 1], [150, 5, 2, 1], [15, 150, 2, 1]),
        ("1d-strided", line(2, 1, 1), [3, 5, 4, 1], [150, 5, 1, 1], [15, 75, 1, 1]),
        ("1d-dilated", line(3, 0, 2), [4, 5, 4, 1], [41, 5, 2, 1], [20, 12, 2, 1]),
        ("2d", plane, [3, 2, 5, 4], [15, 9, 5, 2], [30, 8, 11, 2]),
    ];
    for (variant, window, kernel, image, result) in variants {
        for dtype in [F32, F16] {
            cases
                .graph(format!("im2col/{variant}/{dtype}"), move |s| {
                    let srcs =
                        [Some(s.random(Role::Weight, dtype, &kernel)?), Some(s.floats(&image)?)];
                    let op = Op::Im2Col { window, two_d: variant == "2d" };
                    s.apply(op, Layout::new(dtype, &result)?, &srcs)
                })
                .quick_if((variant, dtype) == ("1d", F16));
        }
    }
    for (variant, kind) in [("max", Pool::Max), ("average", Pool::Average)] {
        let op = Op::Pool2d { kind, size: [3, 2], window: Window::new([2, 1], [1, 1], [1, 1]) };
        single(cases, op, variant, [15, 9, 3, 2], (F32, [8, 10, 3, 2]));
    }
}
