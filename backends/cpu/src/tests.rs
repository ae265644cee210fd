//! Every level that this processor has, and an emulation of AVX-512, against the reference.

use std::sync::Arc;

use fastrand::Rng;
use ggbay_checks::Suite;
use ggbay_core::op::{Attention, Norm, Precision, Rope, RopeMode, Rounding, Unary};
use ggbay_core::{
    Buffer, DType, Device, Error, Graph, HostBuffer, HostMemory, Layout, Node, Op, Place, Provider,
    Result, Signature, Tensor,
};
use ggbay_reference::__private as types;

use crate::simd::emulated::Emulated;
use crate::{CpuProvider, Level};

const PRODUCT: Op = Op::MulMat { precise: false };

fn device(provider: &CpuProvider) -> Arc<dyn Device> {
    provider.devices().unwrap().remove(0)
}

fn real_levels() -> impl Iterator<Item = Arc<dyn Device>> {
    Level::available().into_iter().map(|level| device(&CpuProvider::with_level(level).unwrap()))
}

fn emulated() -> Arc<dyn Device> {
    device(&CpuProvider::with_kernels(Level::Avx512Vnni, Arc::new(Emulated)))
}

struct Source {
    layout: Layout,
    bytes: Vec<u8>,
}

fn source(dtype: DType, dims: &[usize], value: impl FnMut(usize) -> f32) -> Source {
    let layout = Layout::new(dtype, dims).unwrap();
    let (values, mut bytes): (Vec<_>, _) =
        ((0..layout.len()).map(value).collect(), vec![0; layout.extent()]);
    ggbay_reference::quantize(dtype, &values, &mut bytes).unwrap();
    Source { layout, bytes }
}

fn random(rng: &mut Rng, dtype: DType, dims: &[usize]) -> Source {
    let layout = Layout::new(dtype, dims).unwrap();
    let mut bytes = vec![0; layout.extent()];
    types::random(dtype, 0.6, rng.u64(..), &mut bytes).unwrap();
    Source { layout, bytes }
}

/// Runs one op with an F32 result, with each source in memory that ends where it does.
fn compute(
    device: &dyn Device,
    threads: usize,
    (op, precision): (Op, Precision),
    result: &[usize],
    srcs: &[&Source],
) -> Result<Vec<f32>> {
    let dst = Tensor::new(Layout::new(DType::F32, result)?, Place::new(0, 0));
    let out = HostMemory::zeroed(dst.layout.extent())?;
    out.write(0..out.len())?.fill(0x55);
    let memories = srcs.iter().map(|src| HostMemory::read_only(src.bytes.clone()));
    let as_buffer = |memory| Arc::new(HostBuffer::new(memory)) as Arc<dyn Buffer>;
    let buffers: Vec<_> = [out.clone()].into_iter().chain(memories).map(as_buffer).collect();
    let srcs = srcs.iter().zip(1..).map(|(src, slot)| Tensor::new(src.layout, Place::new(slot, 0)));
    let node = Node::new(op, dst, &srcs.map(Some).collect::<Vec<_>>())?;
    let graph = Graph::new(vec![node.with_precision(precision)])?;
    let mut backend = device.open()?;
    backend.set_threads(threads.try_into().unwrap());
    backend.compute(graph.bind(&buffers)?)?;
    Ok(bytemuck::cast_slice(&out.read(0..out.len())?).to_vec())
}

fn assert_exact(op: Op, result: &[usize], srcs: &[&Source]) {
    assert_exact_with(op, Precision::default(), result, srcs);
}

