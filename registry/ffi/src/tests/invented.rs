//! A layout that no ggml has yet: the buffer gains a slot and loses five. To us it is table rows
//! alone. The ggml is 1.0, with its functions on buffers written anew for that layout.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use ggbay_core::{DType, Graph, Layout, Node, Op, Place, Provider, Region};
use ggbay_testkit::Package;

use super::program::{Program, Tensor, base_of, edit, ggml};
use crate::abi::*;
use crate::ggml::{Ggml, Symbols};

fn table() -> Table {
    const REMOVED: [&str; 5] =
        ["set_tensor", "get_tensor", "set_tensor_2d", "get_tensor_2d", "cpy_tensor"];
    let mut table = TABLE;
    let profile = Profile { id: 'Z', ggml: "9.0", api_version: 9, revealed_by: "buffer_prefetch" };
    table.profiles = [TABLE.profiles, &[profile]].concat().leak();
    let rows = &mut table.structures[RawBuffer::INDEX];
    let until = |row: &Row| if REMOVED.contains(&row.name) { row.until('Z') } else { *row };
    let mut changed: Vec<_> = rows.iter().map(until).collect();
    changed.insert(2, row("prefetch").since('Z').called_by("buffer_prefetch", &[Arg::Own]));
    *rows = changed.leak();
    table
}

type Batch = unsafe extern "C" fn(*mut Buffer, &Tensor, &*mut u8, &usize, &usize, usize);

#[repr(C)]
#[derive(Default)]
struct Buffer {
    free: Option<unsafe extern "C" fn(*mut Buffer)>,
    base: Option<unsafe extern "C" fn(*mut Buffer) -> *mut u8>,
    prefetch: Option<unsafe extern "C" fn(*mut Buffer)>,
    init_tensor: Option<unsafe extern "C" fn(*mut Buffer, Tensor) -> c_int>,
    memset: Option<unsafe extern "C" fn(*mut Buffer, Tensor, u8, usize, usize)>,
    clear: Option<unsafe extern "C" fn(*mut Buffer, u8)>,
    reset: Option<unsafe extern "C" fn(*mut Buffer)>,
    set_n: Option<Batch>,
    get_n: Option<Batch>,
    copy_n: usize,
    buft: usize,
    context: usize,
    size: usize,
    usage: u32,
}

fn home(tensor: Tensor) -> *mut Buffer {
    edit(tensor, |fields| fields.buffer.cast())
}

