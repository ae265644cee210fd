//! The search for a tuning, on a device by name.

use std::sync::Arc;

use ggbay_core::Result;

use super::OpenClProvider;
use super::device::ClDevice;
use crate::verify::{Search, Tuned};

/// Tunes one device.
pub struct Tuner {
    device: Arc<ClDevice>,
    search: Search,
}

impl Tuner {
    /// The tuner of the device with this name, for `only` some knobs or else for all.
    pub fn new(provider: &OpenClProvider, name: &str, only: &[String]) -> Result<Self> {
        Ok(Self { search: Search::new(only)?, device: provider.named(name)? })
    }

    /// How many times [`Tuner::search`] reports.
    pub fn steps(&self) -> usize {
        self.search.steps()
    }

    /// Searches, and stores the winners for later starts. `report` gets each knob before it is tried.
    pub fn search(&self, report: impl FnMut(&str)) -> Result<Tuned> {
        self.search.run(&*self.device, &*self.device.shared()?, report)
    }
}
