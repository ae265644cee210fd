//! Brings a graph's operands into the layouts that it reads.

use std::collections::HashSet;

use ggbay_compiler::{Access, Matrix};
use ggbay_core::Result;

use crate::memory::{DeviceBytes, Workspace};

/// The matrices that a graph finds repacked, with their slots.
pub(crate) type Packed = HashSet<(usize, Matrix)>;

/// Repacks the weights of those accesses that want it, and undoes it where any needs ggml's bytes.
pub(crate) fn settle(
    workspace: &mut Workspace,
    buffers: &[&DeviceBytes],
    accesses: &[Access],
) -> Result<Packed> {
    for access in accesses.iter().filter(|access| access.wants_packing) {
        let buffer = buffers[access.slot];
        access.matrix.map_or(Ok(()), |matrix| {
            buffer.packing(workspace).pack(workspace, buffer.mem(), matrix)
        })?;
    }
    let packed = |workspace: &Workspace, access: &Access| {
        let is_packed = |matrix: &Matrix| buffers[access.slot].packing(workspace).is_packed(matrix);
        Some((access.slot, access.matrix.filter(is_packed)?))
    };
    for access in accesses {
        if packed(workspace, access).is_none() {
            let buffer = buffers[access.slot];
            buffer.packing(workspace).expose(workspace, buffer.mem(), access.range.clone())?;
        }
    }
    Ok(accesses.iter().filter_map(|access| packed(workspace, access)).collect())
}
