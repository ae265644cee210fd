//! A ggml that is loaded in this process: its functions, and the layout that it has.

mod probe;

use std::ffi::{c_char, c_void};
use std::ptr::{NonNull, null_mut};

use crate::abi::{Profile, RawBuffer, RawBufferType, RawGraph, RawTensor, rust_text};
use crate::ops::{self, Numbering, Vocabulary};
use crate::system::{Module, function};

/// A symbol that every ggml has, in the library that holds its core.
pub(crate) const CORE_SYMBOL: &str = "ggml_backend_buffer_init";

type Lookup = Box<dyn Fn(&str) -> Option<NonNull<c_void>> + Send + Sync>;

/// Finds a ggml's functions by name. They stay valid for good.
pub(crate) struct Symbols(pub Lookup);

impl Symbols {
    pub fn of(module: &'static Module) -> Self {
        Self(Box::new(|name| module.address(name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0(name).is_some()
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn get<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise.
        self.0(name).map(|at| unsafe { function(at) }).ok_or(format!("its ggml lacks {name}"))
    }
}

/// The first part of the process that has this ggml function. A program that opened its libraries
/// privately, as language bindings do, has them only under their names.
pub(crate) fn find_in_process(symbol: &str) -> Option<Module> {
    let by_name = ["ggml-base", "ggml", "llama", "whisper"].into_iter();
    let mut modules =
        Module::program().into_iter().chain(by_name.filter_map(Module::already_loaded));
    modules.find(|module| module.address(symbol).is_some())
}

/// What a side of the interface does with graphs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct GraphFeatures {
    /// Nodes without the compute flag are to be skipped.
    pub compute_flag: bool,
    /// The use counts are where we expect them.
    pub use_counts: bool,
    /// Graphs have a number that changes with their contents.
    pub uid: bool,
}

#[repr(C)]
struct InitParams {
    size: usize,
    memory: *mut c_void,
    no_alloc: bool,
}

/// A table that is passed by value.
#[repr(C)]
struct Slots<const N: usize>([usize; N]);

/// A ggml whose layout agrees with one of ours.
pub(crate) struct Ggml {
    pub symbols: Symbols,
    pub profile: Profile,
    pub graphs: GraphFeatures,
    pub numbering: Numbering,
    pub vocabulary: Vocabulary,
    pub contexts: Contexts,
    pub free_buffer: unsafe extern "C" fn(*mut RawBuffer),
    pub tensor_bytes: unsafe extern "C" fn(*const RawTensor) -> usize,
    pub cpu_buffer_type: unsafe extern "C" fn() -> *mut RawBufferType,
    buffer_init: unsafe extern "C" fn(),
}

impl Ggml {
    /// Checks the layout, or says why this ggml cannot be served.
    ///
    /// # Safety
    /// The symbols are those of a ggml.
    pub unsafe fn new(symbols: Symbols) -> Result<Self, String> {
        // The version lags behind the layout, so it is not consulted.
        let profile =
            if symbols.has("ggml_backend_tensor_set_2d") { Profile::C } else { Profile::B };
        // SAFETY: these functions have had these types in every release.
        unsafe {
            let (contexts, numbering) = (Contexts::new(&symbols)?, numbering(&symbols)?);
            Ok(Self {
                graphs: probe::verify(&symbols, &contexts, &numbering, profile)?,
                free_buffer: symbols.get("ggml_backend_buffer_free")?,
                tensor_bytes: symbols.get("ggml_nbytes")?,
                cpu_buffer_type: symbols.get("ggml_backend_cpu_buffer_type")?,
                buffer_init: symbols.get(CORE_SYMBOL)?,
                vocabulary: Vocabulary::of(|name| symbols.has(name)),
                symbols,
                profile,
                numbering,
                contexts,
            })
        }
    }

    /// A buffer with empty slots, from the allocator that ggml frees it with.
    pub fn new_buffer(&self) -> *mut RawBuffer {
        unsafe fn call<const N: usize>(init: unsafe extern "C" fn()) -> *mut RawBuffer {
            type Init<const N: usize> =
                unsafe extern "C" fn(*mut c_void, Slots<N>, *mut c_void, usize) -> *mut RawBuffer;
            // SAFETY: the caller gives the length of the table, and ggml only stores the values.
            unsafe {
                let init = std::mem::transmute::<unsafe extern "C" fn(), Init<N>>(init);
                init(null_mut(), Slots([0; N]), null_mut(), 0)
            }
        }
        // SAFETY: the probe found where the table ends.
        unsafe {
            match self.profile {
                Profile::B => call::<9>(self.buffer_init),
                Profile::C => call::<11>(self.buffer_init),
            }
        }
    }
}

/// Lists ggml's names for ops. Its tables have no bounds check and no public length.
unsafe fn numbering(symbols: &Symbols) -> Result<Numbering, String> {
    let list = |table: &str, wanted: Vec<&str>| {
        // SAFETY: the type of the three tables' accessors.
        let name_of: unsafe extern "C" fn(u32) -> *const c_char = unsafe { symbols.get(table)? };
        let mut names: Vec<String> = Vec::new();
        while names.len() < 512 && !wanted.iter().all(|name| names.iter().any(|seen| seen == name))
        {
            // SAFETY: the table holds a wanted name at this place or after it.
            names.push(unsafe { rust_text(name_of(names.len() as u32)) });
        }
        Ok::<_, String>(names)
    };
    let ops = list("ggml_op_name", vec!["UNARY", "GLU"])?;
    // A family has a member if ggml has the function that builds it.
    let in_family = |name: &&str| {
        !ops.iter().any(|op| op == name) && symbols.has(&format!("ggml_{}", name.to_lowercase()))
    };
    let unary = list("ggml_unary_op_name", ops::unary_names().filter(in_family).collect())?;
    let gated = list("ggml_glu_op_name", ops::GATED.into_iter().filter(in_family).collect())?;
    Ok(Numbering { ops, unary, gated })
}

/// ggml's functions for building graphs.
#[derive(Clone, Copy)]
pub(crate) struct Contexts {
    init: unsafe extern "C" fn(InitParams) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    graph_bytes: unsafe extern "C" fn(usize, bool) -> usize,
    new_graph: unsafe extern "C" fn(*mut c_void, usize, bool) -> *mut RawGraph,
    expand: unsafe extern "C" fn(*mut RawGraph, *mut RawTensor),
}

impl Contexts {
    unsafe fn new(symbols: &Symbols) -> Result<Self, String> {
        // SAFETY: the fields have the functions' types.
        unsafe {
            Ok(Self {
                init: symbols.get("ggml_init")?,
                free: symbols.get("ggml_free")?,
                graph_bytes: symbols.get("ggml_graph_overhead_custom")?,
                new_graph: symbols.get("ggml_new_graph_custom")?,
                expand: symbols.get("ggml_build_forward_expand")?,
            })
        }
    }

    /// An empty graph for this many tensors, in a context with `spare` bytes more.
    pub fn graph(&self, tensors: usize, spare: usize) -> Option<GraphContext> {
        // SAFETY: the context gets the aligned room that ggml asks for, and does not outlive it.
        unsafe {
            let blocks = ((self.graph_bytes)(tensors, false) + spare).div_ceil(size_of::<Block>());
            let mut memory = vec![Block([0; 64]); blocks];
            let size = size_of_val(memory.as_slice());
            let params = InitParams { size, memory: memory.as_mut_ptr().cast(), no_alloc: true };
            let context = NonNull::new((self.init)(params))?.as_ptr();
            let graph = (self.new_graph)(context, tensors, false);
            Some(GraphContext { functions: *self, context, graph, memory })
        }
    }
}

#[repr(C, align(64))]
#[derive(Clone)]
struct Block([u8; 64]);

/// A graph that ggml made.
pub(crate) struct GraphContext {
    functions: Contexts,
    pub context: *mut c_void,
    pub graph: *mut RawGraph,
    memory: Vec<Block>,
}

impl GraphContext {
    /// Adds a node, after those of its sources that are new.
    ///
    /// # Safety
    /// The tensors outlive the graph, which has room for them.
    pub unsafe fn push(&self, node: *mut RawTensor) {
        // SAFETY: the caller's promise.
        unsafe { (self.functions.expand)(self.graph, node) }
    }
}

impl Drop for GraphContext {
    fn drop(&mut self) {
        // SAFETY: the context is ours alone.
        unsafe { (self.functions.free)(self.context) }
    }
}
