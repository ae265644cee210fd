//! Lists the devices of every platform, and picks those to offer.

use std::sync::{Arc, OnceLock};

use cl3::error_codes::{
    CL_PLATFORM_NOT_FOUND_KHR, DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED,
};
use ggbay_core::{Device, DeviceKind, Error, Provider, Result};
use opencl3::device::CL_DEVICE_TYPE_ALL;
use opencl3::platform::Platform;

use super::device::ClDevice;
use super::selector::select;
use super::settings::Settings;
use crate::driver::{Called, Hardware};

/// The OpenCL backend.
///
/// It offers every GPU, as `OpenCL0`, `OpenCL1` and so on, and a processor only where there is no
/// GPU. `GGML_OPENCL_PLATFORM` and `GGML_OPENCL_DEVICE` choose otherwise.
///
/// ```
/// use ggbay_core::Provider;
///
/// match ggbay_opencl::OpenClProvider::new().devices() {
///     Ok(devices) => println!("{}", devices[0].info().description),
///     Err(reason) => println!("no OpenCL: {reason}"),
/// }
/// ```
#[derive(Default)]
pub struct OpenClProvider {
    devices: OnceLock<Result<Vec<Arc<ClDevice>>>>,
}

impl OpenClProvider {
    /// A provider that has not yet touched the driver.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn named(&self, name: &str) -> Result<Arc<ClDevice>> {
        let devices = self.own_devices()?;
        let found = devices.iter().find(|device| device.info().name.eq_ignore_ascii_case(name));
        found.cloned().ok_or_else(|| {
            let names: Vec<_> = devices.iter().map(|device| device.info().name.as_str()).collect();
            Error::Invalid(format!("{name:?} is none of the OpenCL devices: {}", names.join(", ")))
        })
    }

    fn own_devices(&self) -> Result<&[Arc<ClDevice>]> {
        self.devices.get_or_init(discover).as_deref().map_err(Error::clone)
    }
}

impl Provider for OpenClProvider {
    fn name(&self) -> &str {
        "OpenCL"
    }

    fn maker(&self) -> &str {
        "ggbay"
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        Ok(self.own_devices()?.iter().map(|device| device.clone() as _).collect())
    }
}

fn discover() -> Result<Vec<Arc<ClDevice>>> {
    let settings = Settings::from_env()?;
    let platforms: Vec<_> =
        platforms()?.into_iter().map(|p| (p.name().unwrap_or_default(), p)).collect();
    let platforms =
        select("GGML_OPENCL_PLATFORM", settings.platform.as_deref(), platforms, |(name, _)| name)?;

    let mut reasons = Vec::new();
    let mut found = Vec::new();
    for (name, platform) in &platforms {
        match platform.get_devices(CL_DEVICE_TYPE_ALL).map_err(|e| e.0).called("clGetDeviceIDs") {
            Ok(ids) if ids.is_empty() => reasons.push(format!("platform {name} has no device")),
            Ok(ids) => {
                for described in ids.into_iter().map(|id| Hardware::describe(platform, id.into())) {
                    match described {
                        Ok(device) => found.push(device),
                        Err(error) => reasons.push(format!("a device of {name}: {error}")),
                    }
                }
            }
            Err(error) => reasons.push(format!("platform {name}: {error}")),
        }
    }
    found.sort_by_key(|device| (device.kind != DeviceKind::Gpu, device.kind == DeviceKind::Cpu));
    if !found.is_empty() {
        found = select("GGML_OPENCL_DEVICE", settings.device.as_deref(), found, |device| {
            &device.model
        })?;
    }
    reasons.extend(found.iter().filter_map(|d| Some(format!("{} {}", d.model, d.flaw.as_ref()?))));
    found.retain(|device| device.flaw.is_none());
    if found.is_empty() {
        return Err(Error::Unavailable(format!("no usable OpenCL device: {}", reasons.join("; "))));
    }
    reasons.iter().for_each(|reason| log::debug!("skipped: {reason}"));
    if settings.device.is_none() && found[0].kind != DeviceKind::Cpu {
        found.retain(|device| device.kind != DeviceKind::Cpu);
    }
    Ok(found
        .into_iter()
        .enumerate()
        .map(|(index, device)| Arc::new(ClDevice::new(format!("OpenCL{index}"), device, &settings)))
        .collect())
}

fn platforms() -> Result<Vec<Platform>> {
    let listed = opencl3::platform::get_platforms().map_err(|error| error.0);
    let reason = match listed.called("clGetPlatformIDs") {
        Ok(platforms) if !platforms.is_empty() => return Ok(platforms),
        Err(error) if error.code == DLOPEN_RUNTIME_LOAD_FAILED => {
            "no OpenCL loader library (libOpenCL) is installed".into()
        }
        Err(error) if error.code == DLOPEN_FUNCTION_NOT_AVAILABLE => {
            "the OpenCL loader library lacks clGetPlatformIDs".into()
        }
        Err(error) if error.code != CL_PLATFORM_NOT_FOUND_KHR => error.to_string(),
        _ => "the OpenCL loader found no platform: no driver is installed".into(),
    };
    Err(Error::Unavailable(reason))
}
