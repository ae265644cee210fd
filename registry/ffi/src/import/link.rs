//! A plugin's device, with what is needed to talk to it.

use std::sync::Arc;

use ggbay_core::{Error, Result};

use super::dialect::Dialect;
use super::host;
use super::quirks::Quirks;
use super::remote::Remote;
use crate::abi::*;

#[derive(Clone)]
pub(super) struct Link {
    pub reg: *mut RawReg,
    pub raw: *mut RawDevice,
    pub dialect: Dialect,
    pub name: Arc<str>,
    pub quirks: Quirks,
    /// The server, if it is in another process.
    pub remote: Option<Arc<Remote>>,
}

// SAFETY: ggml's devices last for good, and may be used from any thread.
unsafe impl Send for Link {}
// SAFETY: as for `Send`.
unsafe impl Sync for Link {}

impl Link {
    pub fn abi(&self) -> &'static Abi {
        self.dialect.abi()
    }

    /// One of the device's slots.
    pub fn slot<T: Default>(&self, slot: Slot<RawDevice, T>) -> T {
        // SAFETY: a device lasts for good, and has its dialect's layout.
        unsafe { self.abi().get(self.raw, slot) }
    }

    /// Waits for the graphs that a server has been sent.
    pub fn wait_for_server(&self) -> Result<()> {
        self.remote.as_ref().map_or(Ok(()), |remote| remote.wait())
    }

    /// The error for a call that failed without saying why.
    pub fn failed(&self, call: &str, reason: &str) -> Error {
        let reason = host::complaint().unwrap_or_else(|| reason.into());
        Error::Device { device: self.name.to_string(), call: call.into(), reason }
    }

    /// A slot that every plugin must fill.
    ///
    /// # Safety
    /// The structure is this plugin's, and live.
    pub unsafe fn required<S: Structure, F>(
        &self,
        raw: *const S,
        slot: Slot<S, Option<F>>,
    ) -> Result<F> {
        let name = slot.name;
        // SAFETY: the caller's promise.
        let function = unsafe { self.abi().get(raw, slot) };
        function.ok_or_else(|| self.failed(name, "the plugin lacks this function"))
    }

    pub fn supports_raw_type(&self, raw: *mut RawBufferType) -> bool {
        // SAFETY: the device and the type are live.
        self.slot(RawDevice::supports_buft).is_some_and(|ask| unsafe { ask(self.raw, raw) })
    }

    /// The type of host memory that we lend to it.
    pub fn plain_memory(&self) -> *mut RawBufferType {
        host::plain_memory(self.abi())
    }
}
