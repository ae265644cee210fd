//! A test driver that stands between a program and a real OpenCL driver.
//!
//! It is a layer of the ICD loader, switched on by `OPENCL_LAYERS`, so it also sees the calls of
//! libraries such as CLBlast. It takes its orders from variables that start `GGBAY_TEST_CL_`:
//!
//! | variable | effect |
//! |---|---|
//! | `TRACE=file` | appends a line for each call: name, status, object, change in references, bytes, waited |
//! | `FAIL=n` | the nth call that can fail does, as out of memory or a failed build |
//! | `LOSE=n` | the device is lost at that call: it and all later ones fail |
//! | `CAPACITY=bytes` | buffers past this total are created, and fail at their first use |
//! | `FIND=text`, `REPLACE=text` | edits each program's source, as a faulty compiler would |
//! | `PLATFORMS=,cpu,gpu+gpu` | deals the driver's devices out to made-up platforms, as these kinds |
//! | `PROFILE=text`, `EXTENSIONS=text` | what devices give for these |
//! | `SHARED_MEMORY=0` or `1` | whether devices say that they share the host's memory |
//! | `KERNEL_LIMIT=n` | kernels say that they take work-groups of n at most, and refuse larger ones |
//! | `FULL_DISK=folder` | writes to files in it fail, if this library is also in `LD_PRELOAD` |
#![allow(unsafe_code, reason = "the whole crate is a C boundary")]

mod calls;
#[cfg(target_os = "linux")]
mod disk;
mod info;
mod platforms;
mod quirks;
mod state;

use std::ffi::c_void;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100};
use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS};

struct Tables {
    driver: cl_icd_dispatch,
    layer: cl_icd_dispatch,
}

// SAFETY: the tables hold only function addresses, and never change once set.
unsafe impl Send for Tables {}
// SAFETY: as above.
unsafe impl Sync for Tables {}

static TABLES: OnceLock<Tables> = OnceLock::new();

/// The functions below this layer.
fn driver() -> &'static cl_icd_dispatch {
    &TABLES.get().expect("the loader initializes a layer before it calls it").driver
}

fn setting(name: &str) -> Option<String> {
    std::env::var(format!("GGBAY_TEST_CL_{name}")).ok()
}

/// Tells the loader which layer interface this is.
///
/// # Safety
/// The pointers follow the rules of OpenCL's info queries.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: u32,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    if name != CL_LAYER_API_VERSION {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    unsafe { info::answer(&CL_LAYER_API_VERSION_100.to_ne_bytes(), size, value, size_out) }
}

/// Takes the table of the functions below, and gives back this layer's.
///
/// # Safety
/// `below` has `entries` entries, and the two results can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    entries: u32,
    below: *const cl_icd_dispatch,
    entries_out: *mut u32,
    table_out: *mut *const cl_icd_dispatch,
) -> i32 {
    let entries = (entries as usize).min(size_of::<cl_icd_dispatch>() / size_of::<usize>());
    let tables = TABLES.get_or_init(|| {
        // SAFETY: each entry is an optional address, so zero is valid, and both tables have at
        // least `entries` of them.
        let driver = unsafe {
            let mut driver: cl_icd_dispatch = std::mem::zeroed();
            below.cast::<usize>().copy_to((&raw mut driver).cast(), entries);
            driver
        };
        let mut layer = driver;
        calls::install(&mut layer);
        Tables { driver, layer }
    });
    // SAFETY: the caller's promise.
    unsafe { (*entries_out, *table_out) = (entries as u32, &tables.layer) };
    CL_SUCCESS
}
