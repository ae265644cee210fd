//! Matrix products: `k` is the length of a row, `m` the weight's rows, `n` the columns.

use ggbay_core::DType::{self, BF16, F16, F32, Q4_0, Q4_K, Q6_K, Q8_0};
use ggbay_core::op::{Precision, Rounding};
use ggbay_core::{Layout, Op};

use super::weight_types;
use crate::case::{Case, Cases};
use crate::setup::Role;

/// A few sums may all happen to lie near 0, where rounding looks like a large relative error. A
/// product with fewer results than this is made on several inputs, and they are judged together.
const ENOUGH: usize = 16;

pub(super) fn add(cases: &mut Cases) {
    for dtype in weight_types() {
        columns(cases, dtype);
        shapes(cases, dtype);
        batches(cases, dtype);
    }
    operands(cases);
    large_activations(cases);
    limited_columns(cases);
}

fn product(cases: &mut Cases, dtype: DType, role: Role, [k, m, n]: [usize; 3]) -> &mut Case {
    let case = cases.graph(format!("mul_mat/{dtype}/{}/k{k}-m{m}-n{n}", role.name()), move |s| {
        let a = s.random(role, dtype, &[k, m])?;
        if m * n >= ENOUGH {
            return s.mul_mat(a, s.floats(&[k, n])?);
        }
        let results = s.floats(&[m, n, ENOUGH])?;
        for index in 0..ENOUGH {
            s.copy_into(results.slice(2, index..index + 1)?, s.mul_mat(a, s.floats(&[k, n])?)?)?;
        }
        Ok(results)
    });
    if role == Role::Weight { case.twice() } else { case }
}

/// Backends choose a kernel by the number of columns.
fn columns(cases: &mut Cases, dtype: DType) {
    for n in [1, 2, 3, 5, 8, 9, 17, 32, 33, 131] {
        let quick = n == 1 || matches!((dtype, n), (Q4_0, 3) | (Q8_0, 17) | (F16 | Q4_K, 131));
        product(cases, dtype, Role::Weight, [768, 37, n]).quick_if(quick);
    }
    for n in [1, 4, 19, 131] {
        product(cases, dtype, Role::Plain, [768, 37, n]).quick_if((dtype, n) == (Q8_0, 1));
    }
}

fn shapes(cases: &mut Cases, dtype: DType) {
    let block = dtype.block_len();
    let mut sizes = vec![[block, 5, 1], [block, 5, 40], [4352, 67, 1], [512, 261, 70]];
    sizes.extend((1..=3).flat_map(|m| [[256, m, 1], [256, m, 40]]));
    sizes.extend([[512, 128, 1], [512, 128, 128]]);
    if block <= 32 {
        sizes.extend([[576, 37, 1], [576, 37, 4], [576, 37, 40], [96, 9, 2]]);
    }
    if block == 1 {
        sizes.extend([[67, 13, 1], [67, 13, 40], [1500, 64, 5]]);
    }
    if matches!(dtype, F16 | Q4_0 | Q6_K) {
        sizes.extend([1, 9].map(|n| [block.max(32), 51_865, n]));
    }
    for size in sizes {
        product(cases, dtype, Role::Weight, size).quick_if((dtype, size) == (F32, [1, 5, 1]));
    }
    // Each expert of a host-resident model, or a fused weight's part, arrives as such a view.
    cases
        .graph(format!("mul_mat/{dtype}/weight/whole-and-some-rows"), move |s| {
            let (weight, x) = (s.random(Role::Weight, dtype, &[512, 37])?, s.floats(&[512])?);
            s.also_compare(s.mul_mat(weight, x)?);
            s.mul_mat(weight.slice(1, 5..22)?, x)
        })
        .twice();
    cases
        .graph(format!("mul_mat/{dtype}/weight/one-and-many-columns"), move |s| {
            let weight = s.random(Role::Weight, dtype, &[512, 37])?;
            s.also_compare(s.mul_mat(weight, s.floats(&[512])?)?);
            s.mul_mat(weight, s.floats(&[512, 40])?)
        })
        .twice();
}

fn batches(cases: &mut Cases, dtype: DType) {
    for n in [1, 11] {
        cases
            .graph(format!("mul_mat/{dtype}/8-heads-against-32/n{n}"), move |s| {
                s.mul_mat(s.random(Role::Plain, dtype, &[256, 7, 8])?, s.floats(&[256, n, 32])?)
            })
            .quick_if((dtype, n) == (F16, 1));
    }
    if matches!(dtype, F16 | Q4_K) {
        // More work-groups than a GPU runs at once, from little arithmetic.
        cases.graph(format!("mul_mat/{dtype}/many-planes/n40"), move |s| {
            s.mul_mat(s.random(Role::Weight, dtype, &[256, 19, 4])?, s.floats(&[256, 40, 100])?)
        });
    }
    for (variant, a) in [("shared", [256, 7, 1, 1]), ("batched", [256, 7, 3, 2])] {
        cases
            .graph(format!("mul_mat/{dtype}/weight/{variant}"), move |s| {
                s.mul_mat(s.random(Role::Weight, dtype, &a)?, s.floats(&[256, 2, 3, 4])?)
            })
            .twice();
    }
}

