//! Free memory from NVIDIA's management library, since its OpenCL driver does not report it.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

struct Nvml {
    find: unsafe extern "C" fn(pci_address: *const c_char, device: *mut *mut c_void) -> c_int,
    /// Gives the total, free and used bytes.
    memory: unsafe extern "C" fn(device: *mut c_void, bytes: *mut [u64; 3]) -> c_int,
}

static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| {
    let name = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };
    // SAFETY: a system library of this name is trusted to be NVML, whose functions have these
    // types. It is never unloaded, so they stay valid.
    unsafe {
        let library = Box::leak(Box::new(Library::new(name).ok()?));
        let start = *library.get::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2").ok()?;
        let find = *library.get("nvmlDeviceGetHandleByPciBusId_v2").ok()?;
        let memory = *library.get("nvmlDeviceGetMemoryInfo").ok()?;
        (start() == 0).then_some(Nvml { find, memory })
    }
});

/// The bytes that no process uses on the GPU at this address, if NVML knows it.
pub(crate) fn free_memory(pci_address: &str) -> Option<usize> {
    let (nvml, address) = (NVML.as_ref()?, CString::new(pci_address).ok()?);
    let (mut device, mut bytes) = (ptr::null_mut(), [0; 3]);
    // SAFETY: the library has been started, and each pointer is to a live value of its type.
    let known = unsafe {
        (nvml.find)(address.as_ptr(), &mut device) == 0 && (nvml.memory)(device, &mut bytes) == 0
    };
    known.then(|| usize::try_from(bytes[1]).unwrap_or(usize::MAX))
}
