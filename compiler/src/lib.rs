//! From a graph and a device's facts to a plan of launches. Nothing here touches a device, and it
//! is no interface of its own: it changes with the OpenCL backend.
//!
//! ```text
//! graph ─► values ─► select (ops) ─► fuse ─► homes ─► emit (ops) ─► train ─► plan
//! ```
//!
//! Selecting gives a choice for a node, or nothing, and emitting takes only that choice. So what
//! [`supports`] accepts is what [`compile`] can do. Modules use only those listed after them:
//! `apart`, `compile`, `train`, `steps`, `homes`, `fuse`, `foresee`, `values`, `probe`, `repack`,
//! `ops`, `emit`, `seats`, `access`, `plan`, `kernel`, `vendor`, `target`.
#![doc(hidden)]
#![allow(missing_docs, reason = "no stable interface")]

mod access;
mod apart;
mod compile;
mod emit;
mod foresee;
mod fuse;
mod homes;
mod kernel;
mod ops;
mod plan;
pub mod probe;
pub mod repack;
mod seats;
mod steps;
mod target;
mod train;
mod values;
pub mod vendor;

pub use access::{Access, IsPacked, Matrix, accesses};
pub use apart::Apart;
pub use compile::{compile, supports};
pub use foresee::Model;
pub use kernel::{Argument, Memory, Pointer, Scratch, Variant, codebooks};
pub use plan::{Cost, Gemm, GemmRoute, Launch, Work};
pub use steps::{Plan, Step};
pub use target::{Capabilities, Facts, FreeMemory, Inquiry, Retarget, Target, Tier, Tuning, Way};
