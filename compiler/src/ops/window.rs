//! Ops that slide a window over an image.

use ggbay_core::op::{self, Filter, Pool as PoolKind};
use ggbay_core::{Layout, Op, Tensor};

use super::Choice;
use super::site::{Site, is_floats, need};
use crate::access::MAX_COUNT;
use crate::kernel::{group, kernel};

group! {
    struct Window {
        arguments {
            size: [u32; 2],
            stride: [u32; 2],
            dilation: [u32; 2],
            padding: [u32; 2],
        }
    }
}

impl Window {
    fn new(size: [u32; 2], op::Window { stride, dilation, padding, .. }: op::Window) -> Self {
        Self { size, stride, dilation, padding }
    }
}

kernel! {
    struct Im2Col = "im2col" in OPS_WINDOW {
        arguments {
            dst: Tensor,
            image: Tensor,
            window: Window,
        }
    }
}

kernel! {
    struct Pool = "pool" in OPS_WINDOW {
        switches {
            is_max: bool,
        }
        arguments {
            /// 1 if an average is over the whole window.
            counts_padding: u32,
            dst: Tensor,
            image: Tensor,
            window: Window,
        }
    }
}

kernel! {
    struct SsmConv = "ssm_conv" in OPS_WINDOW {
        arguments {
            dst: Tensor,
            x: Tensor,
            taps: Tensor,
        }
    }
}

kernel! {
    struct Resample = "resample" in OPS_RESAMPLE {
        switches {
            /// One of those in `resample.cl`.
            filter: &'static str,
        }
        arguments {
            dst: Tensor,
            image: Tensor,
            /// The result's elements for each of the image's.
            factors: [f32; 4],
            /// From an element's edge to where it is sampled.
            centre: f32,
        }
    }
}

/// The tensor with a dimension of 1 put in at `dim`, in place of its last.
pub(super) fn with_unit_dimension(tensor: Tensor, dim: usize) -> Option<Tensor> {
    let (mut shape, mut strides) = (tensor.layout.shape(), tensor.layout.strides());
    shape[dim..].rotate_right(1);
    strides[dim..].rotate_right(1);
    Some(Tensor::new(Layout::strided(tensor.layout.dtype(), shape, strides).ok()?, tensor.place))
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    match site.op() {
        Op::Im2Col { window, two_d } => {
            let [mut dst, taps, mut image] = site.operands()?;
            need(is_floats(&dst) && is_floats(&image))?;
            let [width, mut height, ..] = taps.layout.shape();
            if !two_d {
                (height, image, dst) =
                    (1, with_unit_dimension(image, 1)?, with_unit_dimension(dst, 2)?);
            }
            let window = Window::new([width as u32, height as u32], window);
            site.for_each_element(&Im2Col { dst, image, window })
        }
        Op::Pool1d { kind, size, stride, padding } => {
            pool(site, kind, [size, 1], op::Window::new([stride, 1], [padding, 0], [1; 2]), false)
        }
        Op::Pool2d { kind, size, window } => pool(site, kind, size, window, true),
        Op::Upscale { filter, align_corners } => {
            let [dst, image] = site.floats()?;
            let filter = match filter {
                Filter::Nearest => "NEAREST",
                Filter::Bilinear => "BILINEAR",
                Filter::Bicubic => "BICUBIC",
                Filter::Antialiased => "ANTIALIASED",
                _ => return None,
            };
            let factors = std::array::from_fn(|dim| {
                let [to, from] = [dst, image].map(|side| side.layout.shape()[dim]);
                let ends = usize::from(align_corners && dim < 2 && to > 1 && from > 1);
                (to - ends) as f32 / (from - ends) as f32
            });
            let centre = if align_corners { 0.0 } else { 0.5 };
            site.for_each_element(&Resample { filter, dst, image, factors, centre })
        }
        Op::SsmConv => {
            let [dst, x, taps] = site.floats()?;
            site.for_each_element(&SsmConv { dst, x, taps })
        }
        _ => None,
    }
}

fn pool(
    site: &Site<'_>,
    kind: PoolKind,
    size: [u32; 2],
    window: op::Window,
    counts_padding: bool,
) -> Option<Choice> {
    let [dst, image] = site.floats()?;
    need(matches!(kind, PoolKind::Max | PoolKind::Average))?;
    need(size[0].checked_mul(size[1])? as usize <= MAX_COUNT)?;
    let (is_max, window) = (kind == PoolKind::Max, Window::new(size, window));
    site.for_each_element(&Pool {
        is_max,
        counts_padding: counts_padding.into(),
        dst,
        image,
        window,
    })
}
