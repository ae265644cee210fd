//! The types of the slots that we use, and the structures that never changed.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::layout::{Abi, ROOM, Slot, Structure};
use super::{RawGraph, RawTensor};

pub(crate) const SUCCESS: c_int = 0;
pub(crate) const FAILED: c_int = -1;
pub(crate) const ALLOC_FAILED: c_int = -2;

pub(crate) const USAGE_ANY: u32 = 0;
pub(crate) const USAGE_WEIGHTS: u32 = 1;

pub(crate) const KIND_CPU: u32 = 0;
pub(crate) const KIND_GPU: u32 = 1;
pub(crate) const KIND_INTEGRATED_GPU: u32 = 2;
pub(crate) const KIND_ACCELERATOR: u32 = 3;

pub(crate) const SET_THREADS: &CStr = c"ggml_backend_set_n_threads";
pub(crate) type SetThreads = unsafe extern "C" fn(*mut RawBackend, c_int);

/// A function that takes the structure first.
macro_rules! method {
    ($($arg:ty),* $(=> $result:ty)?) => {
        Option<unsafe extern "C" fn(*mut Self, $($arg),*) $(-> $result)?>
    };
}

macro_rules! structures {
    ($($index:literal $structure:ident { $($slot:ident: $type:ty,)* })*) => {$(
        #[repr(transparent)]
        #[derive(Default)]
        pub(crate) struct $structure([*mut c_void; ROOM]);

        // SAFETY: it is that many words.
        unsafe impl Structure for $structure {
            const INDEX: usize = $index;
        }

        #[allow(non_upper_case_globals, reason = "they are ggml's names")]
        impl $structure {
            $(pub const $slot: Slot<Self, $type> = Slot::new(stringify!($slot));)*
        }
    )*
        #[test]
        fn each_slot_has_a_row() {
            let rows = super::TABLE.structures;
            $($(assert!(rows[$index].iter().any(|row| row.name == $structure::$slot.name));)*)*
        }
    };
}

type Tensor = *mut RawTensor;

structures! {
    0 RawReg {
        api_version: c_int,
        get_name: method!(=> *const c_char),
        get_device_count: method!(=> usize),
        get_device: method!(usize => *mut RawDevice),
        get_proc_address: method!(*const c_char => *mut c_void),
    }
    1 RawDevice {
        get_name: method!(=> *const c_char),
        get_description: method!(=> *const c_char),
        get_memory: method!(*mut usize, *mut usize),
        get_type: method!(=> u32),
        get_props: method!(*mut Props),
        init_backend: method!(*const c_char => *mut RawBackend),
        get_buffer_type: method!(=> *mut RawBufferType),
        get_host_buffer_type: method!(=> *mut RawBufferType),
        supports_op: method!(*const RawTensor => bool),
        supports_buft: method!(*mut RawBufferType => bool),
        offload_op: method!(*const RawTensor => bool),
        event_new: method!(=> *mut RawEvent),
        event_free: method!(*mut RawEvent),
        event_synchronize: method!(*mut RawEvent),
        reg: *mut RawReg,
    }
    2 RawBufferType {
        get_name: method!(=> *const c_char),
        alloc_buffer: method!(usize => *mut RawBuffer),
        get_alignment: method!(=> usize),
        get_max_size: method!(=> usize),
        get_alloc_size: method!(*const RawTensor => usize),
        is_host: method!(=> bool),
        device: *mut RawDevice,
    }
    3 RawBuffer {
        free_buffer: method!(),
        get_base: method!(=> *mut u8),
        init_tensor: method!(Tensor => c_int),
        memset_tensor: method!(Tensor, u8, usize, usize),
        set_tensor: method!(Tensor, *const u8, usize, usize),
        get_tensor: method!(*const RawTensor, *mut u8, usize, usize),
        cpy_tensor: method!(*const RawTensor, Tensor => bool),
        clear: method!(u8),
        set_tensor_n: method!(*const Tensor, *const *const u8, *const usize, *const usize, usize),
        get_tensor_n: method!(*const Tensor, *const *mut u8, *const usize, *const usize, usize),
        cpy_tensor_n: method!(*const Tensor, *const Tensor, usize => bool),
        buft: *mut RawBufferType,
        size: usize,
        usage: u32,
    }
    4 RawBackend {
        guid: *const [u8; 16],
        get_name: method!(=> *const c_char),
        free: method!(),
        set_tensor_async: method!(Tensor, *const u8, usize, usize),
        get_tensor_async: method!(*const RawTensor, *mut u8, usize, usize),
        cpy_tensor_async: method!(*mut Self, *const RawTensor, Tensor => bool),
        synchronize: method!(),
        graph_compute: method!(*mut RawGraph => c_int),
        event_record: method!(*mut RawEvent),
        event_wait: method!(*mut RawEvent),
        device: *mut RawDevice,
    }
}

impl Abi {
    /// # Safety
    /// The type is null, or live and of this layout.
    pub unsafe fn holds_host_memory(&self, raw: *mut RawBufferType) -> bool {
        // SAFETY: the caller's promise.
        !raw.is_null() && unsafe { self.get(raw, RawBufferType::is_host).is_some_and(|is| is(raw)) }
    }
}

#[repr(C)]
pub(crate) struct Props {
    pub name: *const c_char,
    pub description: *const c_char,
    pub memory_free: usize,
    pub memory_total: usize,
    pub kind: u32,
    pub pci_address: *const c_char,
    pub asynchronous: bool,
    pub host_buffer: bool,
    pub buffer_from_host: bool,
    pub events: bool,
    /// Padding before ggml 0.20.
    pub mmap: bool,
}

#[repr(C)]
pub(crate) struct RawEvent {
    pub device: *mut RawDevice,
    pub context: *mut c_void,
}
