//! A matrix instruction as a kernel's field; see `fragments/contract.cl`.

use ggbay_kernels::Source;

use crate::kernel::group;
use crate::target::Fragments;

group! {
    pub(crate) struct Wave {
        switches {
            fragments: Option<Source>,
            wave_lanes: usize,
            wave_width: usize,
            stand_in: bool,
        }
        arguments {}
    }
}

impl From<Fragments> for Wave {
    fn from(Fragments { file, lanes, width, stand_in }: Fragments) -> Self {
        Self { fragments: Some(file), wave_lanes: lanes, wave_width: width, stand_in }
    }
}
