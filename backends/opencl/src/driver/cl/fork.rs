//! Keeps the driver from a process that has lost its threads: a forked child, or one that ends.
//! Any wait for them would never end.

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

/// Has `handler` run when the process ends, before the clean-up of the libraries loaded so far.
/// Windows ends all other threads first, so there it would have nothing to do.
pub(crate) fn at_exit(#[cfg_attr(not(unix), expect(unused))] handler: extern "C" fn()) {
    // SAFETY: any function may be registered. One of a library also runs before that is unloaded.
    #[cfg(unix)]
    unsafe {
        libc::atexit(handler);
    }
}

pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Fails a call that a forked child is about to make.
pub(super) fn refuse(call: &'static str) -> ClResult<()> {
    if is_child() { Err(FORKED).called(call) } else { Ok(()) }
}
