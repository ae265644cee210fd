//! The backends that a registry has taken in, and its report.

use std::sync::Arc;

use ggbay_ffi::import::RpcClient;

use crate::order::{self, OWN_MAKER};
use crate::{DeviceHandle, Entry, Error, Outcome, Provider, Source};

/// Decides whether a backend may be loaded or started, given its source and its name.
pub(crate) type Filter = Arc<dyn Fn(&Source, &str) -> Result<(), String> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Admitted {
    pub provider: Arc<dyn Provider>,
    pub source: Source,
    /// Its name among ggml's, or else its own.
    pub family: String,
    pub devices: Vec<DeviceHandle>,
    /// If it is ggml's RPC library, whose devices are those of servers.
    pub client: Option<RpcClient>,
    /// Whether its devices' names have been made unique.
    named: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub backends: Vec<Admitted>,
    pub report: Vec<Entry>,
    pub filter: Option<Filter>,
}

/// A backend that has looked for its devices.
pub(crate) struct Started {
    pub backend: Admitted,
    /// Why it has none.
    pub unavailable: Option<String>,
}

impl Catalog {
    pub fn note(&mut self, entry: Entry) -> Entry {
        log::debug!("{entry}");
        self.report.push(entry.clone());
        entry
    }

    pub fn permits(&self, source: &Source, name: &str) -> Result<(), Entry> {
        let verdict = self.filter.as_ref().map_or(Ok(()), |filter| filter(source, name));
        verdict.map_err(|why| Entry::new(source.clone(), Outcome::Rejected, why))
    }

    /// Takes in a backend of the program's own.
    pub fn add_static(&mut self, provider: Arc<dyn Provider>) -> Entry {
        let name = provider.name().to_owned();
        let started = self.permits(&Source::Static, &name).and_then(|()| {
            if provider.score() == 0 {
                let why = format!("{name} does not suit this machine: its score is 0");
                return Err(Entry::new(Source::Static, Outcome::Rejected, why));
            }
            self.start(provider, Source::Static, &name)
        });
        match started {
            Ok(started) => self.admit(started),
            Err(entry) => self.note(Entry { backend: Some(name), ..entry }),
        }
    }

    /// Has a backend look for its devices, unless we have it already.
    pub fn start(
        &self,
        provider: Arc<dyn Provider>,
        source: Source,
        family: &str,
    ) -> Result<Started, Entry> {
        let (name, maker) = (provider.name(), provider.maker());
        let refusal = |outcome, why| Entry {
            backend: Some(name.into()),
            ..Entry::new(source.clone(), outcome, why)
        };
        let same = |known: &&Admitted| {
            let named = known.provider.name() == name || known.family.eq_ignore_ascii_case(name);
            named && known.provider.maker() == maker && !matches!(source, Source::Server(_))
        };
        if let Some(first) = self.backends.iter().find(same) {
            return Err(refusal(Outcome::Duplicate, first.as_precedent()));
        }
        let (devices, unavailable) = match provider.devices() {
            Ok(devices) => (devices, None),
            Err(Error::Unavailable(why)) => (Vec::new(), Some(why)),
            Err(error) => {
                return Err(refusal(Outcome::Rejected, format!("{name} failed to start: {error}")));
            }
        };
        let handle =
            |device| DeviceHandle { device, provider: provider.clone(), source: source.clone() };
        let devices = devices.into_iter().map(handle).collect();
        let family = if order::rank(family) < order::NAMES.len() { family } else { name };
        let family = family.to_lowercase();
        Ok(Started {
            backend: Admitted { provider, source, family, devices, client: None, named: false },
            unavailable,
        })
    }

    pub fn admit(&mut self, started: Started) -> Entry {
        let entry = started.entry(Outcome::Loaded);
        self.backends.push(started.backend);
        self.note(entry)
    }

    /// Gives the new devices names of their own. Ours have the first claim, and no device loses
    /// a name that it was listed with.
    pub fn settle_names(&mut self) {
        let mut order: Vec<_> = self.backends.iter_mut().collect();
        order.sort_by_key(|backend| (!backend.named, backend.provider.maker() != OWN_MAKER));
        let mut taken = std::collections::HashSet::new();
        for backend in order {
            for device in &mut backend.devices {
                let own = device.info().name.clone();
                let suffixed = format!("{own}-{}", backend.provider.maker());
                let numbered = (2..).map(|number| format!("{suffixed}-{number}"));
                let mut names = [own.clone(), suffixed.clone()].into_iter().chain(numbered);
                if let Some(name) =
                    names.find(|name| taken.insert(name.to_lowercase())).filter(|name| *name != own)
                {
                    device.rename(name);
                }
            }
            backend.named = true;
        }
    }
}

impl Admitted {
    /// Why a second copy of this backend is left out.
    pub fn as_precedent(&self) -> String {
        let (name, maker) = (self.provider.name(), self.provider.maker());
        match &self.source {
            Source::Static => format!("{name} by {maker} is part of the program"),
            source => format!("{name} by {maker} was loaded from {source}"),
        }
    }
}

impl Started {
    pub fn entry(&self, outcome: Outcome) -> Entry {
        let Admitted { provider, source, devices, client, .. } = &self.backend;
        let (name, maker) = (provider.name(), provider.maker());
        let reason = match (&self.unavailable, devices.len()) {
            (Some(why), _) => format!("{name} has no device: {why}"),
            (None, 0) if client.is_some() => format!("{name} by {maker}, for servers' devices"),
            (None, 0) => format!("{name} by {maker} has no device, and gives no reason"),
            (None, 1) => format!("{name} by {maker}, 1 device"),
            (None, count) => format!("{name} by {maker}, {count} devices"),
        };
        let entry = Entry::new(source.clone(), outcome, reason);
        let problem = devices.is_empty() && client.is_none();
        Entry { backend: Some(name.into()), problem, ..entry }
    }
}
