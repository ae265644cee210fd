use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use ggbay_core::{Buffer, Device, Error, HostBuffer, HostMemory, Layout, Region, Result};
use ggbay_runtime::__private::read_dense;
use ggbay_runtime::{DeviceTensor, Element};

use crate::parts::{self, Part};
use crate::{Fault, FileError, FromSetting, Loader, Setting};

/// A model's settings and tensors, in GGUF or safetensors, in one file or several.
///
/// Sizes are in ggml's order, which is the reverse of safetensors'. Tensors that were loaded from it
/// stay valid after it is dropped.
///
/// ```
/// # use ggbay_core::{DType, Provider};
/// # use ggbay_testkit::{Family, Model};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = Model::new(Family::Llama, &[DType::Q8_0]).write(folder.path());
/// # let device = ggbay_cpu::CpuProvider::new().devices()?.remove(0);
/// let file = ggbay_models::ModelFile::open(path)?;
/// let width: usize = file.require("llama.embedding_length")?;
/// let query = file.load("blk.0.attn_q.weight", &device)?;
/// assert_eq!(query.layout().shape()[0], width);
/// # Ok::<(), ggbay_core::Error>(())
/// ```
pub struct ModelFile {
    settings: BTreeMap<String, Setting>,
    /// In the order of the files.
    tensors: Vec<Listed>,
    by_name: HashMap<String, usize>,
    first: HostMemory,
}

struct Listed {
    name: String,
    /// Or the type that we lack.
    stored: Result<Stored, String>,
}

/// Where a tensor's bytes are.
pub(crate) struct Stored {
    pub memory: HostMemory,
    /// The same memory.
    pub buffer: Arc<dyn Buffer>,
    pub region: Region,
}

impl ModelFile {
    /// Maps a file, whose first bytes tell its format. Any part of a split model stands for all of
    /// them, and so does a safetensors index.
    ///
    /// Nothing may change the files while they are in use: one that shrinks crashes the process.
    /// Where that cannot be trusted, read the file and use [`ModelFile::from_bytes`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::of(parts::open(path.as_ref())?)
    }

    /// A whole model that lies in memory.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, FileError> {
        Self::of(vec![Part::new(None, HostMemory::read_only(bytes))?])
    }

    fn of(parts: Vec<Part>) -> Result<Self, FileError> {
        parts::check_whole(&parts)?;
        let (settings, tensors, by_name) = Default::default();
        let mut file = Self { settings, tensors, by_name, first: parts[0].memory.clone() };
        for Part { path, memory, header } in parts {
            let buffer: Arc<dyn Buffer> = Arc::new(HostBuffer::new(memory.clone()));
            for (name, region) in header.tensors {
                if file.by_name.insert(name.clone(), file.tensors.len()).is_some() {
                    let fault = Fault::Malformed(format!("two tensors are named {name:?}"));
                    return Err(FileError { path, fault });
                }
                let (memory, buffer) = (memory.clone(), buffer.clone());
                let stored = region.map(|region| Stored { memory, buffer, region });
                file.tensors.push(Listed { name, stored });
            }
            for (key, setting) in header.settings {
                file.settings.entry(key).or_insert(setting);
            }
        }
        Ok(file)
    }

    /// Every setting, by key.
    pub fn settings(&self) -> &BTreeMap<String, Setting> {
        &self.settings
    }

    /// A setting, if the file has it. It is an error if it has another type.
    pub fn get<'a, T: FromSetting<'a>>(&'a self, key: &str) -> Result<Option<T>> {
        let convert = |setting| {
            let mismatch = || format!("the setting {key:?} is {setting}, not {}", T::expected());
            T::from_setting(setting).ok_or_else(|| Error::Invalid(mismatch()))
        };
        self.settings.get(key).map(convert).transpose()
    }

    /// A setting that the file must have.
    pub fn require<'a, T: FromSetting<'a>>(&'a self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| Error::Invalid(format!("the model has no setting {key:?}")))
    }

    /// The names of the tensors, in the order of the files.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.iter().map(|listed| listed.name.as_str())
    }

    /// Whether it has a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// A tensor's type and sizes.
    pub fn layout(&self, name: &str) -> Result<Layout> {
        Ok(self.stored(name)?.region.layout)
    }

    /// A tensor's elements, with no device.
    pub fn read<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        let Stored { buffer, region, .. } = self.stored(name)?;
        read_dense(name, &**buffer, region)
    }

    /// Puts one tensor on a device, as a weight.
    pub fn load(&self, name: &str, device: &Arc<dyn Device>) -> Result<DeviceTensor> {
        let mut loader = self.loader();
        let tensor = loader.add(name, device)?;
        loader.load().map(|()| tensor)
    }

    /// Puts every tensor on a device, and gives them by name.
    pub fn load_all(&self, device: &Arc<dyn Device>) -> Result<HashMap<String, DeviceTensor>> {
        let mut loader = self.loader();
        let all = self.names().map(|name| Ok((name.into(), loader.add(name, device)?)));
        let all = all.collect::<Result<_>>()?;
        loader.load().map(|()| all)
    }

    /// Starts to choose a device and a type for each tensor.
    pub fn loader(&self) -> Loader<'_> {
        Loader::new(self)
    }

    /// The bytes of the file, or of its first part, for a tokenizer that reads GGUF itself.
    pub fn memory(&self) -> &HostMemory {
        &self.first
    }

    pub(crate) fn stored(&self, name: &str) -> Result<&Stored> {
        let Some(&index) = self.by_name.get(name) else {
            // Checkpoints of one model often differ by a prefix.
            let near = self.names().find(|own| own.ends_with(name) || name.ends_with(own));
            let hint = near.map_or(String::new(), |near| format!(", but has {near:?}"));
            return Err(Error::Invalid(format!("the model has no tensor {name:?}{hint}")));
        };
        let lacking = |dtype| Error::Unsupported(format!("{dtype}, of the tensor {name:?}"));
        self.tensors[index].stored.as_ref().map_err(lacking)
    }
}

impl fmt::Debug for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ModelFile({} settings, {} tensors)", self.settings.len(), self.tensors.len())
    }
}
