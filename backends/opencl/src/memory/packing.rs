//! Which weights of a buffer are repacked, and the conversions between the two layouts.
//!
//! Repacking permutes the bytes within each slab of rows (see `quantized.cl`), so it takes no
//! extra memory and a slab converts alone. It happens at a weight's first use in a product.
//! Reads translate; writes, and graphs that read the bytes in another way, undo it.

use std::collections::BTreeMap;
use std::ops::Range;

use ggbay_compiler::repack::{self, SLAB_ROWS};
use ggbay_compiler::{Matrix, Memory, Scratch};
use ggbay_core::{Error, Result};

use super::Workspace;
use crate::driver::{Mem, Session};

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

    /// Readies a range to be overwritten in ggml's layout.
    pub(crate) fn release(
        &mut self,
        workspace: &mut Workspace,
        mem: &Mem,
        range: Range<usize>,
    ) -> Result<()> {
        for (matrix, _) in self.overlapping(range.clone()) {
            if matrix.offset < range.start || matrix.range().end > range.end {
                self.expose(workspace, mem, matrix.range())?;
            }
            self.matrices.remove(&matrix.offset);
            self.epoch += 1;
        }
        Ok(())
    }

    /// Reads ggml's bytes from `offset`, and leaves the buffer as it is.
    pub(crate) fn read(
        &self,
        workspace: &mut Workspace,
        mem: &Mem,
        offset: usize,
        into: &mut [u8],
    ) -> Result<()> {
        if into.is_empty() {
            return Ok(());
        }
        let heap = workspace.heap.clone();
        let session = &heap.session;
        let wanted = offset..offset + into.len();
        session.check(session.queue.read(mem, offset, into))?;
        for (matrix, state) in self.overlapping(wanted.clone()) {
            match state {
                State::Packed => {}
                State::Plain => continue,
                State::Lost => return Err(lost(workspace.session())),
            }
            for chunk in chunks(matrix) {
                let part = chunk.offset.max(wanted.start)..chunk.range().end.min(wanted.end);
                if !part.is_empty() {
                    let converted = to_scratch(workspace, mem, chunk, State::Plain)?;
                    let into = &mut into[part.start - offset..part.end - offset];
                    session.check(session.queue.read(
                        converted,
                        part.start - chunk.offset,
                        into,
                    ))?;
                }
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
        let heap = workspace.heap.clone();
        let session = &heap.session;
        for chunk in chunks(matrix) {
            let converted = to_scratch(workspace, mem, chunk, to)?;
            session.check(session.queue.copy(
                mem,
                chunk.offset,
                converted,
                0..chunk.range().len(),
            ))?;
            self.matrices.insert(matrix.offset, (matrix, State::Lost));
            self.epoch += 1;
        }
        self.matrices.insert(matrix.offset, (matrix, to));
        Ok(())
    }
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

/// Converts a chunk into scratch memory, which it returns.
fn to_scratch<'a>(
    workspace: &'a mut Workspace,
    mem: &Mem,
    chunk: Matrix,
    to: State,
) -> Result<&'a Mem> {
    let work = repack::convert(&workspace.session().target, chunk, to == State::Packed)?;
    workspace.reserve(work.scratch, work.needs_codebooks())?;
    let (session @ Session { programs, queue, .. }, slots) = (workspace.session(), [mem]);
    for launch in &work.launches {
        let loaded = programs.load(&launch.variant);
        session.check(
            loaded.and_then(|mut it| it.start(queue, launch, workspace.bind(&slots), false)),
        )?;
    }
    session.check(workspace.bind(&[]).resolve(Memory::Scratch(Scratch::Work), chunk.range().len()))
}
