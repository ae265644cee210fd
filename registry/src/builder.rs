//! The choices behind a registry.

#[cfg(feature = "dynamic")]
use std::path::PathBuf;
use std::sync::Arc;

use crate::catalog::Catalog;
#[cfg(feature = "dynamic")]
use crate::scan::{Policy, Scan, places};
use crate::{Provider, Registry, Source, order, statics};

/// Makes a [`Registry`] with other than the default choices.
///
/// ```
/// # #[cfg(feature = "dynamic")] {
/// use ggbay_registry::{Outcome, Registry};
///
/// let registry = Registry::builder().path("/opt/my-app/plugins").default_paths(false).build();
/// assert_eq!(registry.report()[0].outcome, Outcome::Missing);
/// # }
/// ```
#[must_use]
pub struct RegistryBuilder {
    catalog: Catalog,
    providers: Vec<Arc<dyn Provider>>,
    static_backends: bool,
    #[cfg(feature = "dynamic")]
    paths: Vec<PathBuf>,
    default_paths: bool,
    #[cfg(feature = "dynamic")]
    policy: Policy,
}

impl RegistryBuilder {
    pub(crate) fn new() -> Self {
        Self {
            catalog: Catalog::default(),
            providers: Vec::new(),
            static_backends: true,
            #[cfg(feature = "dynamic")]
            paths: Vec::new(),
            default_paths: true,
            #[cfg(feature = "dynamic")]
            policy: Policy::from_environment(),
        }
    }

    /// Adds a backend, which takes precedence over any other of its name and maker.
    pub fn provider(mut self, provider: impl Provider + 'static) -> Self {
        self.providers.push(Arc::new(provider));
        self
    }

    /// Whether to take the backends that are linked into the program. The default is yes.
    pub fn static_backends(mut self, include: bool) -> Self {
        self.static_backends = include;
        self
    }

    /// Adds a plugin file or a folder of them, to be searched before all others. The working
    /// directory is searched only if it is given here or in `GGML_BACKEND_PATH`.
    #[cfg(feature = "dynamic")]
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.paths.push(path.into());
        self
    }

    /// Whether to search `GGML_BACKEND_PATH` and the usual folders. The default is yes, in a build
    /// with the `dynamic` feature.
    pub fn default_paths(mut self, search: bool) -> Self {
        self.default_paths = search;
        self
    }

    /// Whether to load from files and folders that any user can write to. The default is no, unless
    /// `GGBAY_ALLOW_WORLD_WRITABLE` is on.
    #[cfg(feature = "dynamic")]
    pub fn allow_world_writable(mut self, allow: bool) -> Self {
        self.policy.allow_world_writable = allow;
        self
    }

    /// Asks `filter` each time before a backend's code runs: before a plugin is loaded, and before
    /// any backend starts. It gets the source and the name, which for a plugin is the one in its
    /// file's. An error rejects the backend, with that reason.
    pub fn filter(
        mut self,
        filter: impl Fn(&Source, &str) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.catalog.filter = Some(Arc::new(filter));
        self
    }

    /// Finds and starts the backends. What goes wrong is in [`Registry::report`].
    pub fn build(self) -> Registry {
        let mut catalog = self.catalog;
        for provider in self.providers {
            catalog.add_static(provider);
        }
        #[cfg(feature = "dynamic")]
        let mut scan = Scan::new(self.policy);
        #[cfg(feature = "dynamic")]
        {
            scan.run(&mut catalog, places::from_app(self.paths));
            if self.default_paths {
                let listed = places::from_variable(&mut catalog);
                scan.run(&mut catalog, listed);
            }
        }
        for provider in self.static_backends.then(statics::providers).unwrap_or_default() {
            catalog.add_static(provider);
        }
        #[cfg(feature = "dynamic")]
        if self.default_paths {
            scan.run(&mut catalog, places::usual());
        }
        catalog.backends.sort_by_key(|backend| order::rank(&backend.family));
        catalog.settle_names();
        Registry::with(
            catalog,
            #[cfg(feature = "dynamic")]
            self.policy,
        )
    }
}
