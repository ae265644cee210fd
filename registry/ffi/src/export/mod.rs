//! Shows a [`Provider`] to a host through ggml's C interface.
//!
//! Registries, devices and buffer types last as long as the process, since ggml never frees them.
//!
//! Each module uses only those before it: `host`, `logger`, `site`, `buffer`, `convert`, `cache`,
//! `buffer_type`, `event`, `stream`, `probes`, `questions`, `device`, `reg`.

mod buffer;
mod buffer_type;
mod cache;
mod convert;
mod device;
mod event;
mod host;
mod logger;
mod probes;
mod questions;
mod reg;
mod site;
mod stream;
mod weights;

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use ggbay_core::{Error, Provider, Result};
use log::Level;

use self::host::Host;
use self::reg::Export;
use crate::abi::{Handshake, INTERFACE_VERSION, RawReg};
use crate::ggml::{CORE_SYMBOL, Symbols, linked};
use crate::system::lock;

/// On standard error, these follow `ggbay: ` and the backend's name. `ggbay host` reads them.
pub const DECLINES: &str = "declines this program:";
/// With `GGBAY_LOG=debug`, before the devices' names.
pub const LOADED: &str = "is loaded, and offers:";
/// With `GGBAY_LOG=debug`, before the reason.
pub const IDLE: &str = "is loaded, and has no device:";

/// A provider as one ggml sees it, or why that ggml was declined.
type Outcome = Result<&'static Export, String>;

/// The argument of `ggbay_backend_init`. Only a host can make one.
#[repr(transparent)]
pub struct Call(pub(crate) *mut Handshake);

/// The state behind a plugin's entry points.
pub struct Plugin {
    make: fn() -> Box<dyn Provider>,
    provider: OnceLock<Box<dyn Provider>>,
    /// By the address of its core: a process may hold several that were opened privately.
    for_ggml: Mutex<Vec<(usize, Outcome)>>,
    /// By the address of the host's table: a process may hold several copies of the registry.
    for_ggbay: Mutex<Vec<(usize, &'static Export)>>,
}

impl Plugin {
    /// A plugin that makes its provider at first need.
    pub const fn new(make: fn() -> Box<dyn Provider>) -> Self {
        Self {
            make,
            provider: OnceLock::new(),
            for_ggml: Mutex::new(Vec::new()),
            for_ggbay: Mutex::new(Vec::new()),
        }
    }

    fn provider(&'static self) -> &'static dyn Provider {
        self.provider.get_or_init(self.make).as_ref()
    }

    /// `ggml_backend_score`.
    pub fn score_for_ggml(&'static self) -> c_int {
        let score = || {
            let provider = self.provider();
            // ggml loads one CPU library, the best that it finds, and relies on its extras.
            let displaces = device::is_cpu_backend(provider) && host::ggml_lacks_a_cpu();
            if displaces { 0 } else { provider.score().try_into().unwrap_or(c_int::MAX) }
        };
        catch_unwind(AssertUnwindSafe(score)).unwrap_or(0)
    }

    /// `ggml_backend_init`. Hosts may call it twice.
    pub fn init_for_ggml(&'static self) -> *mut c_void {
        self.init_from_c(Symbols::of_process)
    }

    /// The entry point of a static library.
    pub fn init_for_linked_ggml(&'static self) -> *mut c_void {
        self.init_from_c(linked::symbols)
    }

    /// Adds the devices to the ggml of a Rust program, which keeps its own logger, and names them.
    pub fn register_with_linked_ggml(&'static self) -> Result<Vec<String>> {
        static REGISTERING: Mutex<()> = Mutex::new(());
        let _alone = lock(&REGISTERING);
        let unavailable = |why| Error::Unavailable(format!("this program's ggml: {why}"));
        let symbols = linked::symbols().ok_or_else(|| unavailable("none is linked in".into()))?;
        // SAFETY: these are the functions' types, and the registry has this ggml's layout.
        unsafe {
            let count = symbols.get::<unsafe extern "C" fn() -> usize>("ggml_backend_reg_count");
            let load_all = symbols.get::<unsafe extern "C" fn()>("ggml_backend_load_all");
            let register =
                symbols.get::<unsafe extern "C" fn(*mut RawReg)>("ggml_backend_register");
            let register = register.map_err(unavailable)?;
            // llama.cpp looks for its CPU backend only while the registry is empty.
            if let (Ok(0), Ok(load_all)) = (count.map(|count| count()), load_all) {
                load_all();
            }
            let export = self.export(Some(symbols), |_| ()).map_err(unavailable)?;
            let names = export.names()?;
            // Older releases list a registry again each time.
            if !export.host.has_extension(&reg::mark(self.provider())) {
                register(export.raw());
            }
            Ok(names)
        }
    }

    fn init_from_c(&'static self, find: fn() -> Option<Symbols>) -> *mut c_void {
        let started = |export: Result<&'static Export, &str>| {
            let name = self.provider().name();
            let news = match export {
                Ok(export) => {
                    logger::install(export.host);
                    export.announce();
                    if !logger::shows(Level::Debug) {
                        return;
                    }
                    match export.names() {
                        Ok(names) => format!("{LOADED} {}", names.join(", ")),
                        Err(why) => format!("{IDLE} {why}"),
                    }
                }
                Err(why) => format!("{DECLINES} {why}"),
            };
            // The host's log may be out of reach, or filtered.
            let _ = std::io::stderr().write_all(format!("ggbay: {name} {news}\n").as_bytes());
        };
        let export = catch_unwind(AssertUnwindSafe(|| self.export(find(), started).ok()));
        export.ok().flatten().map_or(null_mut(), |export| export.raw().cast())
    }

