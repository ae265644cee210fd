//! Presents the first real platform's devices as other kinds, on made-up platforms.
//!
//! Each function has the contract of the OpenCL call that it stands in for.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::LazyLock;

use opencl_sys::*;

use crate::info::{answer, list};
use crate::{driver, quirks, setting};

struct Fakes {
    real: usize,
    /// A made-up platform's handle is its position here, plus one.
    platforms: Vec<Vec<(usize, cl_device_type)>>,
}

static FAKES: LazyLock<Option<Fakes>> = LazyLock::new(|| {
    let wanted = setting("PLATFORMS")?;
    let (mut real, mut devices, mut count) = (null_mut(), [null_mut(); 8], 0);
    // SAFETY: each result has room for the count that is passed with it.
    unsafe {
        driver().clGetPlatformIDs?(1, &mut real, null_mut());
        driver().clGetDeviceIDs?(real, CL_DEVICE_TYPE_ALL, 8, devices.as_mut_ptr(), &mut count);
    }
    let mut devices = devices.into_iter().take(count as usize);
    let mut deal = |kind| {
        let device = devices.next().expect("the driver has enough devices: see POCL_DEVICES");
        (device as usize, if kind == "gpu" { CL_DEVICE_TYPE_GPU } else { CL_DEVICE_TYPE_CPU })
    };
    let platforms =
        wanted.split(',').map(|kinds| kinds.split_terminator('+').map(&mut deal).collect());
    Some(Fakes { real: real as usize, platforms: platforms.collect() })
});

pub(crate) unsafe fn platform_ids(room: u32, into: *mut cl_platform_id, count: *mut u32) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let Some(fakes) = &*FAKES else {
            return driver().clGetPlatformIDs.unwrap()(room, into, count);
        };
        let handles: Vec<_> = (1..=fakes.platforms.len()).map(without_provenance_mut).collect();
        list(&handles, room as usize, into, count, handles.len() as u32)
    }
}

pub(crate) unsafe fn platform_info(
    platform: cl_platform_id,
    name: u32,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    // SAFETY: the arguments are the caller's, or the real platform.
    unsafe {
        if FAKES.is_some() && name == CL_PLATFORM_NAME {
            let text = format!("Test Platform {}\0", char::from(b'A' + platform as u8 - 1));
            return answer(text.as_bytes(), size, value, size_out);
        }
        let platform = FAKES.as_ref().map_or(platform, |fakes| fakes.real as _);
        driver().clGetPlatformInfo.unwrap()(platform, name, size, value, size_out)
    }
}

pub(crate) unsafe fn device_ids(
    platform: cl_platform_id,
    kinds: cl_device_type,
    room: u32,
    into: *mut cl_device_id,
    count: *mut u32,
) -> i32 {
    // SAFETY: the arguments are the caller's.
    unsafe {
        let Some(fakes) = &*FAKES else {
            return driver().clGetDeviceIDs.unwrap()(platform, kinds, room, into, count);
        };
        let devices = fakes.platforms[platform as usize - 1].iter();
        let devices = devices.filter(|(_, kind)| kind & kinds != 0).map(|&(device, _)| device as _);
        match &devices.collect::<Vec<_>>()[..] {
            [] => CL_DEVICE_NOT_FOUND,
            devices => list(devices, room as usize, into, count, devices.len() as u32),
        }
    }
}

pub(crate) unsafe fn device_info(
    device: cl_device_id,
    name: u32,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> i32 {
    let platforms = FAKES.iter().flat_map(|fakes| fakes.platforms.iter().zip(1usize..));
    let devices =
        platforms.flat_map(|(devices, platform)| devices.iter().map(move |d| (d, platform)));
    let found = devices.enumerate().find(|(_, ((handle, _), _))| *handle == device as usize);
    let made_up = found.and_then(|(index, (&(_, kind), platform))| match name {
        CL_DEVICE_TYPE => Some(kind.to_ne_bytes().to_vec()),
        CL_DEVICE_PLATFORM => Some(platform.to_ne_bytes().to_vec()),
        CL_DEVICE_NAME if kind == CL_DEVICE_TYPE_GPU => Some(format!("Test GPU {index}\0").into()),
        CL_DEVICE_NAME => Some(format!("Test CPU {index}\0").into()),
        _ => None,
    });
    // SAFETY: the arguments are the caller's.
    unsafe {
        match made_up.or_else(|| quirks::device_answer(name)) {
            Some(bytes) => answer(&bytes, size, value, size_out),
            None => driver().clGetDeviceInfo.unwrap()(device, name, size, value, size_out),
        }
    }
}

/// A context's properties, less any that would name a made-up platform to the driver.
pub(crate) fn context_properties(
    given: *const cl_context_properties,
) -> *const cl_context_properties {
    if FAKES.is_some() { std::ptr::null() } else { given }
}
