//! A CBLAS library, behind checked calls.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use ggbay_core::{Error, Result};
use libloading::Library;

use crate::vendor::{VENDORS, Vendor};

const ROW_MAJOR: c_int = 101;
const AS_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

/// Sizes go as words, which suits libraries of 32-bit and of 64-bit integers alike: each takes a
/// register or a stack slot, of which the former read the low half. Apple packs its stack.
#[cfg(all(target_endian = "little", not(target_vendor = "apple")))]
type Int = isize;
#[cfg(not(all(target_endian = "little", not(target_vendor = "apple"))))]
type Int = c_int;

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    c_int, c_int, c_int, Int, Int, Int, f32, *const f32, Int, *const f32, Int, f32, *mut f32, Int,
);

/// Rows of floats, `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Rows<T> {
    pub values: T,
    pub count: usize,
    pub stride: usize,
}

impl<T: AsRef<[f32]>> Rows<T> {
    /// Whether there is a row, and all rows of this length lie inside and apart.
    fn hold(&self, len: usize) -> bool {
        let last = self.count.checked_sub(1).and_then(|last| last.checked_mul(self.stride));
        let fits = |n: usize| i32::try_from(n).is_ok();
        (1..=self.stride).contains(&len)
            && fits(self.count)
            && fits(self.stride)
            && last.is_some_and(|last| last.saturating_add(len) <= self.values.as_ref().len())
    }
}

/// It stays loaded for good, as its threads outlive our use of it.
pub(crate) struct Cblas {
    pub vendor: &'static Vendor,
    pub description: String,
    sgemm: Sgemm,
    set_threads: Option<unsafe extern "C" fn(Int)>,
    /// The last count that was set, and from which thread.
    threads: Mutex<Option<(usize, ThreadId)>>,
}

impl Cblas {
    /// `None` if the loader cannot load it.
    pub fn open(file: &OsStr) -> Result<Option<Self>, String> {
        // SAFETY: the system's libraries, and one that the user names, are trusted. The types are
        // those of the functions of these names.
        unsafe {
            let library = match Library::new(file) {
                Ok(library) => &*Box::leak(Box::new(library)),
                Err(error) => {
                    log::trace!(
                        "{file:?}: {}",
                        std::error::Error::source(&error).unwrap_or(&error)
                    );
                    return Ok(None);
                }
            };
            let has = |symbol: &str| library.get::<*const ()>(symbol).is_ok();
            let vendor = VENDORS.iter().find(|vendor| has(vendor.mark));
            let (Some(vendor), Ok(sgemm)) = (vendor, library.get::<Sgemm>("cblas_sgemm")) else {
                return Err("it has no cblas_sgemm".into());
            };
            let text = |symbol: &str| {
                let text = library.get::<unsafe extern "C" fn() -> *const c_char>(symbol).ok()?();
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            };
            let description = match vendor.name {
                "OpenBLAS" => text(vendor.mark).map(|config| {
                    let release = config.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
                    text("openblas_get_corename")
                        .map_or(release.clone(), |core| format!("{release} ({core})"))
                }),
                "BLIS" => text(vendor.mark)
                    .map(|v| if v.contains("AOCL") { v } else { format!("BLIS {v}") }),
                "CBLAS" => Some(format!("generic CBLAS ({})", file.display())),
                _ => None,
            };
            Ok(Some(Self {
                vendor,
                description: description
                    .filter(|text| !text.is_empty())
                    .unwrap_or(vendor.name.into()),
                sgemm: *sgemm,
                set_threads: vendor
                    .set_threads
                    .and_then(|name| library.get(name).ok())
                    .map(|set| *set),
                threads: Mutex::new(None),
            }))
        }
    }

    /// Whether this is Netlib's reference or its like, which has no name to tell it by. It does a
    /// few GFLOP/s, where a tuned library does tens on one core.
    pub fn is_unoptimized(&self) -> bool {
        const SIDE: usize = 96;
        const AT_10_GFLOPS: Duration = Duration::from_nanos(2 * SIDE.pow(3) as u64 / 10);
        let (ones, mut out) = (vec![1.0; SIDE * SIDE], vec![0.0; SIDE * SIDE]);
        let rows = Rows { values: &ones[..], count: SIDE, stride: SIDE };
        let is_slow = |_| {
            let start = Instant::now();
            self.multiply(rows, rows, SIDE, &mut out, SIDE).is_err()
                || start.elapsed() > AT_10_GFLOPS
        };
        (0..8).all(is_slow)
    }

    /// Some libraries keep one count for the process, and some, such as BLIS, one for each thread.
    pub fn use_threads(&self, threads: NonZeroUsize) {
        let count = threads.get().min(1024);
        let wanted = (count, std::thread::current().id());
        let mut last = self.threads.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(set) = self.set_threads.filter(|_| last.replace(wanted) != Some(wanted)) {
            log::debug!("{} computes with {count} threads", self.description);
            // SAFETY: it takes any positive count.
            unsafe { set(count as Int) };
        }
    }

    /// Sets element `i` of row `j` of `out` to the dot product of row `i` of `a` and row `j` of `b`.
    pub fn multiply(
        &self,
        a: Rows<&[f32]>,
        b: Rows<&[f32]>,
        len: usize,
        out: &mut [f32],
        out_stride: usize,
    ) -> Result<()> {
        // Libraries end the process over a bad argument.
        if !(a.hold(len)
            && b.hold(len)
            && Rows { values: &*out, count: b.count, stride: out_stride }.hold(a.count))
        {
            return Err(Error::Unsupported("a product beyond BLAS's 32-bit sizes".into()));
        }
        let [m, n, k, lda, ldb, ldc] =
            [b.count, a.count, len, b.stride, a.stride, out_stride].map(|n| n as Int);
        let (left, right) = (b.values.as_ptr(), a.values.as_ptr());
        // SAFETY: all three matrices lie inside their slices.
        unsafe {
            (self.sgemm)(
                ROW_MAJOR,
                AS_IS,
                TRANSPOSED,
                m,
                n,
                k,
                1.0,
                left,
                lda,
                right,
                ldb,
                0.0,
                out.as_mut_ptr(),
                ldc,
            )
        };
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    #[ignore = "needs BLIS: run `cargo xtask test`"]
    fn each_thread_that_computes_sets_its_count() {
        thread_local!(static COUNT: Cell<Int> = const { Cell::new(0) });
        extern "C" fn for_this_thread(count: Int) {
            COUNT.set(count);
        }
        let blis = crate::vendor::find(Some("blis".as_ref())).unwrap();
        let library = Cblas { set_threads: Some(for_this_thread), ..blis };
        let count = || {
            library.use_threads(NonZeroUsize::new(3).unwrap());
            COUNT.get()
        };
        assert_eq!((count(), std::thread::scope(|s| s.spawn(count).join().unwrap())), (3, 3));
    }
}
