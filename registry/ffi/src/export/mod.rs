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

use ggbay_core::Provider;

use self::host::Host;
use self::reg::Export;
use crate::abi::{Handshake, INTERFACE_VERSION};
use crate::ggml::{self, CORE_SYMBOL};
use crate::system::lock;

/// The argument of `ggbay_backend_init`. Only a host can make one.
#[repr(transparent)]
pub struct Call(pub(crate) *mut Handshake);

/// The state behind a plugin's entry points.
pub struct Plugin {
    make: fn() -> Box<dyn Provider>,
    provider: OnceLock<Box<dyn Provider>>,
    /// By the address of its core: a process may hold several that were opened privately.
    for_ggml: Mutex<Vec<(usize, Option<&'static Export>)>>,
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
        let start = |module| {
            let provider = self.provider();
            let export =
                Host::ggml(module).map(|host| Export::new(host, provider)).inspect_err(|why| {
                    // There is no log to write to.
                    let name = provider.name();
                    let _ =
                        writeln!(std::io::stderr(), "ggbay: {name} declines this program: {why}");
                });
            let export = export.ok()?;
            logger::install(export.host);
            export.announce();
            Some(export)
        };
        let export = catch_unwind(AssertUnwindSafe(|| {
            let module = ggml::find_in_process(CORE_SYMBOL);
            let core = module.as_ref().and_then(|module| module.address(CORE_SYMBOL));
            let (core, mut exports) = (core.map_or(0, |at| at.addr().get()), lock(&self.for_ggml));
            let known = exports.iter().find(|(known, _)| *known == core);
            known.map(|&(_, export)| export).unwrap_or_else(|| {
                let export = start(module);
                exports.push((core, export));
                export
            })
        }));
        export.ok().flatten().map_or(null_mut(), |export| export.raw().cast())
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
