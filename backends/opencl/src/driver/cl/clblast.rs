//! CLBlast's matrix products, from the system's library or from one that is linked in.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use half::f16;

use super::{Called, ClResult, Mem, Queue};

const COLUMN_MAJOR: c_int = 102;
const AS_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

type Object = *mut c_void;

/// Layout, two transposes, m, n, k, alpha, A, B, beta, C, the queue and an event.
#[rustfmt::skip]
type Gemm<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    T, Object, usize, usize, Object, usize, usize,
    T, Object, usize, usize,
    *mut Object, *mut Object,
) -> c_int;

pub(crate) struct ClBlast {
    sgemm: Gemm<f32>,
    hgemm: Gemm<u16>,
}

/// Dense rows in a buffer. The offset and the pitch count elements.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) mem: &'a Mem,
    pub(crate) offset: usize,
    pub(crate) pitch: usize,
}

impl ClBlast {
    /// The library, or why there is none.
    pub(crate) fn get() -> Result<&'static Self, &'static str> {
        static LIBRARY: OnceLock<Result<ClBlast, String>> = OnceLock::new();
        LIBRARY.get_or_init(Self::load).as_ref().map_err(String::as_str)
    }

    #[cfg(feature = "clblast-bundled")]
    fn load() -> Result<Self, String> {
        use std::mem::transmute;
        // SAFETY: these are the same C functions. The bindings only spell `size_t` as `u64`, and
        // give OpenCL's objects types of their own.
        unsafe {
            Ok(Self {
                sgemm: transmute::<*const (), Gemm<f32>>(clblast_sys::CLBlastSgemm as *const ()),
                hgemm: transmute::<*const (), Gemm<u16>>(clblast_sys::CLBlastHgemm as *const ()),
            })
        }
    }

    #[cfg(not(feature = "clblast-bundled"))]
    fn load() -> Result<Self, String> {
        use std::error::Error;

        let name = match std::env::consts::OS {
            "windows" => "clblast.dll",
            "macos" => "libclblast.dylib",
            _ => "libclblast.so.1",
        };
        // SAFETY: a system library of this name is trusted to be CLBlast, whose functions have
        // these types. It is never unloaded, so they stay valid.
        let open = || unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(name)?));
            Ok(Self { sgemm: *library.get("CLBlastSgemm")?, hgemm: *library.get("CLBlastHgemm")? })
        };
        open().map_err(|error: libloading::Error| error.source().unwrap_or(&error).to_string())
    }

    /// Enqueues the dot products of the `m` rows of `a` with the `n` rows of `b`, all of length
    /// `k`, into `n` rows of `c`. The library checks each operand against its buffer.
    pub(crate) fn multiply(
        &self,
        queue: &Queue,
        halves: bool,
        [m, n, k]: [usize; 3],
        [a, b, c]: [Rows<'_>; 3],
    ) -> ClResult<()> {
        let mut queue = queue.handle.raw;
        #[rustfmt::skip]
        macro_rules! call {
            ($gemm:expr, $one:expr, $zero:expr) => {
                $gemm(
                    COLUMN_MAJOR, TRANSPOSED, AS_IS, m, n, k,
                    $one, a.mem.handle.raw, a.offset, a.pitch, b.mem.handle.raw, b.offset, b.pitch,
                    $zero, c.mem.handle.raw, c.offset, c.pitch,
                    &mut queue, ptr::null_mut(),
                )
            };
        }
        // SAFETY: the queue and the buffers are live, and no event is asked for.
        let (name, status) = unsafe {
            match halves {
                true => ("CLBlastHgemm", call!(self.hgemm, f16::ONE.to_bits(), 0)),
                false => ("CLBlastSgemm", call!(self.sgemm, 1.0, 0.0)),
            }
        };
        if status == 0 { Ok(()) } else { Err(status).called(name) }
    }
}
