//! Convolutions, and the ops that unfold an image for one or fold it back.

use std::ops::Range;

use ggbay_core::op::{Window, Window3d};
use ggbay_core::{Op, Signature};

use super::product::{add_scaled, dot};
use super::{Kernel, kernel};
use crate::view::{At, Output, Sources, rows};

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    let (first, result) = (signature.src(0)?.shape(), signature.dst().shape());
    let second = signature.src(1).map_or(first, |src| src.shape());
    // The last dimension of a plane, or of a volume, counts channels and then items.
    match *signature.op() {
        Op::Im2Col { window, two_d } => {
            let (slide, channels) = Slide::unfolding(window, two_d, first, second, result);
            kernel(move |out, srcs| unfold(out, srcs, &slide, channels))
        }
        Op::Im2Col3d { window, channels } => {
            let items = second[3] / channels as usize;
            let places = [result[1], result[2], result[3] / items.max(1)];
            let slide = Slide::new(window, volume(first), volume(second), places);
            kernel(move |out, srcs| unfold(out, srcs, &slide, channels as usize))
        }
        Op::Im2ColBack { window, two_d } => {
            let (slide, channels) = Slide::unfolding(window, two_d, second, result, first);
            kernel(move |out, srcs| out.set_all(&slide.fold(&srcs[0].values(), channels)))
        }
        Op::Col2Im { stride, channels, padding } => {
            let (window, channels) =
                (Window::new([stride, 1], [padding, 0], [1; 2]), channels as usize);
            let slide =
                Slide::flat(window, [first[0] / channels, 1], [result[0], 1], [first[1], 1]);
            kernel(move |out, srcs| out.set_all(&slide.fold(&srcs[0].values(), channels)))
        }
        Op::Conv2d(window) => {
            let slide = Slide::flat(window, plane(first), plane(second), plane(result));
            kernel(move |out, srcs| convolve(out, srcs, &slide, first[2], first[3]))
        }
        Op::Conv2dDepthwise(window) => {
            let slide = Slide::flat(window, plane(first), plane(second), plane(result));
            kernel(move |out, srcs| depthwise(out, srcs, &slide))
        }
        Op::Conv3d { window, channels } => {
            let slide = Slide::new(window, volume(first), volume(second), volume(result));
            let channels = channels as usize;
            kernel(move |out, srcs| convolve(out, srcs, &slide, channels, first[3] / channels))
        }
        Op::ConvTranspose1d { stride } => {
            let window = Window::new([stride, 1], [0; 2], [1; 2]);
            let slide = Slide::flat(window, [first[0], 1], [result[0], 1], [second[0], 1]);
            kernel(move |out, srcs| transposed(out, srcs, &slide, [first[2], first[1], 1]))
        }
        Op::ConvTranspose2d { stride } => {
            let window = Window::new([stride; 2], [0; 2], [1; 2]);
            let slide = Slide::flat(window, plane(first), plane(result), plane(second));
            kernel(move |out, srcs| transposed(out, srcs, &slide, [first[3], first[2], second[3]]))
        }
        _ => None,
    }
}

pub(super) fn plane([w, h, ..]: [usize; 4]) -> [usize; 2] {
    [w, h]
}

fn volume([w, h, d, _]: [usize; 4]) -> [usize; 3] {
    [w, h, d]
}

/// A kernel's way over one channel of up to three dimensions.
pub(super) struct Slide {
    window: Window3d,
    kernel: [usize; 3],
    channel: [usize; 3],
    places: [usize; 3],
}

fn count(sizes: [usize; 3]) -> usize {
    sizes.iter().product()
}

fn each([w, h, d]: [usize; 3]) -> impl Iterator<Item = At> {
    rows([1, w, h, d])
}

impl Slide {
    fn new(window: Window3d, kernel: [usize; 3], channel: [usize; 3], places: [usize; 3]) -> Self {
        Self { window, kernel, channel, places }
    }

    pub fn flat(
        window: Window,
        kernel: [usize; 2],
        channel: [usize; 2],
        places: [usize; 2],
    ) -> Self {
        let [stride, padding, dilation] =
            [window.stride, window.padding, window.dilation].map(|[x, y]| [x, y, 0]);
        let [kernel, channel, places] = [kernel, channel, places].map(|[x, y]| [x, y, 1]);
        Self::new(Window3d::new(stride, padding, dilation), kernel, channel, places)
    }

