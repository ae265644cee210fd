//! The driver's objects, and what is built on them alone. Only `cl` calls the driver.

pub(crate) mod cache;
mod cl;
mod hardware;
mod limits;
mod loaded;
mod probe;
mod programs;
mod session;
mod threads;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use cache::Cache;
pub(crate) use cl::fork::{at_exit, is_child as is_forked};
pub(crate) use cl::{Called, ClBlast, ClResult, Event, Mem, Queue, Rows, Transfer};
pub(crate) use hardware::{Hardware, Options};
pub(crate) use loaded::{Bindings, Loaded, Replay};
pub(crate) use session::Session;
pub(crate) use threads::{COMPILER_STACK_BYTES, side_by_side};

/// Locks a mutex whose data stays whole through a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
