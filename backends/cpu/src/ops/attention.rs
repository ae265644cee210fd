//! Fused attention: blocks of queries pass over tiles of the cache, with a running soft-max.

use std::ops::Range;

use ggbay_core::op::{Attention, alibi_slope};
use ggbay_core::{Layout, Op, Result};

use super::product::{pack_as_floats, pieces};
use super::{Context, Operands};
use crate::kernels::{Columns, Kernels, Matrix, RunningSoftMax, Sums};
use crate::results::Results;
use crate::scratch::{LINE, Scratch};
use crate::view::{At, View, offset};

/// Keys in a tile: whole panels at any level.
const TILE: usize = 64;
/// The most queries that share the work of converting a tile.
const QUERIES: usize = 96;

pub(super) fn run(context: &mut Context, operands: Operands<'_>) -> Result<()> {
    let (Op::FlashAttention(params) | Op::IndexedAttention(params)) = *operands.signature.op()
    else {
        unreachable!("chosen for this op")
    };
    let [q, k, v] = [0, 1, 2].map(|index| operands.src(index));
    let ([_, tokens, heads, seqs], kv_heads) = (q.shape(), k.shape()[2]);
    let listed =
        operands.srcs[5].map(|rows| rows.some_ids(k.shape()[1], |row| row < 0)).transpose()?;
    let attention = Attend {
        kernels: &*context.kernels,
        params,
        q,
        mask: operands.srcs[3],
        sinks: operands.srcs[4],
        dst: operands.signature.dst(),
        results: Results::new(operands.dst),
    };
    // The queries of one key head go together, and are parted further only to occupy all threads.
    let (caches, queries) = (kv_heads * seqs, tokens * heads / kv_heads);
    let parts = queries.div_ceil(QUERIES).max(context.pool.threads().div_ceil(caches));
    let blocks: Vec<_> = pieces(queries, queries.div_ceil(parts)).collect();
    context.pool.run(caches * blocks.len(), |task, scratch| {
        // Under a causal mask the last queries have the most to do, so they start first.
        let (cache, block) = (task / blocks.len(), blocks.len() - 1 - task % blocks.len());
        let (kv_head, seq, group) = (cache % kv_heads, cache / kv_heads, heads / kv_heads);
        let place = |query| [query / group, kv_head * group + query % group, seq];
        let places: Vec<_> = blocks[block].clone().map(place).collect();
        let listed = listed.as_ref().map(|all| &all[seq * all.len() / seqs..][..all.len() / seqs]);
        let caches = [k, v].map(|cache| Cache {
            matrix: cache.matrix(kv_head, seq / (seqs / k.shape()[3])),
            listed,
        });
        attention.block(&places, caches, scratch);
    });
    Ok(())
}

/// The keys or the values of one head and sequence.
#[derive(Clone, Copy)]
struct Cache<'a> {
    matrix: Matrix<'a>,
    /// The row of each cell, or `None` for padding. Without a list, the cells are the rows.
    listed: Option<&'a [Option<usize>]>,
}

impl Cache<'_> {
    fn cells(&self) -> usize {
        self.listed.map_or(self.matrix.rows, <[_]>::len)
    }

    /// Converts some cells to `f32`, `stride` words apart. Padding gives zeros.
    fn widen(&self, kernels: &dyn Kernels, cells: Range<usize>, out: &mut [f32], stride: usize) {
        let (matrix, len, mut done) = (self.matrix, self.matrix.len, 0);
        let Some(listed) = self.listed else {
            return kernels.widen(matrix.part(cells, 0..len), out, stride);
        };
        for run in listed[cells].chunk_by(|a, b| a.is_some_and(|a| Some(a + 1) == *b)) {
            let out = &mut out[done * stride..];
            match run[0] {
                Some(row) => kernels.widen(matrix.part(row..row + run.len(), 0..len), out, stride),
                None => out[..len].fill(0.0),
            }
            done += run.len();
        }
    }
}

struct Attend<'a> {
    kernels: &'a dyn Kernels,
    params: Attention,
    q: View<'a>,
    mask: Option<View<'a>>,
    sinks: Option<View<'a>>,
    dst: &'a Layout,
    results: Results<'a>,
}

