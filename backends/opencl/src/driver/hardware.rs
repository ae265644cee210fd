//! A device as its driver describes it. This needs no context and compiles nothing.

use std::path::PathBuf;

use ggbay_compiler::{Facts, FreeMemory, Inquiry, Tier, vendor};
use ggbay_core::DeviceKind;
use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::platform::Platform;

use super::cl::{Called, ClResult, fork, nvml};

/// How a device is to be used.
#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub(crate) tier: Tier,
    pub(crate) fusion: bool,
    pub(crate) profile: bool,
    pub(crate) cache_dir: Option<PathBuf>,
    /// `knob=value` pairs that override the tuning.
    pub(crate) knobs: String,
}

/// A device, with the extensions that its driver lists.
#[derive(Debug, Clone)]
pub(crate) struct Attributes {
    pub(super) device: Device,
    pub(crate) extensions: String,
}

impl Inquiry for Attributes {
    fn has(&self, extension: &str) -> bool {
        self.extensions.split_whitespace().any(|listed| listed == extension)
    }

    fn ask(&self, attribute: u32) -> Option<Vec<u8>> {
        self.device.get_data(attribute).ok()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Hardware {
    pub(crate) model: String,
    pub(crate) kind: DeviceKind,
    /// The platform, the device and their versions.
    pub(crate) driver: String,
    pub(crate) attributes: Attributes,
    pub(crate) facts: Facts,
    /// Why it cannot be used.
    pub(crate) flaw: Option<String>,
}

impl Hardware {
    pub(crate) fn describe(platform: &Platform, device: Device) -> ClResult<Self> {
        fork::driver_started();
        let maker = platform.name().and_then(|name| Ok([name, platform.version()?].join("\n")));
        let maker = maker.map_err(|error| error.0).called("clGetPlatformInfo")?;
        let ask = || -> opencl3::Result<Self> {
            let attributes = Attributes { device, extensions: device.extensions()? };
            let facts = facts(&attributes)?;
            let (model, version) = (device.name()?.trim().to_owned(), device.version()?);
            let flaw = if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
                Some(format!("has {}, and OpenCL 1.2 is needed", version.trim()))
            } else if !device.available()? || !device.compiler_available()? {
                Some("is not available, or has no compiler".into())
            } else if !device.endian_little()? {
                Some("is big-endian".into())
            } else if device.profile()?.starts_with("EMBEDDED") && !attributes.has("cles_khr_int64")
            {
                Some("is an embedded device that has no 64-bit integers (cles_khr_int64)".into())
            } else if facts.max_threads < 16 || facts.local_bytes < 8 << 10 {
                Some("needs work-groups of 16 and 8 KiB of local memory".into())
            } else {
                None
            };
            let kind = match (facts.is_cpu, device.host_unified_memory().unwrap_or(false)) {
                (true, _) => DeviceKind::Cpu,
                (false, true) => DeviceKind::IntegratedGpu,
                (false, false) => DeviceKind::Gpu,
            };
            let driver = [maker, model.clone(), version, device.driver_version()?].join("\n");
            Ok(Self { model, kind, driver, attributes, facts, flaw })
        };
        ask().map_err(|error| error.0).called("clGetDeviceInfo")
    }

    /// The bytes that all processes leave, where the driver has a way to tell.
    pub(crate) fn free_memory(&self) -> Option<usize> {
        match self.facts.free_memory? {
            FreeMemory::Attribute(number) => {
                usize::from_ne_bytes(*self.attributes.ask(number)?.first_chunk()?).checked_mul(1024)
            }
            FreeMemory::Nvml => nvml::free_memory(self.facts.pci_address.as_ref()?),
        }
    }
}

fn facts(attributes: &Attributes) -> opencl3::Result<Facts> {
    let (device, bytes) = (attributes.device, |n: u64| usize::try_from(n).unwrap_or(usize::MAX));
    let along_first = device.max_work_item_sizes()?.first().copied().unwrap_or(1);
    let mut facts = Facts {
        is_cpu: device.dev_type()? & CL_DEVICE_TYPE_CPU != 0,
        compute_units: (device.max_compute_units()? as usize).max(1),
        max_threads: 1 << device.max_work_group_size()?.min(along_first).max(1).ilog2(),
        local_bytes: bytes(device.local_mem_size()?),
        max_alloc: bytes(device.max_mem_alloc_size()?),
        parameter_bytes: device.max_parameter_size()?,
        total_memory: bytes(device.global_mem_size()?),
        exact_division: device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        ..Facts::default()
    };
    vendor::describe(attributes, &mut facts);
    Ok(facts)
}
