//! How much of a device is used.

use super::Capabilities;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tier {
    /// All that works.
    #[default]
    Accelerated,
    /// Dot products, packed halves and shuffles, but no matrix instructions.
    Dot,
    /// Plain OpenCL C 1.2.
    Portable,
}

impl Tier {
    pub fn allows(self, capabilities: &Capabilities) -> bool {
        match self {
            Self::Accelerated => true,
            Self::Dot => capabilities.matrix_unit.is_none() && capabilities.fragments.is_none(),
            Self::Portable => capabilities.vendor.is_none(),
        }
    }

    /// The knobs that force its kernels, even where plain OpenCL C must play their instructions.
    pub fn knobs(self) -> &'static str {
        match self {
            Self::Dot => "vector_integer=1,tiled_integer=1,attention_halves=1",
            Self::Accelerated | Self::Portable => "",
        }
    }
}
