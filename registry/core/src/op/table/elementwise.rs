//! Ops whose every result depends on one element of each source, or on none.

family!(elementwise {
    /// `a`, `b`, element by element; `b` repeats to the shape of `a`.
    Binary(kind: Binary) => {
        name: match kind {
            Binary::Add => "ADD",
            Binary::Sub => "SUB",
            Binary::Mul => "MUL",
            Binary::Div => "DIV",
        },
        traits: { also: if matches!(kind, Binary::Add) { &["ADD1"] } else { &[] }, in_place: 2 },
        sources: { a: VALUES, b: if kind == Binary::Div { POSITIVE } else { VALUES } },
        shape: {
            need(repeats(&b.shape(), &a.shape()), "the second must repeat to the first's shape")?;
            Ok(a.shape())
        },
        stock: |s| {
            let mixed = (a.dtype(), b.dtype(), s.out()) == (F16, F32, F16);
            (s.floats_or(&[F32, F16]) || mixed) && s.all(dense)
        },
        examples: [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]
            .map(|kind| example(Op::Binary(kind), &[ROWS, ROWS])),
    }

    /// `x`, element by element.
    Unary(kind: Unary) => {
        name: kind.name(),
        traits: { in_place: 1 },
        sources: { x: if matches!(kind, Unary::Sqrt | Unary::Log) { POSITIVE } else { VALUES } },
        shape: Ok(x.shape()),
        stock: |s| s.all_of(&[F32, F16]) && packed(&x),
        examples: Unary::ALL.iter().map(|&kind| example(Op::Unary(kind), &[ROWS])),
    }

    /// `x * scale + bias`.
    Scale {
        /// The factor.
        scale: f32,
        /// The addend.
        bias: f32,
    } => {
        name: "SCALE",
        traits: { in_place: 1 },
        slots: |p| p.float(scale, MODERATE).float(bias, MODERATE),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.floats_or(&[F32]) && packed(&x),
        examples: [example(Op::Scale { scale: 2.0, bias: 0.0 }, &[ROWS])],
    }

    /// `max(min(x, max), min)`.
    Clamp {
        /// The lower bound.
        min: f32,
        /// The upper bound.
        max: f32,
    } => {
        name: "CLAMP",
        traits: { in_place: 1 },
        slots: |p| p.float(min, f32::NEG_INFINITY..=1.0).float(max, -1.0..=f32::INFINITY),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.all_of(&[F32, F16]) && packed(&x),
        examples: [example(Op::Clamp { min: 0.0, max: 1.0 }, &[ROWS])],
    }

    /// `x` if it is positive, else `x * slope`.
    LeakyRelu {
        /// The factor on negative elements.
        slope: f32,
    } => {
        name: "LEAKY_RELU",
        traits: { in_place: 1 },
        slots: |p| p.float(slope, MODERATE),
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.floats_or(&[F32, F16]) && packed(&x),
        examples: [example(Op::LeakyRelu { slope: 0.1 }, &[ROWS])],
    }

    /// `beta * x` plus `alpha_p * x²` if `x` is positive, else plus
    /// `alpha_n * (exp(min(x, eps)) - 1 - x)`. The factors are final: ggml applies its soft-plus
    /// to them when it builds the op.
    Xielu {
        /// The factor on the negative side.
        alpha_n: f32,
        /// The factor on the positive side.
        alpha_p: f32,
        /// The slope on both sides.
        beta: f32,
        /// The cap on the exponent.
        eps: f32,
    } => {
        name: "XIELU",
        traits: { in_place: 1 },
        slots: |p| {
            p.zero().float(alpha_n, MODERATE).float(alpha_p, MODERATE);
            p.float(beta, MODERATE).float(eps, -1.0..=1.0)
        },
        sources: { x: VALUES },
        shape: Ok(x.shape()),
        stock: |s| s.plain(),
        examples: [example(Op::Xielu { alpha_n: 1.0, alpha_p: 1.0, beta: 0.5, eps: 0.0 }, &[ROWS])],
    }

    /// `gate`, \[`up`\]: `activation(gate) * up`. Without `up`, each row holds both halves.
    Glu {
        /// The activation.
        kind: Glu,
        /// With one source, the gate is the second half of a row.
        swapped: bool,
    } => {
        name: match kind {
            Glu::Reglu => "REGLU",
            Glu::Geglu => "GEGLU",
            Glu::Swiglu => "SWIGLU",
            Glu::GegluErf => "GEGLU_ERF",
            Glu::GegluQuick => "GEGLU_QUICK",
            Glu::SwigluOai { .. } => "SWIGLU_OAI",
            Glu::SwigluClamp { .. } => "SWIGLU_CLAMP",
        },
        slots: |p| match (p.zero().flag(swapped), kind) {
            (p, Glu::SwigluOai { alpha, limit }) => p.float(alpha, 0.1..=10.0).float(limit, CAPS),
            (p, Glu::SwigluClamp { limit }) => p.zero().float(limit, CAPS),
            (p, _) => p,
        },
        sources: { gate: VALUES, up: Optional(VALUES) },
        shape: match up {
            Some(up) => alike(&[gate, up]),
            None => Ok(rows_of(gate.shape()[0] / 2, &gate)),
        },
        stock: |s| {
            let typed = match kind {
                Glu::SwigluOai { .. } => s.all_of(&[F32]),
                _ => s.floats_or(&[F32, F16]),
            };
            typed && s.all(evenly_spaced) && (up.is_some() || gate.shape()[0].is_multiple_of(2))
        },
        examples: [
            Glu::Reglu,
            Glu::Geglu,
            Glu::Swiglu,
            Glu::GegluErf,
            Glu::GegluQuick,
            Glu::SwigluOai { alpha: 1.7, limit: 7.0 },
            Glu::SwigluClamp { limit: 7.0 },
        ]
        .map(|kind| example(Op::Glu { kind, swapped: false }, &[ROWS, ROWS])),
    }

    /// `x[k, used, n]`, `biases[k, e]`, `ids[used, n]`: each row plus the bias that its id names.
    /// An id of -1 adds nothing.
    AddId => {
        name: "ADD_ID",
        traits: { in_place: 1 },
        sources: { x: VALUES, biases: VALUES, ids: ids(&[(1, 1)], Skips::MinusOne) },
        shape: {
            let (x, biases) = (x.shape(), biases.shape());
            need(biases == [x[0], biases[1], 1, 1], "the biases must be rows of the same length")?;
            need(ids.shape() == [x[1], x[2], 1, 1], "there must be one id for each row")?;
            Ok(x)
        },
        stock: |s| [x.dtype(), biases.dtype(), s.out()] == [F32; 3] && s.all(dense),
        examples: [example(Op::AddId, &[any(&[K, 2, 3]), any(&[K, 5]), of(I32, &[2, 3])])],
    }

    /// \[`like`\], which has the result's shape and is not read: `value` everywhere.
    Fill {
        /// Every element of the result.
        value: f32,
    } => {
        name: "FILL",
        traits: { in_place: 1 },
        slots: |p| p.float(value, ANY),
        sources: { like: Optional(Role::Unread) },
        shape(asked): like.map_or(asked, |like| Ok(like.shape())),
        stock: |s| s.plain() || (s.recent && s.all_of(&[F16]) && s.all(packed)),
        examples: [example(Op::Fill { value: 0.0 }, &[ROWS])],
    }

    /// No sources: element `i` of the result, one row, is `start + step * i`.
    Arange {
        /// The first element.
        start: f32,
        /// The end, left out: the row has `ceil((stop - start) / step)` elements.
        stop: f32,
        /// From one element to the next.
        step: f32,
    } => {
        name: "ARANGE",
        slots: |p| p.float(start, ANY).float(stop, ANY).float(step, ANY),
        sources: {},
        shape: {
            let count = ((stop - start) / step).ceil();
            need(stop > start && count >= 1.0, "the steps must lead up from start to stop")?;
            Ok([count as usize, 1, 1, 1])
        },
        stock: |s| s.plain(),
        examples: [example(Op::Arange { start: 0.0, stop: K as f32, step: 1.0 }, &[]).giving_any()],
    }
});

