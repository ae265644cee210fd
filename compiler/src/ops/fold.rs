//! Ops that add patches, or the gradients of windows, back into an image.

use ggbay_core::op::{Pool, Window};
use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::Site;
use super::slide::{Images, Slide, flat};
use super::window::with_unit_dimension;
use crate::kernel::kernel;

kernel! {
    struct Fold = "fold" in OPS_FOLD {
        arguments {
            dst: Tensor,
            x: Tensor,
            slide: Slide,
        }
    }
}

kernel! {
    struct Unpool = "unpool" in OPS_FOLD {
        switches {
            is_max: bool,
        }
        arguments {
            dst: Tensor,
            x: Tensor,
            slide: Slide,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [dst, x] = site.floats()?;
    let fold = |dst, x: Tensor, window, [kw, kh]: [usize; 2]| {
        let [_, ow, oh, _] = x.layout.shape();
        let slide = Slide::new(Images::planes(dst), flat(window), [kw, kh, 1], [ow, oh, 1])?;
        site.for_each_element(&Fold { dst, x, slide })
    };
    let fold_line = |stride, padding, dilation, taps| {
        let window = Window::new([stride, 1], [padding, 0], [dilation, 1]);
        fold(with_unit_dimension(dst, 1)?, with_unit_dimension(x, 2)?, window, [taps, 1])
    };
    match site.op() {
        Op::Im2ColBack { window, two_d } => {
            let [kw, kh, ..] = site.node.src(1)?.layout.shape();
            if two_d {
                fold(dst, x, window, [kw, kh])
            } else {
                fold_line(window.stride[0], window.padding[0], window.dilation[0], kw)
            }
        }
        Op::Col2Im { stride, channels, padding } => {
            fold_line(stride, padding, 1, x.layout.shape()[0] / channels as usize)
        }
        Op::Pool2dBack { kind: kind @ (Pool::Max | Pool::Average), size: [w, h], window } => {
            let (images, [ow, oh, ..]) = (Images::planes(site.node.src(1)?), x.layout.shape());
            let slide = Slide::new(images, flat(window), [w as usize, h as usize, 1], [ow, oh, 1])?;
            site.for_each_element(&Unpool { is_max: kind == Pool::Max, dst, x, slide })
        }
        _ => None,
    }
}
