//! The OpenCL C sources of the ggbay OpenCL backend. They are no interface of their own: names
//! and contents change with that backend.
//!
//! `ggbay-compiler` makes programs of them. `cl/lib/base.cl` says what it adds to the language.
#![doc(hidden)]

use std::fmt;
use std::hash::{Hash, Hasher};

/// One embedded file.
#[derive(Clone, Copy)]
pub struct Source {
    /// Its path under `cl/`, without the extension.
    pub name: &'static str,
    /// Its text.
    pub text: &'static str,
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

macro_rules! sources {
    ($($constant:ident = $name:literal,)*) => {
        $(
            #[doc = concat!("`cl/", $name, ".cl`")]
            pub const $constant: Source = Source {
                name: $name,
                text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl/", $name, ".cl")),
            };
        )*

        /// Every file.
        pub const ALL: &[Source] = &[$($constant),*];
    };
}

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The file with this name.
pub fn find(name: &str) -> Option<Source> {
    ALL.iter().copied().find(|source| source.name == name)
}
