//! The entry point for ggbay's own registry, where there is no ggml to ask.
//!
//! Past the handshake, both sides speak ggml's interface, in [`Abi::native`](super::Abi::native).

use std::ffi::c_char;

use ggbay_core::Error;

use super::{RawBuffer, RawBufferType, RawReg, c_text, rust_text};

pub(crate) const INTERFACE_VERSION: u32 = 1;
pub(crate) const NATIVE_ENTRY: &str = "ggbay_backend_init";
/// The target of the registry's log records that come from a plugin.
pub(crate) const LOG_TARGET: &str = "plugin";

/// The argument of the entry point. Only the two versions keep their place in other versions.
#[repr(C)]
pub(crate) struct Handshake {
    pub host_version: u32,
    /// From the plugin. Unless the versions agree, it touches nothing else.
    pub plugin_version: u32,
    pub host: *const HostTable,
    /// From the plugin, as is the rest. No driver starts before its devices are counted.
    pub reg: *mut RawReg,
    pub maker: *const c_char,
    pub score: u32,
}

/// What the host offers. It lives as long as the process.
#[repr(C)]
pub(crate) struct HostTable {
    /// The name of each op by number, unary and gated ops among them.
    pub op_names: *const *const c_char,
    pub op_count: usize,
    /// Stands for ordinary host memory.
    pub host_buffer_type: *mut RawBufferType,
    /// Makes a zeroed buffer, which the host frees after it has called the buffer's `free`.
    pub new_buffer: unsafe extern "C" fn() -> *mut RawBuffer,
    /// Levels are 0 for none, then 1 for errors up to 5 for traces.
    pub log_level: unsafe extern "C" fn() -> u32,
    pub log: unsafe extern "C" fn(u32, *const c_char),
    /// Says why the call in progress on this thread fails.
    pub fail: unsafe extern "C" fn(*const RawError),
}

pub(crate) fn log_level(number: u32) -> log::LevelFilter {
    log::LevelFilter::iter().nth(number as usize).unwrap_or(log::LevelFilter::Trace)
}

/// An [`Error`], lent for one call.
#[repr(C)]
pub(crate) struct RawError {
    kind: u32,
    numbers: [usize; 3],
    texts: [*const c_char; 3],
}

impl RawError {
    pub fn lend(error: &Error, to: impl FnOnce(&Self)) {
        let whole = error.to_string();
        let (kind, numbers, texts): (_, _, [&str; 3]) = match error {
            Error::Layout(text) => (1, [0; 3], [text, "", ""]),
            Error::OutOfBounds { offset, len, size } => (2, [*offset, *len, *size], [""; 3]),
            Error::InUse => (3, [0; 3], [""; 3]),
            Error::TooLarge { requested, max } => (4, [*requested, *max, 0], [""; 3]),
            Error::OutOfMemory { device, requested } => (5, [*requested, 0, 0], [device, "", ""]),
            Error::Unsupported(text) => (6, [0; 3], [text, "", ""]),
            Error::Unavailable(text) => (7, [0; 3], [text, "", ""]),
            Error::Device { device, call, reason } => (8, [0; 3], [device, call, reason]),
            _ => (0, [0; 3], [&whole, "", ""]),
        };
        let texts = texts.map(c_text);
        to(&Self { kind, numbers, texts: texts.each_ref().map(|text| text.as_ptr()) });
    }

    /// # Safety
    /// Each text is null or a C string.
    pub unsafe fn to_error(&self) -> Error {
        // SAFETY: the caller's promise.
        let [text, call, reason] = self.texts.map(|text| unsafe { rust_text(text) });
        let [a, b, c] = self.numbers;
        match self.kind {
            1 => Error::Layout(text),
            2 => Error::OutOfBounds { offset: a, len: b, size: c },
            3 => Error::InUse,
            4 => Error::TooLarge { requested: a, max: b },
            5 => Error::OutOfMemory { device: text, requested: a },
            6 => Error::Unsupported(text),
            7 => Error::Unavailable(text),
            8 => Error::Device { device: text, call, reason },
            _ => Error::Invalid(text),
        }
    }
}
