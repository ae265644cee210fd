//! The chips, and what their kernels should make use of.

use ggbay_compiler::Target;
use ggbay_compiler::vendor::made_up;

use crate::compilers::Compiler::{self, Amd, Intel, SpirV};

pub(crate) struct Chip {
    pub(crate) name: &'static str,
    pub(crate) target: fn() -> Target,
    pub(crate) compiler: Compiler,
    pub(crate) best: Unit,
}

/// The fastest way in which a chip multiplies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unit {
    Floats,
    Dots,
    Matrices,
}

const fn chip(name: &'static str, target: fn() -> Target, compiler: Compiler, best: Unit) -> Chip {
    Chip { name, target, compiler, best }
}

pub(crate) const CHIPS: &[Chip] = &[
    chip("gfx906", made_up::gfx906, Amd("gfx906"), Unit::Dots),
    chip("gfx1030", made_up::gfx1030, Amd("gfx1030"), Unit::Dots),
    chip("gfx1100", made_up::gfx1100, Amd("gfx1100"), Unit::Matrices),
    chip("gfx1201", made_up::gfx1201, Amd("gfx1201"), Unit::Matrices),
    chip("gen9", made_up::gen9, Intel("skl"), Unit::Floats),
    chip("xe-lp", made_up::xe_lp, Intel("tgllp"), Unit::Dots),
    chip("arc", made_up::arc, Intel("acm-g10"), Unit::Matrices),
    chip("xe-hpc", made_up::xe_hpc, Intel("pvc"), Unit::Matrices),
    chip("spir-v", made_up::khronos, SpirV, Unit::Dots),
];
