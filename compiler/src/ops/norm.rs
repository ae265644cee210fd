//! Norms of rows.

use ggbay_core::{Op, Tensor, op};

use super::Choice;
use super::site::Site;
use crate::kernel::kernel;
use crate::plan::Cost;

kernel! {
    struct Norm = "norm" in OPS_NORM {
        switches {
            kind: &'static str,
        }
        arguments {
            dst: Tensor,
            x: Tensor,
            eps: f32,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (Op::Norm { kind, eps }, [dst, x]) = (site.op(), site.floats()?) else { return None };
    let kind = match kind {
        op::Norm::Rms => "RMS",
        op::Norm::Layer => "LAYER",
        op::Norm::L2 => "L2",
        _ => return None,
    };
    let (kernel, cost) = (Norm { kind, dst, x, eps }, Cost::moving(&[x.layout, dst.layout]));
    site.ready(|out| match (x.layout.shape()[0], x.layout.rows()) {
        (1025.., 1) => out.launch(&kernel, 1024, 1, cost),
        (length, rows) => out.for_each_row(&kernel, length, rows, cost),
    })
}
