//! Ops that make each element from the same element of one or two sources.

use ggbay_core::op::{Binary, Glu, Unary};
use ggbay_core::{Layout, Node, Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need, takes_fours};
use crate::kernel::kernel;
use crate::plan::Cost;

kernel! {
    struct Elementwise = "elementwise" in OPS_ELEMENTWISE {
        switches {
            formula: &'static str,
            unit: usize,
        }
        arguments {
            dst: Tensor,
            first: Option<Tensor>,
            second: Option<Tensor>,
            k: Option<[f32; 4]>,
        }
    }
}

/// A gated unit as `activation.cl` knows it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Gate {
    pub(crate) name: &'static str,
    formula: &'static str,
    /// The slope and the cap, if it has them.
    pub(crate) shape: [f32; 2],
}

impl Gate {
    pub(crate) fn of(op: &Op) -> Option<Self> {
        let Op::Glu { kind, .. } = *op else { return None };
        macro_rules! unit {
            ($name:literal, $shape:expr) => {
                Self {
                    name: $name,
                    formula: concat!("gated(", $name, ", a, b, k.xy)"),
                    shape: $shape,
                }
            };
        }
        Some(match kind {
            Glu::Reglu => unit!("REGLU", [0.0; 2]),
            Glu::Geglu => unit!("GEGLU", [0.0; 2]),
            Glu::Swiglu => unit!("SWIGLU", [0.0; 2]),
            Glu::GegluErf => unit!("GEGLU_ERF", [0.0; 2]),
            Glu::GegluQuick => unit!("GEGLU_QUICK", [0.0; 2]),
            Glu::SwigluOai { alpha, limit } => unit!("SWIGLU_OAI", [alpha, limit]),
            Glu::SwigluClamp { limit } => unit!("SWIGLU_CLAMP", [1.0, limit]),
            _ => return None,
        })
    }
}

/// A gated unit's two inputs, which may be the halves of one.
fn gate_and_up(node: &Node) -> Option<(Tensor, Tensor)> {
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

/// An op as an expression in `a`, `b` and the constants `k`.
pub(crate) struct Formula {
    pub(crate) text: &'static str,
    pub(crate) constants: Option<[f32; 4]>,
}

impl Formula {
    pub(crate) fn of(op: &Op) -> Option<Self> {
        let plain = |text| Self { text, constants: None };
        let with = |text, k: &[f32]| {
            let constants = std::array::from_fn(|index| k.get(index).copied().unwrap_or(0.0));
            Self { text, constants: Some(constants) }
        };
        Some(match *op {
            Op::Binary(Binary::Add) => plain("a + b"),
            Op::Binary(Binary::Sub) => plain("a - b"),
            Op::Binary(Binary::Mul) => plain("a * b"),
            Op::Binary(Binary::Div) => plain("a / b"),
            Op::Unary(unary) => plain(unary_formula(unary)?),
            Op::Clamp { min, max } => with("fmax(fmin(a, k.y), k.x)", &[min, max]),
            Op::LeakyRelu { slope } => with("a > 0.0f ? a : a * k.x", &[slope]),
            Op::Xielu { alpha_n, alpha_p, beta, eps } => with(
                "k.z * a + (a > 0.0f ? k.y * a * a : k.x * (expm1(fmin(a, k.w)) - a))",
                &[alpha_n, alpha_p, beta, eps],
            ),
            Op::Fill { value } => with("k.x", &[value]),
            Op::Scale { scale, bias } => with("a * k.x + k.y", &[scale, bias]),
            Op::SiluBack => plain("a * sigmoid(b) * (1.0f + b * sigmoid(-b))"),
            Op::SigmoidBack => plain("a * sigmoid(b) * sigmoid(-b)"),
            _ => Gate::of(op).map(|gate| with(gate.formula, &gate.shape))?,
        })
    }
}

/// The operands `a` and `b` of a node's formula.
pub(crate) fn operands(node: &Node) -> [Option<Tensor>; 2] {
    match (gate_and_up(node), node.op()) {
        (Some((gate, up)), _) => [Some(gate), Some(up)],
        (None, Op::Fill { .. }) => [None, None],
        (None, _) => [node.src(0), node.src(1)],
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

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let (node, dst) = (site.node, site.node.dst());
    let Formula { text: formula, constants: k } = Formula::of(node.op())?;
    need(node.srcs().chain([dst]).all(|tensor| is_floats(&tensor)))?;
    let [first, second] = operands(node);
    let operands: Vec<_> = [Some(dst), first, second].into_iter().flatten().collect();
    let unit = if operands.iter().all(takes_fours) { 4 } else { 1 };
    let kernel = Elementwise { formula, unit, dst, first, second, k };
    let cost = Cost::moving(&operands.iter().map(|tensor| tensor.layout).collect::<Vec<_>>());
    site.ready(|out| out.cover(&kernel, 256, dst.layout.len() / unit, cost))
}
