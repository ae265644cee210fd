//! A ggml program: the mock backend, driven through a real `libggml-base`.

use std::cell::RefCell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{Arc, Mutex};

use ggbay_testkit::Package;

use super::mock::{Mock, Shared};
use crate::abi::*;
use crate::ggml::{Ggml, GraphContext, Symbols};
use crate::import::Imported;
use crate::system::{Module, lock};

pub type Tensor = *mut RawTensor;

/// One release of each layout. That of layout D has larger tensors, too.
pub const LAYOUTS: [Package; 4] =
    [Package::LLAMA_7700, Package::LLAMA_9222, Package::GGML_LONG_NAMES, Package::LLAMA_1_0];

thread_local!(static WARNINGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

/// The warnings and errors that this thread has logged through a ggml since it last asked.
pub fn warnings() -> Vec<String> {
    WARNINGS.take()
}

unsafe extern "C" fn note(level: c_int, text: *const c_char, _: usize) {
    // SAFETY: ggml passes a C string.
    WARNINGS.with_borrow_mut(|all| all.extend((level >= 3).then(|| unsafe { rust_text(text) })));
}

pub fn base_of(package: Package) -> &'static Module {
    // SAFETY: it is ggml's. Opened privately and by path, releases do not meet.
    unsafe { Module::open(&package.library("libggml-base.so")) }.unwrap().keep()
}

/// Calls `ggml_NAME`, with the types of the arguments and of the result as its signature.
macro_rules! ggml {
    ($program:expr, $name:ident($($arg:expr),*) $(-> $result:ty)?) => {{
        let function: unsafe extern "C" fn($(ggml!(@infer $arg)),*) $(-> $result)? =
            $program.function(concat!("ggml_", stringify!($name)));
        #[allow(unused_unsafe, clippy::macro_metavars_in_unsafe)]
        // SAFETY: each test passes what the function takes.
        unsafe { function($($arg),*) }
    }};
    (@infer $arg:expr) => { _ };
}
pub(super) use ggml;

pub struct Program {
    pub ggml: &'static Ggml,
    pub reg: *mut RawReg,
    pub shared: Arc<Shared>,
    pub device: *mut RawDevice,
    pub backend: *mut RawBackend,
    pub context: GraphContext,
    pub buffers: Vec<*mut RawBuffer>,
    /// More buffers to free, which have no size.
    pub stand_ins: RefCell<Vec<*mut RawBuffer>>,
}

impl Program {
    pub fn new(package: Package) -> Self {
        Self::with(package, Mock::new())
    }

    pub fn with(package: Package, mock: Mock) -> Self {
        // SAFETY: the symbols are a ggml's.
        Self::start(|| unsafe { Ggml::new(Symbols::of(base_of(package))) }.unwrap(), mock)
    }

    pub fn on(probe: impl Fn() -> Ggml) -> Self {
        Self::start(probe, Mock::new())
    }

    fn start(probe: impl Fn() -> Ggml, mock: Mock) -> Self {
        /// These last for good. Valgrind is shown that they are not lost.
        static KEPT: Mutex<Vec<(usize, &Ggml)>> = Mutex::new(Vec::new());
        let (ggml, mock) = (&*Box::leak(Box::new(probe())), Box::leak(Box::new(mock)));
        type Log = unsafe extern "C" fn(c_int, *const c_char, usize);
        // SAFETY: the function's type.
        unsafe {
            ggml.symbols.get::<unsafe extern "C" fn(Log, usize)>("ggml_log_set").unwrap()(note, 0)
        };
        let reg = crate::export::for_test(probe(), mock);
        lock(&KEPT).push((reg.addr(), ggml));
        warnings();
        let (device, backend) = (std::ptr::null_mut(), std::ptr::null_mut());
        let context = ggml.contexts.graph(64, 64 << 10).unwrap();
        let mut program = Self {
            ggml,
            reg,
            shared: mock.shared.clone(),
            device,
            backend,
            context,
            buffers: Vec::new(),
            stand_ins: RefCell::default(),
        };
        program.device = ggml!(program, backend_reg_dev_get(reg, 0usize) -> _);
        program.backend = ggml!(program, backend_dev_init(program.device, 0usize) -> _);
        program
    }

    pub fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: only `ggml!` calls this.
        unsafe { self.ggml.symbols.get(name) }.unwrap()
    }

    /// The mock as a stock backend of this ggml.
    pub fn imported(&self) -> Imported {
        // SAFETY: the registry was made for this ggml, and lasts for good.
        unsafe { Imported::of(self.ggml, self.reg) }
    }

    pub fn memory(&self) -> *mut RawBufferType {
        ggml!(self, backend_dev_buffer_type(self.device) -> _)
    }

    pub fn ctx(&self) -> *mut c_void {
        self.context.context
    }

    pub fn floats(&self, len: i64, rows: i64) -> Tensor {
        ggml!(self, new_tensor_2d(self.ctx(), 0u32, len, rows) -> _)
    }

    /// Gives the tensors that have no memory yet a new buffer.
    pub fn allocate(&mut self) -> *mut RawBuffer {
        let buffer =
            ggml!(self, backend_alloc_ctx_tensors(self.ctx(), self.backend) -> *mut RawBuffer);
        assert!(!buffer.is_null());
        self.buffers.push(buffer);
        buffer
    }

    pub fn push(&self, node: Tensor) {
        // SAFETY: the tensor is of the graph's own context.
        unsafe { self.context.push(node) }
    }

    pub fn compute(&self) -> i32 {
        self.compute_graph(self.context.graph)
    }

    pub fn compute_graph(&self, graph: *mut RawGraph) -> i32 {
        ggml!(self, backend_graph_compute_async(self.backend, graph) -> _)
    }

    pub fn supports(&self, tensor: Tensor) -> bool {
        ggml!(self, backend_dev_supports_op(self.device, tensor) -> _)
    }

    /// A graph of one op on one leaf: (leaf, result).
    pub fn scale(&mut self) -> (Tensor, Tensor) {
        let x = self.floats(8, 2);
        let y = ggml!(self, scale(self.ctx(), x, 2f32) -> Tensor);
        self.push(y);
        self.allocate();
        (x, y)
    }
}

/// Changes a tensor behind ggml's back.
pub fn edit<T>(tensor: Tensor, change: impl FnOnce(&mut Fields) -> T) -> T {
    // SAFETY: the tests' tensors are live, and not in use.
    change(unsafe { &mut (*tensor).fields })
}

impl Drop for Program {
    fn drop(&mut self) {
        ggml!(self, backend_free(self.backend));
        self.buffers.append(self.stand_ins.get_mut());
        self.buffers.iter().for_each(|&buffer| ggml!(self, backend_buffer_free(buffer)));
    }
}
