//! Keeps a forked child away from the driver, whose threads stayed with the parent. Any wait for
//! them would never end.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Called, ClResult};

/// A status that no driver gives.
pub(super) const FORKED: i32 = i32::MIN;

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Notes that the driver has started in this process.
pub(crate) fn driver_started() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            IS_CHILD.store(true, Ordering::Relaxed);
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only stores to an atomic, which is allowed after a fork.
        WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

pub(super) fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Fails a call that a forked child is about to make.
pub(super) fn refuse(call: &'static str) -> ClResult<()> {
    if is_child() { Err(FORKED).called(call) } else { Ok(()) }
}
