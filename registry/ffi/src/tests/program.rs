//! A ggml program: the mock backend, driven through a real `libggml-base`.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ggbay_testkit::Package;

use super::mock::{Mock, Shared};
use crate::abi::*;
use crate::ggml::{Ggml, GraphContext, Symbols};
use crate::system::{Module, lock};

pub type Tensor = *mut RawTensor;

/// One release of each layout.
pub const LAYOUTS: [Package; 2] = [Package::LLAMA_7700, Package::LLAMA_9222];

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
    pub ggml: Ggml,
    pub shared: Arc<Shared>,
    pub device: *mut RawDevice,
    pub backend: *mut RawBackend,
    pub context: GraphContext,
    pub buffers: Vec<*mut RawBuffer>,
}

impl Program {
    pub fn new(package: Package) -> Self {
        /// Registries last for good. Valgrind is shown that they are not lost.
        static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
        let base = base_of(package);
        // SAFETY: the symbols are a ggml's.
        let [ggml, for_plugin] = [(); 2].map(|()| unsafe { Ggml::new(Symbols::of(base)) }.unwrap());
        let mock = Box::leak(Box::new(Mock::new()));
        let reg = crate::export::for_test(for_plugin, mock);
        lock(&KEPT).push(reg.addr());
        let (device, backend) = (std::ptr::null_mut(), std::ptr::null_mut());
        let context = ggml.contexts.graph(64, 64 << 10).unwrap();
        let mut program = Self {
            ggml,
            shared: mock.shared.clone(),
            device,
            backend,
            context,
            buffers: Vec::new(),
        };
        program.device = ggml!(program, backend_reg_dev_get(reg, 0usize) -> _);
        program.backend = ggml!(program, backend_dev_init(program.device, 0usize) -> _);
        program
    }

    pub fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: only `ggml!` calls this.
        unsafe { self.ggml.symbols.get(name) }.unwrap()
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
        self.buffers.iter().for_each(|&buffer| ggml!(self, backend_buffer_free(buffer)));
    }
}
