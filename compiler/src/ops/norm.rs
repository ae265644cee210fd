//! Norms, with the multiplication and addition that may follow them.

use ggbay_core::{Op, Tensor, op};

use super::Choice;
use super::site::Site;
use crate::emit::Emitter;
use crate::kernel::{Ptr, group, kernel};
use crate::plan::Cost;

kernel! {
    pub(crate) struct Norm = "norm" in OPS_NORM {
        switches {
            kind: &'static str,
        }
        arguments {
            dst: Tensor,
            x: Tensor,
            weight: Option<Tensor>,
            shift: Option<Tensor>,
            eps: f32,
        }
    }
}

group! {
    /// An RMS norm times one row of weights, as part of another kernel.
    pub(crate) struct RowNorm {
        arguments {
            weight: Ptr<f32>,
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
    Some(Choice::Norm(Norm { kind, dst, x, weight: None, shift: None, eps }.into()))
}

impl Norm {
    pub(super) fn emit(&self, out: &mut Emitter<'_>) {
        let (x, cost) = (self.x.layout, Cost::moving(&[self.x.layout, self.dst.layout]));
        match (x.shape()[0], x.rows()) {
            (1025.., 1) => out.launch(self, 1024, 1, cost),
            (length, rows) => out.for_each_row(self, length, rows, cost),
        }
    }
}
