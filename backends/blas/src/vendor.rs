//! The libraries that we know, and the search for one.

use std::ffi::OsStr;

use ggbay_core::{Error, Result};

use crate::cblas::Cblas;

pub(crate) struct Vendor {
    pub name: &'static str,
    /// The loader's names for it, the best first. `#` is any major version, the newest first.
    files: &'static [&'static str],
    /// A symbol that only it has.
    pub mark: &'static str,
    /// Its function that sets the number of threads, if it has one.
    pub set_threads: Option<&'static str>,
}

impl Vendor {
    fn files(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|file| {
            let newest = if file.contains('#') { 9 } else { 1 };
            (1..=newest).rev().map(|major| file.replace('#', &major.to_string()))
        })
    }
}

const fn vendor(
    name: &'static str,
    mark: &'static str,
    set_threads: Option<&'static str>,
    files: &'static [&'static str],
) -> Vendor {
    Vendor { name, files, mark, set_threads }
}

const GENERIC: Vendor = vendor(
    "CBLAS",
    "cblas_sgemm",
    None,
    &["libcblas.so.3", "libblas.so.3", "libcblas.so", "libblas.so"],
);

/// In order of preference. Those that a user installs on purpose come first.
#[rustfmt::skip]
pub(crate) const VENDORS: [Vendor; 8] = [
    vendor("MKL", "MKL_Get_Version_String", Some("MKL_Set_Num_Threads"),
        &["libmkl_rt.so.#", "libmkl_rt.so", "mkl_rt.#.dll"]),
    vendor("NVPL", "nvpl_blas_get_version", Some("nvpl_blas_set_num_threads"),
        &["libnvpl_blas_lp64_gomp.so.0", "libnvpl_blas_lp64_seq.so.0"]),
    vendor("Accelerate", "appleblas_sgeadd", None,
        &["/System/Library/Frameworks/Accelerate.framework/Accelerate"]),
    vendor("FlexiBLAS", "flexiblas_get_version", Some("flexiblas_set_num_threads"),
        &["libflexiblas.so.3"]),
    vendor("OpenBLAS", "openblas_get_config", Some("openblas_set_num_threads"),
        &["libopenblas.so.0", "libopenblas.so", "libopenblas.dylib", "libopenblas.dll", "openblas.dll"]),
    // AMD's AOCL is a build of BLIS, under the names with `-mt`.
    vendor("BLIS", "bli_info_get_version_str", Some("bli_thread_set_num_threads"),
        &["libblis-mt.so.#", "libblis-mt.so", "libblis.so.#", "libblis.so"]),
    vendor("ATLAS", "ATL_buildinfo", None, &["libtatlas.so.3", "libsatlas.so.3"]),
    GENERIC,
];

/// The library that the user chose, or else the first that is installed and worth using.
pub(crate) fn find(choice: Option<&OsStr>) -> Result<Cblas> {
    let found = match choice {
        Some(choice) => chosen(choice).map_err(|why| format!("GGBAY_BLAS is {choice:?}: {why}")),
        None => first_worth_using(),
    };
    found.map_err(Error::Unavailable)
}

fn chosen(choice: &OsStr) -> Result<Cblas, String> {
    let name = if choice.eq_ignore_ascii_case("aocl") { OsStr::new("BLIS") } else { choice };
    match VENDORS.iter().find(|vendor| name.eq_ignore_ascii_case(vendor.name)) {
        // A distribution may install any of them under the generic names.
        Some(vendor) => {
            let files = vendor.files().chain(GENERIC.files());
            let mut libraries = files.filter_map(|file| Cblas::open(OsStr::new(&file)).ok()?);
            let wanted =
                |library: &Cblas| [library.vendor.name, GENERIC.name].contains(&vendor.name);
            libraries.find(wanted).ok_or("it is not installed".into())
        }
        None => Cblas::open(choice)?.ok_or_else(|| {
            let names = VENDORS.map(|vendor| vendor.name).join(", ");
            format!("that is neither a library that loads nor one of {names}")
        }),
    }
}

fn first_worth_using() -> Result<Cblas, String> {
    let mut refusals = Vec::new();
    for file in VENDORS.iter().flat_map(Vendor::files) {
        match Cblas::open(OsStr::new(&file)) {
            Ok(Some(library))
                if library.vendor.name == GENERIC.name && library.is_unoptimized() =>
            {
                refusals
                    .push(format!("{file} is an unoptimized BLAS, which would speed nothing up"));
            }
            Ok(Some(library)) => return Ok(library),
            Ok(None) => {}
            Err(why) => refusals.push(format!("{file}: {why}")),
        }
    }
    Err(if refusals.is_empty() {
        "no BLAS library is installed".into()
    } else {
        refusals.join("; ")
    })
}