/// Operands that are permuted, transposed, or of other types.
fn operands(cases: &mut Cases) {
    for n in [1, 5, 40] {
        for dtype in [F32, F16, Q8_0, Q4_0] {
            cases.graph(format!("mul_mat/{dtype}/permuted/n{n}"), move |s| {
                let keys = s.random(Role::Plain, dtype, &[64, 2, 75])?.permute([0, 2, 1, 3])?;
                let queries = s.floats(&[64, 6, n])?.permute([0, 2, 1, 3])?;
                let scores = Layout::new(F32, &[75, n, 6])?;
                s.apply(Op::MulMat { precise: true }, scores, &[Some(keys), Some(queries)])
            });
        }
        for dtype in [F32, F16] {
            cases.graph(format!("mul_mat/{dtype}/transposed-left/n{n}"), move |s| {
                let a = s.random(Role::Plain, dtype, &[13, 64])?.transpose()?;
                s.mul_mat(a, s.floats(&[64, n])?)
            });
            cases.graph(format!("mul_mat/{dtype}/transposed-right/n{n}"), move |s| {
                s.mul_mat(
                    s.random(Role::Plain, dtype, &[64, 13])?,
                    s.floats(&[n, 64])?.transpose()?,
                )
            });
            cases.graph(format!("mul_mat/{dtype}/part-of-each-row/n{n}"), move |s| {
                let values = s.random(Role::Plain, dtype, &[100, 64, 2])?.slice(0, 0..75)?;
                s.mul_mat(values, s.floats(&[75, n, 6])?)
            });
        }
        cases.graph(format!("mul_mat/f16/by-f16/n{n}"), move |s| {
            s.mul_mat(
                s.random(Role::Plain, F16, &[240, 37])?,
                s.random(Role::Weight, F16, &[240, n])?,
            )
        });
        cases.graph(format!("mul_mat/q4_0/zero-activations/n{n}"), move |s| {
            let x = s.mapped(Role::Plain, F32, &[256, n], |_| 0.0)?;
            s.mul_mat(s.random(Role::Weight, Q4_0, &[256, 9])?, x)
        });
    }
    cases.graph("mul_mat/q4_0/no-columns", |s| {
        s.mul_mat(s.random(Role::Weight, Q4_0, &[256, 9])?, s.floats(&[256, 0])?)
    });
}

/// Activations that f16 cannot hold, with the weight types for which ggml's CPU backend stays
/// finite.
fn large_activations(cases: &mut Cases) {
    for dtype in [F32, BF16, Q4_0, Q8_0, Q4_K, Q6_K] {
        for n in [1, 5, 131] {
            cases.graph(format!("mul_mat/{dtype}/above-65504/n{n}"), move |s| {
                let x = s.mapped(Role::Plain, F32, &[512, n], |x| 1e5 * x)?;
                s.mul_mat(s.random(Role::Weight, dtype, &[512, 37])?, x)
            });
        }
    }
}

/// Each limit on the columns, with an error that the next coarser rounding would exceed: 8 bits
/// give about 7e-5, BF16 3e-6 and F16 6e-8. Weights may be rounded as the columns are.
pub(super) const LIMITS: [(&str, Rounding, f64); 3] =
    [("f32", Rounding::F32, 1e-9), ("bf16", Rounding::BF16, 2e-5), ("f16", Rounding::F16, 1e-6)];

/// Mostly small values with a few large ones, which 8-bit blocks lose and floats keep.
pub(super) fn with_outliers(x: f32) -> f32 {
    if x.abs() > 1.5 { 12.0 * x } else { x }
}

fn limited_columns(cases: &mut Cases) {
    for (form, limit, tolerance) in LIMITS {
        for dtype in [F16, Q4_0, Q8_0, Q4_K, Q6_K] {
            for n in [1, 8, 70] {
                cases
                    .graph(format!("mul_mat/{dtype}/columns-in-{form}/n{n}"), move |s| {
                        let x = s.mapped(Role::Plain, F32, &[512, n], with_outliers)?;
                        let y = s.mul_mat(s.random(Role::Weight, dtype, &[512, 67])?, x)?;
                        s.limit_rounding(y, Precision::new(None, Some(limit)))
                    })
                    .within(tolerance)
                    .twice()
                    .quick_if((limit, dtype, n) == (Rounding::F32, Q4_0, 1));
            }
        }
    }
    // A limit of BF16 asks for its range too, which F16 lacks.
    for dtype in [F16, Q4_K] {
        for n in [1, 70] {
            cases.graph(format!("mul_mat/{dtype}/bf16-range/n{n}"), move |s| {
                let x = s.mapped(Role::Plain, F32, &[512, n], |x| 1e6 * x)?;
                let y = s.mul_mat(s.random(Role::Weight, dtype, &[512, 37])?, x)?;
                s.limit_rounding(y, Precision::new(Some(Rounding::BF16), Some(Rounding::BF16)))
            });
        }
    }
}
