//! A provider as ggml's backend registry.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::OnceLock;

use ggbay_core::{Error, Provider, Result};
use log::Level;

use super::device::DeviceState;
use super::host::Host;
use super::{logger, stream};
use crate::abi::*;

/// A provider as one host sees it. Each state starts with the C structure that points to it.
#[repr(C)]
pub(super) struct Export {
    raw: RawReg,
    pub host: &'static Host,
    provider: &'static dyn Provider,
    name: CString,
    pub maker: CString,
    devices: OnceLock<Result<Vec<&'static DeviceState>>>,
}

// SAFETY: the C structure never changes.
unsafe impl Sync for Export {}

/// The name of an extension that only this backend has. Every copy of it answers, with no function.
pub(super) fn mark(provider: &dyn Provider) -> CString {
    c_text(&format!("ggbay:{}:{}", provider.maker(), provider.name()))
}

impl Export {
    pub fn new(host: Host, provider: &'static dyn Provider) -> &'static Self {
        let host = &*Box::leak(Box::new(host));
        let raw = (host.abi().make())
            .with(RawReg::api_version, host.abi().profile.api_version)
            .with(RawReg::get_name, Some(name))
            .with(RawReg::get_device_count, Some(device_count))
            .with(RawReg::get_device, Some(device))
            .with(RawReg::get_proc_address, Some(proc_address));
        Box::leak(Box::new(Self {
            raw: raw.done(),
            host,
            provider,
            name: c_text(provider.name()),
            maker: c_text(provider.maker()),
            devices: OnceLock::new(),
        }))
    }

    pub fn raw(&self) -> *mut RawReg {
        ptr::from_ref(self).cast_mut().cast()
    }

    /// Starts the driver at the first call.
    fn devices(&'static self) -> Result<&'static [&'static DeviceState]> {
        let list = || {
            let devices = self.provider.devices()?;
            let export = |device| DeviceState::new(self.host, self.raw(), self.provider, device);
            Ok(devices.into_iter().map(export).collect())
        };
        self.devices.get_or_init(list).as_deref().map_err(Clone::clone)
    }

    /// The devices' names as the host knows them.
    pub fn names(&'static self) -> Result<Vec<String>> {
        Ok(self.devices()?.iter().map(|device| device.name().into()).collect())
    }

    /// Tells a ggml host's user of each device, or why there is none.
    pub fn announce(&'static self) {
        let (host, name) = (&self.host, self.provider.name());
        host.guard(name, (), || {
            match self.devices() {
                Ok(devices) if logger::shows(Level::Info) => {
                    devices.iter().for_each(|device| host.log(Level::Info, &device.summary()));
                }
                Err(Error::Unavailable(why)) => log::warn!("{name} has no device: {why}"),
                listed => drop(listed?),
            }
            Ok(())
        });
    }

    /// The devices. A ggml host has been told already why there are none.
    fn listed(&'static self) -> &'static [&'static DeviceState] {
        match self.devices.get() {
            Some(Ok(devices)) => devices,
            _ if self.host.is_ggml() => &[],
            _ => self.host.guard("listing devices", &[], || self.devices()),
        }
    }
}

unsafe fn state(reg: *mut RawReg) -> &'static Export {
    // SAFETY: these callbacks are only in an `Export`, which is never freed.
    unsafe { &*reg.cast() }
}

unsafe extern "C" fn name(reg: *mut RawReg) -> *const c_char {
    // SAFETY: the host passes the registry whose slot this is.
    unsafe { state(reg) }.name.as_ptr()
}

unsafe extern "C" fn device_count(reg: *mut RawReg) -> usize {
    // SAFETY: as in `name`.
    unsafe { state(reg) }.listed().len()
}

unsafe extern "C" fn device(reg: *mut RawReg, index: usize) -> *mut RawDevice {
    // SAFETY: as in `name`.
    unsafe { state(reg) }.listed().get(index).map_or(null_mut(), |device| device.raw())
}

unsafe extern "C" fn proc_address(reg: *mut RawReg, name: *const c_char) -> *mut c_void {
    // SAFETY: as in `name`, and the name is a C string.
    let (export, name) = unsafe { (state(reg), (!name.is_null()).then(|| CStr::from_ptr(name))) };
    match name {
        Some(name) if name == SET_THREADS => stream::set_threads as SetThreads as *mut c_void,
        Some(name) if name == &*mark(export.provider) => reg.cast(),
        _ => null_mut(),
    }
}
