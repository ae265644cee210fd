//! Ops that make each element from the same element of one or two sources.

use ggbay_core::op::{Binary, Glu, Unary};
use ggbay_core::{Layout, Node, Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need, takes_fours};
use crate::kernel::{Constants, kernel};
use crate::plan::Cost;

kernel! {
    struct Elementwise = "elementwise" in OPS_ELEMENTWISE {
        switches {
            formula: &'static str,
            /// The gated unit that the formula may name.
            glu: &'static str,
            unit: usize,
        }
        arguments {
            dst: Tensor,
            first: Option<Tensor>,
            second: Option<Tensor>,
            constants: Constants,
        }
    }
}

/// A gated unit as `activation.cl` knows it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Gate {
    pub(crate) name: &'static str,
    /// The slope and the cap, if it has them.
    pub(crate) shape: [f32; 2],
}

impl Gate {
    pub(crate) fn of(op: &Op) -> Option<Self> {
        let Op::Glu { kind, .. } = *op else { return None };
        let (name, shape) = match kind {
            Glu::Reglu => ("REGLU", [0.0; 2]),
            Glu::Geglu => ("GEGLU", [0.0; 2]),
            Glu::Swiglu => ("SWIGLU", [0.0; 2]),
            Glu::GegluErf => ("GEGLU_ERF", [0.0; 2]),
            Glu::GegluQuick => ("GEGLU_QUICK", [0.0; 2]),
            Glu::SwigluOai { alpha, limit } => ("SWIGLU_OAI", [alpha, limit]),
            Glu::SwigluClamp { limit } => ("SWIGLU_CLAMP", [1.0, limit]),
            _ => return None,
        };
        Some(Self { name, shape })
    }
}

/// A gated unit's two inputs, which may be the halves of one.
pub(crate) fn gate_and_up(node: &Node) -> Option<(Tensor, Tensor)> {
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

/// The op as an expression in `a`, `b` and some constants.
fn formula(op: &Op) -> Option<(&'static str, Vec<(&'static str, f32)>)> {
    Some(match *op {
        Op::Binary(Binary::Add) => ("a + b", vec![]),
        Op::Binary(Binary::Sub) => ("a - b", vec![]),
        Op::Binary(Binary::Mul) => ("a * b", vec![]),
        Op::Binary(Binary::Div) => ("a / b", vec![]),
        Op::Unary(unary) => (unary_formula(unary)?, vec![]),
        Op::Clamp { min, max } => ("fmax(fmin(a, high), low)", vec![("low", min), ("high", max)]),
        Op::LeakyRelu { slope } => ("a > 0.0f ? a : a * slope", vec![("slope", slope)]),
        Op::Xielu { alpha_n, alpha_p, beta, eps } => (
            "beta * a + (a > 0.0f ? alpha_p * a * a : alpha_n * (expm1(fmin(a, eps)) - a))",
            vec![("alpha_n", alpha_n), ("alpha_p", alpha_p), ("beta", beta), ("eps", eps)],
        ),
        Op::Fill { value } => ("value", vec![("value", value)]),
        Op::Scale { scale, bias } => ("a * scale + bias", vec![("scale", scale), ("bias", bias)]),
        Op::SiluBack => ("a * sigmoid(b) * (1.0f + b * sigmoid(-b))", vec![]),
        Op::SigmoidBack => ("a * sigmoid(b) * sigmoid(-b)", vec![]),
        Op::Glu { .. } => {
            let [slope, cap] = Gate::of(op)?.shape;
            ("gated(GLU, a, b, (float2)(slope, cap))", vec![("slope", slope), ("cap", cap)])
        }
        _ => return None,
    })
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

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (node, dst) = (site.node, site.node.dst());
    let (formula, constants) = formula(node.op())?;
    need(node.srcs().chain([dst]).all(|tensor| is_floats(&tensor)))?;
    let (first, second) = match (gate_and_up(node), node.op()) {
        (Some((gate, up)), _) => (Some(gate), Some(up)),
        (None, Op::Fill { .. }) => (None, None),
        (None, _) => (node.src(0), node.src(1)),
    };
    let operands: Vec<_> = [Some(dst), first, second].into_iter().flatten().collect();
    let unit = if operands.iter().all(takes_fours) { 4 } else { 1 };
    let (glu, constants) =
        (Gate::of(node.op()).map_or("0", |gate| gate.name), Constants(constants));
    let kernel = Elementwise { formula, glu, unit, dst, first, second, constants };
    let cost = Cost::moving(&operands.iter().map(|tensor| tensor.layout).collect::<Vec<_>>());
    site.ready(|out| out.cover(&kernel, 256, dst.layout.len() / unit, cost))
}
