//! What the device is to do, as plain data.

use ggbay_core::Layout;

use crate::kernel::{Arguments, Memory, Pointer, Scratch, Variant};
use crate::target::Target;

#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub variant: Variant,
    pub arguments: Arguments,
    /// Work-groups, in one dimension.
    pub groups: usize,
    /// The threads that it needs, if work-groups of any size will do.
    pub units: Option<usize>,
    pub cost: Cost,
}

/// What a launch works on, for the profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Cost {
    /// Sizes that tell launches of one kernel apart; those that are 0 are not shown.
    pub sizes: [usize; 3],
    pub bytes: usize,
    pub flops: usize,
}

impl Cost {
    /// The cost of reading or writing each of these once.
    pub(crate) fn moving(layouts: &[Layout]) -> Self {
        let bytes = layouts.iter().map(|layout| layout.row_bytes().saturating_mul(layout.rows()));
        let sizes = layouts.first().map_or([0; 3], |first| [first.shape()[0], first.rows(), 0]);
        Self { sizes, bytes: bytes.fold(0, usize::saturating_add), flops: 0 }
    }
}

/// What computes one node, or several that are fused.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Work {
    pub launches: Vec<Launch>,
    /// What is tried in their place.
    pub gemms: Option<Box<GemmRoute>>,
    /// The bytes needed of each [`Scratch`].
    pub scratch: [usize; Scratch::COUNT],
}

impl Work {
    /// Every launch that it may make: its own, then those around CLBlast's calls.
    pub fn all_launches(&self) -> impl Iterator<Item = &Launch> {
        let around = self.gemms.iter().flat_map(|route| route.before.iter().chain(&route.after));
        self.launches.iter().chain(around)
    }

    /// The target to choose for again, if a launch is over its kernel's limit.
    pub(crate) fn narrower(&self, target: &Target) -> Option<Target> {
        let is_broken = |&&(kernel, most): &&(&str, usize)| {
            self.all_launches().any(|it| it.variant.kernel == kernel && it.variant.threads > most)
        };
        let most = target.facts.kernel_limits.iter().filter(is_broken).map(|it| it.1).min()?;
        let mut narrower = target.clone();
        narrower.facts.max_threads = most;
        Some(narrower)
    }

    /// Whether it is one launch, which needs no scratch memory.
    pub(crate) fn is_plain(&self) -> bool {
        self.launches.len() == 1 && self.gemms.is_none() && self.scratch == [0; Scratch::COUNT]
    }

    pub fn needs_codebooks(&self) -> bool {
        self.all_launches().any(|launch| launch.arguments.names(Memory::Codebooks))
    }
}

/// A product through CLBlast, with the launches that convert its operands and its result.
#[derive(Debug, Clone, PartialEq)]
pub struct GemmRoute {
    pub before: Vec<Launch>,
    pub halves: bool,
    pub calls: Vec<Gemm>,
    pub after: Vec<Launch>,
}

impl GemmRoute {
    pub fn name(&self) -> &'static str {
        if self.halves { "clblast_hgemm" } else { "clblast_sgemm" }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gemm {
    /// Rows, columns and their length.
    pub sizes: [usize; 3],
    /// The weights, the columns and the result, each with its pitch in bytes.
    pub operands: [(Pointer, usize); 3],
}
