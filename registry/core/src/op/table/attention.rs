//! Soft-max and attention, dense and sparse.

use super::*;

family!(attention {
    /// `x`, \[`mask`\], \[`sinks`\]: soft-max of each row of `x * scale + mask * slope`.
    SoftMax {
        /// The factor on `x`.
        scale: f32,
        /// ALiBi's largest bias, or 0 for none.
        max_bias: f32,
    } => {
        name: "SOFT_MAX",
        traits: { in_place: 1 },
        slots: |p| p.float(scale, -4.0..=4.0).float(max_bias, 0.0..=16.0),
        sources: { x: VALUES, mask: Optional(Role::Mask), sinks: Optional(VALUES) },
        shape: check_scores(x.shape(), mask, sinks).map(|()| x.shape()),
        stock: |s| {
            let masked = mask.map_or(max_bias == 0.0, |mask| [F32, F16].contains(&mask.dtype()));
            [x.dtype(), s.out()] == [F32; 2] && s.all(packed) && masked
        },
        examples: [example(Op::SoftMax { scale: 1.0, max_bias: 0.0 }, &[ROWS])],
    }

    /// `q[d, n, heads]`, `k[d, kv, kv heads]`, `v[dv, kv, kv heads]`, \[`mask[kv, n]`\],
    /// \[`sinks[heads]`\] to `[dv, heads, n]`.
    FlashAttention(attention: Attention) => {
        name: "FLASH_ATTN_EXT",
        traits: { yields: Yields::Floats, rounds: true },
        slots: |p| attention.slots(p),
        sources: {
            q: VALUES, k: CACHE, v: CACHE, mask: Optional(Role::Mask), sinks: Optional(VALUES),
        },
        shape: attended([q, k, v], k.shape()[1], mask, sinks),
        stock: |s| {
            let batched = [k.shape()[3], v.shape()[3]] == [q.shape()[3]; 2];
            batched && attention.suits(s, [q, k, v], mask)
        },
        examples: [example(
            Op::FlashAttention(Attention::new(0.0625)),
            &[of(F32, &[K]), any(&[K, 8]), any(&[K, 8]), of(F16, &[8])],
        )
        .about("cache")],
    }

    /// `q[d, n, heads, seqs]`, `k[d, cells, kv heads]`, `v[dv, cells, kv heads]`,
    /// `mask[kv, n, ..]`, \[`sinks[heads]`\], `rows[kv, seqs]`: [`Op::FlashAttention`], where
    /// column `i` of the mask stands for row `rows[i, seq]` of `k` and `v`. A negative row is
    /// padding, and is hidden.
    IndexedAttention(attention: Attention) => {
        name: "FLASH_ATTN_EXT_ROWS",
        traits: { also: &["FLASH_ATTN_EXT"], yields: Yields::Floats, rounds: true },
        slots: |p| attention.slots(p),
        sources: {
            q: VALUES, k: CACHE, v: CACHE, mask: Role::Mask, sinks: Optional(VALUES),
            rows: ids(&[(1, 1)], Skips::Negative),
        },
        shape: {
            let keys = rows.shape()[0];
            let listed = rows.is_contiguous() && rows.shape() == [keys, q.shape()[3], 1, 1];
            need(listed, "each sequence needs a list of i32 rows")?;
            let shared = [k.shape()[3], v.shape()[3]] == [1, 1];
            need(shared, "all sequences must share the keys and values")?;
            attended([q, k, v], keys, Some(mask), sinks)
        },
        stock: |s| attention.suits(s, [q, k, v], Some(mask)),
        examples: [example(
            Op::IndexedAttention(Attention::new(0.0625)),
            &[
                of(F32, &[K]), any(&[K, 8]), any(&[K, 8]),
                of(F16, &[4]), of(F32, &[1]), of(I32, &[4]),
            ],
        )
        .about("cache")],
    }

    /// `q[d, heads, n, seqs]`, `k[d, 1, kv, seqs]`, `weights[heads, n, 1, seqs]`,
    /// `mask[kv, n, 1, _]` to `[kv, n, 1, seqs]`: the mask plus, over all heads,
    /// `max(q · k, 0) * weight`. These are the scores by which sparse attention picks its keys.
    LightningIndexer => {
        name: "LIGHTNING_INDEXER",
        traits: { yields: Yields::Floats, rounds: true },
        sources: { q: UNIT_ROWS, k: CACHE, weights: VALUES, mask: Role::Mask },
        shape: {
            let ([d, heads, n, seqs], kv, masks) = (q.shape(), k.shape()[2], mask.shape()[3]);
            need(k.shape() == [d, 1, kv, seqs], "the keys must be one head of the queries' size")?;
            need(weights.shape() == [heads, n, 1, seqs], "each head and query needs a weight")?;
            let covers = mask.shape() == [kv, n, 1, masks] && seqs.is_multiple_of(masks);
            need(covers, "the mask must cover the scores")?;
            Ok([kv, n, 1, seqs])
        },
        stock: |s| {
            let typed = [q.dtype(), weights.dtype(), mask.dtype(), s.out()] == [F32, F32, F16, F32];
            typed && k.dtype().is_real() && s.all(dense)
        },
        examples: [example(
            Op::LightningIndexer,
            &[of(F32, &[K, 4, 3]), any(&[K, 1, 8]), of(F32, &[4, 3]), of(F16, &[8, 3])],
        )
        .about("cache")],
    }

    /// `mask[kv, ..]`, `picks[top, ..]`, \[`scores[candidates, ..]`\],
    /// \[`blocks[size, candidates]`\], \[`extra[_, ..]`\]: for each row of picks, the mask in the
    /// cells that are picked or extra, and minus infinity elsewhere. The mask's rows repeat.
    ///
    /// A pick is a cell, or with `blocks` a row of cells. With `scores`, it counts only if its
    /// score is above minus infinity. Picks and cells out of range are skipped.
    TopKMask => {
        name: "TOP_K_MASK",
        sources: {
            mask: Role::Mask,
            picks: ids(&[(3, 1), (2, 0), (0, 0)], Skips::Outside),
            scores: Optional(Role::Mask),
            blocks: Optional(ids(&[(0, 0)], Skips::Outside)),
            extra: Optional(ids(&[(0, 0)], Skips::Outside)),
        },
        shape: {
            let rows = &picks.shape()[1..];
            need(repeats(&mask.shape()[1..], rows), "the mask's rows must repeat to the picks'")?;
            let matched = [scores, extra].iter().flatten().all(|x| x.shape()[1..] == *rows);
            need(matched, "scores and extra cells need a row for each row of picks")?;
            if let Some([_, candidates, p, q]) = blocks.map(|blocks| blocks.shape()) {
                let scored = scores.is_none_or(|scores| scores.shape()[0] == candidates);
                need([p, q] == [1, 1] && scored, "there must be one block for each candidate")?;
            }
            Ok(rows_of(mask.shape()[0], &picks))
        },
        stock: |s| {
            let typed = mask.dtype() == s.out() && [F32, F16].contains(&s.out());
            typed && dense(&mask) && scores.is_none_or(|scores| scores.dtype() == F32)
        },
        examples: [example(
            Op::TopKMask,
            &[ROWS, of(I32, &[4, 3]), of(F32, &[8, 3]), of(I32, &[2, 8]), of(I32, &[1, 3])],
        )
        .about("mask")],
    }
});

