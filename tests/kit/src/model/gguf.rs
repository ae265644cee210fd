//! Writes the GGUF container, version 3.

use ggbay_core::DType;

const ALIGNMENT: usize = 32;

/// The value of a setting.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "each is named for what it holds")]
pub enum Value {
    Flag(bool),
    Count(u32),
    Real(f32),
    Text(String),
    Integers(Vec<i32>),
    Texts(Vec<String>),
}

/// A file in the making.
#[derive(Default)]
pub struct Gguf {
    settings: Vec<(String, Value)>,
    tensors: Section,
    data: Vec<u8>,
}

impl Gguf {
    /// Adds a setting, in place of any other of this key.
    pub fn set(&mut self, key: &str, value: Value) {
        self.settings.retain(|(known, _)| known != key);
        self.settings.push((key.into(), value));
    }

    fn encode(settings: &mut Section, (key, value): (String, Value)) {
        const U32: u32 = 4;
        const I32: u32 = 5;
        const F32: u32 = 6;
        const BOOL: u32 = 7;
        const STRING: u32 = 8;
        const ARRAY: u32 = 9;
        let entry = settings.entry(&key);
        match value {
            Value::Flag(flag) => entry.word(BOOL).raw(&[flag.into()]),
            Value::Count(count) => entry.word(U32).word(count),
            Value::Real(real) => entry.word(F32).word(real.to_bits()),
            Value::Text(text) => entry.word(STRING).text(&text),
            Value::Integers(items) => {
                let entry = entry.word(ARRAY).word(I32).size(items.len());
                items.iter().fold(entry, |entry, item| entry.word(item.cast_unsigned()))
            }
            Value::Texts(items) => {
                let entry = entry.word(ARRAY).word(STRING).size(items.len());
                items.iter().fold(entry, |entry, item| entry.text(item))
            }
        };
    }

    /// Adds a tensor.
    pub fn add(&mut self, name: &str, dtype: DType, shape: &[usize], data: &[u8]) {
        let entry = self.tensors.entry(name).word(shape.len() as u32);
        let entry = shape.iter().fold(entry, |entry, &size| entry.size(size));
        entry.word(dtype.id()).size(self.data.len());
        self.data.extend(data);
        pad(&mut self.data);
    }

    /// The finished file.
    pub fn into_bytes(self) -> Vec<u8> {
        let mut settings = Section::default();
        self.settings.into_iter().for_each(|setting| Self::encode(&mut settings, setting));
        let mut header = Section { bytes: b"GGUF".into(), entries: 0 };
        header.word(3).size(self.tensors.entries).size(settings.entries);
        let mut file = [header.bytes, settings.bytes, self.tensors.bytes].concat();
        pad(&mut file);
        file.extend(self.data);
        file
    }
}

fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
}

/// A run of little-endian fields.
#[derive(Default)]
pub(super) struct Section {
    pub(super) bytes: Vec<u8>,
    entries: usize,
}

impl Section {
    fn entry(&mut self, name: &str) -> &mut Self {
        self.entries += 1;
        self.text(name)
    }

    pub(super) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    pub(super) fn word(&mut self, word: u32) -> &mut Self {
        self.raw(&word.to_le_bytes())
    }

    fn size(&mut self, size: usize) -> &mut Self {
        self.raw(&(size as u64).to_le_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.size(text.len()).raw(text.as_bytes())
    }
}
