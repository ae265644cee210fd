use super::example::examples;
use super::rules::{check_types, infer};
use super::slots::{Setting, decode, encode, ordinary};
use super::source::{Role, sources, updated, updates_first};
use super::{Attention, Op, Rope, RopeMode, Window};
use crate::{DType, Layout, Node, Place, Signature, Tensor};

fn signatures() -> impl Iterator<Item = Signature> {
    examples().iter().map(|example| example.signature(DType::F32).unwrap())
}

fn longer(layout: &Layout) -> Layout {
    let mut shape = layout.shape();
    shape[0] += 1;
    Layout::new(layout.dtype(), &shape).unwrap()
}

#[test]
fn every_example_fits_its_roles_and_survives_its_slots() {
    for signature in signatures() {
        let (op, srcs) = (signature.op(), signature.srcs());
        check_types(op, srcs).unwrap();
        let params = encode(op, Setting { srcs, ..Setting::default() }).unwrap();
        for name in [op.name()].iter().chain(op.traits().also) {
            let decoded = decode(name, &params, |index| signature.src(index).is_some());
            assert_eq!(decoded, Some((*op, signature.precision())), "{name}");
        }
        assert_eq!(ordinary(op), *op);
        let updates = sources(op).any(|source| matches!(source.role, Role::Updated(_)));
        assert_eq!(updates, updates_first(op), "{op:?}");
    }
}

#[test]
fn a_missing_or_a_surplus_source_is_refused() {
    for signature in signatures() {
        let fits = |srcs: &[_]| Signature::new(*signature.op(), *signature.dst(), srcs).is_ok();
        let mut srcs = signature.srcs().to_vec();
        srcs.resize(sources(signature.op()).count(), None);
        assert!(!fits(&[&srcs[..], &[Some(*signature.dst())]].concat()), "{signature}");
        for (index, _) in sources(signature.op()).enumerate().filter(|(_, src)| !src.optional) {
            let mut srcs = srcs.clone();
            srcs[index] = None;
            assert!(!fits(&srcs), "{signature}, source {index}");
        }
    }
}

#[test]
fn a_longer_row_in_any_operand_is_refused() {
    // A sample of the ops in which no row has a free length.
    let tight = "ARANGE ADD_ID CONCAT REPEAT PAD PAD_REFLECT_1D SET IM2COL POOL_2D TRI DIAG \
        SOLVE_TRI SSM_CONV SSM_SCAN GATED_DELTA_NET CONV_2D CONV_3D RWKV_WKV7 OPT_STEP_ADAMW";
    for name in tight.split(' ') {
        let signature = signatures().find(|signature| signature.op().name() == name).unwrap();
        let (op, dst) = (*signature.op(), *signature.dst());
        assert!(Signature::new(op, longer(&dst), signature.srcs()).is_err(), "{name}");
        for index in 0..signature.srcs().len() {
            let mut srcs = signature.srcs().to_vec();
            srcs[index] = srcs[index].as_ref().map(longer);
            assert!(Signature::new(op, dst, &srcs).is_err(), "{name}, source {index}");
        }
    }
}

#[test]
fn a_size_that_the_sources_leave_open_must_be_asked_for() {
    let x = [Layout::new(DType::F16, &[8, 3]).ok()];
    let error = infer(&Op::TopK, &x, None).unwrap_err().to_string();
    assert_eq!(error, "TOP_K: the result's size must be given, in TOP_K(f16[8, 3])");
    assert_eq!(infer(&Op::TopK, &x, Some([2, 1, 1, 1])), Layout::new(DType::I32, &[2, 3]));
}

#[test]
fn odd_floats_become_ordinary_and_what_is_off_stays_off() {
    let rope = |base| Op::Rope(Rope::new(RopeMode::Neox, 64, base));
    assert_eq!(ordinary(&rope(1e-4)), rope(100.0));
    assert_eq!(ordinary(&rope(5e5)), rope(5e5));
    let attention =
        |scale, softcap| Op::FlashAttention(Attention { scale, softcap, max_bias: 0.0 });
    assert_eq!(ordinary(&attention(f32::NAN, 0.0)), attention(1.0, 0.0));
    assert_eq!(ordinary(&attention(0.125, 1e-30)), attention(0.125, 1.0));
}

#[test]
fn an_optimizer_step_lists_all_that_it_writes() {
    let at =
        |len, offset| Tensor::new(Layout::new(DType::F32, &[len]).unwrap(), Place::new(0, offset));
    let [w, gradient, m, v] = [0, 32, 64, 96].map(|offset| at(8, offset));
    let step = |dst, m| Node::new(Op::AdamW, dst, &[w, gradient, m, v, at(7, 128)].map(Some));
    assert_eq!(updated(&Op::AdamW).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(step(w, m).unwrap().writes().collect::<Vec<_>>(), [w, m, v]);
    assert!(step(at(8, 160), m).is_err() && step(w, v).is_err());
}

#[test]
fn a_window_without_a_stride_or_room_has_no_position() {
    assert_eq!(Window::new([0, 1], [0, 0], [1, 1]).positions(0, 8, 3), None);
    assert_eq!(Window::new([1, 1], [0, 0], [4, 1]).positions(0, 8, 3), None);
    assert_eq!(Window::new([2, 1], [1, 0], [1, 1]).positions(0, 3000, 3), Some(1500));
}
