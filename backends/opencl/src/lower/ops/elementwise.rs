//! Ops that make each element from the same element of one or two sources.

use ggbay_core::op::{Binary, Glu, Unary};
use ggbay_core::{Layout, Node, Op, Signature, Tensor};
use ggbay_kernels as files;

use crate::facts::Facts;
use crate::lower::{Lowering, is_countable, takes_fours};
use crate::plan::{Cost, Launch};

/// `activation.cl`'s name for a gated unit.
pub(in crate::lower) fn glu_name(kind: Glu) -> Option<&'static str> {
    Some(match kind {
        Glu::Reglu => "REGLU",
        Glu::Geglu => "GEGLU",
        Glu::Swiglu => "SWIGLU",
        Glu::SwigluOai { .. } => "SWIGLU_OAI",
        Glu::SwigluClamp { .. } => "SWIGLU_CLAMP",
        Glu::GegluErf => "GEGLU_ERF",
        Glu::GegluQuick => "GEGLU_QUICK",
        _ => return None,
    })
}

pub(in crate::lower) fn glu_shape(kind: Glu) -> [f32; 2] {
    match kind {
        Glu::SwigluOai { alpha, limit } => [alpha, limit],
        Glu::SwigluClamp { limit } => [1.0, limit],
        _ => [0.0; 2],
    }
}

/// A gated unit's two inputs, which may be the halves of one.
pub(in crate::lower) fn gate_and_up(node: &Node) -> Option<(Tensor, Tensor)> {
    let (Op::Glu { swapped, .. }, Some(x)) = (node.op(), node.src(0)) else { return None };
    if let Some(up) = node.src(1) {
        return Some((x, up));
    }
    let shape = node.dst().layout.shape();
    let first =
        Tensor::new(Layout::strided(x.layout.dtype(), shape, x.layout.strides()).ok()?, x.place);
    let mut second = first;
    second.place.offset += shape[0] * x.layout.strides()[0];
    Some(if *swapped { (second, first) } else { (first, second) })
}

/// The op as an expression in `a`, `b` and the parameters `p`.
pub(super) fn formula(op: &Op) -> Option<(&'static str, [f32; 4])> {
    let plain = |text| Some((text, [0.0; 4]));
    match *op {
        Op::Binary(Binary::Add) => plain("a + b"),
        Op::Binary(Binary::Sub) => plain("a - b"),
        Op::Binary(Binary::Mul) => plain("a * b"),
        Op::Binary(Binary::Div) => plain("a / b"),
        Op::Unary(unary) => plain(unary_formula(unary)?),
        Op::Clamp { min, max } => Some(("fmax(fmin(a, p.y), p.x)", [min, max, 0.0, 0.0])),
        Op::LeakyRelu { slope } => Some(("a > 0.0f ? a : a * p.x", [slope, 0.0, 0.0, 0.0])),
        Op::Xielu { alpha_n, alpha_p, beta, eps } => Some((
            "p.z * a + (a > 0.0f ? p.y * a * a : p.x * (expm1(fmin(a, p.w)) - a))",
            [alpha_n, alpha_p, beta, eps],
        )),
        Op::Fill { value } => Some(("p.x", [value, 0.0, 0.0, 0.0])),
        Op::Scale { scale, bias } => Some(("a * p.x + p.y", [scale, bias, 0.0, 0.0])),
        Op::Glu { kind, .. } => {
            let [alpha, limit] = glu_shape(kind);
            glu_name(kind).map(|_| ("gated(GLU, a, b, p.xy)", [alpha, limit, 0.0, 0.0]))
        }
        _ => None,
    }
}

fn unary_formula(unary: Unary) -> Option<&'static str> {
    Some(match unary {
        Unary::Silu => "silu(a)",
        Unary::Gelu => "gelu(a)",
        Unary::GeluQuick => "gelu_quick(a)",
        Unary::GeluErf => "gelu_erf(a)",
        Unary::Relu => "fmax(a, 0.0f)",
        Unary::Abs => "fabs(a)",
        Unary::Sgn => "sign(a)",
        Unary::Neg => "-a",
        Unary::Step => "a > 0.0f ? 1.0f : 0.0f",
        Unary::Tanh => "safe_tanh(a)",
        Unary::Elu => "a > 0.0f ? a : expm1(a)",
        Unary::Sigmoid => "sigmoid(a)",
        Unary::HardSwish => "a * hard_sigmoid(a)",
        Unary::HardSigmoid => "hard_sigmoid(a)",
        Unary::Exp => "exp(a)",
        Unary::Expm1 => "expm1(a)",
        Unary::Softplus => "a > 20.0f ? a : log1p(exp(a))",
        Unary::Floor => "floor(a)",
        Unary::Ceil => "ceil(a)",
        Unary::Round => "round(a)",
        Unary::Trunc => "trunc(a)",
        Unary::Sqr => "a * a",
        Unary::Sqrt => "sqrt(a)",
        Unary::Log => "log(a)",
        Unary::Sin => "sin(a)",
        Unary::Cos => "cos(a)",
        _ => return None,
    })
}

pub(super) fn accepts(signature: &Signature, _: &Facts) -> bool {
    let mut operands = signature.srcs().iter().flatten().chain([signature.dst()]);
    operands.all(|layout| layout.dtype().is_float() && is_countable(layout))
}

pub(super) fn emit(lowering: &mut Lowering<'_>, at: usize) {
    let node = lowering.flow.node(at);
    let Some((formula, params)) = formula(node.op()) else { return };
    let dst = node.dst();
    let (a, b) = match gate_and_up(node) {
        Some((gate, up)) => (gate, Some(up)),
        None => (node.src(0).unwrap_or(dst), node.src(1)),
    };
    let operands = [dst, a, b.unwrap_or(a)];
    let unit = if operands.iter().all(takes_fours) { 4 } else { 1 };
    let count = 1 + usize::from(b.is_some());

    let mut variant = lowering.variant("elementwise", 256);
    variant.define("FORMULA", formula).define("UNIT", unit).define("SOURCES", count);
    for (name, tensor) in ["DST", "A", "B"].into_iter().zip(operands) {
        variant.define(name, tensor.layout.dtype());
    }
    if let Op::Glu { kind, .. } = node.op() {
        variant.define("GLU", glu_name(*kind).unwrap_or_default());
    }
    variant.include(&[files::ACTIVATION, files::ELEMENTWISE]);
    let (units, cost) =
        (dst.layout.len() / unit, Cost::moving(&operands.map(|t| t.layout)[..=count]));
    lowering.push(
        Launch::covering(variant, units, cost)
            .count(units)
            .value(params)
            .tensor(dst)
            .tensor(a)
            .tensor(b),
    );
}
