//! Lets a plugin compute on its own buffers, and on host memory of any origin.

use ggbay_core::{Buffer, Error, Region, Result};

use super::buffer::ImportedBuffer;
use super::host::{self, Lent};
use super::link::Link;
use crate::abi::{Pinned, RawTensor};

/// A buffer in the form that a device can compute on.
pub(super) enum Bindable<'a> {
    Own(&'a ImportedBuffer),
    Lent(Pinned<Lent>, *mut u8),
}

impl<'a> Bindable<'a> {
    pub fn new(device: &Link, buffer: &'a dyn Buffer) -> Result<Self> {
        let own = ImportedBuffer::of(buffer, device);
        if let Some(own) = own.filter(|own| device.supports_raw_type(own.raw_type())) {
            return Ok(Self::Own(own));
        }
        match buffer.host_memory() {
            Some(memory) if device.supports_raw_type(device.plain_memory()) => {
                Ok(Self::Lent(host::lend(memory, device.abi()), memory.as_ptr()))
            }
            _ => Err(Error::Unsupported(format!(
                "computing on {} in a buffer of {}",
                device.name,
                buffer.buffer_type().name()
            ))),
        }
    }

    pub fn place(&self, region: &Region) -> RawTensor {
        match self {
            Self::Own(buffer) => buffer.place(region),
            Self::Lent(room, base) => {
                let mut tensor = RawTensor::new(&region.layout);
                tensor.fields.buffer = room.get().cast();
                tensor.fields.data = base.wrapping_add(region.offset);
                tensor
            }
        }
    }
}
