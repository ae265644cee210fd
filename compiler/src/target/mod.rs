//! All that the compiler knows besides the graph. Every choice follows from it, never from a name.

mod fragments;
mod tier;
mod tuning;
mod vendor;

pub use fragments::Fragments;
use ggbay_kernels::Source;
pub use tier::Tier;
pub use tuning::Tuning;
pub use vendor::{FreeMemory, Inquiry, Retarget, Vendor, Works};

/// What a driver says of a device.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    pub is_cpu: bool,
    pub compute_units: usize,
    /// The largest work-group, as a power of two.
    pub max_threads: usize,
    /// Smaller ones that the driver has named for some kernels, once they were built.
    pub kernel_limits: Vec<(&'static str, usize)>,
    pub local_bytes: usize,
    pub max_alloc: usize,
    /// The most that all of a kernel's parameters may take.
    pub parameter_bytes: usize,
    pub total_memory: usize,
    /// A thread may hold over 200 values in registers.
    pub many_registers: bool,
    /// Division can be built to round correctly.
    pub exact_division: bool,
    /// `cl_khr_fp16`, which CLBlast needs for halves.
    pub half_arithmetic: bool,
    /// The compiler is known to bear several builds at once. OpenCL demands that of all, yet
    /// Oclgrind's crashes, and no probe could survive finding out.
    pub parallel_builds: bool,
    pub pci_address: Option<String>,
    pub free_memory: Option<FreeMemory>,
}

impl Facts {
    /// A large GPU that no driver stands behind.
    pub fn made_up(max_threads: usize, local_bytes: usize) -> Self {
        Self {
            compute_units: 132,
            max_threads,
            local_bytes,
            max_alloc: 1 << 34,
            parameter_bytes: 4096,
            total_memory: 1 << 36,
            many_registers: true,
            exact_division: true,
            ..Self::default()
        }
    }
}

/// What a device has beyond OpenCL C 1.2, as found by running it. The default is the portable tier.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// Whose intrinsics give the rest.
    pub vendor: Option<&'static Vendor>,
    /// The language that they need.
    pub language: Language,
    /// This many threads run in step and can shuffle; 0 for none.
    pub shuffle_lanes: usize,
    /// Subgroups can shuffle, at a size that only the kernel learns.
    pub subgroups: bool,
    /// Four products of bytes are one instruction.
    pub dot_product: bool,
    /// Halves become floats in registers.
    pub half_floats: bool,
    /// Subnormal halves load and store as 0, as an embedded device's may. This holds in every tier.
    pub flushes_halves: bool,
    /// Two products of halves are one instruction.
    pub packed_halves: bool,
    /// `native_exp2`, of which OpenCL asks no accuracy, has enough for a soft-max.
    pub native_exp: bool,
    /// A load can be kept from pushing other data out of the cache.
    pub streamed_loads: bool,
    /// The driver fits any kernel into the largest work-group.
    pub large_work_groups: bool,
    /// As many work-groups as there are compute units run at once, and can wait for each other.
    pub resident: bool,
    /// A matrix instruction with kernels of its own, or else one that shares them.
    pub matrix_unit: Option<MatrixUnit>,
    pub fragments: Option<Fragments>,
}

/// Instructions that multiply 16 by 16 halves with 16 by 8.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct MatrixUnit {
    /// Those for one warp.
    pub warps: Source,
    /// Those for groups of four warps, which read local memory themselves.
    pub warp_groups: Option<Source>,
    /// The local memory that kernels on it may take. The probe confirms it.
    pub local_bytes: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Language {
    #[default]
    C12,
    C20,
    C30,
}

#[derive(Debug, Clone)]
pub struct Target {
    pub facts: Facts,
    pub capabilities: Capabilities,
    pub tuning: Tuning,
    pub fusion: bool,
}

impl Target {
    /// A device with its default tuning.
    pub fn new(facts: Facts, capabilities: Capabilities) -> Self {
        Self { tuning: Tuning::new(&facts, &capabilities), facts, capabilities, fusion: true }
    }

    pub fn default_tuning(&self) -> Tuning {
        Tuning::new(&self.facts, &self.capabilities)
    }

    /// The same device in plain OpenCL C, without CLBlast.
    pub fn portable(&self) -> Self {
        let flushes_halves = self.capabilities.flushes_halves;
        let capabilities = Capabilities { flushes_halves, ..Capabilities::default() };
        Self { fusion: self.fusion, ..Self::new(self.facts.clone(), capabilities) }
    }

    /// The device's shared matrix instruction, unless the tuning asks for a stand-in.
    pub(crate) fn fragments(&self) -> Option<Fragments> {
        Fragments::stand_in(self.tuning.matrix_stand_in).or(self.capabilities.fragments)
    }

    /// The most work-groups that a launch may have to be a car of a train; see `train.cl`.
    pub(crate) fn train_seats(&self) -> usize {
        let is_played = self.facts.is_cpu && self.tuning.train_stand_in == 1;
        match (self.tuning.trains, self.capabilities.resident, is_played) {
            (1, true, _) => self.facts.compute_units,
            (1, _, true) => usize::MAX,
            _ => 0,
        }
    }

    /// The work-group size closest to `wanted` that the device allows.
    pub fn threads(&self, wanted: usize) -> usize {
        let most = match (self.capabilities.large_work_groups, self.facts.is_cpu) {
            (true, _) => 1024,
            (false, true) => 64,
            // The most that drivers give a kernel with many registers.
            (false, false) => 256,
        };
        wanted.min(most).min(self.facts.max_threads)
    }
}

/// How a node may be computed, from the fastest way to the last resort.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Fused,
    Alone,
    Portable,
    Host,
}

impl Way {
    #[must_use]
    pub fn plainer(self) -> Self {
        match self {
            Self::Fused => Self::Alone,
            Self::Alone => Self::Portable,
            Self::Portable | Self::Host => Self::Host,
        }
    }
}
