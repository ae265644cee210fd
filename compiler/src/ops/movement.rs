//! Ops that put elements elsewhere, or make them from their place.

use ggbay_core::op::Triangle;
use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::Site;
use crate::kernel::kernel;

kernel! {
    struct Pad = "pad" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
            before: [u32; 4],
        }
    }
}

kernel! {
    struct Roll = "roll" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
            /// The source of the result's first element.
            first: [u32; 4],
        }
    }
}

kernel! {
    struct Reflect = "reflect" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
            before: u32,
        }
    }
}

kernel! {
    /// Keeps the elements whose column less their row is from `least` to `most`.
    struct Band = "band" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
            least: i32,
            most: i32,
            filler: f32,
        }
    }
}

kernel! {
    struct Diagonal = "diagonal" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
        }
    }
}

kernel! {
    struct Arange = "arange" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            start: f32,
            stride: f32,
        }
    }
}

kernel! {
    struct AddId = "add_id" in OPS_MOVEMENT {
        arguments {
            dst: Tensor,
            x: Tensor,
            biases: Tensor,
            ids: Tensor,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    if let Op::Arange { start, step, .. } = site.op() {
        let [dst] = site.floats()?;
        return site.for_each_element(&Arange { dst, start, stride: step });
    }
    let [dst, x] = site.floats()?;
    let roll = |by: [i64; 4]| {
        let first = |dim: usize| (-by[dim]).rem_euclid(x.layout.shape()[dim].max(1) as i64) as u32;
        site.for_each_element(&Roll { dst, x, first: std::array::from_fn(first) })
    };
    let band = |least, most, filler| site.for_each_element(&Band { dst, x, least, most, filler });
    match site.op() {
        Op::Pad { before, circular: false, .. } => site.for_each_element(&Pad { dst, x, before }),
        Op::Pad { before, .. } => roll(before.map(i64::from)),
        Op::Roll { shift } => roll(shift.map(i64::from)),
        Op::PadReflect { before, .. } => site.for_each_element(&Reflect { dst, x, before }),
        Op::Tri(Triangle::UpperDiag) => band(0, i32::MAX, 0.0),
        Op::Tri(Triangle::Upper) => band(1, i32::MAX, 0.0),
        Op::Tri(Triangle::LowerDiag) => band(i32::MIN, 0, 0.0),
        Op::Tri(Triangle::Lower) => band(i32::MIN, -1, 0.0),
        Op::DiagMaskInf { past } => {
            band(i32::MIN, past.try_into().unwrap_or(i32::MAX), f32::NEG_INFINITY)
        }
        Op::Diag => site.for_each_element(&Diagonal { dst, x }),
        Op::AddId => {
            let [_, _, biases] = site.floats()?;
            site.for_each_element(&AddId { dst, x, biases, ids: site.node.src(2)? })
        }
        _ => None,
    }
}
