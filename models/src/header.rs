//! What one file says about itself, in either format.

use std::collections::BTreeMap;

use ggbay_core::Region;

use crate::{Fault, Setting};

/// The most tensors in a file, and separately the most settings. Far above any real model's.
pub(crate) const MAX_ENTRIES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Header {
    pub settings: BTreeMap<String, Setting>,
    /// Where each lies, counted from the file's start. One that we cannot use has its type's name
    /// instead, and does not keep the others from loading.
    pub tensors: Vec<(String, Result<Region, String>)>,
}

/// Fails unless the file is long enough for something that ends at `needed`.
pub(crate) fn holds(file: &[u8], needed: u64, what: impl Fn() -> String) -> Result<usize, Fault> {
    match file.len() as u64 {
        len if needed > len => Err(Fault::Truncated { what: what(), needed, len }),
        _ => Ok(needed as usize),
    }
}

pub(crate) fn within_limit(count: u64, max: u64, what: &str) -> Result<u64, Fault> {
    let past = || Fault::Unsupported(format!("{count} {what}, and the limit is {max}"));
    (count <= max).then_some(count).ok_or_else(past)
}

/// What people are left with when they meant to get a model, by its first bytes.
pub(crate) fn foreign(file: &[u8]) -> Fault {
    const KNOWN: [(&[u8], &str); 5] = [
        (b"version https://git-lfs", "a Git LFS pointer: run `git lfs pull`"),
        (b"<", "a web page: download the raw file"),
        (b"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint"),
        (b"lmgg", "ggml's format from before GGUF"),
        (b"tjgg", "ggml's format from before GGUF"),
    ];
    let known = KNOWN.iter().find(|(start, _)| file.starts_with(start));
    Fault::Foreign(known.map(|&(_, what)| what).or(file.is_empty().then_some("empty")))
}
