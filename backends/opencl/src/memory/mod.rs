//! A device's memory: what is allocated, how weights lie in it, and what plans use besides.

mod buffer;
mod bytes;
mod heap;
mod packing;
mod pinned;
mod read_ahead;
mod relay;
mod shared;
mod workspace;

pub(crate) use buffer::{ClBuffer, ClBufferType};
pub(crate) use bytes::DeviceBytes;
pub(crate) use heap::{Allocation, Heap};
pub(crate) use packing::Packing;
pub(crate) use pinned::PinnedBufferType;
pub(crate) use shared::{LazyShared, Shared, Watcher};
pub(crate) use workspace::Workspace;