/// Asserts that every level gives the reference's result but for rounding, on 1 and on 5 threads.
fn assert_exact_with(op: Op, precision: Precision, result: &[usize], srcs: &[&Source]) {
    let layouts: Vec<_> = srcs.iter().map(|src| Some(src.layout)).collect();
    let signature = Signature::new(op, Layout::new(DType::F32, result).unwrap(), &layouts).unwrap();
    assert!(crate::ops::choose(&signature).is_some(), "{signature} is left to the reference");
    let mut expected = vec![0.0f32; signature.dst().len()];
    let bytes: Vec<_> = srcs.iter().map(|src| &src.bytes[..]).collect();
    ggbay_reference::run(&signature, bytemuck::cast_slice_mut(&mut expected), &bytes).unwrap();
    let allowed = 2e-5
        * expected.iter().filter(|x| x.is_finite()).fold(0.0, |largest, x| x.abs().max(largest));
    for device in real_levels().chain([emulated()]) {
        for threads in [1, 5] {
            let actual = compute(&*device, threads, (op, precision), result, srcs).unwrap();
            for (index, (e, a)) in expected.iter().zip(actual).enumerate() {
                let on = &device.info().description;
                let agrees = if e.is_finite() { (e - a).abs() <= allowed } else { !a.is_finite() };
                assert!(agrees, "{signature} on {on}: {a} for {e} at {index}");
            }
        }
    }
}

fn weight_types() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| dtype.is_real())
}

#[test]
fn each_level_passes_the_checks() {
    // The slower levels share all but their kernels with the fastest.
    let suites = [Suite::Full].into_iter().chain(std::iter::repeat(Suite::Quick));
    for (device, suite) in real_levels().chain([emulated()]).zip(suites) {
        for suite in [suite, Suite::BadInput] {
            let report = ggbay_checks::run(&device, suite, "");
            assert!(report.succeeded(), "{}: {report}", device.info().description);
        }
    }
}

#[test]
fn a_level_that_the_processor_lacks_is_refused() {
    let foreign = if cfg!(target_arch = "x86_64") { Level::Neon } else { Level::Avx2 };
    let refusal = CpuProvider::with_level(foreign).err();
    assert_eq!(refusal, Some(Error::Unavailable(format!("this processor lacks {foreign}"))));
}

#[test]
fn products_are_exact_where_activations_fit_8_bits() {
    let mut rng = Rng::with_seed(1);
    for dtype in weight_types() {
        let block = dtype.block_len();
        for [k, m, n] in [[block, 3, 1], [1280 + 3 * block, 70, 1], [1280 + block, 35, 23]] {
            let x = source(DType::F32, &[k, n], |i| {
                let code = if i % 32 == 7 { 127 } else { rng.i8(-127..=127) };
                f32::from(code) * (1 + i / 32 % 3) as f32
            });
            assert_exact(PRODUCT, &[m, n], &[&random(&mut rng, dtype, &[k, m]), &x]);
        }
    }
}

#[test]
fn columns_stay_floats_where_8_bits_are_not_allowed() {
    let mut rng = Rng::with_seed(5);
    for dtype in weight_types() {
        let k = 512 + dtype.block_len();
        let a = random(&mut rng, dtype, &[k, 35]);
        for (limit, n) in [(Rounding::F32, 1), (Rounding::BF16, 2), (Rounding::F16, 9)] {
            let x = random(&mut rng, DType::F32, &[k, n]);
            assert_exact_with(PRODUCT, Precision::new(None, Some(limit)), &[35, n], &[&a, &x]);
        }
    }
}

#[test]
fn an_id_of_minus_one_gives_zeros_and_adds_nothing() {
    let mut rng = Rng::with_seed(6);
    let (experts, biases) =
        (random(&mut rng, DType::F16, &[8, 8, 3]), random(&mut rng, DType::F32, &[8, 3]));
    let x = random(&mut rng, DType::F32, &[8, 2, 20]);
    for choices in [1, 4] {
        let ids = source(DType::I32, &[2, 20], |i| (i % choices) as f32 - 1.0);
        assert_exact(Op::MulMatId, &[8, 2, 20], &[&experts, &x, &ids]);
        assert_exact(Op::AddId, &[8, 2, 20], &[&x, &biases, &ids]);
    }
}

