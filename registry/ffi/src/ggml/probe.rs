//! Asks a ggml for its layout, which changes without notice, through its own public functions:
//! which field an accessor reads, and which slot a wrapper calls.

use std::cell::Cell;
use std::ffi::{c_char, c_void};

use super::{Contexts, GraphContext, GraphFeatures, Symbols};
use crate::abi::*;
use crate::ops::Numbering;

const WORD: usize = size_of::<usize>();
/// The header that ggml puts before each tensor in a context.
const OBJECT_BYTES: usize = 32;
/// Far more than any build gives a tensor's name.
const MAX_NAME: usize = 1 << 10;

thread_local!(static CALLED: Cell<Option<usize>> = const { Cell::new(None) });

extern "C" fn decoy<const WORD: usize>() -> usize {
    CALLED.set(Some(WORD));
    0
}

macro_rules! decoys {
    ($($word:literal)*) => { [$(decoy::<$word> as extern "C" fn() -> usize),*] };
}

/// A stand-in for any table: each word is a function that tells its place.
static DECOY: [extern "C" fn() -> usize; ROOM] =
    decoys!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

/// Why a ggml cannot be served.
pub(super) enum Misfit {
    Old,
    /// With what differs.
    Unknown(String),
}

impl From<String> for Misfit {
    fn from(what: String) -> Self {
        Self::Unknown(what)
    }
}

fn unknown(what: &str) -> Misfit {
    Misfit::Unknown(what.into())
}

/// A function that the table names.
pub(super) fn in_full(name: &str) -> String {
    format!("ggml_backend_{name}")
}

/// Checks every structure that we share with this ggml, but for the properties.
pub(super) unsafe fn verify(
    symbols: &Symbols,
    contexts: &Contexts,
    numbering: &Numbering,
    abi: &Abi,
) -> Result<(TensorSize, GraphFeatures), Misfit> {
    let context = contexts.graph(8, 16 << 10).ok_or_else(|| unknown("ggml_init failed"))?;
    // SAFETY: each step relies only on what the steps before it have checked.
    unsafe {
        let (size, tensors) = check_tensors(symbols, numbering, &context)?;
        let features = check_graph(symbols, &context, tensors)?;
        check_tables(symbols, abi, tensors[0], context.graph)?;
        Ok((size, features))
    }
}

/// ggml zeroes the properties before it asks for them, which shows their size.
pub(super) unsafe fn check_props(symbols: &Symbols) -> Result<(), Misfit> {
    let mut props = [usize::MAX; 64];
    let args = [DECOY.as_ptr().addr(), props.as_mut_ptr().expose_provenance()];
    // SAFETY: the arguments stand for a device and for room for its properties.
    unsafe { call(symbols, "ggml_backend_dev_get_props", &args) };
    match props.iter().filter(|&&word| word == 0).count() * WORD {
        size if size < size_of::<Props>() => Err(Misfit::Old),
        size if size == size_of::<Props>() => Ok(()),
        size => Err(unknown(&format!("a device's properties take {size} bytes"))),
    }
}

/// Has ggml build a leaf, an op on it and a view of that, and reads them back.
unsafe fn check_tensors(
    symbols: &Symbols,
    numbering: &Numbering,
    context: &GraphContext,
) -> Result<(TensorSize, [*mut RawTensor; 3]), Misfit> {
    type Tensor = *mut RawTensor;
    type Context = *mut c_void;
    // SAFETY: these are the functions' types, and the tensors are read only once their size agrees.
    unsafe {
        let overhead: unsafe extern "C" fn() -> usize = symbols.get("ggml_tensor_overhead")?;
        let resized = || unknown("a tensor has another size");
        if overhead() > OBJECT_BYTES + (TensorSize { name: MAX_NAME }).bytes() {
            return Err(resized());
        }
        let new: unsafe extern "C" fn(Context, u32, i64, i64, i64, i64) -> Tensor =
            symbols.get("ggml_new_tensor_4d")?;
        let scale: unsafe extern "C" fn(Context, Tensor, f32) -> Tensor =
            symbols.get("ggml_scale")?;
        let view: unsafe extern "C" fn(Context, Tensor, i64, usize) -> Tensor =
            symbols.get("ggml_view_1d")?;
        let set_output: unsafe extern "C" fn(Tensor) = symbols.get("ggml_set_output")?;
        let name: unsafe extern "C" fn(Tensor) -> *const c_char = symbols.get("ggml_get_name")?;
        let set_name: unsafe extern "C" fn(Tensor, *const c_char) -> Tensor =
            symbols.get("ggml_set_name")?;
        let data: unsafe extern "C" fn(Tensor) -> *mut u8 = symbols.get("ggml_get_data")?;

        let leaf = new(context.context, 1, 2, 3, 5, 7);
        // ggml cuts a name short to fit.
        set_name(leaf, c_text(&"n".repeat(MAX_NAME)).as_ptr());
        let size = TensorSize { name: rust_text(name(leaf)).len() + 1 };
        if overhead() != OBJECT_BYTES + size.bytes() {
            return Err(resized());
        }
        let scaled = scale(context.context, leaf, 2.0);
        let viewed = view(context.context, scaled, 2, 16);
        set_output(viewed);
        (*leaf).fields.data = leaf.cast();
        let [a, b, c] = [leaf, scaled, viewed].map(|tensor| (*tensor).fields);
        let agrees = (a.dtype, a.shape, a.strides) == (1, [2, 3, 5, 7], [2, 4, 12, 60])
            && (Some(b.op), b.params[0]) == (numbering.number("SCALE"), 2f32.to_bits() as i32)
            && (b.srcs[0], c.view_src, c.view_offset, c.flags) == (leaf, scaled, 16, FLAG_OUTPUT)
            && name(leaf).addr() == leaf.addr() + size_of::<RawTensor>()
            && data(leaf) == a.data;
        agrees.then_some((size, [leaf, scaled, viewed])).ok_or(unknown("a tensor's fields moved"))
    }
}

