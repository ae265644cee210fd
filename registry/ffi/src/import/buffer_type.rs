//! A plugin's buffer types as ours.

use std::ptr::null;
use std::sync::Arc;

use ggbay_core::{Buffer, BufferType, Error, Layout, Result, Signature};

use super::buffer::ImportedBuffer;
use super::dialect::Dialect;
use super::link::Link;
use super::{host, questions, remote};
use crate::abi::*;

type AskSize = unsafe extern "C" fn(*mut RawBufferType) -> usize;

#[derive(Clone)]
pub(super) struct ImportedType {
    pub link: Link,
    pub raw: *mut RawBufferType,
    name: Arc<str>,
}

// SAFETY: ggml's buffer types last for good, and may be used from any thread.
unsafe impl Send for ImportedType {}
// SAFETY: as for `Send`.
unsafe impl Sync for ImportedType {}

impl ImportedType {
    /// # Safety
    /// The type is the device's, and lasts for good.
    pub unsafe fn new(link: Link, raw: *mut RawBufferType) -> Self {
        // SAFETY: the caller's promise.
        let name = unsafe {
            rust_text(link.abi().get(raw, RawBufferType::get_name).map_or(null(), |name| name(raw)))
        };
        Self { link, raw, name: name.into() }
    }

    fn size(&self, slot: Slot<RawBufferType, Option<AskSize>>) -> Option<usize> {
        // SAFETY: the type is live.
        unsafe { self.link.abi().get(self.raw, slot).map(|ask| ask(self.raw)) }
    }

    fn padded(&self, tensor: &OwnedTensor) -> usize {
        // SAFETY: the type is live, and only reads the tensor and its sources.
        unsafe {
            let ask = self.link.abi().get(self.raw, RawBufferType::get_alloc_size);
            ask.map_or(0, |ask| ask(self.raw, tensor.get()))
        }
    }
}

impl BufferType for ImportedType {
    fn name(&self) -> &str {
        &self.name
    }

    fn alignment(&self) -> usize {
        self.size(RawBufferType::get_alignment)
            .and_then(usize::checked_next_power_of_two)
            .unwrap_or(1)
    }

    fn max_size(&self) -> usize {
        let most = self.link.remote.as_ref().map_or(usize::MAX, |_| remote::MAX_BUFFER);
        self.size(RawBufferType::get_max_size).unwrap_or(most).min(most).min(isize::MAX as usize)
    }

    fn alloc_size(&self, layout: &Layout) -> usize {
        self.padded(&self.link.dialect.pin(RawTensor::new(layout))).max(layout.extent())
    }

    fn result_size(&self, signature: &Signature) -> usize {
        // A backend may abort when it is asked about an op that it does not run.
        let stock = matches!(self.link.dialect, Dialect::Stock(_));
        let runs = stock && questions::supports_op(&self.link, signature);
        let tensors = runs.then(|| questions::tensors(&self.link, signature)).flatten();
        tensors.map_or(0, |tensors| self.padded(&tensors[0])).max(self.alloc_size(signature.dst()))
    }

    fn is_host(&self) -> bool {
        // SAFETY: the type is live.
        unsafe { self.link.abi().holds_host_memory(self.raw) }
    }

    fn alloc(&self, size: usize) -> Result<Arc<dyn Buffer>> {
        self.link.dialect.numbering()?;
        if size > self.max_size() {
            return Err(Error::TooLarge { requested: size, max: self.max_size() });
        }
        // SAFETY: the type is live, and so is the buffer that it returns. ggml never asks for 0
        // bytes.
        unsafe {
            let alloc = self.link.required(self.raw, RawBufferType::alloc_buffer)?;
            let raw = host::checked(|| alloc(self.raw, size.max(1)))?;
            if raw.is_null() {
                return Err(Error::OutOfMemory {
                    device: self.link.name.to_string(),
                    requested: size,
                });
            }
            Ok(Arc::new(ImportedBuffer::new(&self.link, Arc::new(self.clone()), raw, size)?))
        }
    }
}
