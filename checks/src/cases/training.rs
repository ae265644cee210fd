//! Gradients, losses and optimizers.

use ggbay_core::DType::{F16, F32, I32, Q4_K, Q8_0};
use ggbay_core::Op;

use super::label;
use super::sampled::{floats, of};
use crate::case::Cases;
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    for shape in [[1, 1, 1, 1], [131, 3, 2, 2], [5000, 2, 1, 1]] {
        let x = || floats(&shape);
        for op in [Op::SiluBack, Op::SigmoidBack] {
            cases.op(op, "plain", &[x(), x()]);
            cases.op(op, "plain", &[of(F16, &shape), of(F16, &shape)]);
        }
        cases.op(Op::RmsNormBack { eps: 0.1 }, "plain", &[x(), x()]);
        cases.op(Op::SoftMaxBack { scale: 0.7 }, "plain", &[x(), x()]);
        cases.op(Op::CrossEntropy, "plain", &[x(), x()]);
        cases.op(Op::CrossEntropyBack, &label(&shape), &[floats(&[1]), x(), x()]);
        cases.op(Op::Sgd, "plain", &[x(), x(), floats(&[2])]).twice();
        cases
            .op(Op::AdamW, "plain", &[x(), x(), x(), x(), floats(&[7])])
            .twice()
            .quick_if(shape[0] == 131);
    }
    cases.graph("cross_entropy_loss/large-logits", |s| {
        let logits = s.mapped(Role::Plain, F32, &[300, 4], |x| 100.0 * x)?;
        let labels = s.mapped(Role::Plain, F32, &[300, 4], |x| x.abs() / 300.0)?;
        s.op(Op::CrossEntropy, &[Some(logits), Some(labels)])
    });
    // A later node must see what a step left in the moments, and an earlier one what was there.
    cases.graph("opt_step_adamw/between-readers", |s| {
        let [w, gradient, m] = [s.floats(&[131, 3])?, s.floats(&[131, 3])?, s.floats(&[131, 3])?];
        let v = s.mapped(Role::Plain, F32, &[131, 3], |x| 0.5 + x.abs())?;
        let settings = s.exactly(Role::Plain, F32, &[7], &[0.1, 0.5, 0.5, 1e-3, 0.1, 1.0, 1.0])?;
        let before = s.mul(m, v)?;
        s.also_compare(s.op(Op::AdamW, &[w, gradient, m, v, settings].map(Some))?);
        s.sub(s.mul(m, v)?, before)
    });
    for tile in [[1, 1, 1, 1], [14, 1, 4, 1], [7, 3, 2, 2], [14, 6, 4, 2]] {
        cases.op_sized(Op::RepeatBack, "plain", tile, &[floats(&[14, 6, 4, 2])]);
    }
    for tile in [[1, 1, 1, 1], [37, 1, 1, 1]] {
        cases.op_sized(Op::RepeatBack, "many-tiles", tile, &[floats(&[37, 300])]);
    }
    cases.op(Op::OutProd, "odd", &[of(F16, &[131, 21]), floats(&[67, 21])]).quick_if(true);
    // A product with the same weights would have them repacked.
    let case = cases.graph("out_prod/beside-a-product", |s| {
        let w = s.random(Role::Weight, Q8_0, &[256, 37])?;
        s.op(Op::OutProd, &[Some(w), Some(s.mul_mat(w, s.floats(&[256, 3])?)?.transpose()?)])
    });
    case.twice();
    for dtype in [F32, F16] {
        for (ids, rows) in [(4, 9), (37, 5)] {
            let srcs = [of(dtype, &[131, ids]), of(I32, &[ids])];
            cases.op_sized(Op::GetRowsBack, "plain", [131, rows, 1, 1], &srcs);
        }
    }
    for dtype in [F32, F16, Q8_0, Q4_K] {
        for (variant, a, b) in [
            ("one-row", [256, 1, 1, 1], [7, 1, 1, 1]),
            ("batched", [256, 37, 3, 2], [19, 37, 3, 2]),
            ("shared", [256, 5, 2, 1], [70, 5, 4, 3]),
        ] {
            cases.op(Op::OutProd, variant, &[of(dtype, &a), floats(&b)]);
        }
    }
    cases.graph("out_prod/transposed-second", |s| {
        s.op(Op::OutProd, &[Some(s.floats(&[67, 33])?), Some(s.floats(&[33, 19])?.transpose()?)])
    });
    for shape in [[1, 1], [4, 500], [5000, 3]] {
        cases.graph(format!("count_equal/{}", label(&shape)), move |s| {
            s.op(Op::CountEqual, &[Some(s.ids(&shape, 0..3)?), Some(s.ids(&shape, 0..3)?)])
        });
    }
}
