//! What a plugin was built against, which decides its layout and its numbers for ops.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use ggbay_core::{DType, Error, Layout, Result};

use super::host::{self, NATIVE};
use crate::abi::{Abi, OwnedTensor, RawBufferType, RawTensor, TABLE, TensorSize};
use crate::ggml::{self, CORE_SYMBOL, Ggml, Meanings, Symbols};
use crate::ops::Numbering;
use crate::system::{Module, lock};

/// Whether the program had a ggml before we loaded any. Its log is then not ours to take.
static OWN_GGML: OnceLock<bool> = OnceLock::new();

pub(super) fn note_own_ggml() -> bool {
    *OWN_GGML.get_or_init(|| ggml::find_in_process(CORE_SYMBOL).is_some())
}

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    /// Made with ggbay.
    Native,
    Stock(&'static Ggml),
    /// Not linked to any ggml. Its devices can be listed, in the layout that it is likely to have.
    Unknown(&'static Abi),
}

impl Dialect {
    /// # Safety
    /// Any ggml symbols of the module are a ggml's.
    pub unsafe fn of(module: &'static Module) -> Result<Self, String> {
        static KNOWN: Mutex<Vec<(usize, &Ggml)>> = Mutex::new(Vec::new());
        let Some(core) = module.address(CORE_SYMBOL).map(|core| core.addr().get()) else {
            // SAFETY: the caller's promise.
            return unsafe { Self::of_process() };
        };
        let mut known = lock(&KNOWN);
        if let Some(&(_, ggml)) = known.iter().find(|(address, _)| *address == core) {
            return Ok(Self::Stock(ggml));
        }
        type Log = unsafe extern "C" fn(c_int, *const c_char, *mut c_void);
        // SAFETY: the caller's promise, and the type of `ggml_log_set`.
        let ggml = unsafe {
            let ggml = Box::leak(Box::new(Ggml::new(Symbols::of(module))?));
            if !note_own_ggml() {
                let set_log =
                    ggml.symbols.get::<unsafe extern "C" fn(Log, *mut c_void)>("ggml_log_set")?;
                set_log(host::stock_log, null_mut());
            }
            ggml
        };
        known.push((core, ggml));
        Ok(Self::Stock(ggml))
    }

    /// # Safety
    /// Any ggml symbols of the process are a ggml's.
    pub unsafe fn of_process() -> Result<Self, String> {
        let module = ggml::find_in_process(CORE_SYMBOL);
        // SAFETY: the caller's promise.
        module.map_or(Ok(Self::Unknown(Abi::native())), |module| unsafe { Self::of(module.keep()) })
    }

    /// The dialect of a registry that reports this version, or why it cannot be served.
    pub fn with_version(self, version: c_int) -> Result<Self, String> {
        let wanted = self.abi().profile.api_version;
        let likely = || TABLE.newest(|profile| profile.api_version == version);
        match self {
            _ if version == wanted => Ok(self),
            Self::Unknown(_) => {
                let abi = likely().ok_or_else(|| {
                    let known = TABLE.profiles.iter().map(|profile| profile.api_version);
                    let mut known: Vec<_> = known.map(|known| format!("version {known}")).collect();
                    known.dedup();
                    format!(
                        "it has version {version} of ggml's backend interface, and this program \
                         has {}, those of {}",
                        known.join(" and "),
                        TABLE.range()
                    )
                });
                Ok(Self::Unknown(Box::leak(Box::new(abi?))))
            }
            _ => Err(format!(
                "it has version {version} of ggml's backend interface, and this program has \
                 version {wanted}"
            )),
        }
    }

    pub fn abi(self) -> &'static Abi {
        match self {
            Self::Native => Abi::native(),
            Self::Stock(ggml) => &ggml.abi,
            Self::Unknown(abi) => abi,
        }
    }

    /// A whole tensor, of the size that the plugin expects. One of a type that its ggml lacks can
    /// only be stored, and becomes the bytes that it spans.
    pub fn pin(self, mut tensor: RawTensor) -> OwnedTensor {
        let fields = &mut tensor.fields;
        if fields.dtype > self.meanings().vocabulary.last_type
            && let Ok(bytes) =
                fields.layout().and_then(|own| Layout::new(DType::I8, &[own.extent()]))
        {
            let plain = RawTensor::new(&bytes).fields;
            (fields.dtype, fields.shape, fields.strides) =
                (plain.dtype, plain.shape, plain.strides);
        }
        match self {
            Self::Stock(ggml) => ggml.tensors.pin(tensor),
            _ => TensorSize::NATIVE.pin(tensor),
        }
    }

    pub fn numbering(self) -> Result<&'static Numbering> {
        match self {
            Self::Native => Ok(&NATIVE),
            Self::Stock(ggml) => Ok(&ggml.numbering),
            Self::Unknown(_) => Err(Error::Unsupported(
                "computing with a plugin that is neither made with ggbay nor linked to \
                 libggml-base, since its layout cannot be known"
                    .into(),
            )),
        }
    }

    pub fn meanings(self) -> &'static Meanings {
        match self {
            Self::Stock(ggml) => &ggml.meanings,
            _ => &Meanings::NATIVE,
        }
    }

    /// Whether this type is the plugin's way to say "ordinary host memory".
    pub fn is_plain_memory(self, raw: *mut RawBufferType) -> bool {
        match self {
            // SAFETY: the function takes nothing and returns a static.
            Self::Stock(ggml) => raw == unsafe { (ggml.cpu_buffer_type)() },
            _ => raw == host::plain_memory(self.abi()),
        }
    }
}
