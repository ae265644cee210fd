//! What our registry offers to the plugins that it loads.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::{LazyLock, Mutex};

use ggbay_core::{Error, HostMemory, Result};
use log::Level;

use crate::abi::*;
use crate::ops::Numbering;
use crate::system::lock;

pub(super) static NATIVE: LazyLock<Numbering> = LazyLock::new(Numbering::native);

thread_local! {
    /// Why the call in progress fails, from one of our plugins.
    static FAILURE: RefCell<Option<Error>> = const { RefCell::new(None) };
    /// The last error that ggml logged in the call in progress.
    static COMPLAINT: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Makes a call into a plugin, and returns the error that it reported meanwhile, if any.
pub(super) fn checked<T>(call: impl FnOnce() -> T) -> Result<T> {
    // A buffer may be dropped while its thread ends.
    let _ = (FAILURE.try_with(RefCell::take), COMPLAINT.try_with(RefCell::take));
    let result = call();
    FAILURE.try_with(RefCell::take).ok().flatten().map_or(Ok(result), Err)
}

/// What ggml logged about the last call that failed.
pub(super) fn complaint() -> Option<String> {
    COMPLAINT.try_with(RefCell::take).ok().flatten()
}

struct Host {
    table: Pinned<HostTable>,
    _names: (Vec<CString>, Vec<usize>),
}

static HOST: LazyLock<Host> = LazyLock::new(|| {
    let names: Vec<_> = NATIVE.ops.iter().map(|name| c_text(name)).collect();
    let pointers: Vec<_> = names.iter().map(|name| name.as_ptr().expose_provenance()).collect();
    let table = Pinned::new(HostTable {
        op_names: pointers.as_ptr().cast(),
        op_count: pointers.len(),
        host_buffer_type: plain_memory(Abi::native()),
        new_buffer,
        log_level: max_level,
        log: native_log,
        fail,
    });
    Host { table, _names: (names, pointers) }
});

pub(super) fn table() -> *const HostTable {
    HOST.table.get()
}

/// The type of host memory that we lend to a plugin of this layout.
pub(super) fn plain_memory(abi: &'static Abi) -> *mut RawBufferType {
    static MADE: Mutex<Vec<(&Abi, Pinned<RawBufferType>)>> = Mutex::new(Vec::new());
    let mut made = lock(&MADE);
    let index = made.iter().position(|&(known, _)| std::ptr::eq(known, abi)).unwrap_or_else(|| {
        let raw = (abi.make())
            .with(RawBufferType::get_name, Some(plain_name))
            .with(RawBufferType::get_alignment, Some(plain_alignment))
            .with(RawBufferType::is_host, Some(plain_is_host));
        made.push((abi, Pinned::new(raw.done())));
        made.len() - 1
    });
    made[index].1.get()
}

/// Host memory as a ggml buffer.
#[repr(C)]
pub(super) struct Lent {
    raw: RawBuffer,
    base: *mut u8,
}

/// It serves for as long as the memory lives.
pub(super) fn lend(memory: &HostMemory, abi: &'static Abi) -> Pinned<Lent> {
    unsafe extern "C" fn base(raw: *mut RawBuffer) -> *mut u8 {
        // SAFETY: this callback is only in the buffers that `lend` makes.
        unsafe { (*raw.cast::<Lent>()).base }
    }
    let raw = (abi.make())
        .with(RawBuffer::get_base, Some(base))
        .with(RawBuffer::buft, plain_memory(abi))
        .with(RawBuffer::size, memory.len());
    Pinned::new(Lent { raw: raw.done(), base: memory.as_ptr() })
}

extern "C" fn plain_name(_: *mut RawBufferType) -> *const c_char {
    c"CPU".as_ptr()
}

extern "C" fn plain_alignment(_: *mut RawBufferType) -> usize {
    HostMemory::ALIGNMENT
}

extern "C" fn plain_is_host(_: *mut RawBufferType) -> bool {
    true
}

extern "C" fn new_buffer() -> *mut RawBuffer {
    Box::into_raw(Box::default())
}

/// Frees a buffer of one of our plugins.
///
/// # Safety
/// It came from [`HostTable::new_buffer`], and is not used again.
pub(super) unsafe fn free_buffer(raw: *mut RawBuffer) {
    // SAFETY: the caller's promise.
    unsafe {
        Abi::native().get(raw, RawBuffer::free_buffer).inspect(|free| free(raw));
        drop(Box::from_raw(raw));
    }
}

extern "C" fn max_level() -> u32 {
    log::max_level() as u32
}

/// A panic in the program's logger must not unwind into the plugin.
fn log(level: Level, text: &str) {
    let _ = std::panic::catch_unwind(|| log::log!(target: LOG_TARGET, level, "{text}"));
}

unsafe extern "C" fn native_log(level: u32, text: *const c_char) {
    // SAFETY: the plugin passes a C string.
    log(log_level(level).to_level().unwrap_or(Level::Error), &unsafe { rust_text(text) });
}

pub(super) unsafe extern "C" fn stock_log(level: c_int, text: *const c_char, _: *mut c_void) {
    // SAFETY: ggml passes a C string.
    let text = unsafe { rust_text(text) };
    let level = match level {
        4 => Level::Error,
        3 => Level::Warn,
        2 => Level::Info,
        _ => Level::Debug,
    };
    log(level, text.trim_end());
    if level == Level::Error {
        let _ = COMPLAINT.try_with(|last| last.replace(Some(text.trim_end().into())));
    }
}

unsafe extern "C" fn fail(error: *const RawError) {
    // SAFETY: the plugin lends a whole error.
    let error = unsafe { (*error).to_error() };
    // The first failure is the cause of any others.
    let _ = FAILURE.try_with(|first| first.replace_with(|first| first.take().or(Some(error))));
}
