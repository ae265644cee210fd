//! The commands that are under way.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use cl3::event::{CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START};
use cl3::types::cl_event;

use super::{Called, ClResult, Handle, fork};
use crate::driver::lock;

/// A command, and the earlier one from whose end it is timed, if any.
#[derive(Debug)]
pub(crate) struct Event(Handle, Option<Handle>);

impl Event {
    pub(super) fn new(raw: cl_event) -> Self {
        Self(Handle { raw, release: cl3::event::release_event }, None)
    }

    /// This event, timed from the end of an earlier one.
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self(self.0, Some(earlier.0))
    }

    pub(crate) fn wait(&self) -> ClResult<()> {
        fork::refuse("clWaitForEvents")?;
        cl3::event::wait_for_events(&[self.0.raw]).called("clWaitForEvents")
    }

    /// How long the command ran, once it has ended on a timed queue.
    pub(crate) fn duration(&self) -> ClResult<Duration> {
        let clock = |event: &Handle, what| {
            cl3::event::get_event_profiling_info(event.raw, what)
                .map(u64::from)
                .called("clGetEventProfilingInfo")
        };
        let start = match &self.1 {
            Some(earlier) => clock(earlier, CL_PROFILING_COMMAND_END)?,
            None => clock(&self.0, CL_PROFILING_COMMAND_START)?,
        };
        Ok(Duration::from_nanos(clock(&self.0, CL_PROFILING_COMMAND_END)?.saturating_sub(start)))
    }
}

/// A transfer under way, with the host memory that it uses. Dropping it waits for the end.
pub(crate) struct Transfer {
    event: Event,
    memory: Mutex<Option<Box<dyn Send + Sync>>>,
}

impl fmt::Debug for Transfer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.event.fmt(f)
    }
}

impl Transfer {
    pub(super) fn new(event: Event, memory: impl Send + Sync + 'static) -> Self {
        Self { event, memory: Mutex::new(Some(Box::new(memory))) }
    }

    /// Waits for the end, and gives the memory back.
    pub(crate) fn finish(&self) -> ClResult<()> {
        let mut held = lock(&self.memory);
        let Some(memory) = held.take() else { return Ok(()) };
        // A wait that fails may have ended early, so it is made again before the memory goes.
        let ended = self.event.wait().inspect_err(|_| drop(self.event.wait()));
        drop(memory);
        ended
    }

    /// Finishes each, and gives the first error.
    pub(crate) fn finish_all(transfers: impl IntoIterator<Item: Borrow<Self>>) -> ClResult<()> {
        transfers.into_iter().map(|it| it.borrow().finish()).fold(Ok(()), Result::and)
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::debug!("{error}");
        }
    }
}
