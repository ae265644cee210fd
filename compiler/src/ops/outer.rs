//! Outer products, which give the gradients of matrix products. They never round their operands.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::panel::Panel;
use super::site::{Site, is_floats, is_readable, need};
use crate::access::MAX_COUNT;
use crate::kernel::{Rows, kernel};
use crate::plan::Cost;

kernel! {
    struct Outer = "outer_product" in OPS_OUTER {
        switches {
            depth: usize,
        }
        arguments {
            first_tile: usize,
            dst: Tensor,
            a: Rows,
            b: Tensor,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::OutProd, [dst, a, b]) = (site.op(), site.operands()?) else { return None };
    need(is_floats(&dst) && is_floats(&b) && is_readable(&a.layout))?;
    need(a.layout.rows() <= MAX_COUNT)?;
    let Panel { threads, depth, tile } = Panel::of(site.target);
    let ([m, n, p, q], rows) = (dst.layout.shape(), a.layout.shape()[1]);
    let tiles = m.div_ceil(tile[0]) * n.div_ceil(tile[1]) * p * q;
    let cost = Cost {
        sizes: [m, rows, n * p * q],
        flops: dst.layout.len().saturating_mul(2 * rows),
        ..Cost::moving(&[dst.layout, a.layout, b.layout])
    };
    let kernel = |first_tile| Outer { depth, first_tile, dst, a: site.rows(a, 8), b };
    site.ready(|out| out.in_turns(kernel, threads, tiles, cost))
}
