//! Attention on NVIDIA's tensor cores.

use ggbay_core::{DType, Layout, Tensor};

use super::kernels::{Decode, Narrow, OnMatrixUnit};
use super::{Operands, SLICE, WHOLE_HEAD, shape};
use crate::emit::Emitter;
use crate::kernel::{Rows, Scratch, Storage};
use crate::ops::site::{is_aligned, need};
use crate::plan::Cost;

/// Rows (queries times heads that share their keys) from which tiles win.
const TENSOR_ROWS: usize = 16;
/// The same for decoding a quantized cache beforehand, and the most that it may then take.
const DECODED_ROWS: usize = 256;
const MAX_DECODED_BYTES: usize = 128 << 20;
/// The columns of a matrix unit's fragment, which are heads in the narrow kernel.
const NARROW_HEADS: usize = 8;
/// Its warps take all the registers that they may, so this many fill a compute unit.
const NARROW_WARPS: usize = 8;

impl Operands {
    /// For rows too few to fill a tile.
    pub(super) fn narrow(&self, out: &mut Emitter<'_>) -> Option<()> {
        let (unit, [dk, dv]) = (out.target.capabilities.matrix_unit?, self.heads());
        need(self.fits_halves() && !self.is_short(out.target) && dk.max(dv) <= WHOLE_HEAD)?;
        // Each warp leaves its heads' sums and states in local memory.
        need(NARROW_WARPS * NARROW_HEADS * 4 * (dv.next_multiple_of(64) + 3) <= unit.local_bytes)?;
        let heads = self.heads_together(NARROW_HEADS);
        // Decoding needs registers too.
        let is_plain = [self.k, self.v].iter().all(|it| it.tensor.layout.dtype() == DType::F16);
        let keys = if is_plain && dk.max(dv) <= 128 { 32 } else { 16 };
        let groups = self.q.tensor.layout.rows() / heads;
        let splits = self.splits(groups, out.target.facts.compute_units);
        let kernel = |a| Narrow { warps: Some(unit.warps), bfloat: false, keys, heads, a };
        self.launch(out, kernel, 32 * NARROW_WARPS, groups, splits);
        Some(())
    }

    pub(super) fn on_matrix_unit(&self, out: &mut Emitter<'_>) -> Option<()> {
        let (unit, [dk, dv]) = (out.target.capabilities.matrix_unit?, self.heads());
        need(self.fits_halves() && shape(self.q)[1] * self.sharing() >= TENSOR_ROWS)?;
        let (shares, threads) = match dk.max(dv) {
            ..=WHOLE_HEAD => (1, out.target.tuning.attention_tensor_threads),
            _ => (4, 256),
        };
        let tile = if dk.max(dv) > 128 { 32 } else { 64 };
        let pitch = |head: usize| 2 * head.next_multiple_of(16 * shares) + 16;
        let exchanged = if shares > 1 { 2 * threads } else { 0 };
        let second = pitch(if self.has_v_in_k() { dk } else { dv });
        need(tile * (pitch(dk) + second + exchanged) <= unit.local_bytes)?;
        let mask_pairs = self
            .mask
            .is_some_and(|mask| mask.layout.dtype() == DType::F16 && is_aligned(&mask, 2, 4));
        let kernel = |a| OnMatrixUnit {
            warps: Some(unit.warps),
            bfloat: false,
            tile,
            shares,
            mask_pairs,
            a,
        };
        self.decoded(out).in_bands(out, kernel, threads, threads / 2 / shares);
        Some(())
    }

    /// These operands with quantized caches as halves, where many bands would each decode them.
    fn decoded(&self, out: &mut Emitter<'_>) -> Self {
        let most = MAX_DECODED_BYTES.min(out.target.facts.max_alloc / 8);
        let pays = shape(self.q)[1] * self.sharing() >= DECODED_ROWS && self.cells.is_none();
        let mut held = 0;
        let mut decode = |cache: Rows| {
            let (layout, [length, keys, heads, _]) = (cache.tensor.layout, shape(cache));
            need(pays && layout.dtype().is_quantized() && 2 * layout.len() <= most)?;
            let strides = [1, length * heads, length, length * heads * keys].map(|step| 2 * step);
            let mut to = Scratch::work_as(Layout::strided(DType::F16, shape(cache), strides).ok()?);
            to.place.offset = held;
            held += to.layout.extent().next_multiple_of(128);
            out.hold(to.layout.extent());
            let cost = Cost::moving(&[layout, to.layout]);
            out.cover(&Decode { halves: to.into(), cache }, 256, layout.len() / SLICE, cost);
            Some(Rows::new(to, Storage::Aligned))
        };
        let k = decode(self.k).unwrap_or(self.k);
        let start =
            Layout::strided(k.tensor.layout.dtype(), shape(self.v), k.tensor.layout.strides());
        let v = match start {
            Ok(start) if self.has_v_in_k() && k != self.k => {
                Rows { tensor: Tensor::new(start, k.tensor.place), ..k }
            }
            _ => decode(self.v).unwrap_or(self.v),
        };
        Self { k, v, ..self.clone() }
    }
}
