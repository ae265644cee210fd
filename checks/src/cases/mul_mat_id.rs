//! Products with the experts that each token chooses.

use ggbay_core::DType::{self, F16, F32, I32, MXFP4, Q4_0, Q4_K};
use ggbay_core::op::{Glu, Precision};
use ggbay_core::{Layout, Op, Result};
use ggbay_runtime::Value;

use super::mul_mat::{LIMITS, with_outliers};
use super::weight_types;
use crate::case::{Case, Cases};
use crate::setup::{Role, Setup};

pub(super) fn add(cases: &mut Cases) {
    for dtype in weight_types() {
        for (tokens, shared) in [(1, true), (1, false), (5, true), (70, false)] {
            experts(cases, dtype, Role::Weight, [8, 2, tokens], shared)
                .quick_if((dtype, tokens) == (Q4_0, 5));
        }
    }
    for dtype in [F16, Q4_K, MXFP4] {
        experts(cases, dtype, Role::Plain, [8, 2, 5], true);
        for counts in [[1, 1, 3], [4, 4, 33], [33, 8, 1], [33, 8, 40], [3, 1, 150]] {
            experts(cases, dtype, Role::Weight, counts, true);
        }
    }
    for dtype in [F16, Q4_0, Q4_K] {
        for tokens in [1, 40] {
            limited_columns(cases, dtype, tokens);
            skipped(cases, dtype, tokens);
        }
    }
}

/// With `shared`, a token's experts all take the same column.
fn experts(
    cases: &mut Cases,
    dtype: DType,
    role: Role,
    [count, used, tokens]: [usize; 3],
    shared: bool,
) -> &mut Case {
    let (columns, variant) = if shared { (1, "shared") } else { (used, "own") };
    let name = format!("mul_mat_id/{dtype}/{}/{used}-of-{count}/{variant}/n{tokens}", role.name());
    let case = cases.graph(name, move |s| {
        // As in a model, the ids are the start of each row of a sort.
        let ids = s.distinct_ids(I32, &[count, tokens], count)?.slice(0, 0..used)?;
        let experts = s.random(role, dtype, &[512, 19, count])?;
        s.mul_mat_id(experts, s.floats(&[512, columns, tokens])?, ids)
    });
    case.twice()
}

fn limited_columns(cases: &mut Cases, dtype: DType, tokens: usize) {
    for (form, limit, tolerance) in LIMITS {
        cases
            .graph(format!("mul_mat_id/{dtype}/columns-in-{form}/n{tokens}"), move |s| {
                let x = s.mapped(Role::Plain, F32, &[512, 1, tokens], with_outliers)?;
                let experts = s.random(Role::Weight, dtype, &[512, 35, 4])?;
                let y = s.mul_mat_id(experts, x, s.distinct_ids(I32, &[2, tokens], 4)?)?;
                s.limit_rounding(y, Precision::new(None, Some(limit)))
            })
            .within(tolerance);
    }
}

/// Three of 8 experts a token. The second is -1 for every other token, and the fourth token has
/// none.
fn ids_with_gaps(s: &Setup, tokens: usize) -> Result<Value> {
    let id = |at: usize| match (at % 3, at / 3) {
        (_, 3) => -1.0,
        (1, token) if token % 2 == 0 => -1.0,
        (slot, token) => ((3 * slot + token) % 8) as f32,
    };
    s.exactly(Role::Input, I32, &[3, tokens], &(0..3 * tokens).map(id).collect::<Vec<_>>())
}

/// An id of -1, alone and in what a backend may fuse. Results start out poisoned or random.
fn skipped(cases: &mut Cases, dtype: DType, tokens: usize) {
    for variant in ["alone", "over-old-values", "add", "add_id", "swiglu", "swiglu_clamp"] {
        let case = cases.graph(format!("mul_mat_id/{dtype}/id-1/{variant}/n{tokens}"), move |s| {
            let (ids, x) = (ids_with_gaps(s, tokens)?, s.floats(&[512, 1, tokens])?);
            let experts = || s.random(Role::Weight, dtype, &[512, 32, 8]);
            let product = || s.mul_mat_id(experts()?, x, ids);
            let shape = [32, 3, tokens];
            match variant {
                "alone" => product(),
                "add" => s.add(product()?, s.floats(&shape)?),
                "add_id" => {
                    let srcs = [product()?, s.random(Role::Weight, F32, &[32, 8])?, ids];
                    s.apply(Op::AddId, Layout::new(F32, &shape)?, &srcs.map(Some))
                }
                "swiglu" => s.glu(Glu::Swiglu, product()?, Some(product()?)),
                "swiglu_clamp" => {
                    s.glu(Glu::SwigluClamp { limit: 25.0 }, product()?, Some(product()?))
                }
                _ => s.apply_into(Op::MulMatId, s.floats(&shape)?, &[experts()?, x, ids].map(Some)),
            }
        });
        case.may_refuse().twice().quick_if((dtype, variant, tokens) == (Q4_0, "alone", 1));
    }
    if dtype == F16 {
        cases
            .graph(format!("add_id/id-1/n{tokens}"), move |s| {
                let (x, biases) =
                    (s.floats(&[129, 3, tokens])?, s.random(Role::Weight, F32, &[129, 8])?);
                s.apply(Op::AddId, *x.layout(), &[x, biases, ids_with_gaps(s, tokens)?].map(Some))
            })
            .may_refuse();
    }
}
