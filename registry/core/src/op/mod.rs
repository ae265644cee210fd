//! Operations and their parameters. They mean what ggml's ops of the same name mean.
//!
//! Views, reshapes and permutes are not ops: they are a [`Layout`](crate::Layout) and an offset.

mod kinds;
mod names;
mod params;
mod precision;
pub(crate) mod rules;

pub use kinds::{Binary, Glu, Norm, Pool, Triangle, Unary};
pub use params::{Attention, Patch, Rope, RopeMode, Window, alibi_slope};
pub use precision::{Precision, Rounding};

/// An operation. Each variant lists its sources in order; those in brackets are optional.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Op {
    /// `x`, converted to the result's type. Elements are paired in order, so shapes may differ.
    Copy,
    /// `a`, `b`, element by element; `b` repeats to the shape of `a`.
    Binary(Binary),
    /// `x`, element by element.
    Unary(Unary),
    /// `x * scale + bias`.
    Scale {
        /// The factor.
        scale: f32,
        /// The addend.
        bias: f32,
    },
    /// `gate`, \[`up`\]: `activation(gate) * up`. Without `up`, each row holds both halves.
    Glu {
        /// The activation.
        kind: Glu,
        /// With one source, the gate is the second half of a row.
        swapped: bool,
    },
    /// `x`, each row normalized.
    Norm {
        /// Which norm.
        kind: Norm,
        /// Keeps the divisor from 0.
        eps: f32,
    },
    /// `a[k, m]`, `b[k, n]` to `[m, n]`; `a` is shared by groups of `b` in dimensions 2 and 3.
    MulMat {
        /// Asks for 32-bit sums from backends that would otherwise use 16.
        precise: bool,
    },
    /// `experts[k, m, e]`, `b[k, 1 or used, n]`, `ids[used, n]` to `[m, used, n]`.
    /// An id of -1 gives a row of zeros.
    MulMatId,
    /// `table[k, rows, p, q]`, `ids[n, p, q]` to `[k, n, p, q]`.
    GetRows,
    /// `rows[k, n, p, q]`, `ids[n, ..]`: writes those rows of the result and keeps the others.
    SetRows,
    /// `x[head, heads, tokens, _]`, `positions`, \[`frequency factors`\]: rotary embedding.
    Rope(Rope),
    /// `x`, \[`mask`\], \[`sinks`\]: soft-max of each row of `x * scale + mask * slope`.
    SoftMax {
        /// The factor on `x`.
        scale: f32,
        /// ALiBi's largest bias, or 0 for none.
        max_bias: f32,
    },
    /// `q[d, n, heads]`, `k[d, kv, kv heads]`, `v[dv, kv, kv heads]`, \[`mask[kv, n]`\],
    /// \[`sinks[heads]`\] to `[dv, heads, n]`.
    FlashAttention(Attention),
    /// `max(min(x, max), min)`.
    Clamp {
        /// The lower bound.
        min: f32,
        /// The upper bound.
        max: f32,
    },
    /// `x` if it is positive, else `x * slope`.
    LeakyRelu {
        /// The factor on negative elements.
        slope: f32,
    },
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
    },
    /// \[`like`\], which has the result's shape and is not read: `value` everywhere.
    Fill {
        /// Every element of the result.
        value: f32,
    },
    /// No sources: element `i` of the result, one row, is `start + step * i`.
    Arange {
        /// The first element.
        start: f32,
        /// The end, left out: the row has `ceil((stop - start) / step)` elements.
        stop: f32,
        /// From one element to the next.
        step: f32,
    },
    /// `x[k, used, n]`, `biases[k, e]`, `ids[used, n]`: each row plus the bias that its id names.
    /// An id of -1 adds nothing.
    AddId,
    /// `a`, `b`, of the result's type, one after the other.
    Concat {
        /// The dimension that grows, 0 to 3.
        dim: u32,
    },
    /// `x`, of the result's type, tiled to the result's shape.
    Repeat,
    /// `x`, with zeros around it.
    Pad {
        /// Elements added at the start of each dimension.
        before: [u32; 4],
        /// Elements added at the end of each dimension.
        after: [u32; 4],
        /// `x` wraps around in place of the zeros.
        circular: bool,
    },
    /// `x`, each row mirrored about its ends: `[a, b, c]` to `[b, a, b, c, b]`.
    PadReflect {
        /// Elements added at the start; fewer than a row has.
        before: u32,
        /// Elements added at the end; fewer than a row has.
        after: u32,
    },
    /// `x`, with element `i` moved to `i + shift`, wrapping around.
    Roll {
        /// The move along each dimension.
        shift: [i32; 4],
    },
    /// `base`, `part`: `base` with a patch replaced by `part`. The result may be `base` itself.
    Set(Patch),
    /// `base`, `part`: `base` with `part` added to a patch. The result may be `base` itself.
    Acc(Patch),
    /// `x` to `[1]`: the sum of all elements.
    Sum,
    /// `x[k, ..]` to `[1, ..]`: the sum of each row.
    SumRows,
    /// `x[k, ..]` to `[1, ..]`: the mean of each row.
    Mean,
    /// `x`: the running sum along each row, each element included.
    CumSum,
    /// `x[k, n]` to i32 `[n]`: where each row is largest; the last such place.
    ArgMax,
    /// `x` to i32: the indices that sort each row. Equal elements come in any order.
    ArgSort {
        /// The largest comes first.
        descending: bool,
    },
    /// `x[n, ..]` to i32 `[k, ..]`: the indices of each row's `k` largest, in any order.
    TopK,
    /// `x[w, h, channels, n]`: as [`Norm::Layer`], over each run of `ceil(channels / groups)`
    /// channels.
    GroupNorm {
        /// How many runs there are at most.
        groups: u32,
        /// Keeps the divisor from 0.
        eps: f32,
    },
    /// `kernel`, which is not read, and `image`: a row for each position of the kernel.
    ///
    /// In two dimensions, `[kw, kh, c, _]` and `[w, h, c, n]` to `[kw * kh * c, ow, oh, n]`.
    /// In one, `[kw, c, ..]` and `[w, c, n]` to `[kw * c, ow, n]`.
    Im2Col {
        /// How the kernel slides. In one dimension, `padding[1]` must be 0.
        window: Window,
        /// The image has a height.
        two_d: bool,
    },
    /// `x[w, h, ..]` to `[ow, oh, ..]`: one element for each position of a window.
    Pool2d {
        /// The reduction.
        kind: Pool,
        /// The window's width and height.
        size: [u32; 2],
        /// How it slides, with a dilation of 1.
        window: Window,
    },
    /// `x[n, n, ..]`, with zeros outside the triangle.
    Tri(Triangle),
    /// `x[n, 1, ..]` to `[n, n, ..]`: on the diagonal, with zeros elsewhere.
    Diag,
    /// `x`, with minus infinity where `column > row + past`.
    DiagMaskInf {
        /// The columns that every row keeps beyond its own.
        past: u32,
    },
    /// `a[n, n, ..]`, `b[k, n, ..]` to `x[k, n, ..]`, where row `i` of `b` is the sum over `t <= i`
    /// of `a[t, i]` times row `t` of `x`.
    SolveTri,
    /// `x[taps - 1 + tokens, channels, seqs]`, `kernel[taps, channels]` to
    /// `[channels, tokens, seqs]`: each channel's sliding dot product with its kernel.
    SsmConv,
    /// Mamba's selective scan: `states[d, p, heads, slots]`, `x[p, heads, tokens, seqs]`,
    /// `dt[heads, tokens, seqs]`, `a[1 or d, heads]`, `b[d, groups, tokens, seqs]`, `c` as `b`,
    /// and `ids[seqs]`, the slot that each sequence starts from.
    ///
    /// With `t = softplus(dt)`, each token makes a row of the state `s * exp(t * a) + b * x * t`
    /// and yields its dot product with `c`. Neighbouring heads share a group. The result is one
    /// contiguous row: the yields, shaped as `x`, then the states `[d, p, heads, seqs]` of each
    /// snapshot.
    SsmScan {
        /// How many of the last states are stored, the latest first. Those from before the first
        /// token are not written.
        snapshots: u32,
    },
    /// The gated delta rule: `q` and `k[d, key heads, tokens, _]`, `v[d, heads, tokens, seqs]`,
    /// `g[1 or d, heads, tokens, seqs]`, `beta[1, heads, tokens, seqs]`, `state[d, d, heads, seqs]`.
    ///
    /// For each token, row `j` of the state is multiplied by `exp(g)`, gains
    /// `k * (v[j] - row · k) * beta`, and yields `row · q / sqrt(d)`. Head `h` uses key head
    /// `h % key heads`, and neighbouring sequences share `q` and `k`. The result is a contiguous
    /// `[d * heads, (tokens + snapshots * d) * seqs]`: the yields, shaped as `v`, then the states.
    GatedDeltaNet {
        /// As in [`Op::SsmScan`].
        snapshots: u32,
    },
    /// `q[d, n, heads, seqs]`, `k[d, cells, kv heads]`, `v[dv, cells, kv heads]`, `mask[kv, n, ..]`,
    /// \[`sinks[heads]`\], `rows[kv, seqs]`: [`Op::FlashAttention`], where column `i` of the mask
    /// stands for row `rows[i, seq]` of `k` and `v`. A negative row is padding, and is hidden.
    IndexedAttention(Attention),
}

impl Op {
    /// Whether an allocator may give the result the memory of the first source, if that has the
    /// same layout and no later reader. [`Op::Binary`] allows its second source too.
    pub const fn allows_in_place(&self) -> bool {
        matches!(
            self,
            Self::Binary(_)
                | Self::Unary(_)
                | Self::Scale { .. }
                | Self::Clamp { .. }
                | Self::LeakyRelu { .. }
                | Self::Xielu { .. }
                | Self::Fill { .. }
                | Self::AddId
                | Self::Norm { .. }
                | Self::Rope(_)
                | Self::SoftMax { .. }
                | Self::DiagMaskInf { .. }
        )
    }
}
