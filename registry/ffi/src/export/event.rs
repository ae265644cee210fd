//! Events as ggml's, which are made once and recorded again and again.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use ggbay_core::Event;

use super::site::Site;
use crate::abi::{RawDevice, RawEvent};
use crate::system::lock;

#[repr(C)]
pub(super) struct EventState {
    raw: RawEvent,
    recorded: Mutex<Option<Arc<dyn Event>>>,
}

impl EventState {
    pub fn new(device: *mut RawDevice) -> Self {
        Self { raw: RawEvent { device, context: null_mut() }, recorded: Mutex::new(None) }
    }

    /// The state, if the event is from one of the same plugin's devices.
    ///
    /// # Safety
    /// The event is null or live.
    pub unsafe fn of<'a>(event: *mut RawEvent, site: &Site) -> Option<&'a Self> {
        // SAFETY: the caller's promise; our devices' events are all made by `new`.
        unsafe {
            let reg = site.host.abi().get(event.as_ref()?.device, RawDevice::reg);
            (reg == site.reg).then(|| &*event.cast())
        }
    }

    pub fn record(&self, event: Arc<dyn Event>) {
        *lock(&self.recorded) = Some(event);
    }

    pub fn recorded(&self) -> Option<Arc<dyn Event>> {
        lock(&self.recorded).clone()
    }
}
