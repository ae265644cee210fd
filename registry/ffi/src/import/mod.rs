//! Shows a plugin, ours or one of ggml's, as a [`Provider`].
//!
//! A library that has started stays loaded for the life of the process: drivers leave threads and
//! exit handlers behind.
//!
//! Each module uses only those before it: `host`, `dialect`, `quirks`, `limits`, `remote`, `link`,
//! `questions`, `buffer`, `buffer_type`, `bindable`, `dataflow`, `ids`, `graph`, `realign`,
//! `stream`, `device`, `greeting`, `rpc`.

mod bindable;
mod buffer;
mod buffer_type;
mod dataflow;
mod device;
mod dialect;
mod graph;
mod greeting;
mod host;
mod ids;
mod limits;
mod link;
mod questions;
mod quirks;
mod realign;
mod remote;
mod rpc;
mod stream;

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ggbay_core::{Device, Provider, Result};

use self::device::ImportedDevice;
use self::dialect::Dialect;
pub use self::rpc::{RpcClient, Server};
use crate::abi::*;
use crate::ggml::CORE_SYMBOL;
use crate::system::{Module, function};

/// The maker of every plugin that was not made with ggbay.
pub const STOCK_MAKER: &str = "ggml";

/// The symbols that mark a library as a plugin, whatever its name.
pub const ENTRY_POINTS: [&str; 2] = [NATIVE_ENTRY, "ggml_backend_init"];

/// A function that returns a ggml backend's registry.
pub type RegFunction = unsafe extern "C" fn() -> *mut c_void;

/// The file that a library would get ggml's core from, if it needs this soname and the process
/// has a ggml to give it.
pub fn loaded_ggml(soname: &Path) -> Option<PathBuf> {
    let mut offered = Module::program().into_iter().chain(Module::already_loaded(soname));
    offered.find_map(|module| module.origin(CORE_SYMBOL))
}

/// A plugin that is loaded and scored, and has started no driver.
pub struct Library {
    module: Module,
    entry: Entry,
    maker: String,
    score: u32,
}

enum Entry {
    Native(*mut RawReg),
    Stock(RegFunction),
}

impl Library {
    /// Loads a plugin, or says why not. `name` is the backend's name in the file's, as in `cpu`.
    ///
    /// # Safety
    /// This runs the file's code, and trusts it to keep to the interface.
    pub unsafe fn open(path: &Path, name: &str) -> Result<Self, String> {
        dialect::note_own_ggml();
        // SAFETY: the caller's promise, and the entry points' types.
        unsafe {
            let module = Module::open(path)?;
            if let Some(entry) = module.address(NATIVE_ENTRY) {
                let entry = function::<unsafe extern "C" fn(*mut Handshake)>(entry);
                let (reg, maker, score) = greet(|handshake| entry(handshake))?;
                return Ok(Self { module, entry: Entry::Native(reg), maker, score });
            }
            // Libraries that were built to be linked have only a function named for the backend.
            let short = match name {
                "vulkan" => "vk",
                "hip" | "musa" => "cuda",
                name => name,
            };
            let linked = format!("ggml_backend_{short}_reg");
            let entry = module.address(ENTRY_POINTS[1]).or_else(|| module.address(&linked));
            let entry = entry.ok_or_else(|| {
                format!("it has no entry point: neither {} nor {linked}", ENTRY_POINTS.join(", "))
            })?;
            let score = module.address("ggml_backend_score");
            let score = score.map_or(1, |at| function::<unsafe extern "C" fn() -> c_int>(at)());
            let (entry, score) = (Entry::Stock(function(entry)), score.max(0) as u32);
            Ok(Self { module, entry, maker: STOCK_MAKER.into(), score })
        }
    }

    /// How well it suits this machine; 0 means not at all.
    pub fn score(&self) -> u32 {
        self.score
    }

    /// Who made it.
    pub fn maker(&self) -> &str {
        &self.maker
    }

    /// Starts it, or says why it failed to.
    pub fn start(self) -> Result<Imported, String> {
        let module = self.module.keep();
        // SAFETY: the library was trusted when it was opened, and now stays loaded.
        unsafe {
            match self.entry {
                Entry::Native(reg) => Imported::new(reg, Dialect::Native, self.maker),
                Entry::Stock(entry) => Imported::stock(Dialect::of(module)?, entry),
            }
        }
    }
}

