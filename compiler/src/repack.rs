//! The conversions between ggml's layout of a weight and the repacked one; see `quantized.cl`.

use ggbay_core::{Layout, Place, Result, Tensor};

use crate::access::Matrix;
use crate::emit::Emitter;
use crate::kernel::{Ptr, Rows, Scratch, Storage, kernel};
use crate::plan::{Cost, Work};
use crate::target::Target;

/// Bytes are permuted within each run of this many rows, so such a slab converts alone.
pub const SLAB_ROWS: usize = 16;
/// A work-group so small that no driver limits these kernels to less.
pub const THREADS: usize = 64;

kernel! {
    struct Pack = "pack" in WEIGHTS_REPACK {
        arguments {
            dst: Ptr,
            w: Rows,
        }
    }
}

kernel! {
    struct Unpack = "unpack" in WEIGHTS_REPACK {
        arguments {
            dst: Ptr,
            w: Rows,
        }
    }
}

/// Converts a matrix in slot 0 to the start of [`Scratch::Work`], repacked if `packs`.
pub fn convert(target: &Target, matrix: Matrix, packs: bool) -> Result<Work> {
    let layout = Layout::new(matrix.dtype, &[matrix.columns, matrix.rows])?;
    let (w, cost) = (Tensor::new(layout, Place::new(0, matrix.offset)), Cost::default());
    let target = target.portable();
    let mut out = Emitter::new(&target);
    let dst = out.scratch(Scratch::Work, layout.extent()).into();
    if packs {
        out.cover(
            &Pack { dst, w: Rows::new(w, Storage::Strided) },
            THREADS,
            layout.len() / 32,
            cost,
        );
    } else {
        let w = Rows::new(w, Storage::Packed { streamed: false });
        out.cover(&Unpack { dst, w }, THREADS, layout.len() / matrix.dtype.block_len(), cost);
    }
    Ok(out.work)
}
