use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ggbay_core::{DType, Device, Error, HostBufferType, Layout, Region, Result};
use ggbay_runtime::__private::{check_writable, convert};
use ggbay_runtime::{DeviceTensor, TensorSet};

use crate::ModelFile;
use crate::file::Stored;

/// Lays a file's tensors out on devices, and then puts them there, as weights.
///
/// A device that computes in host memory uses the file's bytes as they lie. Other tensors have no
/// memory until [`Loader::load`], so graphs can be built on them and measured first.
///
/// ```
/// # use ggbay_core::{DType, Provider};
/// # use ggbay_testkit::{Family, Model};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = Model::new(Family::Llama, &[DType::F16]).write(folder.path());
/// # let device = ggbay_cpu::CpuProvider::new().devices()?.remove(0);
/// let file = ggbay_models::ModelFile::open(path)?;
/// let mut loader = file.loader();
/// let gain = loader.add("output_norm.weight", &device)?;
/// let table = loader.add_as("token_embd.weight", &device, DType::Q8_0)?;
/// loader.load_with(|done, total| eprintln!("{done} of {total} bytes"))?;
/// assert_eq!(table.read::<f32>()?.len(), gain.layout().len() * table.layout().rows());
/// # Ok::<(), ggbay_core::Error>(())
/// ```
#[must_use = "tensors have no data until `load` is called"]
pub struct Loader<'a> {
    file: &'a ModelFile,
    sets: Vec<(Arc<dyn Device>, TensorSet)>,
    /// By the device's place in `sets`, the name and the type.
    added: HashMap<(usize, String, DType), DeviceTensor>,
    uploads: Vec<(DeviceTensor, &'a Stored)>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(file: &'a ModelFile) -> Self {
        Self { file, sets: Vec::new(), added: HashMap::new(), uploads: Vec::new() }
    }

    /// The tensor of this name on this device, in the file's type. Asking twice takes no more
    /// memory.
    pub fn add(&mut self, name: &str, device: &Arc<dyn Device>) -> Result<DeviceTensor> {
        self.add_as(name, device, self.file.layout(name)?.dtype())
    }

    /// As [`Loader::add`], converted to a type. A row must be whole blocks of it.
    pub fn add_as(
        &mut self,
        name: &str,
        device: &Arc<dyn Device>,
        dtype: DType,
    ) -> Result<DeviceTensor> {
        let (stored, home) = (self.file.stored(name)?, self.home(device));
        let Region { layout, offset, .. } = stored.region;
        let key = (home, name.to_owned(), dtype);
        if let Some(known) = self.added.get(&key) {
            return Ok(known.clone());
        }
        if dtype != layout.dtype() {
            let refusal =
                |why| Error::Invalid(format!("{name:?} is {layout}, and cannot be {dtype}: {why}"));
            Layout::new(dtype, &layout.shape()).and(check_writable(dtype)).map_err(refusal)?;
        }
        let aligned = (stored.memory.as_ptr().addr() | offset).is_multiple_of(dtype.alignment());
        let shares = device.buffer_type().is_host() && device.supports_buffer_type(&HostBufferType);
        let tensor = if shares && aligned && dtype == layout.dtype() {
            DeviceTensor::weight_in(name, stored.buffer.clone(), stored.region)?
        } else {
            let tensor = self.sets[home].1.add(name, dtype, &layout.shape())?;
            self.uploads.push((tensor.clone(), stored));
            tensor
        };
        self.added.insert(key, tensor.clone());
        Ok(tensor)
    }

    /// The bytes that [`Loader::load`] will allocate on a device.
    pub fn size(&self, device: &Arc<dyn Device>) -> usize {
        self.find(device).map_or(0, |home| self.sets[home].1.size())
    }

    /// Allocates the tensors and fills them.
    pub fn load(self) -> Result<()> {
        self.load_with(|_, _| {})
    }

    /// As [`Loader::load`]. At the start and after each tensor, `progress` gets the bytes of the
    /// file that have been copied, and those to copy in all.
    pub fn load_with(self, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let size = |stored: &Stored| stored.region.layout.extent() as u64;
        let (mut done, total) = (0, self.uploads.iter().map(|(_, stored)| size(stored)).sum());
        progress(done, total);
        self.sets.into_iter().try_for_each(|(_, set)| set.allocate())?;
        for (tensor, stored) in self.uploads {
            let Region { layout, offset, .. } = stored.region;
            let bytes = stored.memory.read(offset..offset + layout.extent())?;
            // Some of ggml's backends take a weight only in one piece.
            tensor.write(&convert(
                tensor.name(),
                &bytes,
                layout.dtype(),
                tensor.layout().dtype(),
            )?)?;
            done += size(stored);
            progress(done, total);
        }
        Ok(())
    }

    fn find(&self, device: &Arc<dyn Device>) -> Option<usize> {
        self.sets.iter().position(|(known, _)| Arc::ptr_eq(known, device))
    }

    fn home(&mut self, device: &Arc<dyn Device>) -> usize {
        self.find(device).unwrap_or_else(|| {
            self.sets.push((device.clone(), TensorSet::weights(device.buffer_type())));
            self.sets.len() - 1
        })
    }
}

impl fmt::Debug for Loader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Loader({} tensors on {} devices)", self.added.len(), self.sets.len())
    }
}
