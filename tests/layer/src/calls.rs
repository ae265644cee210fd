//! The OpenCL calls that the layer stands in for. All others go straight to the driver.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::state::{Call, state};
use crate::{driver, platforms, quirks, setting};

type Any = *mut c_void;
type ContextCallback = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, Any)>;
type BuildCallback = Option<unsafe extern "C" fn(cl_program, Any)>;

/// Puts a function in the table. In `body`, `$real` is the driver's and `$label` is its name.
macro_rules! hook {
    ($table:ident.$name:ident($($arg:ident: $type:ty),*) -> $result:ty, |$label:ident, $real:tt| $body:expr) => {{
        unsafe extern "C" fn stand_in($($arg: $type),*) -> $result {
            let ($label, $real) = (stringify!($name), driver().$name.expect("a driver function"));
            // SAFETY: the caller keeps this call's OpenCL contract, and the body uses the
            // arguments only as the driver would.
            unsafe { $body }
        }
        $table.$name = Some(stand_in);
    }};
}

/// A call that returns a status and makes nothing.
macro_rules! plain {
    ($table:ident.$name:ident($($arg:ident: $type:ty),*) $(via $function:path)?) => {
        hook!($table.$name($($arg: $type),*) -> i32, |name, _real| {
            $(let _real = $function;)?
            attempt(name, || _real($($arg),*))
        })
    };
}

/// An info query.
macro_rules! query {
    ($table:ident.$name:ident($($arg:ident),*) $($via:tt)*) => {
        plain!($table.$name($($arg: Any,)* key: u32, size: usize, value: Any, size_out: *mut usize) $($via)*)
    };
}

/// A call that returns a new object.
macro_rules! creates {
    ($table:ident.$name:ident($($arg:ident: $type:ty),*) $(, bytes $bytes:ident)?) => {
        hook!($table.$name($($arg: $type,)* error: *mut i32) -> Any, |name, real| {
            create(Call { name, $(bytes: $bytes,)? ..Call::default() }, error, |error| real($($arg,)* error))
        })
    };
}

/// A command for a queue, with the buffers or kernel that it uses.
macro_rules! enqueues {
    ($table:ident.$name:ident($($arg:ident: $type:ty),*) uses [$($used:ident),*] $(, waits $blocking:ident)? $(; $bytes:ident)?) => {
        hook!($table.$name(queue: Any, $($arg: $type,)* count: u32, after: *const cl_event, event: *mut cl_event) -> i32, |name, real| {
            let call = Call { name, $(waited: $blocking != 0,)? $(bytes: $bytes,)? ..Call::default() };
            enqueue(call, &[$($used as usize),*], event, || real(queue, $($arg,)* count, after, event))
        })
    };
}

/// The pair that counts references to one kind of object. Neither is ever made to fail.
macro_rules! counted {
    ($table:ident: $($retain:ident $release:ident),*) => {$(
        hook!($table.$retain(object: Any) -> i32, |name, real| { count(name, object, 1); real(object) });
        hook!($table.$release(object: Any) -> i32, |name, real| { count(name, object, -1); real(object) });
    )*};
}

pub(crate) fn install(table: &mut cl_icd_dispatch) {
    install_queries(table);
    install_objects(table);
    install_commands(table);
}

fn install_queries(t: &mut cl_icd_dispatch) {
    plain!(t.clGetPlatformIDs(room: u32, into: *mut Any, count: *mut u32) via platforms::platform_ids);
    plain!(t.clGetDeviceIDs(platform: Any, kinds: u64, room: u32, into: *mut Any, count: *mut u32)
        via platforms::device_ids);
    query!(t.clGetPlatformInfo(platform) via platforms::platform_info);
    query!(t.clGetDeviceInfo(device) via platforms::device_info);
    query!(t.clGetProgramInfo(program));
    query!(t.clGetProgramBuildInfo(program, device));
    query!(t.clGetKernelInfo(kernel));
    query!(t.clGetKernelWorkGroupInfo(kernel, device) via quirks::work_group_info);
    query!(t.clGetEventInfo(event));
    query!(t.clGetEventProfilingInfo(event));
}

