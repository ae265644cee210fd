//! Row norms, alone and with the gain and bias that follow them in a model.

use ggbay_core::DType::{BF16, F16, F32};
use ggbay_core::Op;
use ggbay_core::op::Norm;

use super::family;
use crate::case::Cases;
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    for kind in [Norm::Rms, Norm::Layer, Norm::L2] {
        let name = family(Op::Norm { kind, eps: 0.0 });
        for len in [1, 7, 64, 576, 1025, 8192] {
            cases
                .graph(format!("{name}/len{len}"), move |s| {
                    s.norm(kind, s.floats(&[len, 3, 2])?, 1e-5)
                })
                .quick_if(kind == Norm::Layer && len == 1025);
        }
        for dtype in [F16, BF16] {
            let case = cases.graph(format!("{name}/{dtype}"), move |s| {
                let normed = s.norm(kind, s.random(Role::Input, dtype, &[132, 5])?, 1e-5)?;
                s.mul(normed, s.random(Role::Weight, F32, &[132])?)
            });
            // A value may round to the next level.
            case.within(1e-5);
        }
        let variants = [
            ("in-place", Role::Input, 1.0, 0.0),
            ("above-65504", Role::Plain, 1e5, 0.0),
            ("near-eps", Role::Plain, 1e-3, 0.0),
            ("zeros", Role::Plain, 0.0, 0.0),
            ("off-centre", Role::Plain, 1.0, 100.0),
        ];
        for (variant, role, size, centre) in variants {
            cases.graph(format!("{name}/{variant}"), move |s| {
                s.norm(kind, s.mapped(role, F32, &[576, 5], |x| centre + size * x)?, 1e-5)
            });
        }
        for (variant, gain_rows) in [("gain-and-bias", 1), ("gain-for-each-row", 5)] {
            cases.graph(format!("{name}/{variant}"), move |s| {
                let normed = s.norm(kind, s.random(Role::Input, F32, &[576, 5, 2])?, 1e-5)?;
                let scaled = s.mul(normed, s.random(Role::Weight, F32, &[576, gain_rows])?)?;
                s.add(scaled, s.random(Role::Weight, F32, &[576])?)
            });
        }
        cases.graph(format!("{name}/read-twice"), move |s| {
            let normed = s.norm(kind, s.random(Role::Input, F32, &[576, 5])?, 1e-5)?;
            s.add(s.mul(normed, s.random(Role::Weight, F32, &[576])?)?, normed)
        });
    }
}