/// Calls the entry point of one of our plugins, for its registry, its maker and its score.
///
/// # Safety
/// `entry` keeps to the handshake.
unsafe fn greet(entry: impl FnOnce(*mut Handshake)) -> Result<(*mut RawReg, String, u32), String> {
    let mut handshake = Handshake {
        host_version: INTERFACE_VERSION,
        plugin_version: 0,
        host: host::table(),
        reg: null_mut(),
        maker: null(),
        score: 0,
    };
    host::checked(|| entry(&mut handshake)).map_err(|error| error.to_string())?;
    let Handshake { plugin_version, reg, maker, score, .. } = handshake;
    if plugin_version != INTERFACE_VERSION {
        return Err(format!(
            "it has version {plugin_version} of ggbay's plugin interface, and this program has \
             version {INTERFACE_VERSION}"
        ));
    }
    // SAFETY: a plugin of our version gives null or a C string.
    Ok((reg, unsafe { rust_text(maker) }, score))
}

/// A plugin that has started.
pub struct Imported {
    reg: *mut RawReg,
    dialect: Dialect,
    name: String,
    maker: String,
    devices: OnceLock<Result<Vec<Arc<dyn Device>>>>,
}

// SAFETY: ggml's registries last for good, and may be used from any thread.
unsafe impl Send for Imported {}
// SAFETY: as for `Send`.
unsafe impl Sync for Imported {}

impl Imported {
    /// Starts a ggml backend that the program was linked to.
    ///
    /// # Safety
    /// The function is a ggml backend's, and stays loaded.
    pub unsafe fn linked(entry: RegFunction) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::stock(Dialect::of_process()?, entry) }
    }

    /// A plugin that is part of the test program.
    #[cfg(test)]
    pub(crate) fn in_process(plugin: &'static crate::export::Plugin) -> Result<Self, String> {
        // SAFETY: it is one of ours.
        unsafe {
            let (reg, maker, _) = greet(|call| plugin.init_for_ggbay(crate::export::Call(call)))?;
            Self::new(reg, Dialect::Native, maker)
        }
    }

    /// A backend of a ggml that is part of the test program.
    ///
    /// # Safety
    /// The registry has that ggml's layout, and lasts for good.
    #[cfg(all(test, target_os = "linux"))]
    pub(crate) unsafe fn of(ggml: &'static crate::ggml::Ggml, reg: *mut RawReg) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(reg, Dialect::Stock(ggml), STOCK_MAKER.into()) }.unwrap()
    }

    unsafe fn stock(dialect: Dialect, entry: RegFunction) -> Result<Self, String> {
        // SAFETY: the entry point returns null or a registry.
        unsafe {
            let reg = host::checked(|| entry()).map_err(|error| error.to_string())?;
            Self::new(reg.cast(), dialect, STOCK_MAKER.into())
        }
    }

    unsafe fn new(reg: *mut RawReg, dialect: Dialect, maker: String) -> Result<Self, String> {
        if reg.is_null() {
            let said = host::complaint().unwrap_or("it may lack a driver or a device".into());
            return Err(format!(
                "it failed to start: its entry point returned no backend ({said})"
            ));
        }
        // SAFETY: a registry of any version starts with its version.
        unsafe {
            let dialect = dialect.with_version(reg.cast::<c_int>().read())?;
            let name = dialect.abi().get(reg, RawReg::get_name).ok_or("its backend has no name")?;
            let name = rust_text(name(reg));
            Ok(Self { reg, dialect, name, maker, devices: OnceLock::new() })
        }
    }
}

impl Provider for Imported {
    fn name(&self) -> &str {
        &self.name
    }

    fn maker(&self) -> &str {
        &self.maker
    }

    fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
        /// Far more than any machine has, and few enough to list at once.
        const MAX_DEVICES: usize = 1024;
        // SAFETY: the registry is live, and is asked only for devices that it has.
        let list = || unsafe {
            let abi = self.dialect.abi();
            let count = abi.get(self.reg, RawReg::get_device_count);
            let (Some(count), Some(device)) = (count, abi.get(self.reg, RawReg::get_device)) else {
                return Ok(Vec::new());
            };
            let count = host::checked(|| count(self.reg))?.min(MAX_DEVICES);
            let raw = (0..count).map(|index| device(self.reg, index)).filter(|raw| !raw.is_null());
            Ok(raw
                .map(|raw| Arc::new(ImportedDevice::new(self.reg, raw, self.dialect)) as _)
                .collect())
        };
        self.devices.get_or_init(list).clone()
    }
}
