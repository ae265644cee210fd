//! Which weights of a buffer are repacked, and the conversions between the two layouts.
//!
//! Repacking permutes the bytes within each slab of rows (see `quantized.cl`), so it takes no
//! extra memory and a slab converts alone. It happens at a weight's first use in a product.
//! Reads translate, and a write to part of a weight converts the slabs that it touches. Other
//! writes, and graphs that read the bytes in another way, undo it.

use std::collections::BTreeMap;
use std::ops::Range;

use ggbay_compiler::repack::{self, SLAB_ROWS};
use ggbay_compiler::{Matrix, Memory, Scratch, Work};
use ggbay_core::{Error, Layout, Result};

use super::Workspace;
use crate::driver::{ClResult, Mem, Session};

/// The scratch memory that a conversion goes through, unless one slab is larger.
const CHUNK_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Packed,
    /// A graph read it in ggml's layout after it was packed, and may again.
    Plain,
    /// A conversion failed midway.
    Lost,
}

#[derive(Debug, Default)]
pub(crate) struct Packing {
    /// By offset. No two overlap.
    matrices: BTreeMap<usize, (Matrix, State)>,
    epoch: u64,
}

impl Packing {
    /// Changes whenever a plan for this buffer may have gone stale.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    fn overlapping(&self, range: Range<usize>) -> Vec<(Matrix, State)> {
        let before_end = self.matrices.range(..range.end).rev().map(|(_, &entry)| entry);
        before_end
            .take_while(|(matrix, _)| !range.is_empty() && matrix.range().end > range.start)
            .collect()
    }

    pub(crate) fn is_plain(&self, range: Range<usize>) -> bool {
        self.overlapping(range).iter().all(|&(_, state)| state == State::Plain)
    }

    pub(crate) fn is_packed(&self, matrix: &Matrix) -> bool {
        self.matrices.get(&matrix.offset) == Some(&(*matrix, State::Packed))
    }

    /// Repacks a matrix, unless its bytes are known in another shape or are needed as they are.
    pub(crate) fn pack(
        &mut self,
        workspace: &mut Workspace,
        mem: &Mem,
        matrix: Matrix,
    ) -> Result<()> {
        if !self.overlapping(matrix.range()).is_empty() {
            return Ok(());
        }
        match self.convert(workspace, mem, matrix, State::Packed) {
            // Nothing was touched, and products read ggml's layout too.
            Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => Ok(()),
            other => other,
        }
    }

    /// Puts a range back in ggml's layout, and keeps it so until it is written.
    pub(crate) fn expose(
        &mut self,
        workspace: &mut Workspace,
        mem: &Mem,
        range: Range<usize>,
    ) -> Result<()> {
        for (matrix, state) in self.overlapping(range) {
            match state {
                State::Packed => self.convert(workspace, mem, matrix, State::Plain)?,
                State::Plain => {}
                State::Lost => return Err(lost(workspace.session())),
            }
        }
        Ok(())
    }

    /// Lets `write` enqueue a change of a range in ggml's layout.
    ///
    /// If that replaces part of a repacked matrix with rows like its own, as `tensor` tells, the
    /// matrix stays repacked and plans stay valid. So one expert of a bank costs only its size.
    pub(crate) fn rewrite<T>(
        &mut self,
        workspace: &mut Workspace,
        mem: &Mem,
        (range, tensor): (Range<usize>, Option<&Layout>),
        write: impl FnOnce(&Session) -> Result<T>,
    ) -> Result<T> {
        workspace.read_ahead.forget();
        let rows = tensor.map(|layout| (layout.dtype(), layout.shape()[0]));
        let mut kept = Vec::new();
        for (matrix, state) in self.overlapping(range.clone()) {
            if !contains(&range, matrix) {
                if state == State::Packed && rows == Some((matrix.dtype, matrix.columns)) {
                    kept.push((matrix, slabs(matrix, &range)));
                    continue;
                }
                self.expose(workspace, mem, matrix.range())?;
            }
            self.matrices.remove(&matrix.offset);
            self.epoch += 1;
        }
        // Running out of memory later would lose the matrix.
        for chunk in kept.iter().filter_map(|&(_, touched)| chunks(touched).next()) {
            reserve(workspace, chunk, State::Packed)?;
        }
        // Only slabs that keep some of their bytes need those in ggml's layout.
        let ends = kept.iter().flat_map(|&(_, touched)| outer_slabs(touched));
        let mut cut = ends.filter(|&slab| !contains(&range, slab));
        let unpacked = cut.try_for_each(|slab| in_place(workspace, mem, slab, State::Plain));
        let done = unpacked.and_then(|()| {
            let written = write(workspace.session());
            let mut touched = kept.iter().flat_map(|&(_, touched)| chunks(touched));
            touched.try_for_each(|chunk| in_place(workspace, mem, chunk, State::Packed))?;
            Ok(written)
        });
        done.unwrap_or_else(|error| {
            kept.iter().for_each(|&(matrix, _)| self.set(matrix, State::Lost));
            Err(error)
        })
    }

    /// Gives `take` ggml's bytes of a range, and leaves the buffer as it is.
    ///
    /// It gets some memory, a range of that, and how far into `wanted` those bytes belong. First
    /// comes all of the range as it lies, and then each part that must replace some of that.
    pub(crate) fn translate(
        &self,
        workspace: &mut Workspace,
        mem: &Mem,
        wanted: Range<usize>,
        mut take: impl FnMut(&Mem, Range<usize>, usize) -> ClResult<()>,
    ) -> Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let heap = workspace.heap.clone();
        heap.session.check(take(mem, wanted.clone(), 0))?;
        for (matrix, state) in self.overlapping(wanted.clone()) {
            match state {
                State::Packed => {}
                State::Plain => continue,
                State::Lost => return Err(lost(workspace.session())),
            }
            for chunk in chunks(slabs(matrix, &wanted)) {
                let (start, end) =
                    (chunk.offset.max(wanted.start), chunk.range().end.min(wanted.end));
                let converted = to_scratch(workspace, mem, chunk, State::Plain)?;
                let part = start - chunk.offset..end - chunk.offset;
                heap.session.check(take(converted, part, start - wanted.start))?;
            }
        }
        Ok(())
    }

    fn convert(
        &mut self,
        workspace: &mut Workspace,
        mem: &Mem,
        matrix: Matrix,
        to: State,
    ) -> Result<()> {
        for chunk in chunks(matrix) {
            in_place(workspace, mem, chunk, to)?;
            self.set(matrix, State::Lost);
        }
        self.set(matrix, to);
        Ok(())
    }

    fn set(&mut self, matrix: Matrix, state: State) {
        self.matrices.insert(matrix.offset, (matrix, state));
        self.epoch += 1;
    }
}

