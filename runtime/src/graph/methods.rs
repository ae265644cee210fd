//! A method for each op. The op's entry in the table has its meaning and its shapes.

use ggbay_core::op::{
    Attention, Binary, Filter, Glu, Norm, Patch, Pool, Rope, Triangle, Unary, Window, Window3d,
};
use ggbay_core::{Op, Result};

use super::{GraphBuilder, Value};

/// Each entry is the method, then the op, its sources, and any sizes that those leave open.
macro_rules! methods {
    ($(
        $(#[$doc:meta])*
        $name:ident($($arg:tt: $type:ty),*)
            = $op:ident $(($($only:tt)*))? $({ $($fields:tt)* })?, [$($src:expr),*] $(, $dims:expr)?;
    )*) => {
        impl GraphBuilder {$(
            $(#[$doc])*
            #[doc = concat!("\n\nSee [`Op::", stringify!($op), "`].")]
            pub fn $name(&self, $($arg: $type),*) -> Result<Value> {
                let op = Op::$op $(($($only)*))? $({ $($fields)* })?;
                methods!(@add self, op, &[$($src.into()),*] $(, $dims)?)
            }
        )*}
    };
    (@add $g:expr, $op:expr, $srcs:expr) => { $g.op($op, $srcs) };
    (@add $g:expr, $op:expr, $srcs:expr, $dims:expr) => { $g.op_sized($op, $dims, $srcs) };
}

macro_rules! functions {
    ($($name:ident $kind:ident),*) => {
        methods! {$(
            #[doc = concat!("[`Unary::", stringify!($kind), "`] of each element.")]
            $name(x: Value) = Unary(Unary::$kind), [x];
        )*}
    };
}

functions! {
    abs Abs, ceil Ceil, cos Cos, elu Elu, exp Exp, expm1 Expm1, floor Floor, gelu Gelu,
    gelu_erf GeluErf, gelu_quick GeluQuick, hard_sigmoid HardSigmoid, hard_swish HardSwish,
    log Log, neg Neg, relu Relu, round Round, sgn Sgn, sigmoid Sigmoid, silu Silu, sin Sin,
    softplus Softplus, sqr Sqr, sqrt Sqrt, step Step, tanh Tanh, trunc Trunc
}

// Element by element.
methods! {
    /// `a + b`, with `b` repeated to the shape of `a`.
    add(a: Value, b: Value) = Binary(Binary::Add), [a, b];
    /// `a - b`, with `b` repeated to the shape of `a`.
    sub(a: Value, b: Value) = Binary(Binary::Sub), [a, b];
    /// `a * b`, with `b` repeated to the shape of `a`.
    mul(a: Value, b: Value) = Binary(Binary::Mul), [a, b];
    /// `a / b`, with `b` repeated to the shape of `a`.
    div(a: Value, b: Value) = Binary(Binary::Div), [a, b];
    /// A function of each element.
    unary(kind: Unary, x: Value) = Unary(kind), [x];
    /// `x * scale`.
    scale(x: Value, scale: f32) = Scale { scale, bias: 0.0 }, [x];
    /// `x * scale + bias`.
    affine(x: Value, scale: f32, bias: f32) = Scale { scale, bias }, [x];
    /// `x`, kept between two bounds.
    clamp(x: Value, min: f32, max: f32) = Clamp { min, max }, [x];
    /// `x` if it is positive, else `x * slope`.
    leaky_relu(x: Value, slope: f32) = LeakyRelu { slope }, [x];
    /// The xIELU activation.
    xielu(x: Value, alpha_n: f32, alpha_p: f32, beta: f32, eps: f32)
        = Xielu { alpha_n, alpha_p, beta, eps }, [x];
    /// `activation(gate) * up`. Without `up`, each row of `gate` holds both, gate first.
    glu(kind: Glu, gate: Value, up: Option<Value>) = Glu { kind, swapped: false }, [gate, up];
    /// Each row plus the bias that its id names.
    add_id(x: Value, biases: Value, ids: Value) = AddId, [x, biases, ids];
    /// An F32 value of these sizes, with one number everywhere.
    fill(dims: &[usize], value: f32) = Fill { value }, [], dims;
    /// An F32 row that counts from `start` to before `stop`.
    arange(start: f32, stop: f32, step: f32) = Arange { start, stop, step }, [];
}

// Moving elements.
methods! {
    /// The rows of `table` that the I32 `ids` name, as F32, or as I32 from an I32 table.
    get_rows(table: Value, ids: Value) = GetRows, [table, ids];
    /// `a` and then `b`, along a dimension.
    concat(a: Value, b: Value, dim: u32) = Concat { dim }, [a, b];
    /// `x`, tiled to these sizes.
    repeat(x: Value, dims: &[usize]) = Repeat, [x], dims;
    /// `x`, with so many zeros around each dimension.
    pad(x: Value, before: [u32; 4], after: [u32; 4]) = Pad { before, after, circular: false }, [x];
    /// `x`, each row mirrored about its ends.
    pad_reflect(x: Value, before: u32, after: u32) = PadReflect { before, after }, [x];
    /// `x`, moved along each dimension, wrapping around.
    roll(x: Value, shift: [i32; 4]) = Roll { shift }, [x];
    /// A copy of `base`, with a patch replaced by `part`.
    set(patch: Patch, base: Value, part: Value) = Set(patch), [base, part];
    /// A copy of `base`, with `part` added to a patch.
    acc(patch: Patch, base: Value, part: Value) = Acc(patch), [base, part];
    /// A square matrix, with zeros outside a triangle.
    tri(part: Triangle, x: Value) = Tri(part), [x];
    /// The matrix with a row on its diagonal.
    diag(x: Value) = Diag, [x];
    /// `x`, with minus infinity where `column > row + past`.
    diag_mask_inf(x: Value, past: u32) = DiagMaskInf { past }, [x];
    /// `x`, after a wait.
    sleep(x: Value, microseconds: u32) = Sleep { microseconds }, [x];
}

// Over rows.
methods! {
    /// Each row, normalized.
    norm(kind: Norm, x: Value, eps: f32) = Norm { kind, eps }, [x];
    /// Each group of channels, normalized.
    group_norm(x: Value, groups: u32, eps: f32) = GroupNorm { groups, eps }, [x];
    /// The sum of all elements.
    sum(x: Value) = Sum, [x];
    /// The sum of each row.
    sum_rows(x: Value) = SumRows, [x];
    /// The mean of each row.
    mean(x: Value) = Mean, [x];
    /// The running sum along each row.
    cum_sum(x: Value) = CumSum, [x];
    /// Where each row is largest, as I32.
    arg_max(x: Value) = ArgMax, [x];
    /// The I32 indices that sort each row.
    arg_sort(x: Value, descending: bool) = ArgSort { descending }, [x];
    /// The I32 indices of each row's `k` largest, in any order.
    top_k(x: Value, k: usize) = TopK, [x], &[k];
    /// In how many places two I32 values are equal, as I64.
    count_equal(a: Value, b: Value) = CountEqual, [a, b];
}

// Products and attention.
methods! {
    /// The dot product of each row of `a[k, m]` with each row of `b[k, n]`, as F32 `[m, n]`.
    mul_mat(a: Value, b: Value) = MulMat { precise: false }, [a, b];
    /// Products of `b[k, 1 or used, n]` with the `experts[k, m, e]` that `ids[used, n]` choose,
    /// as F32 `[m, used, n]`.
    mul_mat_id(experts: Value, b: Value, ids: Value) = MulMatId, [experts, b, ids];
    /// The sum of the outer products of the rows of `a[m, k]` and `b[n, k]`, as F32 `[m, n]`.
    out_prod(a: Value, b: Value) = OutProd, [a, b];
    /// The solution of a triangular system.
    solve_tri(a: Value, b: Value) = SolveTri, [a, b];
    /// The rotary embedding of `x[head, heads, tokens]`, with optional frequency factors.
    rope(rope: Rope, x: Value, positions: Value, factors: Option<Value>)
        = Rope(rope), [x, positions, factors];
    /// The soft-max of each row of `x * scale + mask`.
    soft_max(x: Value, mask: Option<Value>, scale: f32)
        = SoftMax { scale, max_bias: 0.0 }, [x, mask];
    /// Attention of `q[d, n, heads]` over `k[d, kv, kv heads]` and `v[dv, kv, kv heads]`, with an
    /// optional `mask[kv, n]`, as F32 `[dv, heads, n]`.
    flash_attention(attention: Attention, [q, k, v]: [Value; 3], mask: Option<Value>)
        = FlashAttention(attention), [q, k, v, mask];
    /// Attention over the listed `rows` of `k` and `v`.
    indexed_attention(attention: Attention, [q, k, v]: [Value; 3], mask: Value, rows: Value)
        = IndexedAttention(attention), [q, k, v, mask, None, rows];
    /// The scores by which sparse attention picks its keys.
    lightning_indexer(q: Value, k: Value, weights: Value, mask: Value)
        = LightningIndexer, [q, k, weights, mask];
    /// The mask in the cells that are picked, and minus infinity elsewhere.
    top_k_mask(mask: Value, picks: Value, [scores, blocks, extra]: [Option<Value>; 3])
        = TopKMask, [mask, picks, scores, blocks, extra];
}

// Convolutions and images.
methods! {
    /// A row for each position of a kernel, in the kernel's type.
    im2col(window: Window, kernel: Value, image: Value, two_d: bool)
        = Im2Col { window, two_d }, [kernel, image];
    /// A row for each position of a kernel in a volume, in the kernel's type.
    im2col_3d(window: Window3d, kernel: Value, volume: Value, channels: u32)
        = Im2Col3d { window, channels }, [kernel, volume];
    /// Each channel's taps, added up where they overlap.
    col2im(columns: Value, stride: u32, channels: u32, padding: u32)
        = Col2Im { stride, channels, padding }, [columns];
    /// `kernel[kw, kh, c, filters]` over `image[w, h, c, n]`.
    conv_2d(window: Window, kernel: Value, image: Value) = Conv2d(window), [kernel, image];
    /// `kernel[kw, kh, 1, c]` over `image[w, h, c, n]`, each channel by itself.
    conv_2d_depthwise(window: Window, kernel: Value, image: Value)
        = Conv2dDepthwise(window), [kernel, image];
    /// `kernel[kw, kh, kd, channels * filters]` over `volume[w, h, d, channels * n]`.
    conv_3d(window: Window3d, kernel: Value, volume: Value, channels: u32)
        = Conv3d { window, channels }, [kernel, volume];
    /// The transposed convolution of `x[n, c]` by `kernel[taps, filters, c]`.
    conv_transpose_1d(kernel: Value, x: Value, stride: u32)
        = ConvTranspose1d { stride }, [kernel, x];
    /// The transposed convolution of `image[w, h, c, n]` by `kernel[kw, kh, filters, c]`.
    conv_transpose_2d(kernel: Value, image: Value, stride: u32)
        = ConvTranspose2d { stride }, [kernel, image];
    /// One element for each position of a window along a row.
    pool_1d(kind: Pool, x: Value, size: u32, stride: u32, padding: u32)
        = Pool1d { kind, size, stride, padding }, [x];
    /// One element for each position of a window over a plane.
    pool_2d(kind: Pool, window: Window, x: Value, size: [u32; 2])
        = Pool2d { kind, size, window }, [x];
    /// `x`, resampled to these sizes.
    upscale(filter: Filter, x: Value, dims: &[usize])
        = Upscale { filter, align_corners: false }, [x], dims;
    /// The cosines and sines of each step.
    timestep_embedding(steps: Value, len: u32, max_period: u32)
        = TimestepEmbedding { len, max_period }, [steps];
    /// `x[c, w, h]`, cut into square windows.
    win_part(x: Value, size: u32) = WinPart { size }, [x];
    /// Square windows, joined to `[c, width, height]`.
    win_unpart(windows: Value, size: u32, [width, height]: [usize; 2])
        = WinUnpart { size }, [windows], &[1, width, height];
    /// The table's row for each pair of a key and a query.
    get_rel_pos(table: Value) = GetRelPos, [table];
    /// Scores plus the biases of their keys' places.
    add_rel_pos(scores: Value, across: Value, down: Value) = AddRelPos, [scores, across, down];
}

// States and streams.
methods! {
    /// Each channel's sliding dot product with its kernel.
    ssm_conv(x: Value, kernel: Value) = SsmConv, [x, kernel];
    /// Mamba's selective scan.
    ssm_scan(states: Value, [x, dt, a, b, c]: [Value; 5], ids: Value, snapshots: u32)
        = SsmScan { snapshots }, [states, x, dt, a, b, c, ids];
    /// The gated delta rule.
    gated_delta_net([q, k, v]: [Value; 3], gate: Value, beta: Value, state: Value, snapshots: u32)
        = GatedDeltaNet { snapshots }, [q, k, v, gate, beta, state];
    /// RWKV 6.
    rwkv6([k, v, r]: [Value; 3], first: Value, decay: Value, state: Value)
        = Rwkv6, [k, v, r, first, decay, state];
    /// RWKV 7.
    rwkv7([r, decay, k, v, a, b]: [Value; 6], state: Value) = Rwkv7, [r, decay, k, v, a, b, state];
    /// Linear attention with a decay.
    gated_linear_attention([k, v, q]: [Value; 3], decay: Value, state: Value, scale: f32)
        = GatedLinearAttention { scale }, [k, v, q, decay, state];
    /// How much each stream of a hyper-connection takes from each.
    hyper_mix(mixes: Value, scales: Value, base: Value, eps: f32, iterations: u32)
        = HyperMix { eps, iterations }, [mixes, scales, base];
    /// The weighted sum of the streams.
    hyper_pre(x: Value, weights: Value, scale: f32, gated: bool)
        = HyperPre { scale, gated }, [x, weights];
    /// The streams, each with its share of `x`.
    hyper_post(x: Value, residual: Value, weights: Value, mix: Option<Value>)
        = HyperPost, [x, residual, weights, mix];
}

// Training.
methods! {
    /// The mean loss over the rows.
    cross_entropy(logits: Value, labels: Value) = CrossEntropy, [logits, labels];
    /// The gradient of [`Self::cross_entropy`].
    cross_entropy_back(gradient: Value, logits: Value, labels: Value)
        = CrossEntropyBack, [gradient, logits, labels];
    /// The gradient of [`Self::silu`] at `x`.
    silu_back(gradient: Value, x: Value) = SiluBack, [gradient, x];
    /// The gradient of [`Self::sigmoid`] at `x`.
    sigmoid_back(gradient: Value, x: Value) = SigmoidBack, [gradient, x];
    /// The gradient of [`Norm::Rms`] at `x`.
    rms_norm_back(gradient: Value, x: Value, eps: f32) = RmsNormBack { eps }, [gradient, x];
    /// The gradient of the [`Self::soft_max`] that gave `y`.
    soft_max_back(gradient: Value, y: Value, scale: f32) = SoftMaxBack { scale }, [gradient, y];
    /// The gradient of [`Self::rope`].
    rope_back(rope: Rope, gradient: Value, positions: Value, factors: Option<Value>)
        = RopeBack(rope), [gradient, positions, factors];
    /// The gradient of [`Self::repeat`], for a source of these sizes.
    repeat_back(gradient: Value, dims: &[usize]) = RepeatBack, [gradient], dims;
    /// The gradient of [`Self::get_rows`], for a table of so many rows.
    get_rows_back(gradient: Value, ids: Value, rows: usize)
        = GetRowsBack, [gradient, ids], &[1, rows];
    /// The gradient of [`Self::im2col`], for an image of these sizes.
    im2col_back(window: Window, gradient: Value, kernel: Value, two_d: bool, dims: &[usize])
        = Im2ColBack { window, two_d }, [gradient, kernel], dims;
    /// The gradient of [`Self::pool_2d`] at `x`.
    pool_2d_back(kind: Pool, window: Window, gradient: Value, x: Value, size: [u32; 2])
        = Pool2dBack { kind, size, window }, [gradient, x];
    /// A step of gradient descent, which overwrites `w` and returns it.
    sgd(w: Value, gradient: Value, settings: Value) = Sgd, [w, gradient, settings];
    /// A step of AdamW, which overwrites `w` and the moments, and returns `w`.
    adam_w(w: Value, gradient: Value, [m, v]: [Value; 2], settings: Value)
        = AdamW, [w, gradient, m, v, settings];
}

#[cfg(test)]
mod tests {
    use ggbay_core::__private::{examples, sources};
    use ggbay_core::Op;

    /// Whether some entry has this op, and passes it as many sources as it must have.
    fn is_listed(op: &Op) -> bool {
        let text = format!("{op:?}");
        let mut words = text.split(['(', ')', ' ']);
        let (variant, kind) = (words.next().unwrap(), words.next().unwrap_or_default());
        let (source, _) = include_str!("methods.rs").split_once("#[cfg(test)]").unwrap();
        if let Op::Unary(_) = op {
            return [",", "\n"].iter().any(|end| source.contains(&format!(" {kind}{end}")));
        }
        let needed = sources(op).filter(|source| !source.optional).count();
        let entries = source.split(&format!("= {variant}")).skip(1).collect::<Vec<_>>();
        entries.iter().filter(|rest| rest.starts_with([',', '(', ' '])).any(|rest| {
            let (listed, _) = rest.split_once(", [").unwrap().1.split_once(']').unwrap();
            listed.split_terminator(',').count() >= needed
        })
    }

    #[test]
    fn every_op_has_a_method() {
        let inferred = examples().iter().filter(|it| !matches!(it.op, Op::Copy | Op::SetRows));
        let lacking: Vec<_> = inferred.map(|it| it.op).filter(|op| !is_listed(op)).collect();
        assert_eq!(lacking, []);
    }
}