/// The ordinary caps of a gated unit.
pub(super) const CAPS: std::ops::RangeInclusive<f32> = 0.5..=f32::INFINITY;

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

macro_rules! functions {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// An op on one element.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Unary {
            $($(#[$doc])* $variant,)*
        }

        impl Unary {
            /// Every op on one element.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            pub(super) const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

functions! {
    /// `x * sigmoid(x)`
    Silu = "SILU",
    /// GELU by its `tanh` approximation.
    Gelu = "GELU",
    /// `max(x, 0)`
    Relu = "RELU",
    /// `|x|`
    Abs = "ABS",
    /// -1, 0 or 1, by the sign of `x`.
    Sgn = "SGN",
    /// `-x`
    Neg = "NEG",
    /// 1 if `x > 0`, else 0.
    Step = "STEP",
    /// `tanh(x)`
    Tanh = "TANH",
    /// `x` if it is positive, else `exp(x) - 1`.
    Elu = "ELU",
    /// `1 / (1 + exp(-x))`
    Sigmoid = "SIGMOID",
    /// `x * sigmoid(1.702 * x)`
    GeluQuick = "GELU_QUICK",
    /// GELU by the error function.
    GeluErf = "GELU_ERF",
    /// `x * clamp((x + 3) / 6, 0, 1)`
    HardSwish = "HARDSWISH",
    /// `clamp((x + 3) / 6, 0, 1)`
    HardSigmoid = "HARDSIGMOID",
    /// `exp(x)`
    Exp = "EXP",
    /// `exp(x) - 1`
    Expm1 = "EXPM1",
    /// `ln(1 + exp(x))`, or `x` above 20.
    Softplus = "SOFTPLUS",
    /// The next whole number down.
    Floor = "FLOOR",
    /// The next whole number up.
    Ceil = "CEIL",
    /// The nearest whole number; halves go away from 0.
    Round = "ROUND",
    /// The next whole number towards 0.
    Trunc = "TRUNC",
    /// `x * x`
    Sqr = "SQR",
    /// `sqrt(x)`
    Sqrt = "SQRT",
    /// `ln(x)`
    Log = "LOG",
    /// `sin(x)`
    Sin = "SIN",
    /// `cos(x)`
    Cos = "COS",
}