fn contains(range: &Range<usize>, matrix: Matrix) -> bool {
    range.start <= matrix.offset && matrix.range().end <= range.end
}

/// The slabs of a matrix that a range touches, which must be some.
fn slabs(matrix: Matrix, range: &Range<usize>) -> Matrix {
    let slab_bytes = SLAB_ROWS * matrix.row_bytes();
    let first = range.start.saturating_sub(matrix.offset) / slab_bytes * SLAB_ROWS;
    let end = ((range.end - matrix.offset).div_ceil(slab_bytes) * SLAB_ROWS).min(matrix.rows);
    Matrix { offset: matrix.offset + first * matrix.row_bytes(), rows: end - first, ..matrix }
}

/// The first slab of a matrix, and the last if that is another.
fn outer_slabs(matrix: Matrix) -> impl Iterator<Item = Matrix> {
    let Range { start, end } = matrix.range();
    let [first, last] = [start, end - 1].map(|at| slabs(matrix, &(at..at + 1)));
    [first].into_iter().chain((last != first).then_some(last))
}

fn lost(session: &Session) -> Error {
    let name = &session.name;
    Error::Invalid(format!(
        "{name} failed while it repacked this weight, which must be written again"
    ))
}

/// A matrix in runs of whole slabs, the largest first.
fn chunks(matrix: Matrix) -> impl Iterator<Item = Matrix> {
    let step = (CHUNK_BYTES / (SLAB_ROWS * matrix.row_bytes())).max(1) * SLAB_ROWS;
    (0..matrix.rows).step_by(step).map(move |first| Matrix {
        offset: matrix.offset + first * matrix.row_bytes(),
        rows: step.min(matrix.rows - first),
        ..matrix
    })
}

/// The work that converts a chunk, once the workspace has room for it.
fn reserve(workspace: &mut Workspace, chunk: Matrix, to: State) -> Result<Work> {
    let work = repack::convert(&workspace.session().target, chunk, to == State::Packed)?;
    workspace.reserve(work.scratch, work.needs_codebooks()).map(|()| work)
}

fn in_place(workspace: &mut Workspace, mem: &Mem, chunk: Matrix, to: State) -> Result<()> {
    let heap = workspace.heap.clone();
    let converted = to_scratch(workspace, mem, chunk, to)?;
    heap.session.check(heap.session.queue.copy(
        mem,
        chunk.offset,
        converted,
        0..chunk.range().len(),
    ))
}

/// Converts a chunk into scratch memory, which it returns.
fn to_scratch<'a>(
    workspace: &'a mut Workspace,
    mem: &Mem,
    chunk: Matrix,
    to: State,
) -> Result<&'a Mem> {
    let work = reserve(workspace, chunk, to)?;
    let (session @ Session { programs, queue, .. }, slots) = (workspace.session(), [mem]);
    for launch in &work.launches {
        let loaded = programs.load(&launch.variant);
        session
            .check(loaded.and_then(|mut it| {
                it.start(queue, launch, (workspace.bind(&slots), None), false)
            }))?;
    }
    session.check(workspace.bind(&[]).resolve(Memory::Scratch(Scratch::Work), chunk.range().len()))
}
