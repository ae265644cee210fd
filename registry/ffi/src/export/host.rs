//! The program that loaded the plugin: a ggml, or ggbay's registry.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ggbay_core::{DType, Error, Result};
use log::{Level, LevelFilter};

use crate::abi::*;
use crate::ggml::{self, Ggml, Meanings, Symbols};
use crate::ops::Numbering;
use crate::system::function;

pub(super) enum Host {
    Ggml(Box<Ggml>),
    Ggbay(&'static HostTable, Numbering),
}

// SAFETY: a host's table never changes, and its functions may be called from any thread.
unsafe impl Sync for Host {}

impl Host {
    /// The ggml that has these functions, or why it cannot be served.
    pub fn ggml(symbols: Option<Symbols>) -> Result<Self, String> {
        let symbols = symbols.ok_or(
            "it does not export ggml's functions; link ggml as a shared library, export them from \
             the program (-rdynamic), or link ggbay's static library along with ggml",
        )?;
        // SAFETY: functions of ggml's names are ggml's.
        unsafe { Ggml::new(symbols) }.map(|ggml| Self::Ggml(Box::new(ggml)))
    }

    /// # Safety
    /// The table is filled in as its fields say.
    pub unsafe fn ggbay(table: &'static HostTable) -> Self {
        // SAFETY: the caller's promise.
        let names = (0..table.op_count).map(|op| unsafe { rust_text(*table.op_names.add(op)) });
        Self::Ggbay(table, Numbering::flat(names.collect()))
    }

    pub fn is_ggml(&self) -> bool {
        matches!(self, Self::Ggml(_))
    }

    pub fn abi(&self) -> &Abi {
        match self {
            Self::Ggml(ggml) => &ggml.abi,
            Self::Ggbay(..) => Abi::native(),
        }
    }

    pub fn meanings(&self) -> &Meanings {
        match self {
            Self::Ggml(ggml) => &ggml.meanings,
            Self::Ggbay(..) => &Meanings::NATIVE,
        }
    }

    pub fn numbering(&self) -> &Numbering {
        match self {
            Self::Ggml(ggml) => &ggml.numbering,
            Self::Ggbay(_, numbering) => numbering,
        }
    }

    /// The host's own type for ordinary memory.
    pub fn host_buffer_type(&self) -> *mut RawBufferType {
        match self {
            // SAFETY: it takes nothing and returns a static.
            Self::Ggml(ggml) => unsafe { (ggml.cpu_buffer_type)() },
            Self::Ggbay(table, _) => table.host_buffer_type,
        }
    }

    /// A zeroed buffer that the host will free.
    pub fn new_buffer(&self) -> *mut RawBuffer {
        match self {
            Self::Ggml(ggml) => ggml.new_buffer(),
            // SAFETY: it takes nothing.
            Self::Ggbay(table, _) => unsafe { (table.new_buffer)() },
        }
    }

    /// The bytes of a tensor whose type we may not know.
    pub fn tensor_bytes(&self, tensor: &RawTensor) -> Result<usize> {
        match (tensor.fields.layout(), self) {
            (Err(Error::Unsupported(_)), Self::Ggml(ggml)) => {
                // SAFETY: the tensor is this ggml's own.
                Ok(unsafe { (ggml.tensor_bytes)(tensor) })
            }
            (layout, _) => Ok(layout?.extent()),
        }
    }

    /// The name of a type that we may not know.
    pub fn type_name(&self, dtype: u32) -> String {
        /// ggml's list of names has no bounds check, and every release has at least so many.
        const LISTED: u32 = 40;
        type Name = unsafe extern "C" fn(u32) -> *const c_char;
        let name = match (DType::from_id(dtype), self) {
            (Some(known), _) => Some(known.name().into()),
            // SAFETY: the function's type, and a number that it lists.
            (None, Self::Ggml(ggml)) if dtype < LISTED => unsafe {
                ggml.symbols.get::<Name>("ggml_type_name").ok().map(|name| rust_text(name(dtype)))
            },
            _ => None,
        };
        name.unwrap_or_else(|| format!("number {dtype}"))
    }