/// The nodes must be where we expect them. The rest only saves time, so we can do without it.
unsafe fn check_graph(
    symbols: &Symbols,
    context: &GraphContext,
    tensors @ [_, scaled, viewed]: [*mut RawTensor; 3],
) -> Result<GraphFeatures, Misfit> {
    // SAFETY: the graph lies in the context's memory, as does every array that is read.
    unsafe {
        let nodes: unsafe extern "C" fn(*mut RawGraph) -> *mut *mut RawTensor =
            symbols.get("ggml_graph_nodes")?;
        context.push(viewed);
        let graph = &*context.graph;
        if (graph.node_count, graph.nodes) != (2, nodes(context.graph)) {
            return Err(unknown("a graph's nodes moved"));
        }
        let memory = context.memory.as_ptr_range();
        let UseCounts { counts, size, occupied, keys } = graph.uses;
        let inside = |start: usize, bytes: usize| {
            let room = memory.end.addr().saturating_sub(start);
            start >= memory.start.addr() && start.is_multiple_of(4) && bytes <= room
        };
        let use_counts = size < 1 << 10
            && inside(counts.addr(), size * 4)
            && inside(occupied.addr(), size.div_ceil(32) * 4)
            && inside(keys.addr(), size * WORD)
            && keys.is_aligned()
            && tensors.map(|tensor| graph.uses.get(tensor)) == [Some(1), Some(1), Some(0)];
        // The nodes follow the structure, which shows its size.
        let has_uid = graph.nodes.addr() == context.graph.addr() + size_of::<NumberedGraph>();
        Ok(GraphFeatures {
            compute_flag: (*scaled).fields.flags & FLAG_COMPUTE != 0,
            use_counts,
            uid: use_counts && has_uid,
        })
    }
}

unsafe fn check_tables(
    symbols: &Symbols,
    abi: &Abi,
    tensor: *mut RawTensor,
    graph: *mut RawGraph,
) -> Result<(), Misfit> {
    // SAFETY: the tensor is the probe's own.
    unsafe { (*tensor).fields.buffer = DECOY.as_ptr().cast_mut().cast() };
    let (decoy, tensor) = (DECOY.as_ptr().expose_provenance(), tensor.expose_provenance());
    let (event, tensors, zeros, ones) = ([decoy, 0], [tensor], [0], [1]);
    let list = |words: &[usize]| words.as_ptr().expose_provenance();
    let value = |arg: &Arg| match arg {
        Arg::Own => decoy,
        Arg::Tensor => tensor,
        Arg::Event => list(&event),
        Arg::Graph => graph.expose_provenance(),
        Arg::Zero => 0,
        Arg::One => 1,
        Arg::Tensors => list(&tensors),
        Arg::Text | Arg::Zeros => list(&zeros),
        Arg::Ones => list(&ones),
    };
    let witnesses = || abi.rows().filter_map(|(word, row)| Some((word, row.witness?)));
    let numbered: [usize; ROOM] = std::array::from_fn(|word| word * WORD);
    // Reading is harmless in any layout, so it comes first. A function that ggml has dropped proves
    // nothing; its neighbours still pin the table down.
    for (word, witness) in witnesses() {
        let Witness::Reads(name) = witness else { continue };
        // SAFETY: an accessor only reads a field.
        let read = unsafe { call(symbols, &in_full(name), &[list(&numbered)]) };
        if read.is_some_and(|read| read as u32 != numbered[word] as u32) {
            return Err(format!("{} reads another field", in_full(name)).into());
        }
    }
    for (word, witness) in witnesses() {
        let Witness::Calls(name, args) = witness else { continue };
        let args: Vec<_> = args.iter().map(value).collect();
        CALLED.set(None);
        // SAFETY: a wrapper checks its arguments, and calls one slot.
        let ran = unsafe { call(symbols, &in_full(name), &args) }.is_some();
        if ran && CALLED.get() != Some(word) {
            return Err(format!("{} calls another slot", in_full(name)).into());
        }
    }
    Ok(())
}

/// Calls a function of up to six words, if ggml has it. C lets a caller pass too many.
unsafe fn call(symbols: &Symbols, name: &str, args: &[usize]) -> Option<usize> {
    let [a, b, c, d, e, f] = std::array::from_fn(|index| args.get(index).copied().unwrap_or(0));
    type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the caller gives what the function needs.
    unsafe { symbols.get::<Function>(name).ok().map(|function| function(a, b, c, d, e, f)) }
}
