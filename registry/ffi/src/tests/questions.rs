//! What a ggml program asks about ops and sizes, and what its user is told.

use std::ptr::null_mut;
use std::sync::atomic::Ordering;

use ggbay_core::{DType, DeviceKind, Layout};
use ggbay_testkit::Package;

use super::mock::Mock;
use super::program::{LAYOUTS, Program, Tensor, edit, ggml, warnings};
use crate::abi::*;

const F32: u32 = 0;
const F16: u32 = 1;
/// No weight has this type, so ggbay does not know it.
const Q8_K: u32 = 15;
const I32: u32 = 26;

fn tensor(p: &Program, dtype: u32, dims: &[i64]) -> Tensor {
    ggml!(p, new_tensor(p.ctx(), dtype, dims.len() as i32, dims.as_ptr()) -> Tensor)
}

/// A weight as llama.cpp's loader shows it: in an empty buffer of the type that it considers.
fn weight_in(p: &Program, memory: *mut RawBufferType, dtype: u32, dims: &[i64]) -> Tensor {
    let weight = tensor(p, dtype, dims);
    let buffer = ggml!(p, backend_buft_alloc_buffer(memory, 0usize) -> *mut RawBuffer);
    edit(weight, |fields| fields.buffer = buffer);
    p.stand_ins.borrow_mut().push(buffer);
    weight
}

