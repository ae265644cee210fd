use std::ffi::CString;
use std::ptr;

use cl3::error_codes::{CL_INVALID_BUILD_OPTIONS, CL_INVALID_KERNEL_NAME};
use cl3::info_type::InfoType;
use cl3::program::{CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG};

use super::{Called, ClResult, Context, Handle, Mem, fork};

/// A built program.
#[derive(Debug)]
pub(crate) struct Program(Handle);

impl Program {
    pub(crate) fn from_source(context: &Context, source: &str, options: &str) -> ClResult<Self> {
        let raw = cl3::program::create_program_with_source(context.handle.raw, &[source])
            .called("clCreateProgramWithSource")?;
        Self(Handle { raw, release: cl3::program::release_program }).build(context, options)
    }

    /// `binary` must be what [`Program::binary`] gave on this device and driver.
    pub(crate) fn from_binary(context: &Context, binary: &[u8], options: &str) -> ClResult<Self> {
        let devices = [context.device.id()];
        // SAFETY: the context is live and holds this device.
        let raw = unsafe {
            cl3::program::create_program_with_binary(context.handle.raw, &devices, &[binary])
        }
        .called("clCreateProgramWithBinary")?;
        Self(Handle { raw, release: cl3::program::release_program }).build(context, options)
    }

    fn build(self, context: &Context, options: &str) -> ClResult<Self> {
        fork::refuse("clBuildProgram")?;
        let device = context.device.id();
        let options =
            CString::new(options).map_err(|_| CL_INVALID_BUILD_OPTIONS).called("clBuildProgram")?;
        let built =
            cl3::program::build_program(self.0.raw, &[device], &options, None, ptr::null_mut());
        built.called("clBuildProgram").map_err(
            |error| match cl3::program::get_program_build_info(
                self.0.raw,
                device,
                CL_PROGRAM_BUILD_LOG,
            ) {
                Ok(log) => error.about(String::from(log).trim()),
                Err(_) => error,
            },
        )?;
        Ok(self)
    }

    /// The driver's compiled form, if it gives one.
    pub(crate) fn binary(&self) -> Option<Vec<u8>> {
        match cl3::program::get_program_info(self.0.raw, CL_PROGRAM_BINARIES) {
            Ok(InfoType::VecVecUchar(binaries)) => binaries.into_iter().find(|b| !b.is_empty()),
            _ => None,
        }
    }

    pub(crate) fn kernel(&self, name: &str) -> ClResult<Kernel> {
        let raw = CString::new(name)
            .map_err(|_| CL_INVALID_KERNEL_NAME)
            .and_then(|name| cl3::kernel::create_kernel(self.0.raw, &name))
            .called("clCreateKernel")
            .map_err(|error| error.about(name))?;
        Ok(Kernel(Handle { raw, release: cl3::kernel::release_kernel }))
    }
}

/// A kernel with its arguments. It does not keep their buffers alive.
#[derive(Debug)]
pub(crate) struct Kernel(pub(super) Handle);

#[derive(Debug, Clone, Copy)]
pub(crate) enum KernelArg<'a> {
    Buffer(&'a Mem),
    NoBuffer,
    Local(usize),
    Value(&'a [u8]),
}

impl Kernel {
    pub(crate) fn most_threads(&self, context: &Context) -> ClResult<usize> {
        let (device, which) = (context.device.id(), cl3::kernel::CL_KERNEL_WORK_GROUP_SIZE);
        cl3::kernel::get_kernel_work_group_info(self.0.raw, device, which)
            .map(usize::from)
            .called("clGetKernelWorkGroupInfo")
    }

    pub(crate) fn set(&mut self, index: usize, arg: KernelArg<'_>) -> ClResult<()> {
        let (size, value) = match arg {
            KernelArg::Buffer(mem) => {
                (size_of_val(&mem.handle.raw), ptr::from_ref(&mem.handle.raw).cast())
            }
            KernelArg::NoBuffer => (size_of::<cl3::types::cl_mem>(), ptr::null()),
            KernelArg::Local(bytes) => (bytes, ptr::null()),
            KernelArg::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
        };
        // SAFETY: `value` is null or points to `size` bytes, which the driver copies.
        unsafe { cl3::kernel::set_kernel_arg(self.0.raw, index as u32, size, value) }
            .called("clSetKernelArg")
            .map_err(|error| error.about(format!("argument {index}")))
    }
}
