use std::fmt;
use std::sync::{Arc, OnceLock};

use ggbay_core::{Buffer, BufferType, Error, Layout, Region, Result};

use crate::element::{Data, Element, read_dense};

/// A buffer that tensors share, which may not be allocated yet.
pub(crate) struct Backing {
    pub buffer_type: Arc<dyn BufferType>,
    buffer: OnceLock<Arc<dyn Buffer>>,
    /// The address of a buffer that the app supplied, which several backings may wrap.
    supplied: Option<usize>,
}

impl Backing {
    pub fn planned(buffer_type: Arc<dyn BufferType>) -> Arc<Self> {
        Arc::new(Self { buffer_type, buffer: OnceLock::new(), supplied: None })
    }

    pub fn provide(&self, buffer: Arc<dyn Buffer>) {
        self.buffer.get_or_init(|| buffer);
    }

    pub fn buffer(&self) -> Result<&Arc<dyn Buffer>> {
        self.buffer.get().ok_or_else(|| {
            Error::Invalid("a tensor has no memory yet: call `allocate` on its set".into())
        })
    }

    /// Equal for two backings only if they are the same buffer.
    pub fn identity(&self) -> usize {
        self.supplied.unwrap_or(std::ptr::from_ref(self).addr())
    }
}

/// A tensor that outlives graphs, such as a weight or a cache.
///
/// Clones share the data. Its buffer is freed when the last tensor in it, and the last graph that
/// uses one, is dropped.
#[derive(Clone)]
pub struct DeviceTensor {
    pub(crate) name: Arc<str>,
    pub(crate) backing: Arc<Backing>,
    pub(crate) region: Region,
    pub(crate) weight: bool,
}

impl DeviceTensor {
    /// A weight that lies in an existing buffer, such as one over a mapped file.
    pub fn weight_in(name: &str, buffer: Arc<dyn Buffer>, region: Region) -> Result<Self> {
        Ok(Self { weight: true, ..Self::state_in(name, buffer, region)? })
    }

    /// A tensor that lies in an existing buffer, and that graphs may write to.
    pub fn state_in(name: &str, buffer: Arc<dyn Buffer>, region: Region) -> Result<Self> {
        let Region { layout, offset, .. } = region;
        let buffer_type = buffer.buffer_type();
        let (len, size) = (buffer_type.alloc_size(&layout).max(layout.extent()), buffer.size());
        if offset.checked_add(len).is_none_or(|end| end > size) {
            return Err(Error::OutOfBounds { offset, len, size });
        }
        if !offset.is_multiple_of(layout.dtype().alignment()) {
            return Err(Error::Layout(format!("offset {offset} is not aligned for {layout}")));
        }
        buffer.init_tensor(&region)?;
        let supplied = Some(Arc::as_ptr(&buffer).addr());
        let backing = Arc::new(Backing { buffer_type, buffer: buffer.into(), supplied });
        Ok(Self { name: name.into(), backing, region, weight: false })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type and sizes.
    pub fn layout(&self) -> &Layout {
        &self.region.layout
    }

    /// Replaces all of its data. `f32` is converted to its type.
    pub fn write<T: Element>(&self, data: &[T]) -> Result<()> {
        self.write_at(0, &Data::new(data).filling(&self.name, self.layout())?)
    }

    /// Replaces some bytes, `at` bytes from its start.
    pub fn write_at(&self, at: usize, bytes: &[u8]) -> Result<()> {
        self.buffer(at, bytes.len())?.write(&self.region, at, bytes)
    }

    /// Reads all of its elements: as they are stored, or converted to `f32`.
    pub fn read<T: Element>(&self) -> Result<Vec<T>> {
        read_dense(&self.name, &**self.backing.buffer()?, &self.region)
    }

    /// Reads some bytes, `at` bytes from its start.
    pub fn read_at(&self, at: usize, into: &mut [u8]) -> Result<()> {
        self.buffer(at, into.len())?.read(&self.region, at, into)
    }

    /// Sets each of its bytes to `value`.
    pub fn fill(&self, value: u8) -> Result<()> {
        self.backing.buffer()?.fill(&self.region, 0, self.layout().extent(), value)
    }

    /// The buffer, for an access that lies within the tensor.
    fn buffer(&self, at: usize, len: usize) -> Result<&dyn Buffer> {
        let buffer = self.backing.buffer()?;
        self.region.locate(at, len, buffer.size())?;
        Ok(&**buffer)
    }
}

impl fmt::Debug for DeviceTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {} in {}", self.name, self.layout(), self.backing.buffer_type.name())
    }
}
