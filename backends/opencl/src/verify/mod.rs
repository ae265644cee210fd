//! What runs kernels in order to judge them: for being right, and for being fast.

mod foresight;
mod search;
mod self_check;

pub(crate) use foresight::Foresight;
pub(crate) use search::Search;
pub use search::{Gain, Tuned};
pub(crate) use self_check::{SelfCheck, Verdicts};
