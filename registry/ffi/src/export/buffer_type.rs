//! A buffer type as ggml's.

use std::any::Any;
use std::ffi::{CString, c_char};
use std::ptr::{self, null_mut};
use std::sync::{Arc, Mutex};

use ggbay_core::{BufferType, DType, Error, HostBufferType};

use super::buffer;
use super::host::Host;
use super::site::Site;
use crate::abi::*;
use crate::system::lock;

static TYPES: Mutex<Vec<&TypeState>> = Mutex::new(Vec::new());

#[repr(C)]
pub(super) struct TypeState {
    raw: RawBufferType,
    site: &'static Site,
    pub buffer_type: Arc<dyn BufferType>,
    name: CString,
    alignment: usize,
    is_host: bool,
    /// Ordinary memory serves as well, only slower.
    staging: bool,
}

// SAFETY: the C structure never changes.
unsafe impl Sync for TypeState {}

impl TypeState {
    pub fn export(
        site: &'static Site,
        buffer_type: Arc<dyn BufferType>,
        staging: bool,
    ) -> *mut RawBufferType {
        // Under the host's own type, weights stay mapped and are shared with its CPU backend.
        if (&*buffer_type as &dyn Any).is::<HostBufferType>() {
            return site.host.host_buffer_type();
        }
        let raw = (site.host.abi().make())
            .with(RawBufferType::get_name, Some(name))
            .with(RawBufferType::alloc_buffer, Some(alloc))
            .with(RawBufferType::get_alignment, Some(alignment))
            .with(RawBufferType::get_max_size, Some(max_size))
            .with(RawBufferType::get_alloc_size, Some(alloc_size))
            .with(RawBufferType::is_host, Some(is_host))
            .with(RawBufferType::device, site.device);
        let state = Box::leak(Box::new(Self {
            raw: raw.done(),
            site,
            name: c_text(buffer_type.name()),
            alignment: buffer_type.alignment().next_power_of_two(),
            is_host: buffer_type.is_host(),
            buffer_type,
            staging,
        }));
        lock(&TYPES).push(state);
        state.raw()
    }

    /// The state of a buffer type, if it is of the same plugin as the device.
    pub fn find(site: &Site, raw: *mut RawBufferType) -> Option<&'static Self> {
        lock(&TYPES).iter().copied().find(|state| state.raw() == raw && state.site.reg == site.reg)
    }

    fn raw(&self) -> *mut RawBufferType {
        ptr::from_ref(self).cast_mut().cast()
    }
}

/// Whether the host lets a tensor take more bytes than it has.
pub(super) fn may_pad(host: &Host, tensor: &Fields) -> bool {
    host.meanings().may_pad(tensor)
        || host.numbering().is_view(tensor.op)
        || DType::from_id(tensor.dtype).is_some_and(|dtype| dtype.is_quantized())
}

unsafe fn state(raw: *mut RawBufferType) -> &'static TypeState {
    // SAFETY: these callbacks are only in a `TypeState`, which is never freed.
    unsafe { &*raw.cast() }
}

unsafe extern "C" fn name(raw: *mut RawBufferType) -> *const c_char {
    // SAFETY: the host passes the type whose slot this is.
    unsafe { state(raw) }.name.as_ptr()
}

unsafe extern "C" fn alignment(raw: *mut RawBufferType) -> usize {
    // SAFETY: as in `name`.
    unsafe { state(raw) }.alignment
}

unsafe extern "C" fn is_host(raw: *mut RawBufferType) -> bool {
    // SAFETY: as in `name`.
    unsafe { state(raw) }.is_host
}

unsafe extern "C" fn max_size(raw: *mut RawBufferType) -> usize {
    // SAFETY: as in `name`.
    let state = unsafe { state(raw) };
    state.site.guard(usize::MAX, || Ok(state.buffer_type.max_size()))
}

unsafe extern "C" fn alloc_size(raw: *mut RawBufferType, tensor: *const RawTensor) -> usize {
    // SAFETY: as in `name`, and the tensor is null or live.
    let (state, tensor) = unsafe { (state(raw), tensor.as_ref()) };
    // No allocation of this size succeeds, and the host's sums of a few do not wrap.
    const IMPOSSIBLE: usize = usize::MAX >> 8;
    state.site.guard(IMPOSSIBLE, || {
        let tensor = tensor.ok_or_else(buffer::no_tensor)?;
        let padded =
            tensor.fields.layout().ok().filter(|_| may_pad(state.site.host, &tensor.fields));
        let wanted = padded.map_or(0, |layout| state.buffer_type.alloc_size(&layout));
        Ok(wanted.max(state.site.host.tensor_bytes(tensor)?))
    })
}

unsafe extern "C" fn alloc(raw: *mut RawBufferType, size: usize) -> *mut RawBuffer {
    // SAFETY: as in `name`.
    let state = unsafe { state(raw) };
    state.site.guard(null_mut(), || {
        let buffer = match state.buffer_type.alloc(size) {
            Err(why) if state.staging && state.site.host.is_ggml() => {
                log::debug!("using ordinary memory in place of pinned memory: {why}");
                HostBufferType.alloc(size)?
            }
            allocated => allocated?,
        };
        let reach = buffer.host_memory().map_or(0, |memory| memory.len());
        if buffer.size() < size || (state.is_host && reach < size) {
            return Err(Error::Invalid(format!("asked for {size} bytes, the backend gave fewer")));
        }
        let base = match buffer.host_memory().filter(|_| state.is_host) {
            // The host writes through this address.
            Some(memory) if memory.is_writable() => memory.as_ptr().expose_provenance(),
            Some(_) => return Err(Error::Invalid("the backend gave read-only memory".into())),
            None => state.alignment.max(4096),
        };
        Ok(buffer::new(state.site, state.raw(), buffer, base, size))
    })
}
