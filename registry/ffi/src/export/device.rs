//! A device as ggml's.

use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex, OnceLock};

use ggbay_core::{Device, DeviceInfo, DeviceKind, HostBufferType, Memory, Provider};
use rustc_hash::FxHashSet;

use super::buffer_type::TypeState;
use super::event::EventState;
use super::host::Host;
use super::questions::Questions;
use super::site::Site;
use super::stream;
use crate::abi::*;

/// Whether this is a CPU backend proper, and not a driver that happens to run on the CPU.
pub(super) fn is_cpu_backend(provider: &dyn Provider) -> bool {
    provider.name().eq_ignore_ascii_case("CPU")
}

#[repr(C)]
pub(super) struct DeviceState {
    raw: RawDevice,
    site: Site,
    device: Arc<dyn Device>,
    info: DeviceInfo,
    description: CString,
    pci_address: Option<CString>,
    kind: u32,
    buffer_type: OnceLock<*mut RawBufferType>,
    host_buffer_type: OnceLock<*mut RawBufferType>,
    told: Mutex<FxHashSet<String>>,
}

// SAFETY: the C structure never changes, and the pointers are to what lasts for good.
unsafe impl Sync for DeviceState {}

impl DeviceState {
    pub fn new(
        host: &'static Host,
        reg: *mut RawReg,
        provider: &dyn Provider,
        device: Arc<dyn Device>,
    ) -> &'static Self {
        let mut info = device.info().clone();
        if host.has_device(&info.name) {
            info.name = format!("{}-{}", info.name, provider.maker());
        }
        let kind = match info.kind {
            // ggml programs let their users choose only among GPUs.
            DeviceKind::Cpu if host.is_ggml() && !is_cpu_backend(provider) => KIND_GPU,
            DeviceKind::Cpu => KIND_CPU,
            DeviceKind::IntegratedGpu => KIND_INTEGRATED_GPU,
            DeviceKind::Accelerator => KIND_ACCELERATOR,
            _ => KIND_GPU,
        };
        let raw = (host.abi().make())
            .with(RawDevice::get_name, Some(name))
            .with(RawDevice::get_description, Some(description))
            .with(RawDevice::get_memory, Some(memory))
            .with(RawDevice::get_type, Some(self::kind))
            .with(RawDevice::get_props, Some(props))
            .with(RawDevice::init_backend, Some(open))
            .with(RawDevice::get_buffer_type, Some(buffer_type))
            .with(RawDevice::get_host_buffer_type, Some(host_buffer_type))
            .with(RawDevice::supports_op, Some(supports_op))
            .with(RawDevice::supports_buft, Some(supports_buffer_type))
            .with(RawDevice::offload_op, Some(offload_op))
            .with(RawDevice::event_new, info.capabilities.events.then_some(event_new))
            .with(RawDevice::event_free, Some(event_free))
            .with(RawDevice::event_synchronize, Some(event_synchronize))
            .with(RawDevice::reg, reg);
        let (name, c_name) = (info.name.clone(), c_text(&info.name));
        let state = Box::into_raw(Box::new(Self {
            raw: raw.done(),
            site: Site { host, reg, device: null_mut(), name, c_name },
            device,
            description: c_text(&info.description),
            pci_address: info.pci_address.as_deref().map(c_text),
            info,
            kind,
            buffer_type: OnceLock::new(),
            host_buffer_type: OnceLock::new(),
            told: Mutex::default(),
        }));
        // SAFETY: nothing else has the state yet, and it is never freed.
        unsafe {
            (*state).site.device = state.cast();
            &*state
        }
    }

    /// # Safety
    /// The device is one of ours.
    unsafe fn of(device: *mut RawDevice) -> &'static Self {
        // SAFETY: the caller's promise; a state is never freed.
        unsafe { &*device.cast() }
    }

    pub fn raw(&self) -> *mut RawDevice {
        self.site.device
    }

    pub fn name(&self) -> &str {
        &self.info.name
    }

    pub fn summary(&self) -> String {
        format!("{}: {} ({})", self.info.name, self.info.description, self.info.kind)
    }

    fn memory(&self) -> Memory {
        self.site.guard(Memory::default(), || Ok(self.device.memory()))
    }

    fn questions(&self) -> Questions<'_> {
        Questions { site: &self.site, device: &*self.device, told: &self.told }
    }
}

unsafe extern "C" fn name(device: *mut RawDevice) -> *const c_char {
    // SAFETY: the host passes the device whose slot this is.
    unsafe { DeviceState::of(device) }.site.c_name.as_ptr()
}

unsafe extern "C" fn description(device: *mut RawDevice) -> *const c_char {
    // SAFETY: as in `name`.
    unsafe { DeviceState::of(device) }.description.as_ptr()
}

unsafe extern "C" fn kind(device: *mut RawDevice) -> u32 {
    // SAFETY: as in `name`.
    unsafe { DeviceState::of(device) }.kind
}

