//! Finds and maps the files that make up a model.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use ggbay_core::HostMemory;

use crate::header::{Header, foreign, within_limit};
use crate::{Fault, FileError, Setting, gguf, safetensors};

/// The most files of one model.
const MAX_PARTS: u64 = 4096;

/// One file of a model.
pub(crate) struct Part {
    pub path: Option<PathBuf>,
    pub memory: HostMemory,
    pub header: Header,
}

impl Part {
    pub fn new(path: Option<&Path>, memory: HostMemory) -> Result<Self, FileError> {
        let path = path.map(PathBuf::from);
        let header = with_bytes(&memory, |file| match safetensors::header_len(file) {
            _ if file.starts_with(gguf::MAGIC) => gguf::parse(file),
            Some(len) => safetensors::parse(file, len),
            None => Err(foreign(file)),
        });
        match header {
            Ok(header) => Ok(Self { path, memory, header }),
            Err(fault) => Err(FileError { path, fault }),
        }
    }

    fn open(path: &Path) -> Result<Self, FileError> {
        Self::new(Some(path), map(path).map_err(|fault| fault.at(path))?)
    }

    pub fn blame(&self, fault: Fault) -> FileError {
        FileError { path: self.path.clone(), fault }
    }

    /// A count that `llama-gguf-split` writes into each part.
    fn split(&self, key: &str) -> Option<i128> {
        match self.header.settings.get(&format!("split.{key}")) {
            Some(&Setting::Integer(count)) => Some(count),
            _ => None,
        }
    }
}

/// Every part of the model that this file belongs to, or is the index of.
pub(crate) fn open(path: &Path) -> Result<Vec<Part>, FileError> {
    let names = match path.file_name().and_then(|name| name.to_str()) {
        Some(name) if name.ends_with(".index.json") => {
            let listed = map(path).and_then(|index| with_bytes(&index, safetensors::listed));
            listed.map_err(|fault| fault.at(path))?.into_iter().collect()
        }
        name => match name.and_then(siblings) {
            Some(names) => names,
            None => return Ok(vec![Part::open(path)?]),
        },
    };
    within_limit(names.len() as u64, MAX_PARTS, "parts").map_err(|fault| fault.at(path))?;
    names.iter().map(|name| Part::open(&path.with_file_name(name))).collect()
}

/// The names of all parts, given one like `NAME-00002-of-00003.gguf`.
fn siblings(name: &str) -> Option<Vec<String>> {
    let number = |digits: &str| digits.parse::<usize>().ok().filter(|_| digits.len() == 5);
    let (start, end) = name.rsplit_once("-of-")?;
    let ((stem, own), (count, _)) = (start.rsplit_once('-')?, end.split_once('.')?);
    let all = 1..=number(count)?;
    all.contains(&number(own)?).then(|| all.map(|no| format!("{stem}-{no:05}-of-{end}")).collect())
}

/// Fails unless the parts are all that they themselves say there are, in their order.
pub(crate) fn check_whole(parts: &[Part]) -> Result<(), FileError> {
    let tensors: usize = parts.iter().map(|part| part.header.tensors.len()).sum();
    for (index, part) in parts.iter().enumerate() {
        // A merged file says that it has 0 parts.
        let Some(count @ 2..) = part.split("count") else { continue };
        let no = part.split("no").unwrap_or(index as i128);
        let fault = if (no, count) != (index as i128, parts.len() as i128) {
            Fault::Unsupported(format!(
                "it is part {0} of {count}, so it must lie beside the others, with a name that \
                 ends in -{0:05}-of-{count:05}.gguf",
                no + 1
            ))
        } else if let Some(said) = part.split("tensors.count").filter(|&n| n != tensors as i128) {
            Fault::Malformed(format!("its model has {said} tensors, and the parts hold {tensors}"))
        } else {
            continue;
        };
        return Err(part.blame(fault));
    }
    Ok(())
}

fn with_bytes<T>(
    memory: &HostMemory,
    parse: impl FnOnce(&[u8]) -> Result<T, Fault>,
) -> Result<T, Fault> {
    parse(&memory.read(0..memory.len()).map_err(io::Error::other)?)
}

#[allow(unsafe_code)]
fn map(path: &Path) -> Result<HostMemory, Fault> {
    // Opening a pipe would wait for a writer.
    match path.metadata()?.file_type() {
        kind if kind.is_dir() => Err(Fault::Foreign(Some("a folder"))),
        kind if !kind.is_file() => Err(Fault::Foreign(Some("a pipe or a device"))),
        // SAFETY: as `ModelFile::open` says, we trust that nothing changes the file meanwhile.
        _ => Ok(HostMemory::read_only(unsafe { memmap2::Mmap::map(&File::open(path)?) }?)),
    }
}
