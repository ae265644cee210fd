//! What the devices of one RPC server share.

use std::sync::{Arc, Mutex};

use ggbay_core::{Buffer, BufferType, DType, Layout, Region, Result};

use crate::system::lock;

/// The protocol has 32 bits for each size and stride.
pub(super) const MAX_BUFFER: usize = u32::MAX as usize;

pub(super) struct Remote {
    /// A byte on the server. ggml's client stays connected for as long as it has a buffer there.
    fence: Arc<dyn Buffer>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A graph has been sent, and may not have finished.
    busy: bool,
    frees: u32,
}

impl Remote {
    pub fn new(memory: &dyn BufferType) -> Result<Self> {
        Ok(Self { fence: memory.alloc(1)?, state: Mutex::default() })
    }

    /// Lets `send` send a graph under the number that it gets.
    ///
    /// The server keeps a numbered graph, which then need not travel again. It forgets them all when
    /// any buffer is freed, and ggml's client does not know that, so the number changes then.
    pub fn send<T>(&self, serial: u32, send: impl FnOnce(u64) -> T) -> T {
        let mut state = lock(&self.state);
        state.busy = true;
        // ggml's own numbers count up from 1.
        send(1 << 63 | u64::from(serial) << 32 | u64::from(state.frees))
    }

    /// Lets `free` free a buffer.
    pub fn free(&self, free: impl FnOnce()) {
        let mut state = lock(&self.state);
        state.frees = state.frees.wrapping_add(1);
        free();
    }

    /// Waits for the graphs to finish. ggml's client waits only until they are sent, but the
    /// server answers a read after all its work.
    pub fn wait(&self) -> Result<()> {
        let mut state = lock(&self.state);
        if state.busy {
            self.fence.read(&Region::new(Layout::new(DType::I8, &[1])?, 0), 0, &mut [0])?;
            state.busy = false;
        }
        Ok(())
    }
}
