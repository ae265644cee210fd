//! The tiles of `lib/panel.cl`.

use crate::target::Target;

/// How a device sums outer products.
#[derive(Debug, Clone, Copy)]
pub(super) struct Panel {
    pub(super) threads: usize,
    /// The rows of each side that local memory holds.
    pub(super) depth: usize,
    /// A work-group's results.
    pub(super) tile: [usize; 2],
}

impl Panel {
    pub(super) fn of(target: &Target) -> Self {
        let threads = target.threads(128);
        // A panel takes at most half of local memory.
        let depth = if target.facts.local_bytes >= 16 << 10 { 16 } else { 8 };
        Self { threads, depth, tile: [64, threads / 2] }
    }
}
