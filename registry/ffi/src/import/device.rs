//! A plugin's device as ours.

use std::any::Any;
use std::ptr::null;
use std::sync::{Arc, OnceLock};

use ggbay_core::{
    Backend, BufferType, Device, DeviceInfo, DeviceKind, HostBufferType, Memory, Result, Signature,
};

use super::buffer_type::ImportedType;
use super::dialect::Dialect;
use super::link::Link;
use super::questions;
use super::quirks::Quirks;
use super::remote::Remote;
use super::stream::ImportedStream;
use crate::abi::*;

pub(super) struct ImportedDevice {
    link: Link,
    info: DeviceInfo,
    buffer_type: OnceLock<Arc<dyn BufferType>>,
    host_buffer_type: OnceLock<Option<Arc<dyn BufferType>>>,
}

impl ImportedDevice {
    /// # Safety
    /// The device is the registry's, and both last for good.
    pub unsafe fn new(reg: *mut RawReg, raw: *mut RawDevice, dialect: Dialect) -> Self {
        // SAFETY: the caller's promise. Zeroed properties are valid, and have room to grow here.
        let info = unsafe {
            let abi = dialect.abi();
            let name =
                rust_text(abi.get(raw, RawDevice::get_name).map_or(null(), |name| name(raw)));
            let description = abi.get(raw, RawDevice::get_description);
            let description = rust_text(description.map_or(null(), |text| text(raw)));
            let kind = match abi.get(raw, RawDevice::get_type).map(|kind| kind(raw)) {
                Some(KIND_CPU) => DeviceKind::Cpu,
                Some(KIND_GPU) => DeviceKind::Gpu,
                Some(KIND_INTEGRATED_GPU) => DeviceKind::IntegratedGpu,
                _ => DeviceKind::Accelerator,
            };
            let mut room = [0usize; ROOM];
            let props = room.as_mut_ptr().cast::<Props>();
            abi.get(raw, RawDevice::get_props).inspect(|fill_in| fill_in(raw, props));
            let mut info = DeviceInfo::new(name, description, kind);
            info.pci_address = Some(rust_text((*props).pci_address)).filter(|id| !id.is_empty());
            info.capabilities.asynchronous = (*props).asynchronous;
            info.capabilities.events = (*props).events;
            info
        };
        let link = Link {
            reg,
            raw,
            dialect,
            name: info.name.as_str().into(),
            quirks: Quirks::of(&info, dialect.meanings()),
            remote: None,
        };
        Self { link, info, buffer_type: OnceLock::new(), host_buffer_type: OnceLock::new() }
    }

    /// The device as one of a server's.
    pub fn served(mut self, name: String, remote: Arc<Remote>) -> Self {
        (self.link.name, self.link.remote) = (name.as_str().into(), Some(remote));
        (self.info.name, self.link.quirks.accepts_all) = (name, true);
        self
    }

    fn import_type(
        &self,
        slot: Option<unsafe extern "C" fn(*mut RawDevice) -> *mut RawBufferType>,
    ) -> Option<Arc<dyn BufferType>> {
        // SAFETY: the device is live, and its types last as long.
        unsafe {
            match slot?(self.link.raw) {
                raw if raw.is_null() => None,
                raw if self.link.dialect.is_plain_memory(raw) => Some(Arc::new(HostBufferType)),
                raw => Some(Arc::new(ImportedType::new(self.link.clone(), raw))),
            }
        }
    }
}

impl Device for ImportedDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> Memory {
        let (mut free, mut total) = (0, 0);
        let ask = self.link.slot(RawDevice::get_memory);
        // SAFETY: the device is live.
        ask.inspect(|ask| unsafe { ask(self.link.raw, &mut free, &mut total) });
        Memory::new(free, total)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        let import = || {
            self.import_type(self.link.slot(RawDevice::get_buffer_type))
                .unwrap_or(Arc::new(HostBufferType))
        };
        self.buffer_type.get_or_init(import).clone()
    }

    fn host_buffer_type(&self) -> Option<Arc<dyn BufferType>> {
        self.host_buffer_type
            .get_or_init(|| self.import_type(self.link.slot(RawDevice::get_host_buffer_type)))
            .clone()
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        questions::supports_op(&self.link, signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        match (buffer_type as &dyn Any).downcast_ref::<ImportedType>() {
            Some(imported) if imported.link.reg == self.link.reg => {
                self.link.supports_raw_type(imported.raw)
            }
            _ => buffer_type.is_host() && self.link.supports_raw_type(self.link.plain_memory()),
        }
    }

    fn offload_op(&self, signature: &Signature) -> bool {
        questions::offload_op(&self.link, signature)
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        let alignment = self.link.quirks.aligned_operands.then(|| self.buffer_type().alignment());
        Ok(Box::new(ImportedStream::open(self.link.clone(), self.info.capabilities, alignment)?))
    }
}
