//! ggml's tensors and graphs.

use std::ptr::{NonNull, null_mut};

use ggbay_core::{DType, Error, Layout, Result};

use super::{RawBuffer, rust_text};

pub(crate) const MAX_SOURCES: usize = 10;
pub(crate) type Params = [i32; 16];

pub(crate) const FLAG_INPUT: i32 = 1;
pub(crate) const FLAG_OUTPUT: i32 = 2;
pub(crate) const FLAG_COMPUTE: i32 = 16;
/// Only between ggbay's registry and its plugins: ggml marks whole buffers as weights.
pub(crate) const FLAG_WEIGHT: i32 = 1 << 30;

/// The part of a tensor that says what to compute, and where.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Fields {
    pub dtype: u32,
    pub buffer: *mut RawBuffer,
    pub shape: [i64; 4],
    pub strides: [usize; 4],
    pub op: u32,
    pub params: Params,
    pub flags: i32,
    pub srcs: [*mut RawTensor; MAX_SOURCES],
    pub view_src: *mut RawTensor,
    pub view_offset: usize,
    pub data: *mut u8,
}

/// The start of a tensor. Its name and the backend's `extra` follow, where [`TensorSize`] says.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct RawTensor {
    pub fields: Fields,
}

/// The size of one side's tensors, which depends on the room that it was built to give a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TensorSize {
    pub name: usize,
}

impl TensorSize {
    /// Between ggbay's registry and its plugins.
    pub const NATIVE: Self = Self { name: 64 };

    pub fn bytes(self) -> usize {
        const WORD: usize = size_of::<usize>();
        const PADDING: usize = 8;
        size_of::<RawTensor>() + self.name.next_multiple_of(WORD) + WORD + PADDING
    }

    /// A whole tensor with this start, and no `extra`.
    pub fn pin(self, tensor: RawTensor) -> OwnedTensor {
        let room = Box::leak(vec![0; self.bytes().div_ceil(size_of::<u128>())].into_boxed_slice());
        let owned = OwnedTensor(NonNull::from(room));
        // ggml writes a name into a nameless tensor, which several graphs may share.
        let name = &b"ggbay"[..self.name.saturating_sub(1).min(5)];
        // SAFETY: the room holds the start and the name.
        unsafe {
            owned.get().write(tensor);
            owned.get().add(1).cast::<u8>().copy_from(name.as_ptr(), name.len());
        }
        owned
    }
}

/// A tensor whose address C code keeps, and which C code may change.
pub(crate) struct OwnedTensor(NonNull<[u128]>);

// SAFETY: it only owns an allocation; every access goes through a raw pointer, under ggml's rules.
unsafe impl Send for OwnedTensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for OwnedTensor {}

impl OwnedTensor {
    pub fn get(&self) -> *mut RawTensor {
        self.0.as_ptr().cast()
    }
}

impl Drop for OwnedTensor {
    fn drop(&mut self) {
        // SAFETY: `pin` made it from a box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl RawTensor {
    /// A tensor of this layout with no op and no memory.
    pub fn new(layout: &Layout) -> Self {
        let fields = Fields {
            dtype: layout.dtype().id(),
            buffer: null_mut(),
            shape: layout.shape().map(|n| n as i64),
            strides: layout.strides(),
            op: 0,
            params: [0; 16],
            flags: 0,
            srcs: [null_mut(); MAX_SOURCES],
            view_src: null_mut(),
            view_offset: 0,
            data: null_mut(),
        };
        Self { fields }
    }

    /// # Safety
    /// The tensor is a whole one, and live.
    pub unsafe fn label(this: *const Self) -> String {
        // SAFETY: the name follows the start, and ggml ends it with a NUL.
        format!("{:?}", unsafe { rust_text(this.add(1).cast()) })
    }
}

impl Fields {
    /// [`Error::Unsupported`] for a type that we do not know.
    pub fn layout(&self) -> Result<Layout> {
        let Some(dtype) = DType::from_id(self.dtype) else {
            return Err(Error::Unsupported(format!("tensor type {}", self.dtype)));
        };
        if self.shape.iter().any(|&n| usize::try_from(n).is_err()) {
            return Err(Error::Layout(format!("{:?} has a negative size", self.shape)));
        }
        Layout::strided(dtype, self.shape.map(|n| n as usize), self.strides)
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The buffer that holds the data.
    ///
    /// # Safety
    /// `view_src` is null or a live tensor.
    pub unsafe fn home(&self) -> *mut RawBuffer {
        // SAFETY: the caller's promise.
        match unsafe { self.view_src.as_ref() } {
            Some(viewed) if self.buffer.is_null() => viewed.fields.buffer,
            _ => self.buffer,
        }
    }
}

/// The start of a graph, which every layout has.
#[repr(C)]
pub(crate) struct RawGraph {
    pub capacity: i32,
    pub node_count: i32,
    pub leaf_count: i32,
    pub nodes: *mut *mut RawTensor,
    pub unused: [usize; 3],
    pub uses: UseCounts,
    pub order: u32,
}

/// A graph of a host that numbers them.
#[repr(C)]
pub(crate) struct NumberedGraph {
    pub graph: RawGraph,
    pub uid: u64,
}

/// How often each tensor of a whole graph is a source: a hash table with linear probing.
#[repr(C)]
pub(crate) struct UseCounts {
    pub counts: *mut i32,
    pub size: usize,
    pub occupied: *mut u32,
    pub keys: *mut *mut RawTensor,
}

impl UseCounts {
    /// The slots to try for a tensor, in order.
    pub fn probes(size: usize, tensor: *const RawTensor) -> impl Iterator<Item = usize> {
        let first = (tensor.addr() >> 4).checked_rem(size).unwrap_or(0);
        (first..size).chain(0..first)
    }

    /// # Safety
    /// Each array is null or has `size` entries.
    pub unsafe fn get(&self, tensor: *const RawTensor) -> Option<u32> {
        if self.counts.is_null() || self.occupied.is_null() || self.keys.is_null() {
            return None;
        }
        // SAFETY: every slot is below `size`, and an occupied one has a key and a count.
        unsafe {
            let slot = Self::probes(self.size, tensor)
                .take_while(|slot| *self.occupied.add(slot / 32) >> (slot % 32) & 1 != 0)
                .find(|&slot| (*self.keys.add(slot)).cast_const() == tensor)?;
            u32::try_from(*self.counts.add(slot)).ok()
        }
    }
}
