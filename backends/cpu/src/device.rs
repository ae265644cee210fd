use std::sync::Arc;

use ggbay_core::{
    Backend, BufferType, Device, DeviceInfo, DeviceKind, Error, HostBufferType, Memory, Provider,
    Result, Signature,
};

use crate::backend::CpuBackend;
use crate::kernels::Kernels;
use crate::{Level, machine};

/// Offers the host's processor as the device `CPU`.
pub struct CpuProvider {
    device: Arc<CpuDevice>,
}

impl CpuProvider {
    /// The provider with the fastest level that this processor has.
    pub fn new() -> Self {
        Self::with_level(Level::available()[0]).expect("the level is available")
    }

    /// The provider with one level, or [`Error::Unavailable`] if this processor lacks it.
    pub fn with_level(level: Level) -> Result<Self> {
        let lacking = || Error::Unavailable(format!("this processor lacks {level}"));
        Ok(Self::with_kernels(level, level.kernels().ok_or_else(lacking)?))
    }

    pub(crate) fn with_kernels(level: Level, kernels: Arc<dyn Kernels>) -> Self {
        let description = format!("{} ({level})", machine::processor_name());
        let info = DeviceInfo::new("CPU", description, DeviceKind::Cpu);
        Self { device: Arc::new(CpuDevice { info, kernels }) }
    }
}

impl Default for CpuProvider {
    fn default() -> Self {
        Self::new()
    }
}

impl Provider for CpuProvider {
    fn name(&self) -> &str {
        "CPU"
    }

    fn maker(&self) -> &str {
        "ggbay"
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        Ok(vec![self.device.clone()])
    }
}

struct CpuDevice {
    info: DeviceInfo,
    kernels: Arc<dyn Kernels>,
}

impl Device for CpuDevice {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory(&self) -> Memory {
        machine::memory()
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(HostBufferType)
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        ggbay_reference::__private::computes(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        buffer_type.is_host()
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(CpuBackend::new(self.kernels.clone())))
    }
}
