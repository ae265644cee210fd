//! Finds, explains and loads compute backends: those linked into the program, those given at run
//! time, and plugin files, whether made with ggbay or part of ggml.
//!
//! ```
//! use ggbay_registry::Registry;
//!
//! let registry = Registry::new();
//! for device in registry.devices() {
//!     println!("{}: {}", device.info().name, device.info().description);
//! }
//! for entry in registry.report() {
//!     println!("{entry}");
//! }
//! ```
//!
//! The traits and types that backends are written against are re-exported here, so a plugin needs
//! only this crate and [`export_plugin!`].

mod builder;
mod catalog;
mod handle;
mod order;
mod registry;
mod report;
#[cfg(feature = "dynamic")]
mod scan;
#[cfg(feature = "dynamic")]
mod servers;
mod statics;

pub use builder::RegistryBuilder;
pub use ggbay_core::{
    Backend, Bound, Buffer, BufferType, Capabilities, DType, Device, DeviceInfo, DeviceKind, Error,
    Event, Graph, HostBuffer, HostBufferType, HostMemory, HostOperands, Layout, Memory, Node, Op,
    Place, Provider, ReadGuard, Region, Result, Signature, Tensor, WriteGuard, op,
};
pub use ggbay_ffi::{export_plugin, export_static};
pub use handle::DeviceHandle;
pub use registry::Registry;
pub use report::{Entry, Outcome, Source};

/// What macros, the `ggbay` program and fuzz targets need. It is not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use ggbay_core::__private::{Example, decode, encode, examples, settings};
    pub use inventory;

    #[cfg(feature = "dynamic")]
    pub use crate::scan::{
        header::inspect, names::PluginName, places::split_list, places::usual_folders,
        trust::check_file,
    };
    pub use crate::statics::StaticBackend;
}
