//! The reference against values worked out from each definition. `ggbay check` on ggml's own CPU
//! backend compares it far more widely.

use ggbay_core::op::{Attention, Norm, Patch, Rope, RopeMode, Triangle, Window};
use ggbay_core::{DType, Error, Layout, Op, Result, Signature};
use ggbay_reference::__private::can_encode;
use ggbay_reference::{dequantize, quantize, run};

type Source<'a> = (DType, &'a [usize], &'a [f32]);

const HIDDEN: f32 = f32::NEG_INFINITY;

fn encode(dtype: DType, values: &[f32]) -> Vec<u8> {
    let mut bytes = vec![0; values.len() / dtype.block_len() * dtype.block_bytes()];
    quantize(dtype, values, &mut bytes).unwrap();
    bytes
}

fn decode(dtype: DType, bytes: &[u8]) -> Vec<f32> {
    let mut values = vec![0.0; bytes.len() / dtype.block_bytes() * dtype.block_len()];
    dequantize(dtype, bytes, &mut values).unwrap();
    values
}

fn floats<'a>(dims: &'a [usize], values: &'a [f32]) -> Source<'a> {
    (DType::F32, dims, values)
}

fn compute(op: Op, (dtype, dims): (DType, &[usize]), srcs: &[Source<'_>]) -> Result<Vec<f32>> {
    let layouts: Vec<_> =
        srcs.iter().map(|&(dtype, dims, _)| Layout::new(dtype, dims).ok()).collect();
    let signature = Signature::new(op, Layout::new(dtype, dims)?, &layouts)?;
    let bytes: Vec<_> = srcs.iter().map(|&(dtype, _, values)| encode(dtype, values)).collect();
    let mut out = vec![0; signature.dst().extent()];
    run(&signature, &mut out, &bytes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    Ok(decode(dtype, &out))
}

#[track_caller]
fn gives(op: Op, srcs: &[Source<'_>], result: Source<'_>) {
    let actual = compute(op, (result.0, result.1), srcs).unwrap();
    let close = actual.iter().zip(result.2).all(|(a, e)| a == e || (a - e).abs() < 1e-6);
    assert!(close && actual.len() == result.2.len(), "{op:?} gave {actual:?}");
}

#[test]
fn each_type_keeps_as_much_as_its_bits_allow() {
    let values: Vec<_> =
        (0..1024).map(|i| (i as f32 * 2.4).sin() * (1 + i / 16 % 5) as f32).collect();
    let squares = |x: &mut dyn Iterator<Item = f32>| x.map(|x| x * x).sum::<f32>();
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype.is_quantized() && can_encode(dtype)) {
        let back = decode(dtype, &encode(dtype, &values));
        let error = squares(&mut values.iter().zip(back).map(|(x, y)| x - y));
        let bits = dtype.name().chars().find_map(|c| c.to_digit(10)).unwrap();
        let allowed = 6.0 * squares(&mut values.iter().copied()) / (1 << (2 * bits)) as f32;
        assert!(error < allowed, "{dtype}: {error} is not below {allowed}");
        assert_eq!(decode(dtype, &encode(dtype, &[0.0; 256])), [0.0; 256], "{dtype}");
    }
}

#[test]
fn blocks_have_ggmls_layout() {
    let ramp: Vec<_> = (0..32).map(|i| (i / 2 - 8) as f32).collect();
    let codes = (0..16).map(|i| (i / 2) | ((8 + i / 2) << 4));
    assert_eq!(
        encode(DType::Q4_0, &ramp),
        [0x00, 0x3c].into_iter().chain(codes).collect::<Vec<_>>()
    );

    // d is 1 and dmin 2. The last group's scale is 0b10_0001 and its minimum 0b01_0010.
    let mut block = [0; 144];
    (block[1], block[3], block[7], block[11], block[15]) = (0x3c, 0x40, 0x80, 0x40, 0x21);
    block[143] = 0x50;
    assert_eq!(decode(DType::Q4_K, &block)[254..], [-36.0, 5.0 * 33.0 - 36.0]);
}

#[test]
fn products_share_the_left_side_and_follow_ids() {
    let (a, b) = (floats(&[2, 1, 2], &[1., 2., 3., 4.]), [1., 0., 0., 1., 1., 1., 2., 0.]);
    let shared = floats(&[1, 1, 4], &[1., 2., 7., 6.]);
    gives(Op::MulMat { precise: false }, &[a, floats(&[2, 1, 4], &b)], shared);
    let srcs = [a, floats(&[2], &[1., 10.]), (DType::I32, &[2], &[1., 0.])];
    gives(Op::MulMatId, &srcs, floats(&[1, 2], &[43., 21.]));
    let lower = floats(&[2, 2], &[2., 9., 1., 4.]);
    gives(Op::SolveTri, &[lower, floats(&[1, 2], &[6., 11.])], floats(&[1, 2], &[3., 2.]));
}

#[test]
fn masked_rows_give_zeros_and_sinks_take_their_share() {
    let (x, mask) = (floats(&[2, 2], &[0.; 4]), floats(&[2, 2], &[0., 0., HIDDEN, HIDDEN]));
    let soft_max = Op::SoftMax { scale: 1.0, max_bias: 0.0 };
    gives(soft_max, &[x, mask], floats(&[2, 2], &[0.5, 0.5, 0., 0.]));
    gives(soft_max, &[x, mask, floats(&[1], &[2f32.ln()])], floats(&[2, 2], &[0.25, 0.25, 0., 0.]));
    let (attention, v) = (Op::FlashAttention(Attention::new(1.0)), floats(&[1, 2], &[1e5, 3e5]));
    gives(attention, &[x, x, v, mask], floats(&[1, 1, 2], &[2e5, 0.]));
}

#[test]
fn rope_turns_the_right_pairs() {
    let srcs = [floats(&[4], &[1., 0., 0., 2.]), (DType::I32, &[1], &[1.])];
    let ((sin, cos), (slow_sin, slow_cos)) = (1f32.sin_cos(), 0.1f32.sin_cos());
    let rope = |mode| Op::Rope(Rope::new(mode, 4, 100.0));
    gives(rope(RopeMode::Normal), &srcs, floats(&[4], &[cos, sin, -2. * slow_sin, 2. * slow_cos]));
    gives(rope(RopeMode::Neox), &srcs, floats(&[4], &[cos, -2. * slow_sin, sin, 2. * slow_cos]));
}

#[test]
fn elements_move_where_they_should() {
    let (row, square) = (floats(&[3], &[1., 2., 3.]), floats(&[2, 2], &[1., 2., 3., 4.]));
    gives(Op::PadReflect { before: 2, after: 1 }, &[row], floats(&[6], &[3., 2., 1., 2., 3., 2.]));
    gives(Op::Roll { shift: [1, 0, 0, 0] }, &[row], floats(&[3], &[3., 1., 2.]));
    gives(Op::Tri(Triangle::Lower), &[square], floats(&[2, 2], &[0., 0., 3., 0.]));
    gives(Op::DiagMaskInf { past: 0 }, &[square], floats(&[2, 2], &[1., HIDDEN, 3., 4.]));
    let (patch, column) = (Patch::new([8, 16, 16], 4), floats(&[1, 2], &[10., 20.]));
    gives(Op::Acc(patch), &[square, column], floats(&[2, 2], &[1., 12., 3., 24.]));
    let unfold = Op::Im2Col { window: Window::new([2, 0], [1, 0], [1, 0]), two_d: false };
    gives(unfold, &[row, row], floats(&[3, 2], &[0., 1., 2., 2., 3., 0.]));
}

#[test]
fn rows_are_reduced_and_sorted() {
    let row = floats(&[4], &[1., 5., -1., 3.]);
    let layer = [-1., 3., -3., 1.].map(|x| x / 5f32.sqrt());
    gives(Op::Norm { kind: Norm::Layer, eps: 0.0 }, &[row], floats(&[4], &layer));
    gives(Op::ArgSort { descending: false }, &[row], (DType::I32, &[4], &[2., 0., 3., 1.]));
    gives(Op::TopK, &[row], (DType::I32, &[2], &[1., 3.]));
    gives(Op::ArgMax, &[floats(&[3], &[7., 7., 1.])], (DType::I32, &[1], &[1.]));
}

#[test]
fn states_follow_the_yields_with_the_latest_first() {
    let pair = |values| floats(&[1, 1, 2], values);
    // The soft-plus of each time step is 1, and half of the state is kept.
    let (dt, half) = ([(1f32.exp() - 1.0).ln(); 2], [0.5f32.ln(); 2]);
    let (states, slot) = (floats(&[1, 1, 1, 2], &[9., 4.]), (DType::I32, &[1][..], &[1.][..]));
    let (dt, decay) = (floats(&[1, 2], &dt), floats(&[1], &half[..1]));
    let srcs = [states, pair(&[1., 0.5]), dt, decay, pair(&[1., 1.]), pair(&[1., 2.]), slot];
    gives(Op::SsmScan { snapshots: 2 }, &srcs, floats(&[4], &[3., 4., 2., 3.]));

    let (q, k, v) = (pair(&[1., 2.]), pair(&[1., 1.]), pair(&[4., 0.5]));
    let srcs = [q, k, v, pair(&half), pair(&[0.5, 0.5]), floats(&[1], &[4.])];
    gives(Op::GatedDeltaNet { snapshots: 2 }, &srcs, floats(&[1, 4], &[3., 2., 1., 3.]));
}

#[test]
fn bad_ids_and_short_slices_are_errors() {
    for id in [-1.0, 2.0] {
        let srcs = [floats(&[1, 2], &[1., 2.]), (DType::I32, &[1], &[id])];
        let error = compute(Op::GetRows, (DType::F32, &[1]), &srcs).unwrap_err();
        assert_eq!(error.to_string(), format!("id {id} is outside 0..2"));
    }
    let short = compute(Op::CumSum, (DType::F32, &[3]), &[floats(&[3], &[1., 2.])]);
    assert_eq!(short, Err(Error::OutOfBounds { offset: 0, len: 12, size: 8 }));
    assert!(quantize(DType::Q8_0, &[0.0; 31], &mut [0; 34]).is_err());
}
