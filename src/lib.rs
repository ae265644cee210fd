//! Compute backends for ggml programs and Rust apps: a [`Registry`] that finds devices, and a
//! [`Scheduler`] that runs graphs on them.
//!
//! ```
//! # #[cfg(feature = "cpu")] {
//! use ggbay::{DType, GraphBuilder, Registry, Scheduler};
//!
//! let device = Registry::new().select("CPU")?;
//!
//! let g = GraphBuilder::new();
//! let x = g.input("x", DType::F32, &[2])?;
//! let doubled = g.output(g.add(x, x)?)?;
//! let graph = g.finish();
//!
//! let mut scheduler = Scheduler::new(&[device.device()])?;
//! let mut outputs = scheduler.run(&graph, &[x.with(&[3.0f32, 4.0])])?;
//! assert_eq!(outputs.read::<f32>(doubled)?, [6.0, 8.0]);
//! # }
//! # Ok::<(), ggbay::Error>(())
//! ```
//!
//! A debug build computes many times slower on the CPU, unless your `Cargo.toml` has:
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 3
//! ```
//!
//! # Features
//! | feature | default | effect |
//! |---|---|---|
//! | `cpu`, `opencl`, `blas` | yes | links that backend in |
//! | `dynamic` | yes | looks for plugin files |
//! | `models` | yes | reads GGUF and safetensors files |
//! | `cli` | yes | builds the `ggbay` program; a library user can leave it out |
//! | `clblast-bundled` | no | compiles CLBlast in, instead of loading the system's |
//! | `zendnn`, `hexagon` | no | links ggml's library of that name, from `GGBAY_GGML_LIB_DIR` |

#[cfg(feature = "opencl")]
mod host;
#[cfg(any(feature = "zendnn", feature = "hexagon"))]
mod linked;

#[cfg(feature = "blas")]
pub use ggbay_blas::BlasProvider;
#[cfg(feature = "cpu")]
pub use ggbay_cpu::CpuProvider;
#[cfg(feature = "models")]
pub use ggbay_models::{Fault, FileError, FromSetting, Loader, ModelFile, Setting};
#[cfg(feature = "opencl")]
pub use ggbay_opencl::OpenClProvider;
#[doc(hidden)]
pub use ggbay_registry::__private;
pub use ggbay_registry::{
    Backend, Bound, Buffer, BufferType, Capabilities, DType, Device, DeviceHandle, DeviceInfo,
    DeviceKind, Entry, Error, Event, Graph, HostBuffer, HostBufferType, HostMemory, HostOperands,
    Layout, Memory, Node, Op, Outcome, Place, Provider, ReadGuard, Region, Registry,
    RegistryBuilder, Result, Signature, Source, Tensor, WriteGuard, export_plugin, export_static,
    op, register_backend,
};
pub use ggbay_runtime::{
    Compare, Comparison, ComputeGraph, DeviceTensor, Difference, Element, GraphBuilder, Input,
    MemoryUse, Outputs, Schedule, Scheduler, TensorSet, Value, fits, normalised_error, tolerance,
};
pub use half::{self, bf16, f16};

#[cfg(feature = "opencl")]
pub use self::host::register_with_ggml;

#[cfg(feature = "blas")]
register_backend!(ggbay_blas::BlasProvider::new());
#[cfg(feature = "cpu")]
register_backend!(ggbay_cpu::CpuProvider::new());
#[cfg(feature = "opencl")]
register_backend!(ggbay_opencl::OpenClProvider::new());

#[cfg(all(doctest, feature = "cpu"))]
#[doc = include_str!("../docs/rust-api.md")]
struct RustApiPage;

#[cfg(all(doctest, feature = "models"))]
#[doc = include_str!("../docs/model-files.md")]
struct ModelFilesPage;

#[cfg(all(doctest, feature = "dynamic"))]
#[doc = include_str!("../docs/several-machines.md")]
struct SeveralMachinesPage;
