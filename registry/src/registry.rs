//! The registry.

use std::fmt;
#[cfg(feature = "dynamic")]
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::catalog::Catalog;
#[cfg(feature = "dynamic")]
use crate::scan::{Policy, Scan, places};
use crate::{
    DeviceHandle, DeviceKind, Entry, Error, Outcome, Provider, RegistryBuilder, Result, order,
};

/// The devices of this machine, from every backend that could be found.
///
/// It may be shared between threads. Whatever it hands out stays usable after it is dropped.
///
/// # Trust
/// Loading a plugin runs its code in this process, with the process's rights. The registry refuses
/// files that any user could have replaced, and files that are not whole libraries for this machine;
/// it cannot check what a plugin does. ggml's own backends abort the process on some errors.
pub struct Registry {
    catalog: Mutex<Catalog>,
    #[cfg(feature = "dynamic")]
    policy: Policy,
}

impl Registry {
    /// The linked-in backends, and the plugins in `GGML_BACKEND_PATH` and the usual folders.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// A registry with no backend.
    pub fn empty() -> Self {
        Self::builder().static_backends(false).default_paths(false).build()
    }

    /// Starts from the choices of [`Registry::new`].
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::new()
    }

    pub(crate) fn with(catalog: Catalog, #[cfg(feature = "dynamic")] policy: Policy) -> Self {
        Self {
            catalog: Mutex::new(catalog),
            #[cfg(feature = "dynamic")]
            policy,
        }
    }

    fn catalog(&self) -> MutexGuard<'_, Catalog> {
        self.catalog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every device: by backend in ggml's order, then those added later.
    pub fn devices(&self) -> Vec<DeviceHandle> {
        self.catalog().backends.iter().flat_map(|backend| backend.devices.clone()).collect()
    }

    /// The device at this place in [`Registry::devices`].
    pub fn device(&self, index: usize) -> Option<DeviceHandle> {
        self.devices().into_iter().nth(index)
    }

    /// The device of this name, in any case.
    pub fn by_name(&self, name: &str) -> Option<DeviceHandle> {
        self.devices().into_iter().find(|device| device.info().name.eq_ignore_ascii_case(name))
    }

    /// The best device of this kind.
    pub fn by_kind(&self, kind: DeviceKind) -> Option<DeviceHandle> {
        self.devices()
            .into_iter()
            .filter(|device| device.info().kind == kind)
            .min_by_key(order::demerit)
    }

    /// A discrete GPU, or else an integrated one, a CPU backend, or an OpenCL CPU.
    pub fn best(&self) -> Option<DeviceHandle> {
        let complete = self.devices().into_iter().filter(|device| order::demerit(device).is_some());
        complete.min_by_key(order::demerit)
    }

    /// The device that a user means by a name, an index, a kind, `best`, or the name of a backend,
    /// such as `opencl`, for the best of its devices. The error lists the choices, and says why
    /// backends have no device.
    pub fn select(&self, selector: &str) -> Result<DeviceHandle> {
        let devices = self.devices();
        let kind = devices
            .iter()
            .map(|device| device.info().kind)
            .find(|kind| kind.to_string().eq_ignore_ascii_case(selector));
        let of_backend = devices.iter().filter(|it| it.backend().eq_ignore_ascii_case(selector));
        let found = self.by_name(selector).or_else(|| self.device(selector.parse().ok()?));
        let found = found
            .or_else(|| self.by_kind(kind?))
            .or_else(|| self.best().filter(|_| selector.eq_ignore_ascii_case("best")))
            .or_else(|| of_backend.min_by_key(|it| order::demerit(it).unwrap_or(u8::MAX)).cloned());
        found.ok_or_else(|| {
            let names: Vec<_> = devices.iter().map(|device| device.info().name.as_str()).collect();
            let mut text = match names[..] {
                [] => format!("no device is {selector:?}: there are none"),
                _ => format!("no device is {selector:?}: choose from {}", names.join(", ")),
            };
            for entry in self.report().iter().filter(|entry| entry.problem) {
                text += &format!("; {}: {}", entry.source, entry.reason);
            }
            Error::Invalid(text)
        })
    }

    /// Every folder, file and static backend that was looked at, with what came of it.
    pub fn report(&self) -> Vec<Entry> {
        self.catalog().report.clone()
    }

    /// Adds a backend, and returns its devices.
    pub fn register(&self, provider: impl Provider + 'static) -> Result<Vec<DeviceHandle>> {
        self.add(|catalog| drop(catalog.add_static(Arc::new(provider))))
    }

    /// Loads a plugin file, or the plugins in a folder, and returns the new devices. It fails if
    /// there are none, with the reason, unless it loaded ggml's RPC library.
    #[cfg(feature = "dynamic")]
    pub fn load(&self, path: impl Into<PathBuf>) -> Result<Vec<DeviceHandle>> {
        self.add(|catalog| Scan::new(self.policy).run(catalog, places::from_app(vec![path.into()])))
    }

    /// Adds the devices of the `ggml-rpc-server` at `HOST:PORT`, named `RPC0`, `RPC1` and so on, and
    /// returns them. It fails within six seconds if the server cannot be used.
    ///
    /// The RPC library of ggml 1.0 or later must be among the plugins. A server takes one client at
    /// a time, and is this process's until its devices, buffers and this registry are dropped.
    ///
    /// The protocol has no authentication and no encryption. ggml's library aborts the process if
    /// the server is lost.
    #[cfg(feature = "dynamic")]
    pub fn connect(&self, endpoint: &str) -> Result<Vec<DeviceHandle>> {
        crate::servers::connect(&mut self.catalog(), endpoint.trim())
    }

    /// Takes the backend from this plugin file off the list, and says whether there was one.
    ///
    /// Its devices, buffers and streams stay valid. Its code stays in memory, as drivers leave
    /// threads behind.
    #[cfg(feature = "dynamic")]
    pub fn unload(&self, path: impl AsRef<Path>) -> bool {
        let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let target = resolve(path.as_ref());
        let is_target =
            |source: &crate::Source| source.path().is_some_and(|path| resolve(path) == target);
        let mut catalog = self.catalog();
        let before = catalog.backends.len();
        catalog.backends.retain(|backend| !is_target(&backend.source));
        catalog.report.retain(|entry| !is_target(&entry.source));
        catalog.backends.len() < before
    }

    /// The folder for the user's own plugins, which is among the usual ones.
    #[cfg(feature = "dynamic")]
    pub fn user_plugin_dir() -> Option<PathBuf> {
        places::user_folder()
    }

    fn add(&self, change: impl FnOnce(&mut Catalog)) -> Result<Vec<DeviceHandle>> {
        let mut catalog = self.catalog();
        let (backends, entries) = (catalog.backends.len(), catalog.report.len());
        change(&mut catalog);
        catalog.settle_names();
        let devices: Vec<_> =
            catalog.backends[backends..].iter().flat_map(|new| new.devices.clone()).collect();
        if !devices.is_empty() || catalog.backends[backends..].iter().any(|it| it.client.is_some())
        {
            return Ok(devices);
        }
        let entries = &catalog.report[entries..];
        let reasons: Vec<_> =
            entries.iter().map(|entry| format!("{}: {}", entry.source, entry.reason)).collect();
        let loaded = entries.iter().any(|entry| entry.outcome == Outcome::Loaded);
        Err(if loaded { Error::Unavailable } else { Error::Invalid }(reasons.join("; ")))
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.devices()).finish()
    }
}