/// The parameters of fused attention.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Attention {
    /// The factor on each score.
    pub scale: f32,
    /// ALiBi's largest bias, or 0 for none.
    pub max_bias: f32,
    /// Scores become `cap * tanh(score / cap)`; 0 for none.
    pub softcap: f32,
}

impl Attention {
    /// Plain scaled attention.
    pub const fn new(scale: f32) -> Self {
        Self { scale, max_bias: 0.0, softcap: 0.0 }
    }

    pub(super) fn slots(&mut self, p: &mut Slots<'_>) {
        p.float(&mut self.scale, 1e-3..=1.0).float(&mut self.max_bias, 0.0..=16.0);
        // F32 sums meet every limit. The last word bounds how many keys a query sees.
        p.float_or_off(&mut self.softcap, 1.0..=1e3).one_of(&[10, 0, 15, 20]).hint();
    }

    pub(super) fn suits(
        &self,
        s: &Stock<'_>,
        [q, k, v]: [Layout; 3],
        mask: Option<Layout>,
    ) -> bool {
        [q.dtype(), s.out()] == [F32; 2]
            && s.all(dense)
            && k.dtype().is_real()
            && v.dtype().is_real()
            && mask.map_or(self.max_bias == 0.0, |mask| mask.dtype() == F16 && packed(&mask))
    }
}

/// ALiBi's factor on the mask for one of `heads` heads; 1 without a `max_bias`.
///
/// The factors fall geometrically, and heads past the last power of two fill the gaps.
pub fn alibi_slope(max_bias: f32, head: usize, heads: usize) -> f32 {
    let whole = 1 << heads.max(1).ilog2();
    let steps = if head < whole { 2 * (head + 1) } else { 2 * (head - whole) + 1 };
    (-max_bias.max(0.0) * steps as f32 / (2 * whole) as f32).exp2()
}

pub(super) const CACHE: Role = Role::Weights(USUAL);

/// The result of attention in which each query has scores for this many keys.
pub(super) fn attended(
    qkv: [Layout; 3],
    keys: usize,
    mask: Option<Layout>,
    sinks: Option<Layout>,
) -> Rule<Shape> {
    let [q, k, v] = qkv.map(|x| x.shape());
    need(q[0] == k[0], "queries and keys need the same head size")?;
    need(k[1] == v[1], "there must be one value for each key")?;
    let grouped = repeats(&k[2..], &q[2..]) && repeats(&v[2..], &q[2..]);
    need(grouped, "key and value heads must divide the query heads")?;
    check_scores([keys, q[1], q[2], q[3]], mask, sinks)?;
    Ok([v[0], q[2], q[1], q[3]])
}

pub(super) fn check_scores(scores: Shape, mask: Option<Layout>, sinks: Option<Layout>) -> Rule {
    let covers =
        |m: Shape| m[0] == scores[0] && m[1] >= scores[1] && repeats(&m[2..], &scores[2..]);
    need(mask.is_none_or(|m| covers(m.shape())), "the mask must cover the scores")?;
    need(sinks.is_none_or(|s| is_vector(&s, F32, scores[2])), "each head needs an f32 sink")
}
