//! A plugin's device as ours.

use std::any::Any;
use std::ptr::null;
use std::sync::{Arc, OnceLock};

use ggbay_core::{
    Backend, BufferType, Device, DeviceInfo, DeviceKind, Error, HostBufferType, Memory, Result,
    Signature,
};

use super::buffer_type::ImportedType;
use super::dialect::Dialect;
use super::quirks::Quirks;
use super::stream::ImportedStream;
use super::{graph, host, limits};
use crate::abi::*;

/// A device's handle, with what is needed to talk to it.
#[derive(Clone)]
pub(super) struct Link {
    pub reg: *mut RawReg,
    pub raw: *mut RawDevice,
    pub dialect: Dialect,
    pub name: Arc<str>,
    quirks: Quirks,
}

// SAFETY: ggml's devices last for good, and may be used from any thread.
unsafe impl Send for Link {}
// SAFETY: as for `Send`.
unsafe impl Sync for Link {}

impl Link {
    pub fn table(&self) -> &'static RawDevice {
        // SAFETY: a device's table lasts for good, and never changes.
        unsafe { &*self.raw }
    }

    /// The error for a call that failed without saying why.
    pub fn failed(&self, call: &str, reason: &str) -> Error {
        let reason = host::complaint().unwrap_or_else(|| reason.into());
        Error::Device { device: self.name.to_string(), call: call.into(), reason }
    }

    /// A slot that every plugin must fill.
    pub fn required<F>(&self, slot: Option<F>, call: &str) -> Result<F> {
        slot.ok_or_else(|| self.failed(call, "the plugin lacks this function"))
    }

    pub fn supports_op(&self, signature: &Signature) -> bool {
        !self.quirks.spoil(signature) && self.ask(self.table().supports_op, signature)
    }

    pub fn supports_raw_type(&self, raw: *mut RawBufferType) -> bool {
        // SAFETY: the device and the type are live.
        self.table().supports_buffer_type.is_some_and(|supports| unsafe { supports(self.raw, raw) })
    }

    fn ask(
        &self,
        question: Option<unsafe extern "C" fn(*mut RawDevice, *const RawTensor) -> bool>,
        signature: &Signature,
    ) -> bool {
        if matches!(self.dialect, Dialect::Stock(_))
            && !(limits::ggml_accepts(signature)
                && limits::keeps_precision(signature, self.quirks.is_cpu))
        {
            return false;
        }
        let (Some(question), Ok(tensors)) = (question, graph::unplaced(self.dialect, signature))
        else {
            return false;
        };
        // SAFETY: the device is live, and the tensors are until the end of the call.
        unsafe { question(self.raw, tensors[0].get()) }
    }
}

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
            let table = &*raw;
            let name = rust_text(table.name.map_or(null(), |name| name(raw)));
            let description = rust_text(table.description.map_or(null(), |text| text(raw)));
            let kind = match table.kind.map(|kind| kind(raw)) {
                Some(KIND_CPU) => DeviceKind::Cpu,
                Some(KIND_GPU) => DeviceKind::Gpu,
                Some(KIND_INTEGRATED_GPU) => DeviceKind::IntegratedGpu,
                _ => DeviceKind::Accelerator,
            };
            let mut room = Room::default();
            let props = room.as_mut_ptr().cast::<Props>();
            table.props.inspect(|fill_in| fill_in(raw, props));
            let mut info = DeviceInfo::new(name, description, kind);
            info.pci_address = Some(rust_text((*props).pci_address)).filter(|id| !id.is_empty());
            info.capabilities.asynchronous = (*props).asynchronous;
            info.capabilities.events = (*props).events;
            info
        };
        let link =
            Link { reg, raw, dialect, name: info.name.as_str().into(), quirks: Quirks::of(&info) };
        Self { link, info, buffer_type: OnceLock::new(), host_buffer_type: OnceLock::new() }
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
        // SAFETY: the device is live.
        self.link
            .table()
            .memory
            .inspect(|ask| unsafe { ask(self.link.raw, &mut free, &mut total) });
        Memory::new(free, total)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        let import =
            || self.import_type(self.link.table().buffer_type).unwrap_or(Arc::new(HostBufferType));
        self.buffer_type.get_or_init(import).clone()
    }

    fn host_buffer_type(&self) -> Option<Arc<dyn BufferType>> {
        self.host_buffer_type
            .get_or_init(|| self.import_type(self.link.table().host_buffer_type))
            .clone()
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        self.link.supports_op(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        match (buffer_type as &dyn Any).downcast_ref::<ImportedType>() {
            Some(imported) if imported.link.reg == self.link.reg => {
                self.link.supports_raw_type(imported.raw)
            }
            _ => buffer_type.is_host() && self.link.supports_raw_type(host::plain_memory()),
        }
    }

    fn offload_op(&self, signature: &Signature) -> bool {
        self.link.ask(self.link.table().offload_op, signature)
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        let alignment = self.link.quirks.aligned_operands.then(|| self.buffer_type().alignment());
        Ok(Box::new(ImportedStream::open(self.link.clone(), self.info.capabilities, alignment)?))
    }
}
