//! Attention for many queries that brings keys and values through local memory: in floats, in
//! packed halves, or by a matrix instruction of `fragments/contract.cl`.

use super::kernels::Attention;
use super::{Operands, SLICE, WHOLE_HEAD, shape};
use crate::emit::Emitter;
use crate::kernel::kernel;
use crate::ops::site::need;
use crate::ops::wave::Wave;

/// Rows (queries times heads that share their keys) from which a matrix instruction wins.
const MATRIX_ROWS: usize = 16;
/// The same without one.
const TILED_ROWS: usize = 32;

/// A work-group's threads, and the keys of a tile.
const SHAPES: [(usize, usize); 5] = [(256, 32), (128, 32), (64, 32), (64, 16), (32, 16)];
/// A band's rows, the threads that share one, and the keys of a tile.
const MATRIX_SHAPES: [(usize, usize, usize); 5] =
    [(64, 4, 64), (32, 8, 64), (16, 8, 64), (16, 4, 32), (16, 2, 32)];

kernel! {
    struct Tiled = "attention_tiled" in ATTENTION_TILED {
        switches {
            lanes: usize,
            tile: usize,
            chunk: usize,
            halves: bool,
            /// How far the inner loops are unrolled.
            steps: usize,
        }
        arguments {
            a: Attention,
        }
    }
}

kernel! {
    struct ByFragments = "attention_matrix" in ATTENTION_MATRIX {
        switches {
            tile: usize,
            parts: usize,
        }
        arguments {
            wave: Wave,
            a: Attention,
        }
    }
}

impl Operands {
    pub(super) fn tiled(&self, out: &mut Emitter<'_>) -> Option<()> {
        need(out.target.tuning.attention_tiled == 1)?;
        let in_halves = need(self.fits_halves()).and_then(|()| {
            self.by_fragments(out).or_else(|| {
                need(out.target.tuning.attention_halves == 1)?;
                self.in_words(out, true)
            })
        });
        in_halves.or_else(|| self.in_words(out, false))
    }

    fn band_rows(&self) -> usize {
        shape(self.q)[1] * self.sharing()
    }

    fn in_words(&self, out: &mut Emitter<'_>, halves: bool) -> Option<()> {
        let (target, [dk, dv]) =
            (out.target, self.heads().map(|head| head.next_multiple_of(SLICE)));
        need(self.band_rows() >= TILED_ROWS)?;
        let chunk = if dk.max(dv) <= WHOLE_HEAD { dk.max(dv) } else { 128 };
        let (per_word, steps) = (1 + usize::from(halves), target.tuning.attention_unroll);
        let arrange = |(threads, tile): (usize, usize)| {
            // A team of 16 sums a quarter of a head in each thread.
            let lanes =
                if threads >= 128 && dv / 4 > target.tuning.attention_sums { 32 } else { 16 };
            (threads, lanes, tile.max(lanes * per_word))
        };
        let fits = |&(threads, lanes, tile): &(usize, usize, usize)| {
            let rows = threads / lanes * ((dk + tile) / per_word + 2);
            let fours = rows + tile / per_word * (chunk / 4 + per_word) + 2 * threads;
            target.threads(threads) == threads
                && threads / lanes * 4 <= self.band_rows()
                && 16 * fours <= target.facts.local_bytes
        };
        let (threads, lanes, tile) = SHAPES.into_iter().map(arrange).find(fits)?;
        let kernel = |a| Tiled { lanes, tile, chunk, halves, steps, a };
        self.in_bands(out, kernel, threads, threads / lanes * 4);
        Some(())
    }

    fn by_fragments(&self, out: &mut Emitter<'_>) -> Option<()> {
        let (target, fragments, [dk, dv]) = (out.target, out.target.fragments()?, self.heads());
        need(self.band_rows() >= MATRIX_ROWS && dk.max(dv) <= WHOLE_HEAD)?;
        let fits = |&(rows, parts, tile): &(usize, usize, usize)| {
            let (threads, pieces) = (rows * parts, dk.div_ceil(16) * 2);
            let values = (dv.next_multiple_of(8 * parts) + 1) * tile / 8;
            let words = (rows + 1) * (pieces + tile / 8) + values.max((tile + 1) * pieces);
            let bytes = 16 * words + 4 * threads + fragments.exchanged_bytes(threads);
            target.threads(threads) == threads
                && fragments.tile(rows, parts)
                && rows < 2 * self.band_rows()
                && dv <= 64 * parts
                && bytes <= target.facts.local_bytes
        };
        let first = usize::from(dv / 4 > target.tuning.attention_sums);
        let (rows, parts, tile) = MATRIX_SHAPES.into_iter().skip(first).find(fits)?;
        let kernel = |a| ByFragments { tile, parts, wave: fragments.into(), a };
        self.in_bands(out, kernel, rows * parts, rows);
        Some(())
    }
}