fn weight(p: &Program, dtype: u32, dims: &[i64]) -> Tensor {
    weight_in(p, p.memory(), dtype, dims)
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn the_loaders_probes_are_understood() {
    for p in LAYOUTS.map(Program::new) {
        let (c, w) = (p.ctx(), |dims: &[i64]| weight(&p, F32, dims));
        let (f, ids) = (|dims: &[i64]| tensor(&p, F32, dims), |dims: &[i64]| tensor(&p, I32, dims));
        let rope = |factors| {
            let (x, at) = (f(&[64, 4, 512]), ids(&[512]));
            ggml!(p, rope_ext(c, x, at, factors, 0, 0, 0, 0f32, 0f32, 0f32, 0f32, 0f32, 0f32) -> _)
        };
        let scan = |a: Tensor| {
            let (state, x, dt) = (f(&[16, 8, 4, 3]), f(&[8, 4, 512, 3]), f(&[4, 512, 3]));
            let (b, ids) = (f(&[16, 1, 512, 3]), ids(&[3]));
            ggml!(p, ssm_scan(c, state, x, dt, a, b, b, ids, 1i64) -> Tensor)
        };
        let (experts, chosen) = (w(&[64, 32, 8]), ids(&[2, 512]));
        let (any, state) = (f(&[123; 3]), f(&[123; 4]));
        let probes: [Tensor; 16] = [
            ggml!(p, get_rows(c, w(&[64, 9]), ids(&[512])) -> _),
            ggml!(p, set_rows(c, f(&[1, 9]), f(&[1, 9]), weight(&p, I32, &[9])) -> _),
            ggml!(p, mul_mat(c, w(&[64, 9, 2]), f(&[64, 512, 2])) -> _),
            ggml!(p, mul_mat_id(c, experts, f(&[64, 2, 512]), chosen) -> _),
            ggml!(p, add(c, f(&[64, 2]), w(&[64, 2])) -> _),
            ggml!(p, add_id(c, f(&[64, 2, 512]), w(&[64, 8]), chosen) -> _),
            ggml!(p, mul(c, f(&[64]), w(&[64])) -> _),
            ggml!(p, div(c, f(&[64]), w(&[64])) -> _),
            rope(w(&[32])),
            // Phi-4 rotates only part of each head.
            rope(w(&[24])),
            ggml!(p, ssm_conv(c, f(&[515, 64, 3]), w(&[4, 64])) -> _),
            scan(w(&[1, 4])),
            scan(w(&[16, 4])),
            ggml!(p, rwkv_wkv6(c, any, any, any, w(&[64, 32]), any, state) -> _),
            ggml!(p, im2col(c, w(&[7, 9, 8]), f(&[64, 9]), 1, 0, 0, 0, 1, 0, false, F16) -> _),
            ggml!(p, scale(c, w(&[64]), 1f32) -> _),
        ];
        assert_eq!(probes.map(|probe| p.supports(probe)), [true; 16]);
        // In a real graph, those parameters mean nothing.
        assert!(!p.supports(rope(f(&[32]))));
        assert_eq!(warnings(), [""; 0]);
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_product_of_experts_without_sources_is_judged_by_its_tokens() {
    let p = Program::new(Package::LLAMA_1_0);
    let offloads = |tokens| {
        let mut probe = RawTensor::new(&Layout::new(DType::F32, &[1, 4, tokens]).unwrap());
        probe.fields.op = p.ggml.numbering.number("MUL_MAT_ID").unwrap();
        probe.fields.strides = [0; 4];
        ggml!(p, backend_dev_offload_op(p.device, &raw const probe) -> bool)
    };
    assert_eq!([31, 32].map(offloads), [false, true]);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn work_that_stays_on_the_cpu_is_told_of_once_for_each_kind() {
    let declined = |p: &Program, memory| {
        let (c, w) = (p.ctx(), |dtype| weight_in(p, memory, dtype, &[256, 4]));
        let odd = ggml!(p, mul_mat(c, w(F32), p.floats(256, 1)) -> Tensor);
        edit(odd, |fields| fields.params[9] = 1);
        let unknown = ggml!(p, mul_mat(c, w(Q8_K), p.floats(256, 1)) -> Tensor);
        let [of_a_weight, light] = [w(F16), p.floats(4, 4)].map(|x| ggml!(p, sum(c, x) -> Tensor));
        let all = [odd, unknown, of_a_weight, light];
        assert!(all.iter().chain(&all).all(|&node| !p.supports(node)));
        warnings()
    };
    let p = Program::new(Package::LLAMA_1_0);
    assert_eq!(declined(&p, ggml!(p, backend_cpu_buffer_type() -> _)), [""; 0]);
    let told = declined(&p, p.memory());
    let expected = [
        ["Mock0: MUL_MAT stays on the CPU", "update ggbay"],
        ["type q8_K", "another quantization"],
        ["SUM on f16", "`ggbay ops`"],
    ];
    assert_eq!(told.len(), expected.len(), "{told:?}");
    for (told, words) in told.iter().zip(expected) {
        assert!(words.iter().all(|word| told.contains(word)), "{told}");
    }

    let mut accelerator = Mock::new();
    accelerator.info.kind = DeviceKind::Accelerator;
    let p = Program::with(Package::LLAMA_1_0, accelerator);
    assert_eq!(declined(&p, p.memory()), [""; 0]);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_convolution_with_an_empty_kernel_is_not_called_slow() {
    let p = Program::new(Package::LLAMA_1_0);
    let [kernel, volume] = [[0, 3, 3, 2], [8, 8, 8, 2]].map(|dims| tensor(&p, F32, &dims));
    let c = p.ctx();
    let node =
        ggml!(p, conv_3d_direct(c, kernel, volume, 1, 1, 1, 0, 0, 0, 1, 1, 1, 2, 1, 1) -> Tensor);
    assert!(!p.supports(node));
    assert_eq!(warnings(), [""; 0]);
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_result_is_padded_only_where_the_host_allows_it() {
    for (package, allowed) in [(Package::LLAMA_9222, true), (Package::LLAMA_1_0, false)] {
        let p = Program::new(package);
        let x = p.floats(4, 4);
        let scaled = ggml!(p, scale(p.ctx(), x, 2f32) -> Tensor);
        let product = ggml!(p, mul_mat(p.ctx(), x, x) -> Tensor);
        let size =
            |tensor: Tensor| ggml!(p, backend_buft_get_alloc_size(p.memory(), tensor) -> usize);
        // Up to the alignment of 128, a tensor is padded anyway.
        for (padding, runs) in [(64, true), (65, allowed)] {
            p.shared.padding.store(padding, Ordering::SeqCst);
            let padded = 64 + padding;
            assert_eq!(
                [x, product, scaled].map(size),
                [padded, padded, if allowed { padded } else { 64 }]
            );
            assert_eq!([p.supports(product), p.supports(scaled)], [true, runs]);
        }
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn read_only_memory_is_not_handed_to_a_host() {
    let mut mock = Mock::new();
    mock.read_only = true;
    let p = Program::with(Package::LLAMA_1_0, mock);
    assert_eq!(ggml!(p, backend_alloc_buffer(p.backend, 64usize) -> *mut RawBuffer), null_mut());
    assert!(warnings().concat().contains("read-only"));
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn an_integrated_gpu_has_a_model_read_and_not_mapped() {
    let maps = |kind| {
        let mut mock = Mock::new();
        mock.info.kind = kind;
        let p = Program::with(Package::LLAMA_1_0, mock);
        let mut props = std::mem::MaybeUninit::<Props>::zeroed();
        ggml!(p, backend_dev_get_props(p.device, props.as_mut_ptr()));
        // SAFETY: every field may be zero, and the call wrote valid ones.
        unsafe { props.assume_init() }.mmap
    };
    assert_eq!([DeviceKind::Gpu, DeviceKind::IntegratedGpu].map(maps), [true, false]);
}
