//! What a vendor's module declares.

use std::fmt;
use std::hash::{Hash, Hasher};

use ggbay_kernels::Source;

use super::{Capabilities, Facts, Tuning};

/// A driver's answers about one device.
pub trait Inquiry {
    /// Whether it lists this extension.
    fn has(&self, extension: &str) -> bool;

    /// The attribute with this number, if it knows it.
    fn ask(&self, attribute: u32) -> Option<Vec<u8>>;

    /// An attribute of one word.
    fn number(&self, attribute: u32) -> Option<u32> {
        bytemuck::try_pod_read_unaligned(&self.ask(attribute)?).ok()
    }
}

/// Where to learn the memory that all processes leave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FreeMemory {
    /// The attribute with this number starts with a count of KiB.
    Attribute(u32),
    /// NVIDIA's management library, by the PCI address.
    Nvml,
}

/// A second build, of the binary that the first one gave.
#[derive(Debug, Clone, Copy)]
pub struct Retarget {
    /// The text by which a source asks for it.
    pub mark: &'static str,
    /// The binary to build, unless the first is not of the expected kind.
    pub rewrite: fn(&[u8]) -> Option<String>,
}

/// Tells whether the probe kernel builds with these capabilities, and computes correctly.
pub type Works<'a> = &'a mut dyn FnMut(Capabilities) -> bool;

pub struct Vendor {
    pub name: &'static str,
    /// Adds what the vendor's own attributes say.
    pub describe: fn(&dyn Inquiry, &mut Facts),
    /// The best of its capabilities that work, if any do. Extensions only say what is worth a try.
    pub probe: fn(&dyn Inquiry, &Facts, Works<'_>) -> Option<Capabilities>,
    /// Its versions of the functions of `vendor/portable.cl`.
    pub intrinsics: Option<Source>,
    /// Changes the defaults, where its capabilities are in use.
    pub tune: fn(&mut Tuning, &Facts, &Capabilities),
    /// For a kernel's name and threads, a build option that lets it have more registers. The
    /// kernel then declares no size of work-group, which would override the option.
    pub registers: fn(&str, usize) -> Option<&'static str>,
    pub retarget: Option<Retarget>,
}

impl Vendor {
    /// A vendor that adds nothing.
    pub(crate) const fn named(name: &'static str) -> Self {
        Self {
            name,
            describe: |_, _| {},
            probe: |_, _, _| None,
            intrinsics: None,
            tune: |_, _, _| {},
            registers: |_, _| None,
            retarget: None,
        }
    }
}

impl fmt::Debug for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Vendor {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Vendor {}

impl Hash for Vendor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
