//! Owned OpenCL objects and the calls on them.
//!
//! `opencl3` answers the queries. Its object wrappers panic when a release fails, as on a lost
//! device, and make an event for every launch, so objects go through `cl3`, the layer below it.
#![allow(unsafe_code)]

mod clblast;
mod error;
mod event;
pub(crate) mod fork;
pub(crate) mod nvml;
mod program;
mod queue;

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use cl3::memory::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use cl3::types::cl_context_properties;

pub(crate) use clblast::{ClBlast, Rows};
pub(crate) use error::{Called, ClError, ClResult};
pub(crate) use event::{Event, Transfer};
pub(crate) use program::{Kernel, KernelArg, Program};
pub(crate) use queue::Queue;

/// A driver's object, released on drop.
#[derive(Debug)]
struct Handle {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), i32>,
}

// SAFETY: OpenCL objects belong to no thread.
unsafe impl Send for Handle {}
// SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, which takes `&mut Kernel` here.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        if fork::is_child() {
            return;
        }
        // SAFETY: this is our one reference, and `release` is the call for its kind of object.
        if let Err(code) = unsafe { (self.release)(self.raw) } {
            log::debug!("releasing an OpenCL object failed with {code}");
        }
    }
}

/// A context for one device.
#[derive(Debug)]
pub(crate) struct Context {
    handle: Handle,
    device: opencl3::device::Device,
}

impl Context {
    pub(crate) fn new(device: opencl3::device::Device) -> ClResult<Self> {
        fork::refuse("clCreateContext")?;
        let platform = device.platform().map_err(|e| e.0).called("clGetDeviceInfo")?;
        let properties = [cl3::context::CL_CONTEXT_PLATFORM, platform as cl_context_properties, 0];
        let raw = cl3::context::create_context(
            &[device.id()],
            properties.as_ptr(),
            None,
            ptr::null_mut(),
        )
        .called("clCreateContext")?;
        Ok(Self { handle: Handle { raw, release: cl3::context::release_context }, device })
    }

    /// Device memory. The driver may put off the allocation until the first use.
    pub(crate) fn alloc(&self, size: usize) -> ClResult<Mem> {
        self.create(CL_MEM_READ_WRITE, size)
    }

    /// Host memory that the device reaches fastest, for [`Queue::map`].
    pub(crate) fn alloc_pinned(&self, size: usize) -> ClResult<Mem> {
        self.create(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size)
    }

    fn create(&self, flags: u64, size: usize) -> ClResult<Mem> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        fork::refuse("clCreateBuffer")?;
        // OpenCL has no empty buffers.
        let size = size.max(1);
        // SAFETY: the context is live, and no host pointer is given.
        let raw =
            unsafe { cl3::memory::create_buffer(self.handle.raw, flags, size, ptr::null_mut()) }
                .called("clCreateBuffer")?;
        let handle = Handle { raw, release: cl3::memory::release_mem_object };
        Ok(Mem { handle, size, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) })
    }
}

/// A buffer. The driver keeps it until the commands that use it have run.
#[derive(Debug)]
pub(crate) struct Mem {
    handle: Handle,
    size: usize,
    id: u64,
}

impl Mem {
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// A non-zero number that no other buffer has had. Drivers reuse their handles.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }
}
