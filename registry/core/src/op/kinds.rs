//! The variants of ops that come in families.

/// An op on two elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binary {
    /// `a + b`
    Add,
    /// `a - b`
    Sub,
    /// `a * b`
    Mul,
    /// `a / b`
    Div,
}

/// An op on one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unary {
    /// `x * sigmoid(x)`
    Silu,
    /// GELU by its `tanh` approximation.
    Gelu,
    /// `max(x, 0)`
    Relu,
    /// `|x|`
    Abs,
    /// -1, 0 or 1, by the sign of `x`.
    Sgn,
    /// `-x`
    Neg,
    /// 1 if `x > 0`, else 0.
    Step,
    /// `tanh(x)`
    Tanh,
    /// `x` if it is positive, else `exp(x) - 1`.
    Elu,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
    /// `x * sigmoid(1.702 * x)`
    GeluQuick,
    /// GELU by the error function.
    GeluErf,
    /// `x * clamp((x + 3) / 6, 0, 1)`
    HardSwish,
    /// `clamp((x + 3) / 6, 0, 1)`
    HardSigmoid,
    /// `exp(x)`
    Exp,
    /// `exp(x) - 1`
    Expm1,
    /// `ln(1 + exp(x))`, or `x` above 20.
    Softplus,
    /// The next whole number down.
    Floor,
    /// The next whole number up.
    Ceil,
    /// The nearest whole number; halves go away from 0.
    Round,
    /// The next whole number towards 0.
    Trunc,
    /// `x * x`
    Sqr,
    /// `sqrt(x)`
    Sqrt,
    /// `ln(x)`
    Log,
    /// `sin(x)`
    Sin,
    /// `cos(x)`
    Cos,
}

impl Unary {
    /// Every op on one element.
    pub const ALL: &'static [Self] = &[
        Self::Silu,
        Self::Gelu,
        Self::Relu,
        Self::Abs,
        Self::Sgn,
        Self::Neg,
        Self::Step,
        Self::Tanh,
        Self::Elu,
        Self::Sigmoid,
        Self::GeluQuick,
        Self::GeluErf,
        Self::HardSwish,
        Self::HardSigmoid,
        Self::Exp,
        Self::Expm1,
        Self::Softplus,
        Self::Floor,
        Self::Ceil,
        Self::Round,
        Self::Trunc,
        Self::Sqr,
        Self::Sqrt,
        Self::Log,
        Self::Sin,
        Self::Cos,
    ];
}

/// The activation of a gated linear unit.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Glu {
    /// ReLU.
    Reglu,
    /// GELU by its `tanh` approximation.
    Geglu,
    /// SiLU.
    Swiglu,
    /// GELU by the error function.
    GegluErf,
    /// GELU by its sigmoid approximation.
    GegluQuick,
    /// `g * sigmoid(alpha * g) * (u + 1)`, with `g` capped at `limit` and `u` within `±limit`.
    SwigluOai {
        /// The sigmoid's slope.
        alpha: f32,
        /// The cap.
        limit: f32,
    },
    /// `silu(g) * u`, with `g` capped at `limit` and `u` within `±limit`.
    SwigluClamp {
        /// The cap.
        limit: f32,
    },
}

/// A way to normalize a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Norm {
    /// `x / sqrt(mean(x²) + eps)`
    Rms,
    /// `(x - mean) / sqrt(variance + eps)`
    Layer,
    /// `x / max(sqrt(sum(x²)), eps)`
    L2,
}

/// A way to reduce many elements to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pool {
    /// The largest.
    Max,
    /// The sum over the window's size, padding included.
    Average,
}

/// The part of a square matrix to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// `column >= row`
    UpperDiag,
    /// `column > row`
    Upper,
    /// `column <= row`
    LowerDiag,
    /// `column < row`
    Lower,
}
