//! Arithmetic on two sources, and gated units.

use ggbay_core::DType::{F16, F32, Q4_K};
use ggbay_core::op::{Binary, Glu};
use ggbay_core::{Layout, Op};

use super::{family, label};
use crate::case::Cases;
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    binary(cases);
    gated(cases);
}

fn binary(cases: &mut Cases) {
    let shapes = [
        ([1027, 3, 1, 1], [1027, 3, 1, 1]),
        ([576, 5, 1, 1], [576, 1, 1, 1]),
        ([12, 6, 4, 2], [1, 6, 1, 2]),
        ([12, 6, 4, 2], [4, 3, 2, 1]),
        ([1, 1, 1, 1], [1, 1, 1, 1]),
    ];
    // Keeps a divisor away from 0.
    let off_zero = |x: f32| x + 0.5_f32.copysign(x);
    for kind in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div] {
        let op = Op::Binary(kind);
        let mut case = |variant: &str, types: [_; 2], roles: [_; 2], (a, b): ([_; 4], [_; 4])| {
            let sizes = format!("{}-by-{}", label(&a), label(&b));
            let case = cases.graph(format!("{}/{variant}/{sizes}", family(op)), move |s| {
                let a = s.random(roles[0], types[0], &a)?;
                let b = s.mapped(roles[1], types[1], &b, off_zero)?;
                s.apply(op, *a.layout(), &[Some(a), Some(b)])
            });
            case.quick_if(kind == Binary::Add && variant == "f32" && b[0] == 4);
        };
        for pair in shapes {
            case("f32", [F32, F32], [Role::Plain; 2], pair);
        }
        case("f16", [F16, F16], [Role::Plain; 2], shapes[1]);
        case("f16-f32", [F16, F32], [Role::Plain; 2], shapes[1]);
        case("over-first", [F32, F32], [Role::Input, Role::Plain], shapes[1]);
        case("over-second", [F32, F32], [Role::Plain, Role::Input], shapes[0]);
        cases.graph(format!("{}/permuted", family(op)), move |s| {
            let a = s.floats(&[9, 4, 5])?.permute([0, 2, 1, 3])?;
            let b = s.mapped(Role::Plain, F32, &[5, 9], off_zero)?.transpose()?;
            s.apply(op, Layout::new(F32, &a.shape())?, &[Some(a), Some(b)])
        });
    }
    cases.graph("mul/with-itself", |s| {
        let x = s.random(Role::Input, F32, &[131, 3])?;
        s.mul(x, x)
    });
}

fn gated(cases: &mut Cases) {
    let oai = Glu::SwigluOai { alpha: 1.702, limit: 2.5 };
    for (dtype, n) in [(F16, 1), (Q4_K, 1), (Q4_K, 5), (Q4_K, 40)] {
        cases.graph(format!("swiglu_clamp/after-products/{dtype}/n{n}"), move |s| {
            let x = s.floats(&[512, n])?;
            let product = || s.mul_mat(s.random(Role::Weight, dtype, &[512, 128])?, x);
            s.glu(Glu::SwigluClamp { limit: 15.0 }, product()?, Some(product()?))
        });
    }
    let clamp = Glu::SwigluClamp { limit: 2.5 };
    for kind in [Glu::Swiglu, Glu::Geglu, Glu::Reglu, Glu::GegluErf, Glu::GegluQuick, oai, clamp] {
        let variants = [
            ("split", F32, true, false, 3.0),
            ("halves", F32, false, false, 3.0),
            ("swapped", F32, false, true, 3.0),
            ("f16", F16, true, false, 3.0),
            ("large", F32, true, false, 300.0),
        ];
        for (variant, dtype, split, swapped, size) in variants {
            let op = Op::Glu { kind, swapped };
            cases
                .graph(format!("{}/{variant}", family(op)), move |s| {
                    let source = |len| s.mapped(Role::Plain, dtype, &[len, 3, 2], |x| size * x);
                    let gate = source(if split { 131 } else { 262 })?;
                    let up = split.then(|| source(131)).transpose()?;
                    s.apply(op, Layout::new(dtype, &[131, 3, 2])?, &[Some(gate), up])
                })
                .quick_if(kind == Glu::Swiglu && swapped);
        }
    }
}
