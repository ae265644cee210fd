//! The other ops of vision encoders and diffusion models.

use ggbay_core::DType::F16;
use ggbay_core::Op;
use ggbay_core::op::{Filter, Pool, Window};

use super::sampled::{floats, of};
use crate::case::Cases;

pub(super) fn add(cases: &mut Cases) {
    for (name, kind) in [("max", Pool::Max), ("average", Pool::Average)] {
        for (size, stride, padding) in [(2, 2, 0), (3, 1, 1), (5, 3, 2), (67, 67, 0)] {
            let op = Op::Pool1d { kind, size, stride, padding };
            cases.op(op, &format!("{name}/{size}-by-{stride}"), &[floats(&[67, 3, 2, 2])]);
        }
        let op = Op::Pool2dBack { kind, size: [3, 2], window: Window::new([2, 1], [1, 1], [1, 1]) };
        cases.op(op, name, &[floats(&[8, 10, 3, 2]), floats(&[15, 9, 3, 2])]);
    }
    for filter in [Filter::Nearest, Filter::Bilinear, Filter::Bicubic, Filter::Antialiased] {
        for (corners, align_corners) in [("edges", false), ("corners", true)] {
            let op = Op::Upscale { filter, align_corners };
            let variant = format!("{filter:?}-{corners}").to_lowercase();
            for (from, to) in [
                ([13, 7, 3, 2], [26, 14, 3, 2]),
                ([2, 5, 7, 3], [5, 7, 11, 4]),
                ([41, 30, 5, 1], [9, 11, 2, 1]),
                ([1, 4, 3, 1], [6, 1, 3, 1]),
            ] {
                cases.op_sized(op, &variant, to, &[floats(&from)]);
            }
            cases.graph(format!("upscale/{variant}/transposed"), move |s| {
                s.op_sized(op, &[14, 26, 3], &[Some(s.floats(&[13, 7, 3])?.transpose()?)])
            });
        }
    }
    for len in [2, 65, 320] {
        let op = Op::TimestepEmbedding { len, max_period: 10_000 };
        cases.op(op, &format!("len{len}"), &[floats(&[5])]).quick_if(len == 65);
    }
    for (variant, image, windows) in [("whole", [7, 8, 12, 1], 6), ("padded", [7, 9, 6, 1], 6)] {
        cases.op(Op::WinPart { size: 4 }, variant, &[floats(&image)]);
        cases.op_sized(Op::WinUnpart { size: 4 }, variant, image, &[floats(&[7, 4, 4, windows])]);
    }
    cases.op(Op::GetRelPos, "side7", &[of(F16, &[33, 13])]);
    let positions = floats(&[5, 4, 3, 2]);
    cases.op(Op::AddRelPos, "side5", &[floats(&[25, 12, 2]), positions.clone(), positions]);
}
