//! Which module lowers which op.

mod attention;
mod elementwise;
mod gather;
mod gemm;
mod norm;
mod patch;
mod recurrent;
mod reduce;
mod rope;
mod rows;
mod soft_max;
mod solve;
mod sort;
mod tile;

use ggbay_core::{Op, Signature};

pub(super) use elementwise::{gate_and_up, glu_name, glu_shape};
pub(super) use norm::weighted_rms;
pub(super) use rope::Rotation;

use super::{Lowering, product};
use crate::facts::Facts;

/// An op's `accepts` and `emit`.
type Family = (fn(&Signature, &Facts) -> bool, fn(&mut Lowering<'_>, usize));

fn family(op: &Op) -> Option<Family> {
    Some(match op {
        Op::Copy | Op::GetRows | Op::SetRows => (rows::accepts, rows::emit),
        Op::Norm { .. } => (norm::accepts, norm::emit),
        Op::MulMat { .. } | Op::MulMatId => (product::accepts, product::emit),
        Op::Rope(_) => (rope::accepts, rope::emit),
        Op::SoftMax { .. } => (soft_max::accepts, soft_max::emit),
        Op::FlashAttention(_) | Op::IndexedAttention(_) => (attention::accepts, attention::emit),
        Op::Concat { .. } | Op::Repeat => (tile::accepts, tile::emit),
        Op::Set(_) | Op::Acc(_) => (patch::accepts, patch::emit),
        Op::Sum | Op::SumRows | Op::Mean | Op::CumSum | Op::ArgMax | Op::GroupNorm { .. } => {
            (reduce::accepts, reduce::emit)
        }
        Op::ArgSort { .. } | Op::TopK => (sort::accepts, sort::emit),
        Op::SolveTri => (solve::accepts, solve::emit),
        Op::SsmScan { .. } | Op::GatedDeltaNet { .. } => (recurrent::accepts, recurrent::emit),
        Op::Pad { .. }
        | Op::PadReflect { .. }
        | Op::Roll { .. }
        | Op::Tri(_)
        | Op::Diag
        | Op::DiagMaskInf { .. }
        | Op::Arange { .. }
        | Op::AddId
        | Op::SsmConv
        | Op::Im2Col { .. }
        | Op::Pool2d { .. } => (gather::accepts, gather::emit),
        _ if elementwise::formula(op).is_some() => (elementwise::accepts, elementwise::emit),
        _ => return None,
    })
}

pub(super) fn accepts(signature: &Signature, facts: &Facts) -> bool {
    family(signature.op()).is_some_and(|(accepts, _)| accepts(signature, facts))
}

pub(super) fn emit(lowering: &mut Lowering<'_>, at: usize) {
    if gemm::attempt(lowering, at) || product::absorb_source(lowering, at) {
        return;
    }
    if let Some((_, emit)) = family(lowering.flow.node(at).op()) {
        emit(lowering, at);
    }
}
