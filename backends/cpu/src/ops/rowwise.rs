//! Ops that make each row of the result from a row or two.

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use ggbay_core::op::{Binary, Glu, Norm, Unary, alibi_slope};
use ggbay_core::{Layout, Op, Result, Signature};

use super::row_map::{RowMap, row_layout};
use super::{Context, Operands};
use crate::kernels::{Activation, Kernels, RunningSoftMax};
use crate::view::{View, offset, position, write_row};

pub(super) fn movement(context: &mut Context, operands: Operands<'_>) -> Result<()> {
    let (signature, x, second) = (operands.signature, operands.src(0), operands.srcs[1]);
    if *signature.op() == Op::SetRows {
        return set_rows(context, operands);
    }
    let mut map = RowMap::new(&*context.kernels, &mut context.pool, operands);
    let [_, n, p, _] = map.layout.shape();
    let joined = |_, [a, b]: [&[f32]; 2], out: &mut [f32]| {
        for out in out.chunks_exact_mut(a.len() + b.len()) {
            out[..a.len()].copy_from_slice(a);
            out[a.len()..].copy_from_slice(b);
        }
    };
    match (*signature.op(), second) {
        (Op::GetRows, Some(ids)) => {
            let ids = ids.ids(x.shape()[1])?;
            map.located(&|[i, i2, i3]| [Some([ids[(i3 * p + i2) * n + i], i2, i3]), None], &joined);
        }
        (Op::Concat { dim: dim @ 1.. }, _) => {
            let (dim, first) = (dim as usize - 1, x.shape()[dim as usize]);
            let either = |mut at: [usize; 3]| {
                let Some(past) = at[dim].checked_sub(first) else { return [Some(at), None] };
                at[dim] = past;
                [None, Some(at)]
            };
            map.located(&either, &joined);
        }
        (op, _) => {
            if op == Op::Copy && x.shape() != map.layout.shape() {
                map.layout = Layout::new(map.layout.dtype(), &x.shape())?;
            }
            map.aligned(&joined);
        }
    }
    Ok(())
}

/// On one thread, since ids may repeat.
fn set_rows(context: &mut Context, operands: Operands<'_>) -> Result<()> {
    let (x, ids, dst) = (operands.src(0), operands.src(1), operands.signature.dst());
    let (targets, [n, p, q, _]) = (ids.ids(dst.shape()[1])?, ids.shape());
    let (kernels, spare) = (&*context.kernels, context.shared.large(x.len())?);
    for at @ [i, i2, i3] in (0..x.layout.rows()).map(|row| position(&x.layout, row)) {
        let target = targets[(i3 % q * p + i2 % p) * n + i];
        let out = &mut operands.dst[offset(dst, [target, i2, i3])..][..dst.row_bytes()];
        write_row(kernels, dst.dtype(), x.row(kernels, at, spare), out);
    }
    Ok(())
}

fn activation(op: &Op) -> Option<Activation> {
    Some(match op {
        Op::Unary(Unary::Silu) | Op::Glu { kind: Glu::Swiglu, .. } => Activation::Silu,
        Op::Unary(Unary::Gelu) | Op::Glu { kind: Glu::Geglu, .. } => Activation::Gelu,
        Op::Unary(Unary::GeluQuick) | Op::Glu { kind: Glu::GegluQuick, .. } => {
            Activation::GeluQuick
        }
        Op::Unary(Unary::Relu) | Op::Glu { kind: Glu::Reglu, .. } => Activation::Relu,
        Op::Unary(Unary::Sigmoid) => Activation::Sigmoid,
        Op::Unary(Unary::Tanh) => Activation::Tanh,
        Op::Unary(Unary::Exp) => Activation::Exp,
        Op::Unary(Unary::Sqr) => Activation::Square,
        _ => return None,
    })
}

pub(super) fn arithmetic(context: &mut Context, operands: Operands<'_>) -> Result<()> {
    let (signature, [_, second, third, ..]) = (operands.signature, operands.srcs);
    let kernels = &*context.kernels;
    let map = RowMap::new(kernels, &mut context.pool, operands);
    let [len, rows, heads, _] = map.layout.shape();
    match (*signature.op(), activation(signature.op())) {
        (Op::Binary(kind), _) => map.aligned(&|_, [a, b], out| kernels.binary(kind, a, b, out)),
        (Op::AddId, _) => {
            let [biases, ids] = [second, third].map(|src| src.expect("a required source"));
            let ids = ids.some_ids(biases.shape()[1], |id| id == -1)?;
            map.located(
                &|at| [Some(at), ids[at[1] * rows + at[0]].map(|id| [id, 0, 0])],
                &|_, [x, bias], out| match bias {
                    [] => out.copy_from_slice(x),
                    _ => kernels.binary(Binary::Add, x, bias, out),
                },
            );
        }
        (Op::Unary(_), Some(kind)) => {
            map.aligned(&|_, [x, _], out| kernels.activate(kind, x, None, out))
        }
        (Op::Glu { swapped, .. }, Some(kind)) => map.aligned(&|_, [x, up], out| {
            let (gate, up) = match up {
                [] if swapped => (&x[len..], x),
                [] => (x, &x[len..]),
                _ => (x, up),
            };
            kernels.activate(kind, gate, Some(up), out);
        }),
        (Op::Scale { scale, bias }, _) => {
            map.aligned(&|_, [x, _], out| kernels.affine(x, scale, bias, out));
        }
        (Op::Norm { kind: kind @ (Norm::Rms | Norm::Layer | Norm::L2), eps }, _) => {
            map.aligned(&|_, [x, _], out| norm(kernels, kind, eps, x, out));
        }
        (Op::SumRows, _) => map.aligned(&|_, [x, _], out| out[0] = kernels.sum(x)),
        (Op::SoftMax { scale, max_bias }, _) => map.aligned(&|[_, head, _], [x, mask], out| {
            let mut running =
                RunningSoftMax::new(third.as_ref().map(|sinks| View::words(sinks)[head]));
            kernels.affine(x, scale, 0.0, out);
            kernels.apply_mask(out, mask, alibi_slope(max_bias, head, heads));
            kernels.weigh(&mut running, out);
            kernels.scale(out, running.factor());
        }),
        _ => return by_reference(map, signature),
    }
    Ok(())
}

fn norm(kernels: &dyn Kernels, kind: Norm, eps: f32, x: &[f32], out: &mut [f32]) {
    let len = x.len() as f32;
    let squares =
        kernels.centre(x, if kind == Norm::Layer { kernels.sum(x) / len } else { 0.0 }, out);
    let divisor =
        if kind == Norm::L2 { squares.sqrt().max(eps) } else { (squares / len + eps).sqrt() };
    kernels.scale(out, divisor.recip());
}

/// Shares out the rows of an op that has no kernel, and has the reference compute each.
fn by_reference(map: RowMap<'_>, signature: &Signature) -> Result<()> {
    let row_of = |layout: &Layout| row_layout(layout.shape()[0]);
    let srcs = signature.srcs().iter().map(|src| src.as_ref().map(row_of).transpose());
    let srcs = srcs.collect::<Result<Vec<_>>>()?;
    let one_row = Signature::new(*signature.op(), row_of(signature.dst())?, &srcs)?;
    let failure = OnceLock::new();
    map.aligned(&|_, rows, out| {
        if let Err(error) =
            ggbay_reference::run(&one_row, cast_slice_mut(out), &rows.map(cast_slice))
        {
            failure.get_or_init(|| error);
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}