unsafe extern "C" fn memory(device: *mut RawDevice, free: *mut usize, total: *mut usize) {
    // SAFETY: as in `name`, and the host gives room for both numbers.
    unsafe {
        let memory = DeviceState::of(device).memory();
        (*free, *total) = (memory.free, memory.total);
    }
}

unsafe extern "C" fn props(device: *mut RawDevice, props: *mut Props) {
    // SAFETY: as in `name`, and the probe checked the size of the properties.
    unsafe {
        let state = DeviceState::of(device);
        let memory = state.memory();
        props.write(Props {
            name: state.site.c_name.as_ptr(),
            description: state.description.as_ptr(),
            memory_free: memory.free,
            memory_total: memory.total,
            kind: state.kind,
            pci_address: state.pci_address.as_ref().map_or(null(), |address| address.as_ptr()),
            asynchronous: state.info.capabilities.asynchronous,
            host_buffer: !host_buffer_type(device).is_null(),
            buffer_from_host: false,
            events: state.info.capabilities.events,
            // A mapped model would lie in shared memory beside its copy on the device.
            mmap: state.kind != KIND_INTEGRATED_GPU,
        });
    }
}

unsafe extern "C" fn open(device: *mut RawDevice, _: *const c_char) -> *mut RawBackend {
    // SAFETY: as in `name`.
    let state = unsafe { DeviceState::of(device) };
    let open = || Ok(stream::new(&state.site, state.device.open()?, &state.info.capabilities));
    state.site.guard(null_mut(), open)
}

unsafe extern "C" fn buffer_type(device: *mut RawDevice) -> *mut RawBufferType {
    // SAFETY: as in `name`.
    let state = unsafe { DeviceState::of(device) };
    let make = || TypeState::export(&state.site, state.device.buffer_type(), false);
    // Hosts do not expect null here.
    state
        .site
        .guard(state.site.host.host_buffer_type(), || Ok(*state.buffer_type.get_or_init(make)))
}

unsafe extern "C" fn host_buffer_type(device: *mut RawDevice) -> *mut RawBufferType {
    // SAFETY: as in `name`.
    let state = unsafe { DeviceState::of(device) };
    let make = || {
        let pinned = state.device.host_buffer_type().filter(|pinned| pinned.is_host());
        pinned.map_or(null_mut(), |pinned| TypeState::export(&state.site, pinned, true))
    };
    state.site.guard(null_mut(), || Ok(*state.host_buffer_type.get_or_init(make)))
}

unsafe extern "C" fn supports_op(device: *mut RawDevice, tensor: *const RawTensor) -> bool {
    // SAFETY: as in `name`, and the tensor is null or live, with its sources and their buffers.
    unsafe {
        let state = DeviceState::of(device);
        let ask = |tensor: &RawTensor| state.questions().supports(&tensor.fields);
        state.site.guard(false, || Ok(tensor.as_ref().is_some_and(ask)))
    }
}

unsafe extern "C" fn offload_op(device: *mut RawDevice, tensor: *const RawTensor) -> bool {
    // SAFETY: as in `supports_op`.
    unsafe {
        let state = DeviceState::of(device);
        let ask = |tensor: &RawTensor| state.questions().offloads(&tensor.fields);
        state.site.guard(false, || Ok(tensor.as_ref().is_some_and(ask)))
    }
}

unsafe extern "C" fn supports_buffer_type(device: *mut RawDevice, raw: *mut RawBufferType) -> bool {
    // SAFETY: as in `name`.
    let DeviceState { site, device, .. } = unsafe { DeviceState::of(device) };
    site.guard(false, || {
        Ok(match TypeState::find(site, raw) {
            Some(own) => device.supports_buffer_type(&*own.buffer_type),
            None => {
                // SAFETY: the host passes a live buffer type.
                let in_host_memory = unsafe { site.host.abi().holds_host_memory(raw) };
                in_host_memory && device.supports_buffer_type(&HostBufferType)
            }
        })
    })
}

extern "C" fn event_new(device: *mut RawDevice) -> *mut RawEvent {
    Box::into_raw(Box::new(EventState::new(device))).cast()
}

unsafe extern "C" fn event_free(device: *mut RawDevice, event: *mut RawEvent) {
    // SAFETY: as in `name`, and the host gives one of this device's events back, once.
    unsafe { DeviceState::of(device).site.discard(Box::from_raw(event.cast::<EventState>())) };
}

/// A failure here is one of the stream's work, which the stream meets too.
unsafe extern "C" fn event_synchronize(device: *mut RawDevice, event: *mut RawEvent) {
    // SAFETY: as in `name`, and the event is a live one of this device's.
    let (state, event) = unsafe { (DeviceState::of(device), &*event.cast::<EventState>()) };
    state.site.guard((), || event.recorded().map_or(Ok(()), |event| event.synchronize()));
}