fn install_objects(t: &mut cl_icd_dispatch) {
    counted!(t: clRetainContext clReleaseContext, clRetainCommandQueue clReleaseCommandQueue,
        clRetainMemObject clReleaseMemObject, clRetainProgram clReleaseProgram,
        clRetainKernel clReleaseKernel, clRetainEvent clReleaseEvent);
    hook!(t.clCreateContext(with: *const isize, count: u32, devices: *const Any,
        notify: ContextCallback, data: Any, error: *mut i32) -> Any, |name, real| {
        let with = platforms::context_properties(with);
        let call = Call { name, ..Call::default() };
        create(call, error, |error| real(with, count, devices, notify, data, error))
    });
    creates!(t.clCreateCommandQueue(context: Any, device: Any, with: u64));
    creates!(t.clCreateCommandQueueWithProperties(context: Any, device: Any, with: *const u64));
    creates!(t.clCreateBuffer(context: Any, flags: u64, size: usize, host: Any), bytes size);
    creates!(t.clCreateSubBuffer(parent: Any, flags: u64, kind: u32, part: *const c_void));
    creates!(t.clCreateUserEvent(context: Any));
    creates!(t.clCreateKernel(program: Any, kernel: *const c_char));
    creates!(t.clCreateProgramWithBinary(context: Any, count: u32, devices: *const Any,
        lengths: *const usize, binaries: *mut *const u8, statuses: *mut i32));
    hook!(t.clCreateProgramWithSource(context: Any, count: u32, parts: *mut *const c_char,
        lengths: *const usize, error: *mut i32) -> Any, |name, real| {
        let source = edited_source(count, parts, lengths);
        let call = Call { name, ..Call::default() };
        create(call, error, |error| real(context, 1, &mut source.as_ptr().cast(), &source.len(), error))
    });
    plain!(t.clBuildProgram(program: Any, count: u32, devices: *const Any, options: *const c_char,
        notify: BuildCallback, data: Any));
    hook!(t.clSetKernelArg(kernel: Any, position: u32, size: usize, value: *const c_void) -> i32,
        |name, real| attempt(name, || {
        let is_address = size == size_of::<usize>() && !value.is_null();
        let address = if is_address { value.cast::<usize>().read_unaligned() } else { 0 };
        state().set_argument(kernel as usize, position, address);
        real(kernel, position, size, value)
    }));
}

fn install_commands(t: &mut cl_icd_dispatch) {
    enqueues!(t.clEnqueueReadBuffer(buffer: Any, blocking: u32, at: usize, size: usize, into: Any)
        uses [buffer], waits blocking);
    enqueues!(t.clEnqueueReadBufferRect(buffer: Any, blocking: u32, at: *const usize,
        host_at: *const usize, size: *const usize, row: usize, slice: usize, host_row: usize,
        host_slice: usize, into: Any) uses [buffer], waits blocking);
    enqueues!(t.clEnqueueWriteBuffer(buffer: Any, blocking: u32, at: usize, size: usize,
        from: *const c_void) uses [buffer], waits blocking);
    enqueues!(t.clEnqueueCopyBuffer(from: Any, to: Any, from_at: usize, to_at: usize, size: usize)
        uses [from, to]; size);
    enqueues!(t.clEnqueueFillBuffer(buffer: Any, pattern: *const c_void, length: usize, at: usize,
        size: usize) uses [buffer]);
    enqueues!(t.clEnqueueUnmapMemObject(buffer: Any, mapped: Any) uses [buffer]);
    hook!(t.clEnqueueNDRangeKernel(queue: Any, kernel: Any, rank: u32, at: *const usize,
        global: *const usize, local: *const usize, count: u32, after: *const Any,
        event: *mut Any) -> i32, |name, real| {
        enqueue(Call { name, ..Call::default() }, &[kernel as usize], event, || {
            if quirks::refuses(local) {
                return CL_INVALID_WORK_GROUP_SIZE;
            }
            real(queue, kernel, rank, at, global, local, count, after, event)
        })
    });
    enqueues!(t.clEnqueueMarkerWithWaitList() uses []);
    enqueues!(t.clEnqueueBarrierWithWaitList() uses []);
    hook!(t.clEnqueueMigrateMemObjects(queue: Any, buffers: u32, list: *const Any, flags: u64,
        count: u32, after: *const Any, event: *mut Any) -> i32, |name, real| {
        let uses = std::slice::from_raw_parts(list.cast(), buffers as usize);
        let call = Call { name, ..Call::default() };
        enqueue(call, uses, event, || real(queue, buffers, list, flags, count, after, event))
    });
    hook!(t.clEnqueueMapBuffer(queue: Any, buffer: Any, blocking: u32, flags: u64, at: usize,
        size: usize, count: u32, after: *const Any, event: *mut Any, error: *mut i32) -> Any,
        |name, real| {
        let (mut mapped, mut status) = (null_mut(), CL_SUCCESS);
        let call = Call { name, waited: blocking != 0, ..Call::default() };
        report(error, enqueue(call, &[buffer as usize], event, || {
            mapped = real(queue, buffer, blocking, flags, at, size, count, after, event, &mut status);
            status
        }));
        mapped
    });
    plain!(t.clFlush(queue: Any));
    hook!(t.clFinish(queue: Any) -> i32, |name, real| wait(name, real(queue)));
    hook!(t.clWaitForEvents(count: u32, events: *const Any) -> i32,
        |name, real| wait(name, real(count, events)));
}