impl Attend<'_> {
    /// Computes the queries at `places`, which all use these keys and values.
    fn block(&self, places: &[At], [keys, values]: [Cache<'_>; 2], scratch: &mut Scratch) {
        let (kernels, height, count) = (self.kernels, self.kernels.panel_rows(), places.len());
        let (len, value_len) = (keys.matrix.len, values.matrix.len);
        let panel_words = height * len.next_multiple_of(4);
        // Padded, so that successive rows do not fall in the same cache sets.
        let stride = value_len.next_multiple_of(height) + LINE;
        let [queries, mixed, scores, biases, tile, panel, spare] = scratch.split([
            count * len,
            count * stride,
            count * TILE,
            count * TILE,
            (TILE + 1) * stride,
            panel_words,
            panel_words,
        ]);
        for (&at, query) in places.iter().zip(queries.chunks_exact_mut(len)) {
            self.q.read_row(kernels, at, query);
        }
        kernels.scale(queries, self.params.scale);
        mixed.fill(0.0);
        tile.fill(0.0);
        let starts = |step: usize| (0..count).map(|query| query * step).collect::<Vec<_>>();
        let (query_starts, score_starts) = (starts(len), starts(TILE));
        let mut heads: Vec<_> = places.iter().map(|at| self.head(at[1])).collect();

        for cells in pieces(keys.cells(), TILE) {
            let [seen, by_all] = self.read_mask(places, cells.clone(), keys.listed, biases);
            // Only the stretch that some query sees is worth computing.
            let (skipped, end) =
                (seen.trailing_zeros() as usize, TILE - seen.leading_zeros() as usize);
            if seen == 0 {
                continue;
            }
            let (first, depth) = (cells.start + skipped, end - skipped);
            scores.fill(0.0);
            for part in pieces(depth, height) {
                let own = first + part.start..first + part.end;
                let widen = |out: &mut _, stride| keys.widen(kernels, own, out, stride);
                pack_as_floats(kernels, [len, part.len()], widen, spare, panel);
                let x = Columns { words: queries, starts: &query_starts };
                let sums = Sums { words: &mut scores[part.start..], stride: TILE };
                kernels.float_tiles(panel, height, len, x, sums);
            }
            for (query, (slope, running)) in heads.iter_mut().enumerate() {
                let scores = &mut scores[query * TILE..][..depth];
                if self.params.softcap != 0.0 {
                    kernels.soft_cap(scores, self.params.softcap);
                }
                if self.mask.is_some() {
                    kernels.apply_mask(scores, &biases[query * TILE + skipped..], *slope);
                }
                let kept = kernels.weigh(running, scores);
                if kept != 1.0 {
                    kernels.scale(&mut mixed[query * stride..][..value_len], kept);
                }
            }
            values.widen(kernels, first..first + depth, tile, stride);
            // A masked cell may hold anything, and even a weight of 0 would spread a NaN. So one
            // that is not finite leaves the tile, and is added for just the queries that weigh it.
            for cell in (0..depth).filter(|cell| (by_all >> (skipped + cell)) & 1 == 0) {
                let value = &mut tile[cell * stride..][..value_len];
                if (seen >> (skipped + cell)) & 1 == 0 {
                    value.fill(0.0);
                } else if !kernels.sum(value).is_finite() {
                    let weights = scores[cell..].iter().step_by(TILE);
                    for (row, weight) in
                        mixed.chunks_mut(stride).zip(weights).filter(|(_, w)| **w != 0.0)
                    {
                        row.iter_mut().zip(&*value).for_each(|(sum, x)| *sum += weight * x);
                    }
                    value.fill(0.0);
                }
            }
            for part in (0..value_len).step_by(height) {
                let x = Columns { words: scores, starts: &score_starts };
                let sums = Sums { words: &mut mixed[part..], stride };
                kernels.float_tiles(&tile[part..], stride, depth, x, sums);
            }
        }
        for ((&[token, head, seq], (_, running)), row) in
            places.iter().zip(heads).zip(mixed.chunks_mut(stride))
        {
            kernels.scale(&mut row[..value_len], running.factor());
            self.results.write(offset(self.dst, [head, token, seq]) / 4, &row[..value_len]);
        }
    }

    /// A head's factor on the mask, and its soft-max before any score.
    fn head(&self, head: usize) -> (f32, RunningSoftMax) {
        let slope = alibi_slope(self.params.max_bias, head, self.q.shape()[2]);
        (slope, RunningSoftMax::new(self.sinks.map(|sinks| sinks.words()[head])))
    }

    /// Reads each query's mask for these cells, and hides the padding. Gives a bit for each cell
    /// that any query sees, and one for each that all see.
    fn read_mask(
        &self,
        places: &[At],
        cells: Range<usize>,
        listed: Option<&[Option<usize>]>,
        biases: &mut [f32],
    ) -> [u64; 2] {
        let Some(mask) = self.mask else { return [u64::MAX >> (TILE - cells.len()); 2] };
        let rows = listed.map_or(&[][..], |listed| &listed[cells.clone()]);
        let (mut by_any, mut by_all, mut last) = ([false; TILE], [true; TILE], None);
        for (query, &at) in places.iter().enumerate() {
            let (at @ [row, i2, i3], start) = (mask.wrap(at), query * TILE);
            if last.replace(at) == Some(at) {
                biases.copy_within(start - TILE..start, start);
                continue;
            }
            let biases = &mut biases[start..][..cells.len()];
            self.kernels.widen(mask.matrix(i2, i3).part(row..row + 1, cells.clone()), biases, 0);
            for (bias, _) in biases.iter_mut().zip(rows).filter(|(_, row)| row.is_none()) {
                *bias = f32::NEG_INFINITY;
            }
            for ((any, all), bias) in by_any.iter_mut().zip(&mut by_all).zip(biases) {
                let sees = *bias != f32::NEG_INFINITY;
                (*any, *all) = (*any | sees, *all & sees);
            }
        }
        let bits =
            |cells: [bool; TILE]| cells.iter().rev().fold(0, |bits, &x| (bits << 1) | u64::from(x));
        [bits(by_any), bits(by_all)]
    }
}
