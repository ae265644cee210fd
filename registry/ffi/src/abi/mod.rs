//! The structures that cross the C boundary.

mod layout;
mod native;
mod slots;
mod table;
mod tensor;

use std::ffi::{CStr, CString, c_char};
use std::ptr::NonNull;

pub(crate) use layout::*;
pub(crate) use native::*;
pub(crate) use slots::*;
pub(crate) use table::TABLE;
pub(crate) use tensor::*;

/// A heap value whose address C code keeps, and which C code may change.
pub(crate) struct Pinned<T>(NonNull<T>);

// SAFETY: it only owns an allocation; every access goes through a raw pointer, under ggml's rules.
unsafe impl<T> Send for Pinned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Pinned<T> {}

impl<T> Pinned<T> {
    pub fn new(value: T) -> Self {
        Self(NonNull::from(Box::leak(Box::new(value))))
    }

    pub fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made it from a box.
        drop(unsafe { Box::from_raw(self.get()) });
    }
}

/// The text as a C string, without any NUL that it held.
pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// A copy of a C string; empty for a null pointer.
///
/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn rust_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}
