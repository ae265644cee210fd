//! The kernel that tells whether some capabilities work.

use ggbay_kernels::Source;

use crate::emit::Emitter;
use crate::kernel::{Memory, Pointer, Ptr, kernel};
use crate::ops::wave::Wave;
use crate::plan::{Cost, Launch};
use crate::target::{Capabilities, Facts, Target};

/// The halves of 1.0 that slot 1 must hold.
pub const ONES: usize = 512;

kernel! {
    struct Probe = "probe" in VENDOR_PROBE {
        switches {
            warps: Option<Source>,
            warp_groups: Option<Source>,
            local_bytes: usize,
            bfloat: bool,
            frags_n: usize,
        }
        arguments {
            wave: Option<Wave>,
            verdicts: Ptr<u32>,
            ones: Ptr<[u32; 4]>,
        }
    }
}

/// One work-group, each of whose threads writes a word to slot 0: 1 if all was right.
pub fn launch(facts: &Facts, capabilities: Capabilities) -> Launch {
    let slot = |slot, end| Pointer { memory: Memory::Slot(slot), offset: 0, end };
    let unit = capabilities.matrix_unit;
    let target = Target::new(facts.clone(), capabilities);
    // A group of four warps needs them all.
    let threads = target.threads(if unit.is_some() { 128 } else { 64 });
    let kernel = Probe {
        warps: unit.map(|unit| unit.warps),
        warp_groups: unit.and_then(|unit| unit.warp_groups),
        local_bytes: unit.map_or(0, |unit| unit.local_bytes),
        bfloat: false,
        frags_n: 8,
        wave: capabilities.fragments.map(Wave::from),
        verdicts: slot(0, 4 * threads).into(),
        ones: slot(1, 2 * ONES).into(),
    };
    let mut out = Emitter::new(&target);
    out.launch(&kernel, threads, 1, Cost::default());
    out.work.launches.remove(0)
}
