//! Triangular systems.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, are_f32, need};
use crate::kernel::kernel;
use crate::plan::Cost;

/// One thread's work grows with the square of this, and must end before a watchdog fires.
const MAX_UNKNOWNS: usize = 1024;

kernel! {
    struct Solve = "solve_triangular" in OPS_SOLVE {
        arguments {
            dst: Tensor,
            a: Tensor,
            b: Tensor,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::SolveTri, all @ [dst, a, b]) = (site.op(), site.operands()?) else { return None };
    let unknowns = a.layout.shape()[0];
    need(are_f32(&all) && (1..=MAX_UNKNOWNS).contains(&unknowns))?;
    let cost = Cost::moving(&[b.layout, b.layout, a.layout]);
    site.ready(|out| out.cover(&Solve { dst, a, b }, 64, b.layout.len() / unknowns, cost))
}
