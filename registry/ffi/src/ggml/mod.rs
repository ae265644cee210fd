//! A ggml that is loaded in this process: its functions, and the layout that it has.

pub(crate) mod linked;
mod meanings;
mod probe;

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

pub(crate) use self::meanings::{GraphFeatures, Meanings};
use self::probe::Misfit;
use crate::abi::*;
use crate::ops::{self, Numbering};
use crate::system::{Module, function};

/// A symbol that every ggml has, in the library that holds its core.
pub(crate) const CORE_SYMBOL: &str = "ggml_backend_buffer_init";

/// The ops that ggml numbers after `GLU`, which ended its list for long.
const LATE_OPS: [&str; 2] = ["SLEEP", "SIGMOID_BACK"];

type Lookup = Box<dyn Fn(&str) -> Option<NonNull<c_void>> + Send + Sync>;

/// Finds a ggml's functions by name. They stay valid for good.
pub(crate) struct Symbols(pub Lookup);

impl Symbols {
    pub fn of(module: &'static Module) -> Self {
        Self(Box::new(|name| module.address(name)))
    }

    /// Those of the ggml that is nearest to the caller.
    pub fn of_process() -> Option<Self> {
        find_in_process(CORE_SYMBOL).map(|module| Self(Box::new(move |name| module.address(name))))
    }

    /// # Safety
    /// The symbols are a ggml's.
    pub unsafe fn version(&self) -> Option<String> {
        type Version = unsafe extern "C" fn() -> *const c_char;
        // SAFETY: the caller's promise, and the function's type.
        unsafe { self.get::<Version>("ggml_version").ok().map(|get| rust_text(get())) }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0(name).is_some()
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn get<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise.
        self.0(name).map(|at| unsafe { function(at) }).ok_or(format!("it lacks {name}"))
    }
}

/// The first part of the process that has this ggml function. Language bindings open their
/// libraries privately, and wheels rename them.
pub(crate) fn find_in_process(symbol: &str) -> Option<Module> {
    Module::all().find(|module| module.address(symbol).is_some())
}

#[repr(C)]
struct InitParams {
    size: usize,
    memory: *mut c_void,
    no_alloc: bool,
}

/// A ggml whose layout agrees with one of ours.
pub(crate) struct Ggml {
    pub symbols: Symbols,
    pub abi: Abi,
    pub tensors: TensorSize,
    pub meanings: Meanings,
    pub numbering: Numbering,
    pub contexts: Contexts,
    pub free_buffer: unsafe extern "C" fn(*mut RawBuffer),
    pub tensor_bytes: unsafe extern "C" fn(*const RawTensor) -> usize,
    pub cpu_buffer_type: unsafe extern "C" fn() -> *mut RawBufferType,
    buffer_init: unsafe extern "C" fn(usize, EmptySlots, usize, usize) -> *mut RawBuffer,
}

/// A buffer's slots, passed by value. Where every argument is 0, it makes no difference to any C
/// calling convention that the callee's table is shorter.
#[repr(C)]
struct EmptySlots([usize; ROOM]);

impl Ggml {
    /// Checks the layout, or says why this ggml cannot be served.
    ///
    /// # Safety
    /// The symbols are those of a ggml.
    pub unsafe fn new(symbols: Symbols) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        unsafe { Self::described_by(&TABLE, symbols) }
    }

    /// # Safety
    /// As for [`Ggml::new`].
    pub unsafe fn described_by(table: &Table, symbols: Symbols) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let version = unsafe { symbols.version() };
        let version = version.map_or("no version".into(), |version| format!("version {version}"));
        let known = table.range();
        // SAFETY: the caller's promise.
        unsafe { Self::probed(table, symbols) }.map_err(|misfit| match misfit {
            Misfit::Old => format!(
                "its ggml ({version}) is too old, from before September 2025, and ggbay knows \
                 {known}; update it"
            ),
            Misfit::Unknown(what) => format!(
                "its ggml ({version}) has a layout that this release of ggbay does not know \
                 ({what}), and ggbay knows {known}; update ggbay"
            ),
        })
    }

    unsafe fn probed(table: &Table, symbols: Symbols) -> Result<Self, Misfit> {
        let revealed = |profile: &Profile| symbols.has(&probe::in_full(profile.revealed_by));
        let abi = table.newest(revealed).ok_or(Misfit::Old)?;
        // SAFETY: these functions have had these types in every release. The lists of ops are read
        // only once the age is known, as an old ggml's ends before `GLU`.
        unsafe {
            probe::check_props(&symbols)?;
            let (contexts, numbering) = (Contexts::new(&symbols)?, numbering(&symbols)?);
            let (tensors, graphs) = probe::verify(&symbols, &contexts, &numbering, &abi)?;
            Ok(Self {
                meanings: Meanings::of(&symbols, graphs),
                free_buffer: symbols.get("ggml_backend_buffer_free")?,
                tensor_bytes: symbols.get("ggml_nbytes")?,
                cpu_buffer_type: symbols.get("ggml_backend_cpu_buffer_type")?,
                buffer_init: symbols.get(CORE_SYMBOL)?,
                symbols,
                abi,
                tensors,
                numbering,
                contexts,
            })
        }
    }

    /// A buffer with empty slots, from the allocator that ggml frees it with.
    pub fn new_buffer(&self) -> *mut RawBuffer {
        // SAFETY: ggml only stores the values.
        unsafe { (self.buffer_init)(0, EmptySlots([0; ROOM]), 0, 0) }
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
    // A list has a name if ggml has the function that builds that op.
    let is_built = |name: &&str| symbols.has(&format!("ggml_{}", name.to_lowercase()));
    let late = LATE_OPS.into_iter().filter(is_built);
    let ops = list("ggml_op_name", late.chain(["UNARY", "GLU"]).collect())?;
    let in_family = |name: &&str| !ops.iter().any(|op| op == name) && is_built(name);
    let unary = list("ggml_unary_op_name", ops::unary_names().filter(in_family).collect())?;
    let gated = list("ggml_glu_op_name", ops::gated_names().filter(in_family).collect())?;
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
