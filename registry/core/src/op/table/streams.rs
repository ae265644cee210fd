//! Hyper-connections, which widen a model's residual to several streams.

family!(streams {
    /// `mixes[(2 + s) * s, tokens]`, `scales[3]`, `base[(2 + s) * s]` to `[s, s, tokens]`: how much
    /// each of `s` streams takes from each.
    ///
    /// The last `s * s` of `mixes * scales[2] + base` are a matrix. Each row goes through a
    /// soft-max and gains `eps`. Then columns and rows in turn are divided by their sums plus
    /// `eps`, with columns first and last.
    HyperMix {
        /// Keeps the divisors from 0.
        eps: f32,
        /// How often the columns are divided: 1 to 1,000.
        iterations: u32,
    } => {
        name: "DSV4_HC_COMB",
        slots: |p| p.float(eps, EPSILON).int(iterations),
        sources: { mixes: VALUES, scales: within(0.3, 1.0), base: VALUES },
        shape: {
            let [len, tokens, p, q] = mixes.shape();
            let streams = (len + 1).isqrt() - 1;
            need(len == (2 + streams) * streams && [p, q] == [1, 1], "the mixes fit no streams")?;
            need(scales.rows() == 1 && scales.len() >= 3, "there must be three scales")?;
            need(base.shape() == [len, 1, 1, 1], "each mix needs a base")?;
            need((1..=1000).contains(&iterations), "there must be 1 to 1,000 iterations")?;
            Ok([streams, streams, tokens, 1])
        },
        stock: |s| s.all_of(&[F32]) && s.dst.shape()[0] == 4,
        examples: [example(
            Op::HyperMix { eps: 1e-6, iterations: 4 },
            &[any(&[24, 3]), any(&[3]), any(&[24])],
        )],
    }

    /// `x[k, s, tokens]`, `weights[s, tokens]` to `[k, tokens]`: `scale` times the weighted sum of
    /// the streams.
    HyperPre {
        /// The factor on the sum.
        scale: f32,
        /// `weights` has the shape of `x`, and each one's sigmoid counts.
        gated: bool,
    } => {
        name: "DSV4_HC_PRE",
        slots: |p| p.float(scale, MODERATE).flag(gated),
        sources: { x: VALUES, weights: VALUES },
        shape: {
            let [k, streams, tokens, outer] = x.shape();
            let wanted = if gated { x.shape() } else { [streams, tokens, 1, 1] };
            need(outer == 1 && weights.shape() == wanted, "each stream needs its weights")?;
            Ok([k, tokens, 1, 1])
        },
        stock: |s| s.all_of(&[F32]) && s.recent && (gated || scale == 1.0),
        examples: [example(
            Op::HyperPre { scale: 1.0, gated: false },
            &[any(&[K, 4, 3]), any(&[4, 3])],
        )],
    }

    /// `x[k, tokens]`, `residual[k, s, tokens]`, `weights[s, tokens]`, \[`mix[s, s, tokens]`\] to
    /// `[k, s, tokens]`: stream `i` is `x * weights[i]` plus each stream `j` of the residual times
    /// `mix[i, j]`, or without `mix` plus its own.
    HyperPost => {
        name: "DSV4_HC_POST",
        sources: { x: VALUES, residual: VALUES, weights: VALUES, mix: Optional(VALUES) },
        shape: {
            let [k, streams, tokens, outer] = residual.shape();
            need(outer == 1 && x.shape() == [k, tokens, 1, 1], "each token needs a row of x")?;
            need(weights.shape() == [streams, tokens, 1, 1], "each stream needs a weight")?;
            let square = mix.is_none_or(|mix| mix.shape() == [streams, streams, tokens, 1]);
            need(square, "each token needs a square mix").map(|()| residual.shape())
        },
        stock: |s| s.all_of(&[F32]) && s.recent,
        examples: [example(Op::HyperPost, &[ROWS, any(&[K, 4, 3]), any(&[4, 3]), any(&[4, 4, 3])])],
    }
});
