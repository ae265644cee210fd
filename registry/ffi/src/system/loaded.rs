//! The files that this process has loaded.

use std::ffi::c_void;
use std::path::PathBuf;

#[cfg(unix)]
/// # Safety
/// `name` is null or a C string.
unsafe fn path(name: *const std::ffi::c_char) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the caller's promise.
    let name = (!name.is_null()).then(|| unsafe { std::ffi::CStr::from_ptr(name) }.to_bytes())?;
    (!name.is_empty()).then(|| std::ffi::OsStr::from_bytes(name).into())
}

/// The file that holds an address.
#[cfg(unix)]
pub(super) fn holding(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `dladdr` fills in the structure, with a C string or null as the file's name.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then(|| path(info.dli_fname))?
    }
}

#[cfg(windows)]
pub(super) fn holding(_: *const c_void) -> Option<PathBuf> {
    None
}

/// The files of the functions that led here, the nearest first, where the system can tell.
pub(super) fn callers() -> Vec<PathBuf> {
    let mut files = Vec::new();
    #[cfg(any(all(target_os = "linux", target_env = "gnu"), target_vendor = "apple"))]
    {
        let mut frames = [std::ptr::null_mut(); 64];
        // SAFETY: it writes no more frames than it is given room for.
        let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as _) };
        files.extend(frames.into_iter().take(count as usize).filter_map(|frame| holding(frame)));
    }
    files.dedup();
    files
}

#[cfg(all(unix, not(target_vendor = "apple")))]
pub(super) fn all() -> Vec<PathBuf> {
    unsafe extern "C" fn note(
        info: *mut libc::dl_phdr_info,
        _: usize,
        files: *mut c_void,
    ) -> std::ffi::c_int {
        // SAFETY: the loader passes a live entry, and the list that it was given below.
        unsafe { (*files.cast::<Vec<PathBuf>>()).extend(path((*info).dlpi_name)) };
        0
    }
    let mut files = Vec::<PathBuf>::new();
    // SAFETY: the list outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut files).cast()) };
    files
}

#[cfg(target_vendor = "apple")]
pub(super) fn all() -> Vec<PathBuf> {
    unsafe extern "C" {
        safe fn _dyld_image_count() -> u32;
        safe fn _dyld_get_image_name(index: u32) -> *const std::ffi::c_char;
    }
    // SAFETY: the name is null if the image has gone meanwhile.
    (0.._dyld_image_count()).filter_map(|i| unsafe { path(_dyld_get_image_name(i)) }).collect()
}

#[cfg(windows)]
pub(super) fn all() -> Vec<PathBuf> {
    use std::os::windows::ffi::OsStringExt;
    type Handle = *mut c_void;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetCurrentProcess() -> Handle;
        fn K32EnumProcessModules(
            process: Handle,
            list: *mut Handle,
            room: u32,
            used: *mut u32,
        ) -> i32;
        fn GetModuleFileNameW(module: Handle, name: *mut u16, room: u32) -> u32;
    }
    let (mut modules, mut used) = (vec![std::ptr::null_mut(); 4096], 0);
    let mut name = vec![0; 1 << 15];
    // SAFETY: each function is told the room that it has.
    unsafe {
        let room = size_of_val(modules.as_slice()) as u32;
        K32EnumProcessModules(GetCurrentProcess(), modules.as_mut_ptr(), room, &mut used);
        modules.truncate(used as usize / size_of::<Handle>());
        let file = |module| {
            let len = GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32);
            std::ffi::OsString::from_wide(&name[..len as usize]).into()
        };
        modules.into_iter().map(file).collect()
    }
}