#[test]
fn the_largest_codes_do_not_saturate() {
    for dtype in weight_types().filter(|&dtype| dtype.is_quantized() && types::can_encode(dtype)) {
        // One element sets each scale, and the others take the code furthest from its own.
        let rows = source(dtype, &[256, 4], |i| match (i / 256, i % 16) {
            (0, 0) => -1.0,
            (1, 0) => 0.0,
            (0 | 1, _) => 0.99,
            (2, _) => 1.0,
            _ => -1.0,
        });
        for (n, sign) in [(1, 1.0), (1, -1.0), (6, 1.0), (6, -1.0)] {
            assert_exact(PRODUCT, &[4, n], &[&rows, &source(DType::F32, &[256, n], |_| sign)]);
        }
    }
}

#[test]
fn every_type_is_looked_up_exactly() {
    let (mut rng, ids) = (Rng::with_seed(2), source(DType::I32, &[3], |i| (2 - i) as f32));
    for dtype in weight_types() {
        let len = 512 + 3 * dtype.block_len();
        assert_exact(Op::GetRows, &[len, 3], &[&random(&mut rng, dtype, &[len, 3]), &ids]);
    }
}

#[test]
fn every_8_bit_float_is_read_exactly() {
    let ids = source(DType::I32, &[1], |_| 0.0);
    // Such a float is each element of the first type, and each scale of the second.
    for (dtype, len) in [(DType::F8_E4M3, 19), (DType::NVFP4, 64)] {
        let layout = Layout::new(dtype, &[len]).unwrap();
        for byte in 0..=255 {
            let mut row = Source { layout, bytes: vec![0x1a; layout.extent()] };
            row.bytes[..4].fill(byte);
            assert_exact(Op::GetRows, &[len], &[&row, &ids]);
        }
    }
}

#[test]
fn work_that_spans_many_tasks_is_whole() {
    let mut rng = Rng::with_seed(3);
    let (a, x) =
        (random(&mut rng, DType::F16, &[67, 150]), random(&mut rng, DType::F32, &[67, 601]));
    assert_exact(PRODUCT, &[150, 601], &[&a, &x]);
    let ops = [
        Op::Norm { kind: Norm::Layer, eps: 1e-5 },
        Op::SoftMax { scale: 3.0, max_bias: 0.0 },
        Op::Unary(Unary::Gelu),
        Op::Unary(Unary::Sin),
    ];
    ops.into_iter().for_each(|op| assert_exact(op, &[67, 601], &[&x]));
    let (heads, positions) =
        (random(&mut rng, DType::F16, &[64, 5, 91]), source(DType::I32, &[91], |i| i as f32));
    assert_exact(Op::Rope(Rope::new(RopeMode::Neox, 48, 1e4)), &[64, 5, 91], &[&heads, &positions]);
}

#[test]
fn attention_ignores_what_unused_cells_hold() {
    let (mut rng, cells) = (Rng::with_seed(4), 200);
    let unused = |cell: usize| cell % 7 == 3 || (60..135).contains(&cell);
    for (dtype, tokens) in [(DType::F16, 1), (DType::F16, 37), (DType::Q4_1, 2)] {
        let junk = if dtype.is_float() { f32::NAN } else { 1e9 };
        let [k, v] =
            [96, 32].map(|len| {
                source(dtype, &[len, cells, 2], |i| {
                    if unused(i / len % cells) { junk } else { rng.f32() }
                })
            });
        let mask = source(DType::F16, &[cells, tokens], |i| {
            let hidden = unused(i % cells) || i % cells > 150 + i / cells;
            if hidden { f32::NEG_INFINITY } else { 0.0 }
        });
        let q = random(&mut rng, DType::F32, &[96, tokens, 6]);
        assert_exact(
            Op::FlashAttention(Attention::new(0.5)),
            &[32, 6, tokens],
            &[&q, &k, &v, &mask],
        );
    }
}

