//! Makes a device say and do what some drivers of small GPUs do.
//!
//! Each function has the contract of the OpenCL call that it stands in for.

use std::ffi::c_void;

use opencl_sys::*;

use crate::info::answer;
use crate::{driver, setting};

/// The answer that was ordered in place of one of a device's.
pub(crate) fn device_answer(name: u32) -> Option<Vec<u8>> {
    let text = match name {
        CL_DEVICE_HOST_UNIFIED_MEMORY => {
            return Some(u32::from(setting("SHARED_MEMORY")? == "1").to_ne_bytes().into());
        }
        CL_DEVICE_PROFILE => setting("PROFILE"),
        CL_DEVICE_EXTENSIONS => setting("EXTENSIONS"),
        _ => None,
    };
    Some(format!("{}\0", text?).into())
}

/// The limit on each of a device's kernels, if one was ordered.
fn limit() -> Option<usize> {
    setting("KERNEL_LIMIT").map(|limit| limit.parse().expect("a number"))
}

pub(crate) unsafe fn work_group_info(
    kernel: cl_kernel,
    device: cl_device_id,
    name: u32,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        match limit().filter(|_| name == CL_KERNEL_WORK_GROUP_SIZE) {
            Some(limit) => answer(&limit.to_ne_bytes(), size, value, size_out),
            None => {
                let ask = driver().clGetKernelWorkGroupInfo.unwrap();
                ask(kernel, device, name, size, value, size_out)
            }
        }
    }
}

/// Whether a launch is over its kernel's limit.
///
/// # Safety
/// `local` is null or points to a work-group's size.
pub(crate) unsafe fn refuses(local: *const usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { limit().zip(local.as_ref()).is_some_and(|(limit, &threads)| threads > limit) }
}
