//! Reads the header of a GGUF file.

use std::collections::BTreeMap;

use ggbay_core::{DType, Layout, Region};

use crate::header::{Header, MAX_ENTRIES, holds, within_limit};
use crate::{Fault, Setting};

pub(crate) const MAGIC: &[u8] = b"GGUF";

/// The most items in all arrays together. The largest vocabularies have a fifth of that.
const MAX_ITEMS: u64 = 1 << 23;

const F32: u32 = 6;
const BOOL: u32 = 7;
const STRING: u32 = 8;
const ARRAY: u32 = 9;
const F64: u32 = 12;

type Result<T> = std::result::Result<T, Fault>;

pub(crate) fn parse(file: &[u8]) -> Result<Header> {
    let mut reader = Reader { file, at: MAGIC.len(), items: 0 };
    match reader.u32()? {
        2 | 3 => {}
        version if (2..=3).contains(&version.swap_bytes()) => {
            return Err(Fault::Unsupported("its byte order is big-endian".into()));
        }
        version => {
            return Err(Fault::Unsupported(format!("it is GGUF version {version}, not 2 or 3")));
        }
    }
    let tensor_count = within_limit(reader.unsigned(8)?, MAX_ENTRIES, "tensors")?;
    let setting_count = within_limit(reader.unsigned(8)?, MAX_ENTRIES, "settings")?;

    let mut settings = BTreeMap::new();
    for _ in 0..setting_count {
        let (key, kind) = (reader.name()?, reader.u32()?);
        if settings.insert(key.to_owned(), reader.setting(kind)?).is_some() {
            return Err(Fault::Malformed(format!("{key:?} is set twice")));
        }
    }
    let entries = (0..tensor_count).map(|_| reader.tensor()).collect::<Result<Vec<_>>>()?;

    let alignment = match settings.get("general.alignment") {
        None => 32,
        Some(&Setting::Integer(n @ 1..=0x4000_0000)) if n.count_ones() == 1 => n as u64,
        Some(other) => return Err(Fault::Malformed(format!("its alignment is {other}"))),
    };
    let data = (reader.at as u64).next_multiple_of(alignment);
    let place = |Entry { name, layout, offset }| {
        let start = data.saturating_add(offset);
        let end = start.saturating_add(layout.map_or(0, |layout| layout.extent() as u64));
        holds(file, end, || format!("tensor {name:?}"))?;
        let region = layout.map(|layout| Region::new(layout, start as usize));
        Ok((name.to_owned(), region.map_err(|id| format!("ggml's type {id}"))))
    };
    Ok(Header { settings, tensors: entries.into_iter().map(place).collect::<Result<_>>()? })
}

struct Entry<'a> {
    name: &'a str,
    /// Or the number of a type that we do not know.
    layout: std::result::Result<Layout, u32>,
    /// From the start of the data.
    offset: u64,
}

struct Reader<'a> {
    file: &'a [u8],
    at: usize,
    /// Of all arrays so far.
    items: u64,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let end = holds(self.file, count.saturating_add(self.at as u64), || "the header".into())?;
        Ok(&self.file[std::mem::replace(&mut self.at, end)..end])
    }

    fn unsigned(&mut self, size: u64) -> Result<u64> {
        Ok(self.take(size)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(self.unsigned(4)? as u32)
    }

    fn string(&mut self) -> Result<&'a [u8]> {
        let len = self.unsigned(8)?;
        self.take(len)
    }

    fn name(&mut self) -> Result<&'a str> {
        let at = self.at;
        str::from_utf8(self.string()?)
            .map_err(|_| Fault::Malformed(format!("the name at byte {at} is not UTF-8")))
    }

    fn setting(&mut self, kind: u32) -> Result<Setting> {
        if kind != ARRAY {
            return self.scalar(kind);
        }
        let (kind, count) = (self.u32()?, self.unsigned(8)?);
        self.items = within_limit(self.items.saturating_add(count), MAX_ITEMS, "items in arrays")?;
        (0..count).map(|_| self.scalar(kind)).collect::<Result<_>>().map(Setting::Array)
    }

    fn scalar(&mut self, kind: u32) -> Result<Setting> {
        let (size, signed) = match kind {
            F32 => return Ok(Setting::Real(f32::from_bits(self.u32()?).into())),
            F64 => return Ok(Setting::Real(f64::from_bits(self.unsigned(8)?))),
            BOOL => return Ok(Setting::Bool(self.unsigned(1)? != 0)),
            STRING => return Ok(Setting::Text(String::from_utf8_lossy(self.string()?).into())),
            ARRAY => return Err(Fault::Unsupported("it has an array of arrays".into())),
            0..=5 => (1 << (kind / 2), kind % 2 == 1),
            10 | 11 => (8, kind == 11),
            _ => return Err(Fault::Malformed(format!("a setting has the type {kind}"))),
        };
        let (bits, unused) = (self.unsigned(size)?, 64 - 8 * size);
        let extended = (bits << unused).cast_signed() >> unused;
        Ok(Setting::Integer(if signed { extended.into() } else { bits.into() }))
    }

    fn tensor(&mut self) -> Result<Entry<'a>> {
        let (name, rank) = (self.name()?, self.u32()?);
        let malformed = |reason: String| Fault::Malformed(format!("tensor {name:?}: {reason}"));
        if rank > 4 {
            return Err(malformed(format!("{rank} dimensions")));
        }
        let dims = (0..rank).map(|_| Ok(self.unsigned(8)?.try_into().unwrap_or(usize::MAX)));
        let (dims, id) = (dims.collect::<Result<Vec<usize>>>()?, self.u32()?);
        let layout = DType::from_id(id).map(|dtype| Layout::new(dtype, &dims)).transpose();
        let layout = layout.map_err(|error| malformed(error.to_string()))?.ok_or(id);
        Ok(Entry { name, layout, offset: self.unsigned(8)? })
    }
}