/// The functions that differ from 1.0's, by their names after `ggml_backend_`.
macro_rules! functions {
    ($($name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        fn replaced(name: &str) -> Option<*mut c_void> {
            $(
                unsafe extern "C" fn $name($($arg: $type),*) $(-> $result)? {
                    #[allow(unused_unsafe)]
                    // SAFETY: callers pass what ggml's function of this name takes.
                    unsafe { $body }
                }
                if name == concat!("ggml_backend_", stringify!($name)) {
                    return Some($name as *mut c_void);
                }
            )*
            None
        }
    };
}

functions! {
    buffer_init() -> *mut Buffer { Box::into_raw(Box::default()) }
    buffer_free(b: *mut Buffer) { (*b).free.unwrap()(b); drop(Box::from_raw(b)) }
    buffer_get_base(b: *mut Buffer) -> *mut u8 { (*b).base.unwrap()(b) }
    buffer_prefetch(b: *mut Buffer) { (*b).prefetch.inspect(|prefetch| prefetch(b)); }
    buffer_init_tensor(b: *mut Buffer, t: Tensor) -> c_int { (*b).init_tensor.unwrap()(b, t) }
    buffer_clear(b: *mut Buffer, value: u8) { (*b).clear.unwrap()(b, value) }
    buffer_reset(b: *mut Buffer) { (*b).reset.inspect(|reset| reset(b)); }
    buffer_get_type(b: *mut Buffer) -> usize { (*b).buft }
    buffer_get_size(b: *mut Buffer) -> usize { (*b).size }
    buffer_get_usage(b: *mut Buffer) -> u32 { (*b).usage }
    tensor_memset(t: Tensor, value: u8, at: usize, len: usize) {
        (*home(t)).memset.unwrap()(home(t), t, value, at, len)
    }
    tensor_set_n(t: &Tensor, data: *mut u8, at: &usize, len: &usize) {
        (*home(*t)).set_n.unwrap()(home(*t), t, &data, at, len, 1)
    }
    tensor_get_n(t: &Tensor, data: *mut u8, at: &usize, len: &usize) {
        (*home(*t)).get_n.unwrap()(home(*t), t, &data, at, len, 1)
    }
}

fn probe(table: &Table) -> Result<Ggml, String> {
    let base = base_of(Package::LLAMA_1_0);
    let lookup = |name: &str| replaced(name).and_then(NonNull::new).or_else(|| base.address(name));
    // SAFETY: the symbols are those of a ggml.
    unsafe { Ggml::described_by(table, Symbols(Box::new(lookup))) }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn rows_alone_serve_a_host_of_a_new_layout() {
    let why = probe(&TABLE).err().unwrap();
    assert!(why.contains("version 1.0") && why.contains(&TABLE.range()), "{why}");

    let mut p = Program::on(|| probe(&table()).unwrap());
    // SAFETY: a registry starts with its version.
    assert_eq!(unsafe { p.reg.cast::<c_int>().read() }, 9);
    let x = p.floats(8, 2);
    let y = ggml!(p, scale(p.ctx(), x, 2f32) -> Tensor);
    p.push(y);
    let buffer = ggml!(p, backend_alloc_buffer(p.backend, 256usize) -> *mut RawBuffer);
    p.buffers.push(buffer);
    assert_eq!(ggml!(p, backend_buffer_get_size(buffer) -> usize), 256);
    let base = ggml!(p, backend_buffer_get_base(buffer) -> *mut u8);
    for (tensor, offset) in [(x, 0), (y, 128)] {
        edit(tensor, |fields| (fields.buffer, fields.data) = (buffer, base.wrapping_add(offset)));
    }
    let (written, mut read) = ([7u8; 64], [0u8; 64]);
    ggml!(p, backend_tensor_set_n(&x, written.as_ptr(), &0usize, &64usize));
    assert_eq!(p.compute(), SUCCESS);
    ggml!(p, backend_tensor_get_n(&x, read.as_mut_ptr(), &0usize, &64usize));
    assert_eq!(read, written);
    let graph = p.shared.last_graph();
    let node = &graph.nodes()[0];
    assert_eq!((node.op(), node.dst().place.offset), (&Op::Scale { scale: 2.0, bias: 0.0 }, 128));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn rows_alone_import_a_backend_of_a_new_layout() {
    let p = Program::on(|| probe(&table()).unwrap());
    let device = p.imported().devices().unwrap().remove(0);
    let buffers = [(); 2].map(|()| device.buffer_type().alloc(64).unwrap());
    let layout = Layout::new(DType::F32, &[1]).unwrap();
    let (region, mut read) = (Region::new(layout, 0), [0; 4]);
    buffers[0].write(&region, 0, &[1, 2, 3, 4]).unwrap();
    assert!(buffers[1].copy_from(&region, &*buffers[0], &region).unwrap());
    buffers[1].read(&region, 0, &mut read).unwrap();
    assert_eq!(read, [1, 2, 3, 4]);

    let [mut x, y] = [0, 1].map(|slot| ggbay_core::Tensor::new(layout, Place::new(slot, 0)));
    // Inside a ggml, a buffer that no graph writes holds weights.
    x.place.weight = true;
    let node = Node::new(Op::Scale { scale: 2.0, bias: 0.0 }, y, &[Some(x)]).unwrap();
    let graph = Graph::new(vec![node]).unwrap();
    device.open().unwrap().compute(graph.bind(&buffers).unwrap()).unwrap();
    assert_eq!(p.shared.last_graph().nodes(), graph.nodes());
}
