//! Matrix products, direct and by expert.

use std::ops::Range;

use ggbay_core::op::Rounding;
use ggbay_core::{DType, Layout, Result};

use super::{Context, GRAIN, Operands};
use crate::kernels::{Coding, Columns, Kernels, Matrix, Sums, coding};
use crate::results::Results;
use crate::scratch::{LINE, Pool, Scratch};
use crate::view::{At, View, is_plain, offset, position};

/// The bytes of a panel: about half of a first-level cache.
const PANEL_BYTES: usize = 16 * 1024;
/// The most rows and columns in a task. Its sums and one panel's depth of its columns then stay in
/// a second-level cache, and unpacking the rows costs a few percent.
const TASK_ROWS: usize = 64;
const TASK_COLUMNS: usize = 288;
/// The most bytes of rows in a task of dot products.
const TASK_BYTES: usize = 256 * 1024;
/// The rows that are made `f32` at a time for dot products, which take four together.
const WIDENED_ROWS: usize = 4;

/// One matrix, and where its columns and their results start, in words.
struct Batch<'a> {
    matrix: Matrix<'a>,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl Batch<'_> {
    /// Whether unpacking the rows into panels costs less than decoding them for each column.
    fn is_wide(&self) -> bool {
        self.inputs.len() > if self.matrix.dtype.is_quantized() { 2 } else { 4 }
    }
}

/// The right side, in the form that the kernels read.
struct RightSide<'a> {
    words: &'a [f32],
    /// The strides of `words` along dimensions 1, 2 and 3.
    strides: [usize; 3],
}

pub(super) fn run(context: &mut Context, operands: Operands<'_>) -> Result<()> {
    let (a, b, dst) = (operands.src(0), operands.src(1), operands.signature.dst());
    let ids = operands.srcs[2].map(|ids| ids.some_ids(a.shape()[2], |id| id == -1)).transpose()?;
    for (row, _) in ids.iter().flatten().enumerate().filter(|(_, id)| id.is_none()) {
        operands.dst[offset(dst, position(dst, row))..][..dst.row_bytes()].fill(0);
    }
    // Sums are F32 or exact, which meets any limit on them.
    let may_round = operands.signature.precision().allows_columns(Rounding::Q8);
    let (kernels, coding) = (&*context.kernels, coding(a.layout.dtype()).filter(|_| may_round));
    let right = prepare(kernels, &mut context.pool, &mut context.shared, coding, b)?;
    let batches = batches(a, b, dst, ids.as_deref(), &right);
    let tasks = tasks(&batches, &context.pool, kernels.panel_rows());
    let product = Product { kernels, coding, x: right.words, results: Results::new(operands.dst) };
    context.pool.run(tasks.len(), |index, scratch| match &tasks[index] {
        task if task.batch.is_wide() => product.tiles(task, scratch),
        task if coding.is_none() && a.layout.dtype().is_quantized() => {
            product.widened_dots(task, scratch);
        }
        task => product.dots(task, scratch),
    });
    Ok(())
}

/// Quantizes the columns for a coding, and otherwise makes them `f32` if they are not.
fn prepare<'a>(
    kernels: &dyn Kernels,
    pool: &mut Pool,
    shared: &'a mut Scratch,
    coding: Option<Coding>,
    b: View<'a>,
) -> Result<RightSide<'a>> {
    let ([len, n, p, _], [_, strides @ ..]) = (b.shape(), b.layout.strides());
    if coding.is_none() && is_plain(&b.layout) {
        return Ok(RightSide { words: b.words(), strides: strides.map(|bytes| bytes / 4) });
    }
    let stride = coding.map_or(len, |coding| coding.column_words(len));
    let words = shared.large(stride.saturating_mul(b.layout.rows()))?;
    let share = pool.share(b.layout.rows(), GRAIN / len);
    pool.run_each(words.chunks_mut(share * stride).enumerate(), |(part, words), scratch| {
        let [spare] = scratch.split([len]);
        for (row, out) in (part * share..).zip(words.chunks_exact_mut(stride)) {
            let at = position(&b.layout, row);
            match coding {
                Some(coding) => kernels.quantize(coding, b.row(kernels, at, spare), out),
                None => b.read_row(kernels, at, out),
            }
        }
    });
    Ok(RightSide { words, strides: [stride, stride * n, stride * n * p] })
}

/// Gathers each matrix's columns, so that it is read once however many heads or tokens use it.
fn batches<'a>(
    a: View<'a>,
    b: View<'_>,
    dst: &Layout,
    ids: Option<&[Option<usize>]>,
    right: &RightSide<'_>,
) -> Vec<Batch<'a>> {
    let ([.., p, q], [.., out_p, out_q]) = (a.shape(), dst.shape());
    let empty = |i| Batch { matrix: a.matrix(i % p, i / p), inputs: vec![], outputs: vec![] };
    let mut batches: Vec<_> = (0..p * q).map(empty).collect();
    for row in 0..dst.rows() {
        let at @ [_, i2, i3]: At = position(dst, row);
        let shared = || Some(i3 / (out_q / q) * p + i2 / (out_p / p));
        let Some(index) = ids.map_or_else(shared, |ids| ids[row]) else { continue };
        let input = b.wrap(at).into_iter().zip(right.strides).map(|(i, stride)| i * stride);
        batches[index].inputs.push(input.sum());
        batches[index].outputs.push(offset(dst, at) / 4);
    }
    batches.retain(|batch| !batch.inputs.is_empty());
    batches
}

