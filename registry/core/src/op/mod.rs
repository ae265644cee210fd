//! Operations and their parameters. They mean what ggml's ops of the same name mean.
//!
//! Views, reshapes and permutes are not ops: they are a [`Layout`](crate::Layout) and an offset.

#[macro_use]
mod declare;
pub(crate) mod example;
mod precision;
pub(crate) mod rules;
pub(crate) mod slots;
pub(crate) mod source;
pub(crate) mod stock;
mod table;
#[cfg(test)]
mod tests;
pub(crate) mod traits;

pub use precision::{Precision, Rounding};
// A glob, so that an op's entry can bring its own types.
pub use table::*;
