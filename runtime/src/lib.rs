//! Builds graphs, plans their memory and runs them across devices.
//!
//! Weights and caches are [`DeviceTensor`]s, allocated through a [`TensorSet`]. A
//! [`GraphBuilder`] combines them with inputs into a [`ComputeGraph`], and a [`Scheduler`] runs
//! that on one or more devices. [`Compare`] runs it on two and reports where they differ.
//!
//! ```
//! use ggbay_core::{DType, Provider};
//! use ggbay_runtime::{GraphBuilder, Scheduler, TensorSet};
//!
//! let devices = ggbay_cpu::CpuProvider::new().devices()?;
//!
//! let mut weights = TensorSet::weights(devices[0].buffer_type());
//! let matrix = weights.add("matrix", DType::F32, &[2, 3])?;
//! weights.allocate()?;
//! matrix.write(&[1.0f32, 0.0, 0.0, 1.0, 1.0, 1.0])?;
//!
//! let g = GraphBuilder::new();
//! let x = g.input("x", DType::F32, &[2])?;
//! let y = g.output(g.mul_mat(g.tensor(&matrix), x)?)?;
//! let graph = g.finish();
//!
//! let mut scheduler = Scheduler::new(&devices)?;
//! let mut outputs = scheduler.run(&graph, &[x.with(&[3.0f32, 4.0])])?;
//! assert_eq!(outputs.read::<f32>(y)?, [3.0, 4.0, 7.0]);
//! # Ok::<(), ggbay_core::Error>(())
//! ```

mod alloc;
mod compare;
mod convert;
mod element;
mod graph;
mod plan;
mod report;
mod scheduler;
mod tensor;
mod tensor_set;

pub use compare::{Compare, Comparison, Difference, normalised_error, tolerance};
pub use element::Element;
pub use graph::{ComputeGraph, GraphBuilder, Input, Value};
pub use report::{MemoryUse, Schedule};
pub use scheduler::{Outputs, Scheduler};
pub use tensor::DeviceTensor;
pub use tensor_set::{TensorSet, fits};

/// What ggbay's own crates share. It is not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::convert::{check_writable, convert};
    pub use crate::element::read_dense;
}