    /// The provider as this ggml sees it. `started` hears the outcome, the first time.
    fn export(
        &'static self,
        symbols: Option<Symbols>,
        started: impl FnOnce(Result<&'static Export, &str>),
    ) -> Outcome {
        let core = symbols.as_ref().and_then(|symbols| symbols.0(CORE_SYMBOL));
        let (core, mut exports) = (core.map_or(0, |at| at.addr().get()), lock(&self.for_ggml));
        if let Some((_, known)) = exports.iter().find(|(known, _)| *known == core) {
            return known.clone();
        }
        let export = Host::ggml(symbols).and_then(|host| {
            // The host would split a model between the two copies of one device.
            match host.has_extension(&reg::mark(self.provider())) {
                true => Err("it has loaded another copy of this backend, which it will use".into()),
                false => Ok(Export::new(host, self.provider())),
            }
        });
        started(export.as_ref().copied().map_err(String::as_str));
        exports.push((core, export.clone()));
        export
    }

    /// `ggbay_backend_init`.
    pub fn init_for_ggbay(&'static self, Call(handshake): Call) {
        // SAFETY: a handshake of any version starts with the two versions.
        let agreed = unsafe {
            !handshake.is_null() && {
                (*handshake).plugin_version = INTERFACE_VERSION;
                (*handshake).host_version == INTERFACE_VERSION && !(*handshake).host.is_null()
            }
        };
        if !agreed {
            return;
        }
        // SAFETY: the handshake is of our version, so its table lives as long as the process.
        let (handshake, host) = unsafe { (&mut *handshake, Host::ggbay(&*(*handshake).host)) };
        host.guard("starting", (), || {
            let mut exports = lock(&self.for_ggbay);
            let known = exports.iter().find(|(table, _)| *table == handshake.host.addr());
            let export = known.map(|&(_, export)| export).unwrap_or_else(|| {
                // SAFETY: as above.
                let export = Export::new(unsafe { Host::ggbay(&*handshake.host) }, self.provider());
                exports.push((handshake.host.addr(), export));
                export
            });
            logger::install(export.host);
            handshake.score = self.provider().score();
            (handshake.maker, handshake.reg) = (export.maker.as_ptr(), export.raw());
            Ok(())
        });
    }
}

/// The registry that a given ggml would get.
#[cfg(test)]
pub(crate) fn for_test(
    ggml: crate::ggml::Ggml,
    provider: &'static dyn Provider,
) -> *mut crate::abi::RawReg {
    let export = Export::new(Host::Ggml(Box::new(ggml)), provider);
    export.announce();
    export.raw()
}
