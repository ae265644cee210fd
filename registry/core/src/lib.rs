//! The traits, tensors and graphs that every ggbay backend is written against.
//!
//! A [`Provider`] lists [`Device`]s. A device allocates [`Buffer`]s through its [`BufferType`],
//! says which [`Signature`]s it supports, and opens a [`Backend`] that runs [`Graph`]s.
//!
//! Checks happen once, here: a [`Layout`] cannot overflow, a [`Signature`] has the shapes that its
//! op needs, and a [`Bound`] graph lies inside its buffers. A backend adds only its own limits.

mod backend;
mod buffer;
mod device;
mod dtype;
mod error;
mod graph;
mod host;
mod host_buffer;
mod layout;
pub mod op;
mod pool;
mod privilege;
mod settings;
mod signature;

pub use backend::{Backend, Event};
pub use buffer::{Buffer, BufferType, Region};
pub use device::{Capabilities, Device, DeviceInfo, DeviceKind, Memory, Provider};
pub use dtype::DType;
pub use error::{Error, Result};
pub use graph::{Bound, Graph, HostOperands, Node, Place, Tensor};
pub use host::{HostMemory, ReadGuard, WriteGuard};
pub use host_buffer::{HostBuffer, HostBufferType};
pub use layout::Layout;
pub use op::Op;
pub use signature::Signature;

/// What ggbay's own crates share. It is not a stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::op::example::{Example, examples};
    pub use crate::op::rules::{check_types, infer};
    pub use crate::op::slots::{Params, Setting, decode, encode, ordinary};
    pub use crate::op::source::{
        Ids, Role, Skips, Source, Spread, sources, updated, updates_first,
    };
    pub use crate::op::stock::suits_stock;
    pub use crate::op::traits::{Traits, Yields, traits};
    pub use crate::pool::Pool;
    pub use crate::privilege::is_privileged;

    /// The one reader of the environment's variables.
    pub mod settings {
        pub use crate::settings::{choice, log_level, meant_path, path, problems, switch, text};
    }
}
