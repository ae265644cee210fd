//! Tells which of a host's buffers hold weights.
//!
//! ggml's RPC server marks no buffer, and many small programs do not either. There, a buffer holds
//! weights for as long as no graph has had a result or an input in it.

use std::sync::atomic::Ordering;

use super::buffer::{Attached, BufferState};
use super::host::Host;
use crate::abi::*;

/// Notes the buffers that these nodes write, or in which they find a graph's input.
///
/// # Safety
/// The nodes' sources and the tensors that any of them view are null or live.
pub(super) unsafe fn note_changes<'a>(nodes: impl Iterator<Item = &'a Fields>) {
    let mut noted = Vec::new();
    for node in nodes {
        // SAFETY: the caller's promise.
        let srcs = node.srcs.iter().filter_map(|src| unsafe { src.as_ref() }).map(|it| &it.fields);
        for tensor in srcs.filter(|src| src.flags & FLAG_INPUT != 0).chain([node]) {
            // SAFETY: the caller's promise.
            let raw = unsafe { tensor.home() };
            if !noted.contains(&raw) {
                noted.push(raw);
                BufferState::of(raw).inspect(|own| own.changes.store(true, Ordering::Relaxed));
            }
        }
    }
}

/// Whether the host has marked a buffer as holding weights.
///
/// # Safety
/// The buffer is live.
pub(super) unsafe fn is_marked(host: &Host, raw: *mut RawBuffer) -> bool {
    // SAFETY: the caller's promise.
    unsafe { host.abi().get(raw, RawBuffer::usage) == USAGE_WEIGHTS }
}

/// # Safety
/// The buffer is live.
pub(super) unsafe fn holds_weights(host: &Host, raw: *mut RawBuffer, attached: &Attached) -> bool {
    let unchanged = |own: &BufferState| !own.changes.load(Ordering::Relaxed);
    // SAFETY: the caller's promise.
    match unsafe { host.abi().get(raw, RawBuffer::usage) } {
        USAGE_WEIGHTS => true,
        // ggbay's registry marks each tensor.
        USAGE_ANY => host.is_ggml() && attached.own.as_deref().is_some_and(unchanged),
        _ => false,
    }
}
