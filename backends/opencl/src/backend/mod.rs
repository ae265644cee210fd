//! The traits of `ggbay-core`, and the settings that they start from.

mod device;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod portrait;
mod provider;
mod selector;
mod settings;
mod stream;
mod tuner;

pub use portrait::Portrait;
pub use provider::OpenClProvider;
pub use tuner::Tuner;
