//! One OpenCL device.

use std::any::Any;
use std::sync::Arc;

use ggbay_compiler::{Capabilities, Target, supports, vendor};
use ggbay_core::{
    Backend, BufferType, Device, DeviceInfo, DeviceKind, Memory, Op, Result, Signature,
};

use super::settings::Settings;
use super::stream::Stream;
use crate::driver::{Cache, Hardware, Options};
use crate::memory::{ClBufferType, LazyShared, PinnedBufferType, Shared};
use crate::verify::Verdicts;

/// The batch from which a product gains more on the device than copying its weights costs.
const OFFLOAD_BATCH: usize = 32;

pub(super) struct ClDevice {
    info: DeviceInfo,
    lazy: Arc<LazyShared>,
    /// The device in the portable tier, and with all that its extensions let us hope for.
    portable: Target,
    at_best: Target,
    /// Absent where the self-check is off.
    verdicts: Option<Arc<Verdicts>>,
    buffer_type: Arc<ClBufferType>,
    pinned_type: Arc<PinnedBufferType>,
}

impl ClDevice {
    pub(super) fn new(name: String, hardware: Hardware, settings: &Settings) -> Self {
        let Hardware { model, kind, driver, attributes, facts, .. } = &hardware;
        if *kind == DeviceKind::Cpu {
            log::warn!(
                "{name} is the processor ({model}), where the CPU backend is usually faster"
            );
        }
        let mut info = DeviceInfo::new(&name, model, *kind);
        (info.capabilities.asynchronous, info.capabilities.events) = (true, true);
        info.pci_address = facts.pci_address.clone();
        let cache = Cache::new(settings.options.cache_dir.as_deref(), driver);
        let verdicts = settings.self_check.then(|| Arc::new(Verdicts::new(&name, cache)));
        let hoped = vendor::capabilities(attributes, facts, |it| settings.options.tier.allows(&it));
        let [portable, at_best] =
            [Capabilities::default(), hoped].map(|it| Target::new(facts.clone(), it));
        let lazy = Arc::new(LazyShared::new(name, hardware, settings.options.clone()));
        let (buffer_type, pinned_type) =
            (ClBufferType::new(lazy.clone()), PinnedBufferType::new(lazy.clone()));
        Self { info, lazy, portable, at_best, verdicts, buffer_type, pinned_type }
    }

    pub(super) fn shared(&self) -> Result<Arc<Shared>> {
        self.lazy.get()
    }

    pub(super) fn hardware(&self) -> &Hardware {
        &self.lazy.hardware
    }

    pub(super) fn options(&self) -> &Options {
        &self.lazy.options
    }

    pub(super) fn verdicts(&self) -> Option<&Verdicts> {
        self.verdicts.as_deref()
    }

    /// The device is started, and probed, only where the answer depends on its tier.
    fn has_kernel(&self, signature: &Signature) -> bool {
        let as_probed = |shared: Arc<Shared>| supports(signature, &shared.session().target);
        supports(signature, &self.portable)
            || (supports(signature, &self.at_best) && self.shared().is_ok_and(as_probed))
    }
}

impl Device for ClDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> Memory {
        Memory::new(self.lazy.free(), self.lazy.hardware.facts.total_memory)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        self.buffer_type.clone()
    }

    fn host_buffer_type(&self) -> Option<Arc<dyn BufferType>> {
        (!self.lazy.hardware.facts.is_cpu).then(|| self.pinned_type.clone() as _)
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        self.has_kernel(signature)
            && !self.verdicts.as_ref().is_some_and(|it| it.declines(signature))
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        let ours = (buffer_type as &dyn Any).downcast_ref::<ClBufferType>();
        ours.is_some_and(|ours| std::ptr::eq(ours, &*self.buffer_type))
    }

    fn offload_op(&self, signature: &Signature) -> bool {
        let [_, columns, tokens, _] = signature.dst().shape();
        let batch = match signature.op() {
            // Copying a whole table in to read a few rows never pays.
            Op::GetRows => 0,
            Op::MulMat { .. } => columns,
            Op::MulMatId | Op::Rope(_) => tokens,
            _ => signature.dst().rows(),
        };
        // Where memory is shared, that would copy weights within it, for every batch.
        batch >= OFFLOAD_BATCH && self.info.kind != DeviceKind::IntegratedGpu
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Stream::new(self.shared()?, self.verdicts.clone(), self.lazy.options.profile)))
    }
}
