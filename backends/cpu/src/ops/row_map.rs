//! Runs a function of up to two rows for each row of a result, on all threads.

use ggbay_core::{DType, Layout};

use super::{GRAIN, Operands, is_readable};
use crate::kernels::Kernels;
use crate::scratch::Pool;
use crate::view::{At, View, is_plain, offset, position, write_row};

/// Whether a result's rows are dense and follow one another, so that it can be cut between them.
pub(super) fn can_write(layout: &Layout) -> bool {
    let mut reach = layout.row_bytes();
    let mut outer = layout.shape().into_iter().zip(layout.strides()).skip(1);
    let ordered = outer.all(|(count, stride)| {
        let clear = count == 1 || stride >= reach;
        reach = reach.saturating_add(stride * count.saturating_sub(1));
        clear
    });
    ordered && layout.has_dense_rows() && is_readable(layout)
}

/// Which rows of the two sources a row of the result needs.
type Locate<'a> = &'a (dyn Fn(At) -> [Option<At>; 2] + Sync);

/// Computes a row from those of the sources. One that is not needed is empty.
type Compute<'a> = &'a (dyn Fn(At, [&[f32]; 2], &mut [f32]) + Sync);

pub(super) struct RowMap<'a> {
    kernels: &'a dyn Kernels,
    pool: &'a mut Pool,
    operands: Operands<'a>,
    /// The result's layout, or another over the same bytes.
    pub(super) layout: Layout,
}

impl<'a> RowMap<'a> {
    pub(super) fn new(
        kernels: &'a dyn Kernels,
        pool: &'a mut Pool,
        operands: Operands<'a>,
    ) -> Self {
        Self { kernels, pool, layout: *operands.signature.dst(), operands }
    }

    /// Gives `compute` the rows in the same place, of sources that repeat as needed.
    pub(super) fn aligned(self, compute: Compute<'_>) {
        let [a, b, ..] = self.operands.srcs;
        self.located(&|at| [a.map(|a| a.wrap(at)), b.map(|b| b.wrap(at))], compute);
    }

    /// A source that is the result itself must be located at the row being computed.
    pub(super) fn located(self, locate: Locate<'_>, compute: Compute<'_>) {
        let Self { kernels, pool, operands: Operands { mut dst, srcs, in_place, .. }, layout } =
            self;
        let (len, rows, row_bytes) = (layout.shape()[0], layout.rows(), layout.row_bytes());
        let lens = [0, 1].map(|index| srcs[index].map_or(0, |src| src.len()));
        let share = pool.share(rows, GRAIN / len.max(lens[0]));
        let start_of = |row| offset(&layout, position(&layout, row));
        let parts = (0..rows).step_by(share).map(|first| {
            let end = rows.min(first + share);
            let size = if end < rows { start_of(end) - start_of(first) } else { dst.len() };
            (first..end, dst.split_off_mut(..size).expect("rows follow one another"))
        });
        pool.run_each(parts, |(rows, bytes), scratch| {
            let (base, [a, b, computed]) =
                (start_of(rows.start), scratch.split([lens[0], lens[1], len]));
            for at in rows.map(|row| position(&layout, row)) {
                let row = &mut bytes[offset(&layout, at) - base..][..row_bytes];
                let (from, mut inputs) = (locate(at), [&[][..]; 2]);
                for (index, spare) in [&mut *a, &mut *b].into_iter().enumerate() {
                    let (Some(src), Some(from)) = (&srcs[index], from[index]) else { continue };
                    inputs[index] = if in_place[index] {
                        View { layout, bytes: row }.read_row(kernels, [0; 3], spare);
                        spare
                    } else {
                        src.row(kernels, from, spare)
                    };
                }
                if is_plain(&layout) {
                    compute(at, inputs, bytemuck::cast_slice_mut(row));
                } else {
                    compute(at, inputs, computed);
                    write_row(kernels, layout.dtype(), computed, row);
                }
            }
        });
    }
}

/// One row of `len` words.
pub(super) fn row_layout(len: usize) -> ggbay_core::Result<Layout> {
    Layout::new(DType::F32, &[len])
}