struct Task<'a> {
    batch: &'a Batch<'a>,
    rows: Range<usize>,
    columns: Range<usize>,
}

/// `0..count` in pieces of `size`.
pub(super) fn pieces(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..count).step_by(size).map(move |first| first..count.min(first + size))
}

fn tasks<'a>(batches: &'a [Batch<'a>], pool: &Pool, panel_rows: usize) -> Vec<Task<'a>> {
    let mut tasks = Vec::new();
    for batch in batches {
        let (Matrix { rows, len, dtype, .. }, count) = (batch.matrix, batch.inputs.len());
        // Columns go in even parts, each of whole tiles at any level.
        let width = count.div_ceil(count.div_ceil(TASK_COLUMNS)).next_multiple_of(24);
        let row_bytes = len / dtype.block_len() * dtype.block_bytes();
        let most = if batch.is_wide() { TASK_ROWS } else { TASK_BYTES / row_bytes };
        let share =
            pool.share(rows * batches.len() * count.div_ceil(width), 8 * GRAIN / len / count);
        let height = share.min(most).max(1).next_multiple_of(panel_rows);
        for columns in pieces(count, width) {
            tasks.extend(pieces(rows, height).map(|rows| Task {
                batch,
                rows,
                columns: columns.clone(),
            }));
        }
    }
    tasks
}

struct Product<'a> {
    kernels: &'a dyn Kernels,
    /// How rows unpack, if the columns were rounded to 8 bits for them.
    coding: Option<Coding>,
    x: &'a [f32],
    results: Results<'a>,
}

impl Product<'_> {
    fn dots(&self, Task { batch, rows, columns }: &Task<'_>, scratch: &mut Scratch) {
        let matrix = batch.matrix.part(rows.clone(), 0..batch.matrix.len);
        let [sums] = scratch.split([rows.len()]);
        for column in columns.clone() {
            let x = &self.x[batch.inputs[column]..];
            match self.coding {
                Some(_) => self.kernels.quantized_dots(matrix, x, sums),
                None => self.kernels.float_dots(matrix, x, sums),
            }
            self.results.write(batch.outputs[column] + rows.start, sums);
        }
    }

    /// Quantized rows against columns of `f32`.
    fn widened_dots(&self, Task { batch, rows, columns }: &Task<'_>, scratch: &mut Scratch) {
        let len = batch.matrix.len;
        let [floats, sums] = scratch.split([WIDENED_ROWS * len, WIDENED_ROWS]);
        for part in pieces(rows.len(), WIDENED_ROWS) {
            let (first, count) = (rows.start + part.start, part.len());
            self.kernels.widen(batch.matrix.part(first..first + count, 0..len), floats, len);
            let bytes = bytemuck::cast_slice(floats);
            let matrix = Matrix { dtype: DType::F32, bytes, stride: 4 * len, rows: count, len };
            for column in columns.clone() {
                self.kernels.float_dots(matrix, &self.x[batch.inputs[column]..], sums);
                self.results.write(batch.outputs[column] + first, &sums[..count]);
            }
        }
    }

    fn tiles(&self, Task { batch, rows, columns }: &Task<'_>, scratch: &mut Scratch) {
        let (kernels, height) = (self.kernels, self.kernels.panel_rows());
        let words_for = |len| self.coding.map_or(len, |coding| coding.panel_words(len));
        let depth = (PANEL_BYTES / (4 * height * words_for(256))).max(1) * 256;
        // Padded, so that the sums of successive columns do not fall in the same cache sets.
        let stride = rows.len().next_multiple_of(height) + LINE;
        let panel_words = height * words_for(depth);
        let [panel, spare, sums] =
            scratch.split([panel_words, panel_words, stride * columns.len()]);
        sums.fill(0.0);
        for elements in pieces(batch.matrix.len, depth) {
            let words = &self.x[words_for(elements.start)..];
            let x = Columns { words, starts: &batch.inputs[columns.clone()] };
            for part in pieces(rows.len(), height) {
                let own = rows.start + part.start..rows.start + part.end;
                let matrix = batch.matrix.part(own, elements.clone());
                let sums = Sums { words: &mut sums[part.start..], stride };
                if let Some(coding) = self.coding {
                    kernels.pack_quantized(coding, matrix, panel);
                    kernels.quantized_tiles(coding, panel, matrix.len, x, sums);
                } else {
                    let widen = |out: &mut _, stride| kernels.widen(matrix, out, stride);
                    pack_as_floats(kernels, [matrix.len, matrix.rows], widen, spare, panel);
                    kernels.float_tiles(panel, height, matrix.len, x, sums);
                }
            }
        }
        for (output, sums) in batch.outputs[columns.clone()].iter().zip(sums.chunks(stride)) {
            self.results.write(output + rows.start, &sums[..rows.len()]);
        }
    }
}

/// Makes a panel of `f32` from up to a panel's rows, which `widen` stores a given stride apart.
/// Both slices need room for the panel, with its rows' length rounded up to 4.
pub(super) fn pack_as_floats(
    kernels: &dyn Kernels,
    [len, rows]: [usize; 2],
    widen: impl FnOnce(&mut [f32], usize),
    spare: &mut [f32],
    panel: &mut [f32],
) {
    let stride = len.next_multiple_of(4);
    widen(spare, stride);
    // Leftovers in place of missing rows could be subnormal, which slows some processors down.
    spare[rows * stride..kernels.panel_rows() * stride].fill(0.0);
    kernels.pack_floats(spare, stride, panel);
}