/// The injected error, or else the status of the real call, which runs outside the lock.
fn outcome(name: &str, uses: &[usize], real: impl FnOnce() -> i32) -> i32 {
    let fault = state().fault(name, uses);
    fault.unwrap_or_else(real)
}

fn attempt(name: &'static str, real: impl FnOnce() -> i32) -> i32 {
    let status = outcome(name, &[], real);
    state().record(Call { name, status, ..Call::default() });
    status
}

/// The real wait always happens: a driver that reports a failure has stopped using host memory.
fn wait(name: &'static str, real: i32) -> i32 {
    let status = outcome(name, &[], || real);
    state().record(Call { name, status, waited: true, ..Call::default() });
    status
}

/// Recorded before the real call, after which another thread may be given the same address.
fn count(name: &'static str, object: Any, references: i32) {
    state().record(Call { name, object: object as usize, references, ..Call::default() });
}

/// # Safety
/// `error` is null or can be written.
unsafe fn create(call: Call, error: *mut i32, real: impl FnOnce(*mut i32) -> Any) -> Any {
    let (mut object, mut status) = (null_mut(), CL_SUCCESS);
    let status = outcome(call.name, &[], || {
        object = real(&mut status);
        status
    });
    let references = i32::from(!object.is_null());
    state().record(Call { status, object: object as usize, references, ..call });
    // SAFETY: the caller's promise.
    unsafe { report(error, status) };
    object
}

/// # Safety
/// `event` is null, or `real` writes it when it succeeds.
unsafe fn enqueue(call: Call, uses: &[usize], event: *mut Any, real: impl FnOnce() -> i32) -> i32 {
    let status = outcome(call.name, uses, real);
    let made = status == CL_SUCCESS && !event.is_null();
    // SAFETY: the caller's promise.
    let object = if made { unsafe { *event as usize } } else { 0 };
    state().record(Call { status, object, references: made.into(), ..call });
    status
}

/// # Safety
/// `error` is null or can be written.
unsafe fn report(error: *mut i32, status: i32) {
    // SAFETY: the caller's promise.
    if let Some(error) = unsafe { error.as_mut() } {
        *error = status;
    }
}

/// # Safety
/// The arguments are those of `clCreateProgramWithSource`.
unsafe fn edited_source(count: u32, parts: *const *const c_char, lengths: *const usize) -> String {
    // SAFETY: there are `count` parts, each with a length, or else ended by a zero byte.
    let parts = (0..count as usize).map(|index| unsafe {
        let part = *parts.add(index);
        String::from_utf8_lossy(match if lengths.is_null() { 0 } else { *lengths.add(index) } {
            0 => CStr::from_ptr(part).to_bytes(),
            length => std::slice::from_raw_parts(part.cast(), length),
        })
    });
    let source: String = parts.collect();
    match (setting("FIND"), setting("REPLACE")) {
        (Some(find), Some(replace)) => source.replace(&find, &replace),
        _ => source,
    }
}
