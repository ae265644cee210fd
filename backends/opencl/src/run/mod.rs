//! Plans on the device's queue.

mod clblast;
mod host;
mod kernels;
mod layouts;
mod plans;
mod prepared;
mod profile;

pub(crate) use host::admit;
pub(crate) use kernels::Kernels;
pub(crate) use layouts::{Packed, settle};
pub(crate) use plans::Plans;
pub(crate) use prepared::Prepared;
pub(crate) use profile::Profile;