#[test]
fn a_cell_has_no_effect_on_the_queries_that_mask_it() {
    let (mut rng, cells, tokens) = (Rng::with_seed(7), 150, 16);
    let mask = source(DType::F16, &[cells, tokens], |i| {
        if i % cells % 2 == i / cells % 2 { 0.0 } else { f32::NEG_INFINITY }
    });
    let q = random(&mut rng, DType::F32, &[32, tokens, 2]);
    // The odd queries see the junk, which must reach their results.
    for junk in [f32::NAN, f32::INFINITY] {
        let [clean, spoilt] = [0.5, junk].map(|x| {
            source(DType::F16, &[32, cells], |i| if i / 32 == 71 { x } else { rng.f32() })
        });
        let attention = Op::FlashAttention(Attention::new(0.5));
        for k in [&clean, &spoilt] {
            assert_exact(attention, &[32, 2, tokens], &[&q, k, &spoilt, &mask]);
        }
    }
}

#[test]
fn listed_rows_are_attended_in_any_order_and_padding_is_hidden() {
    let (mut rng, cells, tokens) = (Rng::with_seed(8), 150, 3);
    let rows = source(DType::I32, &[cells, 2], |i| match i % cells {
        0..40 => (i / cells + i % cells) as f32,
        60..130 => -2.0,
        _ => rng.i32(-20..90) as f32,
    });
    let [q, mask, sinks] = [&[64, tokens, 4, 2][..], &[cells, tokens, 1, 2], &[4]]
        .map(|dims| random(&mut rng, DType::F32, dims));
    for dtype in [DType::F16, DType::Q8_0, DType::F8_E4M3] {
        let [k, v] = [64, 32].map(|len| random(&mut rng, dtype, &[len, 90, 2]));
        let attention = Op::IndexedAttention(Attention::new(0.5));
        assert_exact(attention, &[32, 4, tokens, 2], &[&q, &k, &v, &mask, &sinks, &rows]);
    }
}

#[test]
fn a_row_masked_with_the_lowest_float_sums_to_one() {
    let (x, mask) =
        (source(DType::F32, &[40], |i| i as f32), source(DType::F32, &[40], |_| f32::MIN));
    let op = (Op::SoftMax { scale: 1.0, max_bias: 0.0 }, Precision::default());
    for device in real_levels() {
        assert_eq!(compute(&*device, 1, op, &[40], &[&x, &mask]).unwrap(), [0.025; 40]);
    }
}

#[test]
fn an_id_that_names_no_row_is_an_error() {
    let (table, ids) = (source(DType::Q8_0, &[32, 4], |_| 1.0), source(DType::I32, &[1], |_| 4.0));
    let op = (Op::GetRows, Precision::default());
    let outcome = compute(&*device(&CpuProvider::new()), 2, op, &[32], &[&table, &ids]);
    assert_eq!(outcome, Err(Error::Invalid("id 4 is outside 0..4".into())));
}

#[test]
fn memory_that_is_not_aligned_is_still_read() {
    struct OffByOne(Vec<f32>);
    impl AsRef<[u8]> for OffByOne {
        fn as_ref(&self) -> &[u8] {
            &bytemuck::cast_slice(&self.0)[1..]
        }
    }
    let mut words = vec![0.0f32; 2];
    bytemuck::cast_slice_mut(&mut words)[1..5].copy_from_slice(&3f32.to_le_bytes());
    let (out, one) = (HostMemory::zeroed(4).unwrap(), Layout::new(DType::F32, &[1]).unwrap());
    let buffers = [out.clone(), HostMemory::read_only(OffByOne(words))]
        .map(|memory| Arc::new(HostBuffer::new(memory)) as Arc<dyn Buffer>);
    let [dst, x] = [0, 1].map(|slot| Tensor::new(one, Place::new(slot, 0)));
    let node = Node::new(Op::Unary(Unary::Sqr), dst, &[Some(x)]).unwrap();
    let graph = Graph::new(vec![node]).unwrap();
    device(&CpuProvider::new()).open().unwrap().compute(graph.bind(&buffers).unwrap()).unwrap();
    assert_eq!(*out.read(0..4).unwrap(), 9f32.to_le_bytes());
}
