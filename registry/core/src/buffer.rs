use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use crate::error::within;
use crate::{HostMemory, Layout, Result, Signature};

/// A kind of memory that buffers are allocated from.
pub trait BufferType: Any + Send + Sync {
    /// A short name, such as `OpenCL0`.
    fn name(&self) -> &str;

    /// What the offset of each allocated tensor must be a multiple of. A power of two.
    fn alignment(&self) -> usize;

    /// The largest single allocation, in bytes.
    fn max_size(&self) -> usize {
        isize::MAX as usize
    }

    /// The bytes to set aside for a tensor, with any padding that the backend needs.
    fn alloc_size(&self, layout: &Layout) -> usize {
        layout.extent()
    }

    /// The bytes to set aside for an op's result. Some of ggml's backends keep scratch behind it.
    /// Only the import adapter has reason to differ from [`BufferType::alloc_size`].
    #[doc(hidden)]
    fn result_size(&self, signature: &Signature) -> usize {
        self.alloc_size(signature.dst())
    }

    /// Whether its buffers have [`Buffer::host_memory`].
    fn is_host(&self) -> bool {
        false
    }

    /// Allocates `size` bytes, which may be 0. Their contents are unspecified.
    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>>;
}

/// A tensor within one buffer. Transfers name it because some backends store tensors by type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Region {
    /// The tensor's layout.
    pub layout: Layout,
    /// Bytes from the start of the buffer.
    pub offset: usize,
}

impl Region {
    /// The tensor of this layout at this offset.
    pub const fn new(layout: Layout, offset: usize) -> Self {
        Self { layout, offset }
    }

    /// The bytes of a buffer of `size` that lie `at` bytes into the tensor, for `len` bytes.
    ///
    /// Fails unless they are inside the tensor, and the tensor inside the buffer.
    pub fn locate(&self, at: usize, len: usize, size: usize) -> Result<Range<usize>> {
        within(self.offset, self.layout.extent(), size)?;
        let part = within(at, len, self.layout.extent())?;
        Ok(self.offset + part.start..self.offset + part.end)
    }
}

/// Memory that holds tensors, freed on drop.
///
/// Transfers are complete when they return, and always speak ggml's byte layout, however the
/// backend stores the data. They are not ordered against a backend's unfinished work:
/// synchronize it first. `at` counts bytes from the start of the tensor.
pub trait Buffer: Any + Send + Sync {
    /// The size in bytes.
    fn size(&self) -> usize;

    /// The type that it came from.
    fn buffer_type(&self) -> Arc<dyn BufferType>;

    /// Its bytes, if the host can use them directly.
    fn host_memory(&self) -> Option<&HostMemory> {
        None
    }

    /// Tells the buffer that a tensor was allocated here, before any other use of that tensor.
    fn init_tensor(&self, _tensor: &Region) -> Result<()> {
        Ok(())
    }

    /// Writes part of a tensor.
    fn write(&self, tensor: &Region, at: usize, data: &[u8]) -> Result<()>;

    /// Reads part of a tensor.
    fn read(&self, tensor: &Region, at: usize, into: &mut [u8]) -> Result<()>;

    /// Sets `len` bytes of a tensor to `value`.
    fn fill(&self, tensor: &Region, at: usize, len: usize, value: u8) -> Result<()>;

    /// Sets every byte of the buffer to `value`.
    fn clear(&self, value: u8) -> Result<()>;

    /// Copies the whole extent of `from` in `source` to `tensor`, if there is a direct way.
    /// On `false`, the caller goes through host memory.
    fn copy_from(&self, _tensor: &Region, _source: &dyn Buffer, _from: &Region) -> Result<bool> {
        Ok(false)
    }
}
