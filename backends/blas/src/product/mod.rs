//! Matrix products through SGEMM.

use std::num::NonZeroUsize;
use std::sync::Arc;

use ggbay_core::{DType, Error, Layout, Op, Result, Signature};

use crate::cblas::{Cblas, Rows};

/// The floats of a weight that are unpacked at a time, which bounds the memory that we take.
const PANEL_FLOATS: usize = 1 << 22;
/// Fewer floats than this are unpacked sooner than a thread starts.
const FLOATS_PER_THREAD: usize = 1 << 17;

/// The step between rows in floats, if BLAS can read them where they lie.
fn float_stride(layout: &Layout) -> Option<usize> {
    let ([len, rows, ..], stride) = (layout.shape(), layout.strides()[1] / 4);
    let stride = if rows == 1 { len } else { stride };
    (layout.dtype() == DType::F32 && layout.has_dense_rows() && stride >= len).then_some(stride)
}

fn operands(signature: &Signature) -> Option<(&Layout, &Layout)> {
    signature.src(0).zip(signature.src(1)).filter(|_| matches!(signature.op(), Op::MulMat { .. }))
}

pub(crate) fn is_possible(signature: &Signature) -> bool {
    let Some((a, b)) = operands(signature) else { return false };
    let fits = |layout: &Layout| {
        let ([len, rows, ..], stride) = (layout.shape(), layout.strides()[1]);
        !layout.is_empty() && [len, rows, stride].iter().all(|&n| i32::try_from(n).is_ok())
    };
    a.dtype().is_real()
        && a.has_dense_rows()
        && [b, signature.dst()].iter().all(|floats| float_stride(floats).is_some())
        && [a, b, signature.dst()].into_iter().all(fits)
}

/// Whether BLAS beats a CPU backend here. Its gain is in reusing each weight for many tokens, and
/// must pay for unpacking the weights to floats. `cargo bench --bench blas` shows the margins.
pub(crate) fn pays_off(signature: &Signature) -> bool {
    let Some((a, b)) = operands(signature) else { return false };
    let ([len, outputs, ..], tokens) = (a.shape(), b.shape()[1]);
    // CPU backends multiply quantized weights as integers, without unpacking them.
    len.min(outputs) >= 32 && tokens >= if a.dtype().is_quantized() { 256 } else { 32 }
}

/// One stream's state.
pub(crate) struct Workspace {
    library: Arc<Cblas>,
    pub threads: NonZeroUsize,
    panel: Vec<f32>,
}

/// Where the matrix at these indices of dimensions 2 and 3 starts, in bytes.
fn start(layout: &Layout, i2: usize, i3: usize) -> usize {
    i2 * layout.strides()[2] + i3 * layout.strides()[3]
}

fn misaligned(_: bytemuck::PodCastError) -> Error {
    Error::Unsupported("floats at an address that is not a multiple of 4".into())
}

impl Workspace {
    pub fn new(library: Arc<Cblas>, threads: NonZeroUsize) -> Self {
        Self { library, threads, panel: Vec::new() }
    }

    pub fn run(&mut self, signature: &Signature, dst: &mut [u8], srcs: &[&[u8]]) -> Result<()> {
        let out = signature.dst();
        let possible = operands(signature).filter(|_| is_possible(signature));
        let strides =
            possible.and_then(|(a, b)| Some((a, b, float_stride(b)?, float_stride(out)?)));
        let (a, b, b_stride, out_stride) =
            strides.ok_or_else(|| Error::Unsupported(signature.to_string()))?;
        let activations: &[f32] = bytemuck::try_cast_slice(srcs[1]).map_err(misaligned)?;
        let results: &mut [f32] = bytemuck::try_cast_slice_mut(dst).map_err(misaligned)?;
        self.library.use_threads(self.threads);

        let ([len, outputs, a2, a3], [_, tokens, b2, b3]) = (a.shape(), b.shape());
        let panel_rows =
            if float_stride(a).is_some() { outputs } else { (PANEL_FLOATS / len).max(1) };
        for (i2, i3) in grid(a2, a3) {
            for first in (0..outputs).step_by(panel_rows) {
                let count = panel_rows.min(outputs - first);
                let bytes = &srcs[0][start(a, i2, i3) + first * a.strides()[1]..];
                let weights = match float_stride(a) {
                    Some(stride) => Rows {
                        values: bytemuck::try_cast_slice(bytes).map_err(misaligned)?,
                        count,
                        stride,
                    },
                    None => unpack(a, bytes, count, self.threads, &mut self.panel)?,
                };
                // The matrices of `b` that share this one.
                for (j2, j3) in grid(b2 / a2, b3 / a3)
                    .map(|(j2, j3)| (i2 * (b2 / a2) + j2, i3 * (b3 / a3) + j3))
                {
                    let rows = Rows {
                        values: &activations[start(b, j2, j3) / 4..],
                        count: tokens,
                        stride: b_stride,
                    };
                    let into = &mut results[start(out, j2, j3) / 4 + first..];
                    self.library.multiply(weights, rows, len, into, out_stride)?;
                }
            }
        }
        Ok(())
    }
}

fn grid(width: usize, height: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..height).flat_map(move |y| (0..width).map(move |x| (x, y)))
}

/// Converts `count` rows to floats.
fn unpack<'a>(
    layout: &Layout,
    bytes: &[u8],
    count: usize,
    threads: NonZeroUsize,
    panel: &'a mut Vec<f32>,
) -> Result<Rows<&'a [f32]>> {
    let (len, stride) = (layout.shape()[0], layout.strides()[1]);
    panel.resize(panel.len().max(count * len), 0.0);
    let share = count.div_ceil(threads.get()).max(FLOATS_PER_THREAD.div_ceil(len));
    let convert = |(part, rows): (usize, &mut [f32])| {
        rows.chunks_mut(len).enumerate().try_for_each(|(row, values)| {
            let packed = &bytes[(part * share + row) * stride..][..layout.row_bytes()];
            ggbay_reference::dequantize(layout.dtype(), packed, values)
        })
    };
    std::thread::scope(|scope| {
        let mut parts = panel[..count * len].chunks_mut(share * len).enumerate();
        let own = parts.next();
        let helpers: Vec<_> = parts.map(|part| scope.spawn(move || convert(part))).collect();
        own.map_or(Ok(()), convert)?;
        helpers.into_iter().try_for_each(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })?;
    Ok(Rows { values: panel, count, stride: len })
}

#[cfg(test)]
mod tests;
