//! Which types each op takes, and where it is computed.

mod attention;
mod elementwise;
mod movement;
mod product;
mod recurrent;
mod reduce;
mod rope;
mod window;

use ggbay_core::op::Triangle;
use ggbay_core::{DType, Error, Op, Result, Signature};

use crate::types::can_encode;
use crate::view::{Output, Sources};

/// Whether [`run`](crate::run) computes this op.
///
/// Arithmetic takes F32, F16 and BF16 in any mix. Weights, caches and copies may be quantized,
/// and ops that only move elements take any type.
pub fn supports(signature: &Signature) -> bool {
    let dst = signature.dst().dtype();
    let holds = |test: fn(DType) -> bool, indices: &[usize]| {
        indices.iter().filter_map(|&index| signature.src(index)).all(|src| test(src.dtype()))
    };
    let floats = |indices: &[usize]| dst.is_float() && holds(DType::is_float, indices);
    let reals = |indices: &[usize]| holds(DType::is_real, indices);
    let same_type = signature.src(0).is_some_and(|src| src.dtype() == dst);
    match signature.op() {
        // Integers of two widths would lose bits on their way through f32.
        Op::Copy | Op::GetRows | Op::SetRows => {
            same_type || (can_encode(dst) && (dst.is_real() || reals(&[0])))
        }
        Op::Concat { .. } | Op::Repeat | Op::Set(_) => true,
        Op::MulMat { .. } | Op::MulMatId => floats(&[]) && reals(&[0, 1]),
        Op::FlashAttention(_) | Op::IndexedAttention(_) => floats(&[0, 3]) && reals(&[1, 2]),
        Op::ArgMax | Op::ArgSort { .. } | Op::TopK => holds(DType::is_float, &[0]),
        Op::Fill { .. } | Op::Arange { .. } => floats(&[]),
        Op::Rope(_) => floats(&[0]),
        Op::Im2Col { .. } => floats(&[1]),
        Op::AddId => floats(&[0, 1]),
        _ => floats(&[0, 1, 2, 3, 4, 5]),
    }
}

pub(crate) fn run(op: &Op, out: &mut Output<'_>, srcs: &Sources<'_>) -> Result<()> {
    match *op {
        Op::Copy => movement::copy(out, &srcs[0]),
        Op::GetRows => movement::get_rows(out, &srcs[0], &srcs[1])?,
        Op::SetRows => movement::set_rows(out, &srcs[0], &srcs[1])?,
        Op::Concat { dim } => movement::concat(out, &srcs[0], &srcs[1], dim as usize),
        Op::Repeat => movement::repeat(out, &srcs[0]),
        Op::Pad { before, circular, .. } => {
            movement::shift(out, &srcs[0], before.map(i64::from), circular);
        }
        Op::Roll { shift } => movement::shift(out, &srcs[0], shift.map(i64::from), true),
        Op::PadReflect { before, .. } => movement::reflect(out, &srcs[0], before as usize),
        Op::Set(patch) => movement::patch(out, &srcs[0], &srcs[1], &patch, false),
        Op::Acc(patch) => movement::patch(out, &srcs[0], &srcs[1], &patch, true),
        Op::Diag => movement::diagonal(out, &srcs[0]),
        Op::Tri(triangle) => movement::keep(out, &srcs[0], 0.0, |column, row| match triangle {
            Triangle::UpperDiag => column >= row,
            Triangle::Upper => column > row,
            Triangle::LowerDiag => column <= row,
            Triangle::Lower => column < row,
        }),
        Op::DiagMaskInf { past } => {
            let seen = |column, row| column <= row + past as usize;
            movement::keep(out, &srcs[0], f32::NEG_INFINITY, seen);
        }

        Op::Fill { value } => out.fill_each(|_, _| value),
        Op::Arange { start, step, .. } => out.fill_each(|i, _| start + step * i as f32),
        Op::Binary(kind) => elementwise::binary(out, &srcs[0], &srcs[1], kind)?,
        Op::AddId => elementwise::add_id(out, &srcs[0], &srcs[1], &srcs[2])?,
        Op::Unary(kind) => elementwise::map(out, &srcs[0], elementwise::unary(kind)?),
        Op::Scale { scale, bias } => elementwise::map(out, &srcs[0], |x| x * scale + bias),
        Op::Clamp { min, max } => elementwise::map(out, &srcs[0], |x| x.min(max).max(min)),
        Op::LeakyRelu { slope } => {
            elementwise::map(out, &srcs[0], |x| if x > 0.0 { x } else { x * slope });
        }
        Op::Xielu { alpha_n, alpha_p, beta, eps } => elementwise::map(out, &srcs[0], |x| {
            beta * x + if x > 0.0 { alpha_p * x * x } else { alpha_n * (x.min(eps).exp_m1() - x) }
        }),
        Op::Glu { kind, swapped } => elementwise::glu(out, &srcs[0], srcs.get(1), kind, swapped)?,

        Op::Norm { kind, eps } => reduce::norm(out, &srcs[0], kind, eps)?,
        Op::GroupNorm { groups, eps } => reduce::group_norm(out, &srcs[0], groups as usize, eps),
        Op::Sum => out.fill_each(|_, _| reduce::sum(&srcs[0].values()) as f32),
        Op::SumRows => out.fill_each(|_, at| reduce::sum(&srcs[0].row(at)) as f32),
        Op::Mean => out.fill_each(|_, at| reduce::mean(&srcs[0].row(at)) as f32),
        Op::CumSum => reduce::running_sum(out, &srcs[0]),
        Op::ArgMax => reduce::arg_max(out, &srcs[0]),
        Op::ArgSort { descending } => reduce::arg_sort(out, &srcs[0], descending),
        Op::TopK => reduce::arg_sort(out, &srcs[0], true),

        Op::MulMat { .. } => product::mul_mat(out, &srcs[0], &srcs[1]),
        Op::MulMatId => product::mul_mat_id(out, &srcs[0], &srcs[1], &srcs[2])?,
        Op::SolveTri => product::solve_triangular(out, &srcs[0], &srcs[1]),
        Op::Rope(rope) => rope::rotate(out, srcs, &rope)?,
        Op::SoftMax { scale, max_bias } => attention::soft_max(out, srcs, scale, max_bias),
        Op::FlashAttention(params) | Op::IndexedAttention(params) => {
            attention::attend(out, srcs, &params)?
        }

        Op::Im2Col { window, two_d } => {
            window::unfold(out, srcs[0].shape(), &srcs[1], &window, two_d);
        }
        Op::Pool2d { kind, size, window } => window::pool(out, &srcs[0], kind, size, &window)?,
        Op::SsmConv => recurrent::conv(out, &srcs[0], &srcs[1]),
        Op::SsmScan { snapshots } => recurrent::scan(out, srcs, snapshots as usize)?,
        Op::GatedDeltaNet { snapshots } => recurrent::delta_net(out, srcs, snapshots as usize),
        _ => return Err(unknown(op)),
    }
    Ok(())
}

/// The error for an op or a variant from a later version of the core.
fn unknown(what: impl std::fmt::Debug) -> Error {
    Error::Unsupported(format!("{what:?}"))
}
