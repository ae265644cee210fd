use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use ggbay_core::op::{Binary, Glu, Unary};
use ggbay_core::{Op, Result, Signature};

use super::{Kernel, fallible, kernel};
use crate::view::{Output, View, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    match *signature.op() {
        Op::Binary(Binary::Add) => binary(|a, b| a + b),
        Op::Binary(Binary::Sub) => binary(|a, b| a - b),
        Op::Binary(Binary::Mul) => binary(|a, b| a * b),
        Op::Binary(Binary::Div) => binary(|a, b| a / b),
        Op::Unary(kind) => map(unary(kind)?),
        Op::Scale { scale, bias } => map(move |x| x * scale + bias),
        Op::Clamp { min, max } => map(move |x| x.min(max).max(min)),
        Op::LeakyRelu { slope } => map(move |x| if x > 0.0 { x } else { x * slope }),
        Op::Xielu { alpha_n, alpha_p, beta, eps } => map(move |x| {
            beta * x + if x > 0.0 { alpha_p * x * x } else { alpha_n * (x.min(eps).exp_m1() - x) }
        }),
        Op::Glu { kind, swapped } => glu(kind, swapped),
        Op::AddId => fallible(|out, srcs| add_id(out, &srcs[0], &srcs[1], &srcs[2])),
        Op::Fill { value } => kernel(move |out, _| out.fill_each(|_, _| value)),
        Op::Arange { start, step, .. } => {
            kernel(move |out, _| out.fill_each(|i, _| start + step * i as f32))
        }
        _ => None,
    }
}

fn map(f: impl Fn(f32) -> f32 + 'static) -> Option<Kernel> {
    kernel(move |out, srcs| out.fill(|at| srcs[0].row(at).into_iter().map(&f).collect()))
}

pub(super) fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn hard_sigmoid(x: f32) -> f32 {
    ((x + 3.0) / 6.0).clamp(0.0, 1.0)
}

pub(super) fn softplus(x: f32) -> f32 {
    if x > 20.0 { x } else { x.exp().ln_1p() }
}

fn unary(kind: Unary) -> Option<fn(f32) -> f32> {
    Some(match kind {
        Unary::Silu => |x| x * sigmoid(x),
        Unary::Gelu => {
            |x| 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * x * (1.0 + 0.044715 * x * x)).tanh())
        }
        Unary::GeluQuick => |x| x * sigmoid(1.702 * x),
        Unary::GeluErf => |x| 0.5 * x * (1.0 + libm::erff(x * FRAC_1_SQRT_2)),
        Unary::Relu => |x| x.max(0.0),
        Unary::Abs => f32::abs,
        Unary::Sgn => |x| f32::from(x > 0.0) - f32::from(x < 0.0),
        Unary::Neg => |x| -x,
        Unary::Step => |x| f32::from(x > 0.0),
        Unary::Tanh => f32::tanh,
        Unary::Elu => |x| if x > 0.0 { x } else { x.exp_m1() },
        Unary::Sigmoid => sigmoid,
        Unary::HardSwish => |x| x * hard_sigmoid(x),
        Unary::HardSigmoid => hard_sigmoid,
        Unary::Exp => f32::exp,
        Unary::Expm1 => f32::exp_m1,
        Unary::Softplus => softplus,
        Unary::Floor => f32::floor,
        Unary::Ceil => f32::ceil,
        Unary::Round => f32::round,
        Unary::Trunc => f32::trunc,
        Unary::Sqr => |x| x * x,
        Unary::Sqrt => f32::sqrt,
        Unary::Log => f32::ln,
        Unary::Sin => f32::sin,
        Unary::Cos => f32::cos,
        _ => return None,
    })
}

/// Pairs each element of `a` with one of `b`, which repeats as needed.
fn pairwise(a: &[f32], b: &[f32], f: impl Fn(f32, f32) -> f32) -> Vec<f32> {
    a.iter().zip(b.iter().cycle()).map(|(&a, &b)| f(a, b)).collect()
}

pub(super) fn binary(f: fn(f32, f32) -> f32) -> Option<Kernel> {
    kernel(move |out, srcs| out.fill(|at| pairwise(&srcs[0].row(at), &srcs[1].tiled_row(at), f)))
}

fn add_id(out: &mut Output<'_>, x: &View<'_>, biases: &View<'_>, ids: &View<'_>) -> Result<()> {
    for at in rows(out.shape()) {
        let mut row = x.row(at);
        if let Some(id) = ids.some_ids([at[1], 0, 0], biases.shape()[1], |id| id == -1)?[at[0]] {
            row = pairwise(&row, &biases.row([id, 0, 0]), |x, bias| x + bias);
        }
        out.set_row(at, &row);
    }
    Ok(())
}

fn glu(kind: Glu, swapped: bool) -> Option<Kernel> {
    let gated = |kind| unary(kind).map(|f| Box::new(move |gate, up| f(gate) * up));
    let f: Box<dyn Fn(f32, f32) -> f32> = match kind {
        Glu::Reglu => gated(Unary::Relu)?,
        Glu::Geglu => gated(Unary::Gelu)?,
        Glu::Swiglu => gated(Unary::Silu)?,
        Glu::GegluErf => gated(Unary::GeluErf)?,
        Glu::GegluQuick => gated(Unary::GeluQuick)?,
        Glu::SwigluOai { alpha, limit } => Box::new(move |gate, up| {
            let gate = gate.min(limit);
            gate * sigmoid(alpha * gate) * (up.min(limit).max(-limit) + 1.0)
        }),
        Glu::SwigluClamp { limit } => Box::new(move |gate, up| {
            let gate = gate.min(limit);
            gate * sigmoid(gate) * up.min(limit).max(-limit)
        }),
        _ => return None,
    };
    kernel(move |out, srcs| {
        let len = out.shape()[0];
        out.fill(|at| {
            let row = srcs[0].row(at);
            match srcs.get(1) {
                Some(up) => pairwise(&row, &up.row(at), &f),
                None if swapped => pairwise(&row[len..2 * len], &row, &f),
                None => pairwise(&row[..len], &row[len..], &f),
            }
        });
    })
}
