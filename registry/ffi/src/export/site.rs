//! What everything that one device hands to a host has in common.

use std::ffi::CString;

use ggbay_core::Result;

use super::host::Host;
use crate::abi::{RawDevice, RawReg};

pub(super) struct Site {
    pub host: &'static Host,
    pub reg: *mut RawReg,
    pub device: *mut RawDevice,
    /// The device's name in this host.
    pub name: String,
    pub c_name: CString,
}

// SAFETY: the pointers are to what lasts for good, and never changes.
unsafe impl Sync for Site {}

impl Site {
    /// As [`Host::attempt`].
    pub fn attempt<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.host.attempt(&self.name, body)
    }

    pub fn guard<T>(&self, fallback: T, body: impl FnOnce() -> Result<T>) -> T {
        self.attempt(body).unwrap_or(fallback)
    }

    /// Drops something of the backend's, whose destructor may panic.
    pub fn discard<T>(&self, value: T) {
        self.guard((), || {
            drop(value);
            Ok(())
        });
    }
}
