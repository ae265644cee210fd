//! The system's loader.

mod loaded;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

#[cfg(unix)]
use libloading::os::unix as os;
#[cfg(windows)]
use libloading::os::windows as os;

/// A loaded library. Looking up a symbol searches its dependencies too, except on Windows.
pub(crate) struct Module(os::Library);

impl Module {
    /// Loads a library with all its symbols bound now, so that a missing one cannot kill the
    /// process later.
    ///
    /// # Safety
    /// This runs the library's code.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        #[cfg(unix)]
        // SAFETY: the caller's promise.
        let opened = unsafe { os::Library::open(Some(path), os::RTLD_NOW | os::RTLD_LOCAL) };
        #[cfg(windows)]
        // SAFETY: the caller's promise.
        let opened =
            unsafe { os::Library::load_with_flags(path, os::LOAD_WITH_ALTERED_SEARCH_PATH) };
        opened.map(Self).map_err(|error| match std::error::Error::source(&error) {
            Some(cause) => cause.to_string(),
            None => error.to_string(),
        })
    }

    /// The library with this path or soname, if the process has it already.
    pub fn already_loaded(file: &Path) -> Option<Self> {
        #[cfg(unix)]
        // SAFETY: with this flag, nothing is loaded and so no code runs.
        let found = unsafe { os::Library::open(Some(file), libc::RTLD_NOLOAD | os::RTLD_LAZY) };
        #[cfg(windows)]
        let found = os::Library::open_already_loaded(file);
        found.ok().map(Self)
    }

    /// Every part of the process: the program, whose symbols override all others, then the
    /// libraries that are calling us, then the rest.
    pub fn all() -> impl Iterator<Item = Self> {
        let files = [loaded::callers, loaded::all].into_iter().flat_map(|list| list());
        Self::program().into_iter().chain(files.filter_map(|file| Self::already_loaded(&file)))
    }

    /// The program, with the libraries that it was linked to.
    pub fn program() -> Option<Self> {
        #[cfg(unix)]
        return Some(Self(os::Library::this()));
        #[cfg(windows)]
        return os::Library::this().ok().map(Self);
    }

    pub fn address(&self, symbol: &str) -> Option<NonNull<c_void>> {
        // SAFETY: only the address is taken.
        NonNull::new(*unsafe { self.0.get::<*mut c_void>(symbol) }.ok()?)
    }

    /// Keeps the library loaded for good.
    pub fn keep(self) -> &'static Self {
        static KEPT: std::sync::Mutex<Vec<&Module>> = std::sync::Mutex::new(Vec::new());
        let kept = Box::leak(Box::new(self));
        lock(&KEPT).push(kept);
        kept
    }

    /// The file that a symbol comes from.
    pub fn origin(&self, symbol: &str) -> Option<PathBuf> {
        loaded::holding(self.address(symbol)?.as_ptr())
    }
}

/// An address as a function.
///
/// # Safety
/// `F` is the type of the function there.
pub(crate) unsafe fn function<F: Copy>(address: NonNull<c_void>) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Locks, whether or not a caught panic poisoned the lock.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
