//! Ops that carry a state from token to token.

use super::*;

family!(recurrent {
    /// `x[taps - 1 + tokens, channels, seqs]`, `kernel[taps, channels]` to
    /// `[channels, tokens, seqs]`: each channel's sliding dot product with its kernel.
    SsmConv => {
        name: "SSM_CONV",
        sources: { x: VALUES, kernel: VALUES },
        shape: {
            let ([len, channels, seqs, outer], taps) = (x.shape(), kernel.shape()[0]);
            need(outer == 1, "too many dimensions")?;
            let fits = taps > 0 && kernel.shape() == [taps, channels, 1, 1];
            need(fits, "each channel needs a kernel")?;
            need(len + 1 >= taps, "a row is shorter than the kernel's history")?;
            Ok([channels, len + 1 - taps, seqs, 1])
        },
        stock: |s| s.plain(),
        examples: [example(Op::SsmConv, &[any(&[8, 6, 2]), any(&[4, 6])])],
    }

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
    } => {
        name: "SSM_SCAN",
        traits: { contiguous: true },
        slots: |p| p.count_or_one(snapshots),
        sources: {
            states: VALUES, x: VALUES, dt: VALUES, a: LOG_DECAYS, b: VALUES, c: VALUES,
            ids: ids(&[(0, 3)], Skips::Nothing),
        },
        shape: {
            let ([p, heads, tokens, seqs], [d, groups, ..]) = (x.shape(), b.shape());
            need(snapshots > 0, "there must be a snapshot")?;
            need(states.shape()[..3] == [d, p, heads], "the states must match the heads")?;
            need(dt.shape() == [heads, tokens, seqs, 1], "each head and token needs a time step")?;
            let decays = [[1, heads, 1, 1], [d, heads, 1, 1]].contains(&a.shape());
            need(decays, "each head needs its decay")?;
            let matched = b.shape() == [d, groups, tokens, seqs] && c.shape() == b.shape();
            let fits = matched && heads.is_multiple_of(groups);
            need(fits, "b and c must match the heads and tokens")?;
            let listed = ids.is_contiguous() && ids.shape() == [seqs, 1, 1, 1];
            need(listed, "each sequence needs an i32 id")?;
            let stored = (d * p * heads).saturating_mul(seqs).saturating_mul(snapshots as usize);
            Ok([stored.saturating_add(x.len()), 1, 1, 1])
        },
        stock: |s| {
            // These three may be views whose tokens lie apart.
            let by_token = [x, b, c].iter().all(|x| dense(x) && x.strides()[1] == x.row_bytes());
            let floats = [states, x, dt, a, b, c, s.dst].iter().all(|x| x.dtype() == F32);
            floats && by_token && [states, dt, a].iter().all(Layout::is_contiguous)
        },
        examples: [example(
            Op::SsmScan { snapshots: 1 },
            &[
                any(&[16, 4, 6, 3]), any(&[4, 6, 5, 2]), any(&[6, 5, 2]), any(&[1, 6]),
                any(&[16, 2, 5, 2]), any(&[16, 2, 5, 2]), of(I32, &[2]),
            ],
        )],
    }

    /// The gated delta rule: `q` and `k[d, key heads, tokens, _]`, `v[d, heads, tokens, seqs]`,
    /// `g[1 or d, heads, tokens, seqs]`, `beta[1, heads, tokens, seqs]`,
    /// `state[d, d, heads, seqs]`.
    ///
    /// For each token, row `j` of the state is multiplied by `exp(g)`, gains
    /// `k * (v[j] - row · k) * beta`, and yields `row · q / sqrt(d)`. Head `h` uses key head
    /// `h % key heads`, and neighbouring sequences share `q` and `k`. The result is a contiguous
    /// `[d * heads, (tokens + snapshots * d) * seqs]`: the yields, shaped as `v`, then the states.
    GatedDeltaNet {
        /// As in [`Op::SsmScan`].
        snapshots: u32,
    } => {
        name: "GATED_DELTA_NET",
        traits: { contiguous: true },
        slots: |p| p.count_or_one(snapshots),
        sources: {
            q: UNIT_ROWS, k: UNIT_ROWS, v: VALUES, g: LOG_DECAYS, beta: within(0.05, 0.95),
            state: VALUES,
        },
        shape: {
            let [d, heads, tokens, seqs] = v.shape();
            let serves =
                |x: Shape| [x[0], x[2]] == [d, tokens] && repeats(&[x[1], x[3]], &[heads, seqs]);
            let scalar = [1, heads, tokens, seqs];
            need(snapshots > 0, "there must be a snapshot")?;
            let fits = serves(q.shape()) && serves(k.shape());
            need(fits, "queries and keys must repeat to the values")?;
            need([scalar, v.shape()].contains(&g.shape()), "each head and token needs a gate")?;
            need(beta.shape() == scalar, "each head and token needs a beta")?;
            need(state.shape() == [d, d, heads, seqs], "each head needs a square state")?;
            let rows = d.saturating_mul(snapshots as usize).saturating_add(tokens);
            Ok([d * heads, rows.saturating_mul(seqs), 1, 1])
        },
        stock: |s| s.all_of(&[F32]) && s.all(dense) && [g, beta, state].iter().all(packed),
        examples: [example(
            Op::GatedDeltaNet { snapshots: 1 },
            &[HEADS, HEADS, HEADS, any(&[1, 2, 6]), any(&[1, 2, 6]), any(&[16, 16, 2])],
        )],
    }

    /// RWKV 6: `k`, `v` and `r[d, heads, tokens]`, `first[d, heads]`, `decay` as `k`, and
    /// `state[d * d * heads, seqs]`. Each sequence has an equal run of the tokens.
    ///
    /// A token yields the sum over `i` of `r[i] * (row i + first[i] * k[i] * v)`. Then row `i` of
    /// the state is multiplied by `decay[i]` and gains `k[i] * v`. The result is a contiguous
    /// `[d * heads, tokens + d * seqs]`: the yields, then the last states.
    Rwkv6 => {
        name: "RWKV_WKV6",
        traits: { contiguous: true },
        sources: {
            k: UNIT_ROWS, v: VALUES, r: UNIT_ROWS, first: VALUES, decay: DECAYS, state: VALUES,
        },
        shape: {
            let [d, heads, ..] = k.shape();
            need(first.len() == d * heads, "each element of a head needs a first weight")?;
            carried(&[k, v, r, decay], &state)
        },
        stock: |s| s.plain(),
        examples: [example(Op::Rwkv6, &[HEADS, HEADS, HEADS, any(&[16, 2]), HEADS, STATES])],
    }

    /// `k`, `v`, `q`, `decay` and `state`, shaped as in [`Op::Rwkv6`], as is the result.
    ///
    /// Row `i` of the state is multiplied by `decay[i]` and gains `k[i] * v`. Then the token yields
    /// the sum over `i` of `scale * q[i]` times row `i`.
    GatedLinearAttention {
        /// The factor on `q`.
        scale: f32,
    } => {
        name: "GATED_LINEAR_ATTN",
        traits: { contiguous: true },
        slots: |p| p.float(scale, MODERATE),
        sources: { k: UNIT_ROWS, v: VALUES, q: UNIT_ROWS, decay: DECAYS, state: VALUES },
        shape: carried(&[k, v, q, decay], &state),
        stock: |s| s.plain(),
        examples: [example(
            Op::GatedLinearAttention { scale: 0.25 },
            &[HEADS, HEADS, HEADS, HEADS, STATES],
        )],
    }

    /// RWKV 7: `r`, `decay`, `k`, `v`, `a`, `b` and `state`, shaped as in [`Op::Rwkv6`], as is the
    /// result.
    ///
    /// Row `i` of the state becomes `row * decay + v[i] * k + (row · a) * b`, and yields `row · r`.
    Rwkv7 => {
        name: "RWKV_WKV7",
        traits: { contiguous: true },
        sources: {
            r: UNIT_ROWS, decay: DECAYS, k: UNIT_ROWS, v: VALUES, a: UNIT_ROWS, b: UNIT_ROWS,
            state: VALUES,
        },
        shape: carried(&[r, decay, k, v, a, b], &state),
        // Its CPU backend reads whole groups of vectors, past the end of a shorter head.
        stock: |s| s.plain() && r.shape()[0].is_multiple_of(64),
        examples: [example(Op::Rwkv7, &[HEADS, HEADS, HEADS, HEADS, HEADS, HEADS, STATES])],
    }
});

pub(super) const DECAYS: Role = within(0.3, 0.9);
pub(super) const LOG_DECAYS: Role = within(-0.95, -0.05);
pub(super) const HEADS: Operand = any(&[16, 2, 6]);
pub(super) const STATES: Operand = any(&[512, 2]);

/// The result of linear attention, given its sources that have a row for each head and token.
pub(super) fn carried(by_token: &[Layout], state: &Layout) -> Rule<Shape> {
    let ([d, heads, tokens, outer], seqs) = (alike(by_token)?, state.shape()[1]);
    let even = outer == 1 && tokens > 0 && tokens.is_multiple_of(seqs);
    need(even, "each sequence needs an equal share of the tokens")?;
    let rows = d.saturating_mul(seqs);
    need(state.len() == rows.saturating_mul(d * heads), "each head needs a square state")?;
    Ok([d * heads, rows.saturating_add(tokens), 1, 1])
}
