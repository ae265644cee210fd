//! One layout of ggml's backend structures, as it follows from [the table](super::table).

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::LazyLock;

use super::table::{NATIVE, TABLE};

/// The words that hold any of the structures, in any layout.
pub(crate) const ROOM: usize = 32;
const STRUCTURES: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub profiles: &'static [Profile],
    /// By [`Structure::INDEX`].
    pub structures: [&'static [Row]; STRUCTURES],
    /// The last release that the rows were compared with.
    pub newest_ggml: &'static str,
}

/// A layout. Here and in rows, ggml's functions are named without their `ggml_backend_`.
#[derive(Clone, Copy)]
pub(crate) struct Profile {
    /// Later layouts have later letters.
    pub id: char,
    /// The first release that has it.
    pub ggml: &'static str,
    pub api_version: c_int,
    pub revealed_by: &'static str,
}

/// One word of a structure.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub name: &'static str,
    since: char,
    until: char,
    pub witness: Option<Witness>,
}

/// A public function of ggml's that shows where a word lies.
#[derive(Clone, Copy)]
pub(crate) enum Witness {
    Reads(&'static str),
    Calls(&'static str, &'static [Arg]),
}

/// What the probe passes to a witness.
#[derive(Clone, Copy)]
pub(crate) enum Arg {
    /// Any of the structures.
    Own,
    Tensor,
    Event,
    Graph,
    Text,
    Zero,
    One,
    /// Arrays of one element.
    Tensors,
    Zeros,
    Ones,
}

pub(crate) const fn row(name: &'static str) -> Row {
    Row { name, since: char::MIN, until: char::MAX, witness: None }
}

impl Row {
    /// The profile that brought it.
    pub const fn since(self, since: char) -> Self {
        Self { since, ..self }
    }

    /// The profile that removed it.
    #[cfg_attr(not(test), expect(dead_code, reason = "no release has removed a slot yet"))]
    pub const fn until(self, until: char) -> Self {
        Self { until, ..self }
    }

    pub const fn read_by(self, function: &'static str) -> Self {
        Self { witness: Some(Witness::Reads(function)), ..self }
    }

    pub const fn called_by(self, function: &'static str, args: &'static [Arg]) -> Self {
        Self { witness: Some(Witness::Calls(function, args)), ..self }
    }
}

impl Table {
    /// The newest layout that fits.
    pub fn newest(&self, fits: impl Fn(&Profile) -> bool) -> Option<Abi> {
        let profile = *self.profiles.iter().rfind(|profile| fits(profile))?;
        let present = |row: &&Row| (row.since..row.until).contains(&profile.id);
        let words = self.structures.map(|rows| rows.iter().filter(present).collect::<Vec<_>>());
        assert!(words.iter().all(|words| words.len() <= ROOM));
        Some(Abi { profile, words })
    }

    /// The releases that it describes, for messages.
    pub fn range(&self) -> String {
        format!("ggml {} (September 2025) to {}", self.profiles[0].ggml, self.newest_ggml)
    }
}

/// One of the table's structures. A value is room for any layout of it, so another side's is
/// reached only by pointer.
///
/// # Safety
/// It is [`ROOM`] words, of any value.
pub(crate) unsafe trait Structure: Default {
    const INDEX: usize;
}

/// The word of an `S` that ggml calls by this name, and that holds a `T`.
pub(crate) struct Slot<S, T> {
    pub name: &'static str,
    types: PhantomData<fn(S) -> T>,
}

impl<S, T> Slot<S, T> {
    pub(super) const fn new(name: &'static str) -> Self {
        assert!(size_of::<T>() <= size_of::<usize>());
        Self { name, types: PhantomData }
    }
}

/// Where one side of the interface keeps each slot.
pub(crate) struct Abi {
    pub profile: Profile,
    words: [Vec<&'static Row>; STRUCTURES],
}

impl Abi {
    /// The layout between ggbay's registry and its plugins.
    pub fn native() -> &'static Self {
        static ABI: LazyLock<Abi> =
            LazyLock::new(|| TABLE.newest(|profile| profile.id == NATIVE).expect("it is listed"));
        &ABI
    }

    /// Each row of each structure, with its word.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &'static Row)> {
        self.words.iter().flat_map(|rows| rows.iter().copied().enumerate())
    }

    pub fn word<S: Structure, T>(&self, slot: Slot<S, T>) -> Option<usize> {
        self.words[S::INDEX].iter().position(|row| row.name == slot.name)
    }

    /// A slot's value. One that this layout lacks reads as empty.
    ///
    /// # Safety
    /// The structure is live, and has this layout.
    pub unsafe fn get<S: Structure, T: Default>(&self, raw: *const S, slot: Slot<S, T>) -> T {
        // SAFETY: the caller's promise, and the slot's type is ggml's.
        let read = |word| unsafe { raw.cast::<usize>().add(word).cast::<T>().read() };
        self.word(slot).map(read).unwrap_or_default()
    }

    /// Starts a structure whose slots are all empty.
    pub fn make<S: Structure>(&self) -> Making<'_, S> {
        Making(self, S::default())
    }
}

pub(crate) struct Making<'a, S>(&'a Abi, S);

impl<S: Structure> Making<'_, S> {
    /// Fills a slot, if the layout has it.
    pub fn with<T>(mut self, slot: Slot<S, T>, value: T) -> Self {
        if let Some(word) = self.0.word(slot) {
            // SAFETY: the word is within the room, and the value fits in it.
            unsafe { (&raw mut self.1).cast::<usize>().add(word).cast::<T>().write(value) };
        }
        self
    }

    pub fn done(self) -> S {
        self.1
    }

    /// # Safety
    /// `raw` has room for the structure in this layout.
    pub unsafe fn write_to(self, raw: *mut S) {
        let words = self.0.words[S::INDEX].len();
        // SAFETY: the caller's promise.
        unsafe { raw.cast::<usize>().copy_from((&raw const self.1).cast(), words) };
    }
}
