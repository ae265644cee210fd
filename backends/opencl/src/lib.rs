//! The ggbay backend for OpenCL 1.2 devices.
//!
//! It has five floors above the crate `ggbay-compiler`, which turns graphs into plans. Each uses
//! only those below it:
//!
//! | floor | holds |
//! |---|---|
//! | `backend` | the traits: provider, device and stream; the settings |
//! | `verify` | the self-check, and the search for a tuning |
//! | `run` | plans on a queue, their cache, and the profile |
//! | `memory` | buffers, repacking, scratch and pinned memory |
//! | `driver` | owned OpenCL, CLBlast and NVML objects; programs and probes |

mod backend;
mod driver;
mod memory;
mod run;
mod verify;

pub use backend::OpenClProvider;
#[cfg(fuzzing)]
#[doc(hidden)]
pub use backend::fuzzing;

/// What `ggbay tune` runs. It is that command's, and no stable interface.
#[doc(hidden)]
pub mod tune {
    pub use crate::backend::Tuner;
    pub use crate::verify::{Gain, Tuned};
}

/// What `ggbay report` asks. It is that command's, and no stable interface.
#[doc(hidden)]
pub mod report {
    pub use crate::backend::Portrait;
}
