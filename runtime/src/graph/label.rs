//! The name that a value carries, for the errors of views, which see no builder.

use std::fmt;
use std::hash::{Hash, Hasher};

/// As much as ggml keeps of a name.
const ROOM: usize = 63;

/// The start of a name. It plays no part in telling values apart.
#[derive(Clone, Copy)]
pub(super) struct Label {
    len: u8,
    bytes: [u8; ROOM],
}

impl Label {
    pub fn new(name: &str) -> Self {
        let len = (0..=ROOM).rfind(|&len| name.is_char_boundary(len)).unwrap_or(0);
        let mut bytes = [0; ROOM];
        bytes[..len].copy_from_slice(&name.as_bytes()[..len]);
        Self { len: len as u8, bytes }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes[..self.len.into()]).unwrap_or_default()
    }
}

impl PartialEq for Label {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Label {}

impl Hash for Label {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}