    /// Whether the host has a device of this name already. Our registry settles clashes itself.
    pub fn has_device(&self, name: &str) -> bool {
        const LOOKUP: &str = "ggml_backend_dev_by_name";
        let (Self::Ggml(ggml), name) = (self, c_text(name)) else { return false };
        // SAFETY: the function's type.
        match unsafe { ggml.symbols.get::<Finder<*const c_char>>(LOOKUP) } {
            // SAFETY: it takes a C string.
            Ok(find) => !unsafe { find(name.as_ptr()) }.is_null(),
            Err(_) => ggml_finds(LOOKUP, name.as_ptr()) == Some(true),
        }
    }

    /// Whether a backend that the host has already offers this extension.
    pub fn has_extension(&self, name: &CStr) -> bool {
        type Ask = unsafe extern "C" fn(*mut RawReg, *const c_char) -> *mut c_void;
        let Self::Ggml(ggml) = self else { return false };
        // SAFETY: these are the functions' types, and each index is below the count.
        unsafe {
            let (Ok(count), Ok(get), Ok(ask)) = (
                ggml.symbols.get::<unsafe extern "C" fn() -> usize>("ggml_backend_reg_count"),
                ggml.symbols
                    .get::<unsafe extern "C" fn(usize) -> *mut RawReg>("ggml_backend_reg_get"),
                ggml.symbols.get::<Ask>("ggml_backend_reg_get_proc_address"),
            ) else {
                return false;
            };
            (0..count()).any(|index| !ask(get(index), name.as_ptr()).is_null())
        }
    }

    /// What to log when the user has not said.
    pub fn log_level(&self) -> LevelFilter {
        match self {
            Self::Ggml(_) => LevelFilter::Warn,
            // SAFETY: it takes nothing.
            Self::Ggbay(table, _) => log_level(unsafe { (table.log_level)() }),
        }
    }

    pub fn log(&self, level: Level, text: &str) {
        match self {
            Self::Ggml(ggml) => {
                // Hosts hide ggml's debug level, and whoever asked for detail wants to see it.
                let level = match level {
                    Level::Error => 4,
                    Level::Warn => 3,
                    _ => 2,
                };
                type Log = unsafe extern "C" fn(c_int, *const c_char, ...);
                // SAFETY: the function's type, and a format that takes one string.
                unsafe {
                    if let Ok(log) = ggml.symbols.get::<Log>("ggml_log_internal") {
                        log(level, c"ggbay: %s\n".as_ptr(), c_text(text).as_ptr());
                    } else {
                        use std::io::Write;
                        let _ = writeln!(std::io::stderr(), "ggbay: {text}");
                    }
                }
            }
            // SAFETY: the string outlives the call.
            Self::Ggbay(table, _) => unsafe { (table.log)(level as u32, c_text(text).as_ptr()) },
        }
    }

    /// Runs the body of a callback. An error or a panic goes to the host, and is returned.
    pub fn attempt<T>(&self, what: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            let reason = format!("it panicked: {text}");
            Err(Error::Device { device: "the plugin".into(), call: what.into(), reason })
        });
        result.inspect_err(|error| match self {
            Self::Ggml(_) => self.log(Level::Error, &format!("{what}: {error}")),
            // SAFETY: the error outlives the call.
            Self::Ggbay(table, _) => RawError::lend(error, |raw| unsafe { (table.fail)(raw) }),
        })
    }

    /// As [`Host::attempt`], with a value to return on failure.
    pub fn guard<T>(&self, what: &str, fallback: T, body: impl FnOnce() -> Result<T>) -> T {
        self.attempt(what, body).unwrap_or(fallback)
    }
}

/// Whether this is a ggml program that has yet to load its CPU backend.
pub(super) fn ggml_lacks_a_cpu() -> bool {
    ggml_finds("ggml_backend_dev_by_type", KIND_CPU) == Some(false)
}

type Finder<K> = unsafe extern "C" fn(K) -> *mut c_void;

/// Looks a device up in ggml's registry, if the process has one. `K` is the lookup's argument.
fn ggml_finds<K>(lookup: &str, key: K) -> Option<bool> {
    let module = ggml::find_in_process(lookup)?;
    // SAFETY: both callers give the type of their lookup's only argument.
    let device = unsafe { function::<Finder<K>>(module.address(lookup)?)(key) };
    Some(!device.is_null())
}
