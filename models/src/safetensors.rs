//! Reads the header of a safetensors file, and the index of several.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use ::safetensors::Dtype;
use ::safetensors::tensor::{Metadata, TensorInfo};
use ggbay_core::{DType, Layout, Region};

use crate::header::{Header, MAX_ENTRIES, holds, within_limit};
use crate::{Fault, Setting};

/// The format's own limit, in bytes. It serves for an index too.
const MAX_HEADER: u64 = 100_000_000;

/// The length of the header, if the file has this format: JSON follows that number.
pub(crate) fn header_len(file: &[u8]) -> Option<u64> {
    let (len, rest) = file.split_first_chunk()?;
    Some(u64::from_le_bytes(*len)).filter(|&len| len >> 32 == 0 && rest.starts_with(b"{"))
}

pub(crate) fn parse(file: &[u8], header_len: u64) -> Result<Header, Fault> {
    let len = within_limit(header_len, MAX_HEADER, "bytes of header")?;
    let data = holds(file, 8 + len, || "the header".into())?;
    // The crate's reader of whole files would not tell which tensor a cut one lacks.
    let metadata: Metadata = serde_json::from_slice(&file[8..data]).map_err(malformed)?;
    let mut entries: Vec<_> = metadata.tensors().into_iter().collect();
    within_limit(entries.len() as u64, MAX_ENTRIES, "tensors")?;
    entries
        .sort_by(|(a, first), (b, second)| (first.data_offsets, a).cmp(&(second.data_offsets, b)));
    let place = |(name, info): (String, &TensorInfo)| {
        let (start, end) = info.data_offsets;
        holds(file, data.saturating_add(end) as u64, || format!("tensor {name:?}"))?;
        let layout = dtype(info.dtype).map(|dtype| Layout::new(dtype, &dims(&info.shape)));
        let layout = layout.transpose().map_err(|error| malformed(format!("{name:?}: {error}")))?;
        let region = layout.map(|layout| Region::new(layout, data + start));
        Ok((name, region.ok_or_else(|| format!("the type {}", info.dtype))))
    };
    let settings = metadata.metadata().iter().flatten();
    Ok(Header {
        settings: settings.map(|(key, text)| (key.clone(), Setting::Text(text.clone()))).collect(),
        tensors: entries.into_iter().map(place).collect::<Result<_, Fault>>()?,
    })
}

/// The names of the files that an index lists.
pub(crate) fn listed(index: &[u8]) -> Result<BTreeSet<String>, Fault> {
    within_limit(index.len() as u64, MAX_HEADER, "bytes of index")?;
    let index: serde_json::Value = serde_json::from_slice(index).map_err(malformed)?;
    let map = index["weight_map"].as_object().filter(|map| !map.is_empty());
    let beside = |name: &&str| Path::new(name).file_name() == Some(OsStr::new(name));
    let name = |value: &serde_json::Value| match value.as_str().filter(beside) {
        Some(name) => Ok(name.to_owned()),
        None => Err(malformed(format!("{value} does not name a file beside it"))),
    };
    map.ok_or_else(|| malformed("it lists no tensor in a \"weight_map\""))?
        .values()
        .map(name)
        .collect()
}

fn malformed(reason: impl ToString) -> Fault {
    Fault::Malformed(reason.to_string())
}

fn dtype(dtype: Dtype) -> Option<DType> {
    Some(match dtype {
        Dtype::F32 => DType::F32,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F8_E4M3 => DType::F8_E4M3,
        Dtype::I8 => DType::I8,
        Dtype::I16 => DType::I16,
        Dtype::I32 => DType::I32,
        Dtype::I64 => DType::I64,
        _ => return None,
    })
}

/// The sizes in ggml's order. Those past the fourth join it, as ggml's 3-D convolutions expect.
fn dims(shape: &[usize]) -> [usize; 4] {
    let mut dims = [1usize; 4];
    for (at, &size) in shape.iter().rev().enumerate() {
        dims[at.min(3)] = dims[at.min(3)].saturating_mul(size);
    }
    dims
}
