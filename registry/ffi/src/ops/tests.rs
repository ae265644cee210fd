use ggbay_core::op::{Attention, Glu, Rope, RopeMode, Rounding, Unary};
use ggbay_core::{DType, Signature};

use super::*;

const HINTED: [&str; 5] =
    ["FLASH_ATTN_EXT", "FLASH_ATTN_EXT_ROWS", "SOFT_MAX_BACK", "CONV_3D", "WIN_PART"];

fn fields(op: u32, params: &[i32]) -> Fields {
    let mut fields = RawTensor::new(&Layout::new(DType::F32, &[1]).unwrap()).fields;
    fields.op = op;
    fields.params[..params.len()].copy_from_slice(params);
    fields
}

fn decode(name: &str, params: &[i32]) -> Option<Op> {
    let native = Numbering::native();
    native.decode(&fields(native.number(name).unwrap(), params)).ok().map(|(op, ..)| op)
}

/// A product of single elements, as the export adapter would see it.
fn product(name: &str, params: &[i32]) -> Option<Signature> {
    let native = Numbering::native();
    let (op, precision, _) = native.decode(&fields(native.number(name)?, params)).ok()?;
    let [one, id] = [DType::F32, DType::I32].map(|dtype| Layout::new(dtype, &[1]).ok());
    let srcs = [one, one, id.filter(|_| op == Op::MulMatId)];
    Some(Signature::new(op, one?, &srcs).ok()?.with_precision(precision))
}

#[test]
fn every_name_decodes_to_its_op_and_back() {
    let native = Numbering::native();
    for (number, name) in native.ops.iter().enumerate().skip(VIEWS.len()) {
        let op = decode(name, &[]).unwrap_or_else(|| panic!("{name} is not decoded"));
        let (encoded, params) = native.encode(&op, Setting::default()).unwrap();
        assert_eq!((op.name(), encoded as usize), (name.as_str(), number));
        assert_eq!(decode(name, &params), Some(op));
    }
}

#[test]
fn a_parameter_is_either_understood_or_declined() {
    let native = Numbering::native();
    for name in &native.ops[VIEWS.len()..] {
        for (index, value) in (0..16).flat_map(|index| [(index, 3), (index, -3)]) {
            let mut params = [0; 16];
            params[index] = value;
            let Some(op) = decode(name, &params) else { continue };
            let written = native.encode(&op, Setting::default()).unwrap().1[index];
            // A hint, or a size that the sources give too, is not kept.
            let is_hint =
                written == 0 && decode(name, &[]) == Some(op) && HINTED.contains(&op.name());
            assert!(written == value || is_hint, "{name}, {index}");
        }
    }
    assert_eq!(decode("ADD", &[0, 0, 1]), None);
    assert_eq!(decode("ROPE", &[0, 8, 4]), None);
    assert_eq!(product("MUL_MAT", &[10, 1]).unwrap().op(), &Op::MulMat { precise: true });
    assert!(
        matches!(decode("ROPE", &[0, 8, 40]), Some(Op::Rope(r)) if r.mode == RopeMode::Interleaved)
    );
}

#[test]
fn families_are_matched_by_name() {
    let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    let host = Numbering {
        ops: names(&["NONE", "NOVEL", "GLU", "UNARY"]),
        unary: names(&["NOVEL", "SILU"]),
        gated: names(&["GEGLU", "SWIGLU"]),
    };
    let swiglu = Op::Glu { kind: Glu::Swiglu, swapped: true };
    for (op, number, params) in [(Op::Unary(Unary::Silu), 3, [1, 0]), (swiglu, 2, [1, 1])] {
        assert_eq!(host.decode(&fields(number, &params)).unwrap().0, op);
        assert_eq!(host.encode(&op, Setting::default()), Some((number, fields(0, &params).params)));
    }
    for (number, member) in [(1, 0), (3, 0), (3, 2), (3, -1), (4, 0)] {
        assert!(host.decode(&fields(number, &[member])).is_err());
    }
    assert_eq!(host.encode(&Op::Sum, Setting::default()), None);
}

#[test]
fn limits_on_rounding_are_kept_tightened_or_declined() {
    let (native, old) = (Numbering::native(), Vocabulary::of(|_| false));
    let said = |side: Vocabulary, name, params: [i32; 4]| {
        let (_, params) = side.encode(&native, &product(name, &params).unwrap(), false)?;
        Some([params[0], params[3]])
    };
    for sums in [10, 15] {
        assert_eq!(product("MUL_MAT", &[sums]).unwrap().op(), &Op::MulMat { precise: true });
    }
    let limits = Precision::new(Some(Rounding::BF16), Some(Rounding::F32));
    assert_eq!(product("MUL_MAT_ID", &[15, 0, 0, 10]).unwrap().precision(), limits);
    assert_eq!(product("MUL_MAT", &[0, 0, 0, 25]), None);
    assert_eq!(said(Vocabulary::OURS, "MUL_MAT_ID", [15, 0, 0, 20]), Some([15, 20]));
    assert_eq!(said(old, "MUL_MAT", [20, 0, 0, 30]), Some([10, 0]));
    assert_eq!(said(old, "MUL_MAT", [0, 0, 0, 20]), None);
    assert_eq!(said(old, "MUL_MAT_ID", [10, 0, 0, 0]), None);
}

#[test]
fn newer_meanings_reach_only_a_side_that_has_them() {
    let native = Numbering::native();
    let mut attention = fields(native.number("FLASH_ATTN_EXT").unwrap(), &[0, 0, 0, 15, 2048]);
    attention.srcs[..6].fill(std::ptr::dangling_mut());
    let indexed = native.decode(&attention).unwrap().0;
    assert_eq!(indexed, Op::IndexedAttention(Attention::new(0.0)));

    let mut rope = Rope::new(RopeMode::Neox, 2, 1e4);
    rope.exact_ramp = true;
    let [one, pair, id] = [(DType::F32, 1), (DType::F32, 2), (DType::I32, 1)]
        .map(|(dtype, len)| Layout::new(dtype, &[len]).ok());
    for (op, srcs) in
        [(indexed, &[one, one, one, one, None, id][..]), (Op::Rope(rope), &[pair, id])]
    {
        let signature = Signature::new(op, srcs[0].unwrap(), srcs).unwrap();
        assert!(Vocabulary::OURS.encode(&native, &signature, false).is_some());
        assert_eq!(Vocabulary::of(|_| false).encode(&native, &signature, false), None);
    }
}

#[test]
fn a_type_reaches_only_a_ggml_that_has_it() {
    let side = Vocabulary::of(|name| name == "dequantize_row_nvfp4");
    let said = |dtype| {
        let [from, to] = [dtype, DType::F32].map(|dtype| Layout::new(dtype, &[256]).unwrap());
        let copy = Signature::new(Op::Copy, to, &[Some(from)]).unwrap();
        side.encode(&Numbering::native(), &copy, false).is_some()
    };
    assert_eq!([DType::TQ1_0, DType::NVFP4, DType::Q1_0].map(said), [true, true, false]);
}
