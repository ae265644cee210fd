//! Offers the OpenCL backend to a ggml that is part of this program.

use ggbay_ffi::export::Plugin;
use ggbay_opencl::OpenClProvider;

use crate::Result;

/// Adds the OpenCL devices to the ggml that this program links, as one on `llama-cpp-2` or
/// `whisper-rs` does, and gives their names. It needs no plugin file and no linker flag.
///
/// Call it before any thread uses ggml, whose list of devices has no lock. A second call changes
/// nothing. Warnings go to the `log` crate.
///
/// # Errors
/// If there is no OpenCL device, or no ggml of a layout that ggbay knows. ggml still works then,
/// with its own backends.
///
/// ```
/// match ggbay::register_with_ggml() {
///     Ok(devices) => println!("computing on {}", devices[0]),
///     Err(reason) => println!("computing on the CPU: {reason}"),
/// }
/// # assert!(ggbay::register_with_ggml().unwrap_err().to_string().contains("none is linked in"));
/// ```
pub fn register_with_ggml() -> Result<Vec<String>> {
    static PLUGIN: Plugin = Plugin::new(|| Box::new(OpenClProvider::new()));
    PLUGIN.register_with_linked_ggml()
}