    /// The slide of an [`Op::Im2Col`] with these shapes, and its channels.
    fn unfolding(
        window: Window,
        two_d: bool,
        kernel: [usize; 4],
        image: [usize; 4],
        [_, ow, oh, _]: [usize; 4],
    ) -> (Self, usize) {
        match two_d {
            true => (Self::flat(window, plane(kernel), plane(image), [ow, oh]), image[2]),
            false => (Self::flat(window, [kernel[0], 1], [image[0], 1], [ow, 1]), image[1]),
        }
    }

    /// The elements of a channel.
    pub fn len(&self) -> usize {
        count(self.channel)
    }

    pub fn place_count(&self) -> usize {
        count(self.places)
    }

    /// For each place of the kernel: where in a channel each tap lies, or `None` in the padding.
    pub fn places(&self) -> impl Iterator<Item = Vec<Option<usize>>> {
        let Window3d { stride, padding, dilation, .. } = self.window;
        each(self.places).map(move |place| {
            let under = |tap: At| {
                (0..3).rev().try_fold(0, |outer, d| {
                    let padded = place[d] * stride[d] as usize + tap[d] * dilation[d] as usize;
                    let at = padded.checked_sub(padding[d] as usize)?;
                    (at < self.channel[d]).then_some(outer * self.channel[d] + at)
                })
            };
            each(self.kernel).map(under).collect()
        })
    }

    /// What lies under the taps in each of these channels.
    fn patch(&self, values: &[f32], channels: Range<usize>, taps: &[Option<usize>]) -> Vec<f32> {
        let under =
            |c: usize| taps.iter().map(move |at| at.map_or(0.0, |at| values[c * self.len() + at]));
        channels.flat_map(under).collect()
    }

    /// Adds a patch for each item and place to where its taps lie.
    fn fold(&self, patches: &[f32], channels: usize) -> Vec<f32> {
        let (taps, places) = (count(self.kernel), self.place_count());
        let items = patches.len() / (taps * channels * places);
        let mut sums = vec![0.0; self.len() * channels * items];
        for (place, under) in self.places().enumerate() {
            for [c, item, _] in each([channels, items, 1]) {
                let values = &patches[((item * places + place) * channels + c) * taps..];
                for (at, value) in under.iter().zip(values) {
                    at.inspect(|at| sums[(item * channels + c) * self.len() + at] += value);
                }
            }
        }
        sums
    }
}

fn unfold(out: &mut Output<'_>, srcs: &Sources<'_>, slide: &Slide, channels: usize) {
    let (values, mut places) =
        (srcs[1].values(), (0..).flat_map(|item| slide.places().map(move |taps| (item, taps))));
    out.fill(|_| {
        let (item, taps) = places.next().expect("the places never end");
        slide.patch(&values, item * channels..(item + 1) * channels, &taps)
    });
}

fn convolve(
    out: &mut Output<'_>,
    srcs: &Sources<'_>,
    slide: &Slide,
    channels: usize,
    filters: usize,
) {
    let (weights, values, places) = (srcs[0].values(), srcs[1].values(), slide.place_count());
    let mut sums = vec![0.0; out.len()];
    for (place, taps) in slide.places().enumerate() {
        for (item, planes) in sums.chunks_mut(filters * places).enumerate() {
            let patch = slide.patch(&values, item * channels..(item + 1) * channels, &taps);
            for (filter, plane) in planes.chunks_mut(places).enumerate() {
                plane[place] = dot(&weights[filter * patch.len()..][..patch.len()], &patch);
            }
        }
    }
    out.set_all(&sums);
}

fn depthwise(out: &mut Output<'_>, srcs: &Sources<'_>, slide: &Slide) {
    let (weights, values) = (srcs[0].values(), srcs[1].values());
    let mut sums = vec![0.0; out.len()];
    for (place, taps) in slide.places().enumerate() {
        let planes = sums.chunks_mut(slide.place_count()).zip(weights.chunks(taps.len()).cycle());
        for (c, (plane, kernel)) in planes.enumerate() {
            plane[place] = dot(kernel, &slide.patch(&values, c..c + 1, &taps));
        }
    }
    out.set_all(&sums);
}

/// The slide's places are the source's elements, and its channels the result's.
fn transposed(
    out: &mut Output<'_>,
    srcs: &Sources<'_>,
    slide: &Slide,
    [channels, filters, items]: [usize; 3],
) {
    let (weights, values) = (srcs[0].values(), srcs[1].values());
    let (len, places) = (count(slide.kernel) * filters, slide.place_count());
    let mut patches = vec![0.0; len * places * items];
    for (patch, [place, item, _]) in patches.chunks_mut(len).zip(each([places, items, 1])) {
        for (c, kernels) in weights.chunks(len).enumerate() {
            add_scaled(patch, kernels, values[(item * channels + c) * places + place]);
        }
    }
    out.set_all(&slide.fold(&patches, filters));
}
