//! Convolutions in one to three dimensions, and unfolding for them.

use ggbay_core::DType::{BF16, F16, F32};
use ggbay_core::Op;
use ggbay_core::op::{Window, Window3d};

use super::sampled::{floats, of};
use crate::case::Cases;
use crate::setup::Role;

const WINDOWS: [(&str, Window); 4] = [
    ("same", Window::new([1, 1], [1, 1], [1, 1])),
    ("valid", Window::new([1, 1], [0, 0], [1, 1])),
    ("halving", Window::new([2, 2], [1, 1], [1, 1])),
    ("uneven", Window::new([3, 1], [5, 2], [2, 3])),
];

pub(super) fn add(cases: &mut Cases) {
    planes(cases);
    routes(cases);
    volumes(cases);
    transposed(cases);
}

fn planes(cases: &mut Cases) {
    for (variant, window) in WINDOWS {
        for dtype in [F32, F16] {
            for (kernel, items) in [([3, 3, 5, 7], 2), ([1, 1, 37, 70], 1), ([4, 2, 33, 130], 1)] {
                let srcs = [of(dtype, &kernel), floats(&[19, 13, kernel[2], items])];
                cases
                    .op(Op::Conv2d(window), variant, &srcs)
                    .quick_if((variant, dtype, items) == ("uneven", F16, 2));
            }
            let srcs = [of(dtype, &[3, 2, 1, 9]), floats(&[19, 13, 9, 2])];
            cases.op(Op::Conv2dDepthwise(window), variant, &srcs);
        }
        let [w, h] = [(0, 19, 3), (1, 13, 2)]
            .map(|(dim, len, taps)| window.positions(dim, len, taps).unwrap_or(0));
        let srcs = [floats(&[30, w, h, 2]), floats(&[3, 2, 5, 4])];
        cases.op_sized(Op::Im2ColBack { window, two_d: true }, variant, [19, 13, 5, 2], &srcs);
    }
    let line = Op::Im2ColBack { window: Window::new([2, 0], [1, 0], [1, 0]), two_d: false };
    cases.op_sized(line, "1d", [150, 5, 2, 1], &[floats(&[15, 75, 2]), floats(&[3, 5, 4])]);
    // With its channels innermost, ggml lays a depthwise result out the same way.
    cases.graph("conv_2d_dw/channels-first", |s| {
        let [kernel, image, result] =
            [[9, 3, 3, 1], [9, 19, 13, 2], [9, 19, 13, 2]].map(|dims| s.floats(&dims));
        let srcs = [kernel?.permute([3, 0, 1, 2])?, image?.permute([2, 0, 1, 3])?];
        s.apply_into(
            Op::Conv2dDepthwise(WINDOWS[0].1),
            result?.permute([2, 0, 1, 3])?,
            &srcs.map(Some),
        )
    });
    cases.graph("conv_2d/channels-first", |s| {
        let kernel = s.random(Role::Weight, F16, &[5, 3, 3, 7])?.permute([2, 0, 1, 3])?;
        let image = s.floats(&[5, 19, 13, 2])?.permute([2, 0, 1, 3])?;
        s.op(Op::Conv2d(WINDOWS[0].1), &[Some(kernel), Some(image)])
    });
}

/// Sizes and values that lead a GPU to each kind of product, and to each way to feed one.
fn routes(cases: &mut Cases) {
    let [same, valid, halving, uneven] = WINDOWS.map(|(_, window)| Op::Conv2d(window));
    for (variant, op, dtype, kernel, image) in [
        ("one-place", valid, F16, [7, 5, 32, 45], [7, 5, 32, 1]),
        ("few-places", halving, F16, [3, 3, 64, 40], [5, 5, 64, 3]),
        ("whole-groups", same, F16, [3, 3, 32, 96], [16, 12, 32, 2]),
        ("bfloat", uneven, BF16, [3, 3, 17, 33], [21, 14, 17, 2]),
        ("wide-tiles", same, F16, [3, 3, 16, 250], [90, 45, 16, 2]),
        ("low-tiles", valid, F16, [1, 1, 160, 130], [64, 79, 160, 1]),
        ("slabs", same, F16, [3, 3, 3, 5], [331, 301, 3, 3]),
    ] {
        cases.op(op, variant, &[of(dtype, &kernel), floats(&image)]);
    }
    cases.op(same, "half-image", &[of(F16, &[3, 3, 32, 9]), of(F16, &[12, 10, 32, 2])]);
    for (variant, scale) in [("huge", 1e9), ("tiny", 1e-12)] {
        cases.graph(format!("conv_2d/{variant}"), move |s| {
            let kernel = s.random(Role::Weight, F16, &[3, 3, 32, 20])?;
            let image = s.mapped(Role::Plain, F32, &[12, 10, 32, 2], |x| scale * x)?;
            s.op(same, &[Some(kernel), Some(image)])
        });
    }
}

fn volumes(cases: &mut Cases) {
    let windows = [
        ("same", Window3d::new([1; 3], [1; 3], [1; 3])),
        ("uneven", Window3d::new([2, 1, 3], [0, 2, 1], [1, 2, 2])),
    ];
    for (variant, window) in windows {
        for dtype in [F32, F16] {
            let srcs = [of(dtype, &[3, 2, 3, 3 * 5]), floats(&[11, 7, 9, 3 * 2])];
            cases.op(Op::Conv3d { window, channels: 3 }, variant, &srcs);
            cases.op(Op::Im2Col3d { window, channels: 3 }, variant, &srcs);
        }
    }
}

fn transposed(cases: &mut Cases) {
    let srcs = [of(F16, &[4, 4, 37, 40]), floats(&[33, 18, 40, 2])];
    cases.op(Op::ConvTranspose2d { stride: 2 }, "overlapping", &srcs);
    let srcs = [of(F16, &[3, 2, 5, 64]), floats(&[1, 4, 64, 1])];
    cases.op(Op::ConvTranspose2d { stride: 4 }, "one-column", &srcs);
    for stride in [1, 2, 5] {
        let variant = &format!("stride{stride}");
        for dtype in [F32, F16] {
            let srcs = [of(dtype, &[4, 7, 33]), floats(&[41, 33])];
            cases.op(Op::ConvTranspose1d { stride }, variant, &srcs);
            let srcs = [of(dtype, &[3, 2, 7, 9]), floats(&[11, 6, 9, 2])];
            cases.op(Op::ConvTranspose2d { stride }, variant, &srcs);
        }
        for dtype in [F32, F16, BF16] {
            let op = Op::Col2Im { stride, channels: 5, padding: stride / 2 };
            cases.op(op, variant, &[of(dtype, &[4 * 5, 37])]).within(if dtype == F32 {
                1e-7
            } else {
                1e-5
            });
        }
    }
}
