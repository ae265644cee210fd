//! Convolutions. The dense ones are products of their filters with an image's patches.

use ggbay_core::op::{Window, Window3d};
use ggbay_core::{DType, Layout, Op, Tensor};

use super::Choice;
use super::product::{Convolution, Scatter};
use super::site::{Site, is_aligned, is_countable};
use super::slide::{Images, Slide, flat};
use super::window::with_unit_dimension;
use crate::kernel::{Scratch, kernel};

kernel! {
    struct PadFilters = "pad_filters" in OPS_FILTERS {
        arguments {
            dst: Tensor,
            weights: Tensor,
            length: usize,
        }
    }
}

kernel! {
    struct SplitFilters = "split_filters" in OPS_FILTERS {
        arguments {
            dst: Tensor,
            weights: Tensor,
            taps: [usize; 2],
            phases: [usize; 2],
        }
    }
}

kernel! {
    struct Depthwise = "depthwise" in OPS_CONVOLUTION {
        switches {
            channels_first: bool,
        }
        arguments {
            dst: Tensor,
            weights: Tensor,
            slide: Slide,
        }
    }
}

kernel! {
    struct Unfold = "unfold" in OPS_CONVOLUTION {
        arguments {
            dst: Tensor,
            slide: Slide,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [dst, weights, image] = site.operands()?;
    let ([kw, kh, kd, _], [ow, oh, od, outer]) = (weights.layout.shape(), dst.layout.shape());
    let in_planes =
        |window| Slide::new(Images::planes(image), flat(window), [kw, kh, 1], [ow, oh, 1]);
    let in_volumes = |window: Window3d, channels: u32, places| {
        Slide::new(Images::volumes(image, channels as usize), window, [kw, kh, kd], places)
    };
    match site.op() {
        Op::Conv2d(window) => plain(site, in_planes(window)?),
        Op::Conv3d { window, channels } => plain(site, in_volumes(window, channels, [ow, oh, od])?),
        Op::ConvTranspose1d { stride } => {
            let lines = site.floats()?.map(|tensor| with_unit_dimension(tensor, 1));
            let [dst, weights, image] = lines;
            transposed(site, [dst?, weights?, image?], stride)
        }
        Op::ConvTranspose2d { stride } => transposed(site, site.floats()?, stride),
        Op::Conv2dDepthwise(window) => {
            let ([dst, weights], [across, _, deep, _]) = (site.floats()?, dst.layout.strides());
            let (channels_first, slide) = (od > 1 && deep < across, in_planes(window)?);
            site.for_each_element(&Depthwise { channels_first, dst, weights, slide })
        }
        Op::Im2Col3d { window, channels } => {
            let ([dst], items) = (site.floats()?, image.layout.shape()[3] / channels as usize);
            let slide = in_volumes(window, channels, [oh, od, outer.checked_div(items)?])?;
            site.for_each_element(&Unfold { dst, slide })
        }
        _ => None,
    }
}

/// Room in scratch memory for filters as rows of whole groups, which products read fastest.
fn room_for(site: &Site<'_>, dtype: DType, length: usize, rows: usize) -> Option<Tensor> {
    let layout = Layout::new(dtype, &[length.next_multiple_of(32), rows]).ok()?;
    let fits = is_countable(&layout) && layout.extent() <= site.target.facts.max_alloc / 4;
    (fits && rows > 0).then(|| Scratch::work_as(layout))
}

fn plain(site: &Site<'_>, slide: Slide) -> Option<Choice> {
    let [dst, weights, image] = site.floats()?;
    let (dtype, length, [w, h, d, _]) = (weights.layout.dtype(), slide.length(), slide.places);
    let rows = weights.layout.len() / length;
    let room = room_for(site, dtype, length, rows)?;
    let in_place = Tensor::new(Layout::new(dtype, &[length, rows]).ok()?, weights.place);
    let is_ready = weights.layout.is_contiguous() && is_aligned(&in_place, 32, 16);
    let scatter = Scatter::new(dst, [w, h * d], rows, [1, 1])?;
    site.ready(|out| {
        let filters = if is_ready { in_place } else { room };
        if !is_ready {
            out.hold(room.layout.extent());
            out.for_each_element(&PadFilters { dst: room, weights, length }, room);
        }
        Convolution { filters, image, slide, dst, scatter }
            .emit(out, site.node.signature().precision());
    })
}

/// Results a stride apart take the same taps. So each such phase is a plain convolution, backwards
/// over the source, and no sum runs over the gaps.
fn transposed(site: &Site<'_>, [dst, weights, image]: [Tensor; 3], stride: u32) -> Option<Choice> {
    let ([kw, kh, count, _], [ow, oh, ..]) = (weights.layout.shape(), dst.layout.shape());
    let phases = [ow, oh].map(|size| size.min(stride as usize));
    let each = |[w, h]: [usize; 2]| [w.div_ceil(phases[0]), h.div_ceil(phases[1]), 1];
    let (taps, window) = (each([kw, kh]), flat(Window::new([1; 2], [0; 2], [1; 2])));
    let forwards = Slide::new(Images::planes(image), window, taps, each([ow, oh]))?;
    let slide = Slide { dilation: [1u32.wrapping_neg(); 3], ..forwards };
    let filters =
        room_for(site, weights.layout.dtype(), slide.length(), phases[0] * phases[1] * count)?;
    let scatter = Scatter::new(dst, [ow, oh], count, phases)?;
    site.ready(|out| {
        let taps = [taps[0], taps[1]];
        out.hold(filters.layout.extent());
        out.for_each_element(&SplitFilters { dst: filters, weights, taps, phases }, filters);
        Convolution { filters, image, slide, dst, scatter }
            .emit(out, site.node.signature().precision());
    })
}
