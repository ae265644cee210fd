//! Runs kernels on the device, in memory of their own, and tells whether they were right.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ggbay_compiler::Matrix;
use ggbay_core::{DType, Error, Result};

use super::data;
use super::shrink::Sample;
use crate::memory::{DeviceBytes, Shared, Workspace};
use crate::run::{Kernels, Prepared};

/// These bytes on the device with some matrices repacked, and a workspace for them alone.
fn upload(
    shared: &Arc<Shared>,
    bytes: &[u8],
    packed: &[Matrix],
) -> Result<(DeviceBytes, Workspace)> {
    let (memory, mut workspace) =
        (DeviceBytes::new(shared.heap.upload(bytes)?), Workspace::new(shared.heap.clone()));
    for matrix in packed {
        let mut packing = memory.packing(&workspace);
        packing.pack(&mut workspace, memory.mem(), *matrix)?;
        if !packing.is_packed(matrix) {
            let (device, requested) = (shared.session().name.clone(), matrix.range().len());
            return Err(Error::OutOfMemory { device, requested });
        }
    }
    Ok((memory, workspace))
}

pub(super) fn run(shared: &Arc<Shared>, sample: Sample) -> Result<bool> {
    let (session, Sample { graph, plan, packed, bytes }) = (shared.session(), sample);
    let (before, mut after) = (data::inputs(graph.nodes(), bytes)?, vec![0; bytes]);
    let (memory, mut workspace) = upload(shared, &before, &packed)?;
    let has_call = plan.steps.iter().any(|step| step.work.gemms.is_some());
    let mut kernels = Kernels::default();
    Prepared::new(session, &mut kernels, graph.clone(), plan, 0)?.run(
        &mut kernels,
        &mut workspace,
        &[&memory],
        None,
    )?;
    session.check(session.queue.read(memory.mem(), 0, &mut after))?;
    let agrees = data::agrees(graph.nodes(), before, &after)?;
    if agrees && has_call && session.clblast_failed.load(Ordering::Relaxed) {
        return Err(Error::Unavailable("only the kernels behind CLBlast ran".into()));
    }
    Ok(agrees)
}

/// Whether a whole slab of rows and part of another read back as they were before repacking.
pub(super) fn repack(shared: &Arc<Shared>, dtype: DType) -> Result<bool> {
    let matrix = Matrix { offset: 0, dtype, columns: 768, rows: 19 };
    let (mut before, mut after) = (vec![0; matrix.range().end], vec![0; matrix.range().end]);
    fastrand::Rng::with_seed(0).fill(&mut before);
    let (memory, mut workspace) = upload(shared, &before, &[matrix])?;
    memory.read_at(&mut workspace, 0, &mut after)?;
    Ok(after == before)
}
