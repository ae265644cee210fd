//! Convolutions, and the ops that unfold an image for one or fold it back.

use super::*;

family!(convolutions {
    /// `kernel`, which is not read, and `image`: a row for each position of the kernel.
    ///
    /// In two dimensions, `[kw, kh, c, _]` and `[w, h, c, n]` to `[kw * kh * c, ow, oh, n]`.
    /// In one, `[kw, c, ..]` and `[w, c, n]` to `[kw * c, ow, n]`.
    Im2Col {
        /// How the kernel slides. In one dimension, `padding[1]` must be 0.
        window: Window,
        /// The image has a height.
        two_d: bool,
    } => {
        name: "IM2COL",
        slots: |p| window.slots(p).flag(two_d),
        sources: { kernel: Role::Unread, image: VALUES },
        shape: window.unfolded(two_d, kernel.shape(), image.shape()),
        stock: |s| unfolds(s, &kernel, &image),
        examples: [example(Op::Im2Col { window: SAME, two_d: true }, &[of(F16, FILTERS), IMAGE])
            .giving_any()
            .about("result")],
    }

    /// [`Op::Im2Col`] in three dimensions: `kernel[kw, kh, kd, _]`, which is not read, and
    /// `volume[w, h, d, channels * n]` to `[kw * kh * kd * channels, ow, oh, od * n]`.
    Im2Col3d {
        /// How the kernel slides.
        window: Window3d,
        /// The volume's channels.
        channels: u32,
    } => {
        name: "IM2COL_3D",
        slots: |p| window.slots(p).int(channels),
        sources: { kernel: Role::Unread, volume: VALUES },
        shape: {
            let ([kw, kh, kd, _], n) = (kernel.shape(), items(volume.shape(), channels)?);
            let [ow, oh, od] = window.places(kernel.shape(), volume.shape())?;
            Ok([(kw * kh * kd).saturating_mul(channels as usize), ow, oh, od.saturating_mul(n)])
        },
        stock: |s| unfolds(s, &kernel, &volume),
        examples: [example(Op::Im2Col3d { window: SAME_3D, channels: 2 }, &[of(F16, CUBES), VOLUME])
            .giving_any()
            .about("result")],
    }

    /// `gradient`, `kernel`, which is not read, to the image's shape: the gradient of
    /// [`Op::Im2Col`].
    Im2ColBack {
        /// How the kernel slides.
        window: Window,
        /// The image has a height.
        two_d: bool,
    } => {
        name: "IM2COL_BACK",
        slots: |p| window.slots(p).flag(two_d),
        sources: { gradient: VALUES, kernel: Role::Unread },
        shape(asked): {
            let unfolded = window.unfolded(two_d, kernel.shape(), asked?)?;
            need(gradient.shape() == unfolded, "the result must unfold to the gradient's shape")?;
            asked
        },
        stock: |s| s.plain(),
        examples: [example(
            Op::Im2ColBack { window: SAME, two_d: true },
            &[any(&[36, 10, 7]), of(F32, FILTERS)],
        )
        .sized([10, 7, 4, 1])],
    }

    /// `columns[taps * channels, n]` to `[(n - 1) * stride + taps - 2 * padding, channels]`: each
    /// channel's taps added up where they overlap. After a product, it is a transposed convolution.
    Col2Im {
        /// Elements from one column's first tap to the next's.
        stride: u32,
        /// The result's rows.
        channels: u32,
        /// Elements cut from both ends.
        padding: u32,
    } => {
        name: "COL2IM_1D",
        slots: |p| p.int(stride).int(channels).int(padding),
        sources: { columns: VALUES },
        shape: {
            let ([len, n, p, q], channels) = (columns.shape(), channels as usize);
            need([p, q] == [1, 1], "too many dimensions")?;
            let fits = channels > 0 && len.is_multiple_of(channels);
            need(fits, "a column must hold whole channels")?;
            let cut = spread(n, len / channels, stride)?.saturating_sub(2 * padding as usize);
            need(cut > 0, "the padding leaves nothing").map(|()| [cut, channels, 1, 1])
        },
        stock: |s| s.floats_or(&[F32]) && packed(&columns),
        examples: [example(Op::Col2Im { stride: 2, channels: 3, padding: 1 }, &[any(&[12, 7])])],
    }

    /// `kernel[kw, kh, c, filters]`, `image[w, h, c, n]` to `[ow, oh, filters, n]`.
    Conv2d(window: Window) => {
        name: "CONV_2D",
        traits: { yields: Yields::Like(1), rounds: true },
        slots: |p| window.slots(p),
        sources: { kernel: UNIT_ROWS, image: VALUES },
        shape: {
            let (kernel, image) = (kernel.shape(), image.shape());
            let [_, ow, oh, n] = window.unfolded(true, kernel, image)?;
            Ok([ow, oh, kernel[3], n])
        },
        stock: |s| convolves(s, &kernel, &image),
        examples: [example(Op::Conv2d(SAME), &[any(FILTERS), IMAGE]).about("kernel")],
    }

    /// `kernel[kw, kh, 1, c]`, `image[w, h, c, n]` to `[ow, oh, c, n]`: each channel by itself.
    Conv2dDepthwise(window: Window) => {
        name: "CONV_2D_DW",
        traits: { yields: Yields::Like(1) },
        slots: |p| window.slots(p),
        sources: { kernel: UNIT_ROWS, image: VALUES },
        shape: {
            let ([kw, kh, one, c], image) = (kernel.shape(), image.shape());
            need(one == 1, "each channel needs one kernel")?;
            let [_, ow, oh, n] = window.unfolded(true, [kw, kh, c, 1], image)?;
            Ok([ow, oh, c, n])
        },
        stock: |s| convolves(s, &kernel, &image) && (s.recent || s.plain()),
        examples: [
            example(Op::Conv2dDepthwise(SAME), &[any(&[3, 3, 1, 4]), IMAGE]).about("kernel"),
        ],
    }

    /// `kernel[kw, kh, kd, channels * filters]`, `volume[w, h, d, channels * n]` to
    /// `[ow, oh, od, filters * n]`.
    Conv3d {
        /// How the kernel slides.
        window: Window3d,
        /// The volume's channels.
        channels: u32,
    } => {
        name: "CONV_3D",
        traits: { yields: Yields::Floats, rounds: true },
        slots: |p| {
            window.slots(p).int(channels);
            let count = |shape| items(shape, *channels).unwrap_or(0);
            p.derived(1, count).derived(0, count)
        },
        sources: { kernel: UNIT_ROWS, volume: VALUES },
        shape: {
            let (kernel, volume) = (kernel.shape(), volume.shape());
            let [ow, oh, od] = window.places(kernel, volume)?;
            Ok([ow, oh, od, items(kernel, channels)?.saturating_mul(items(volume, channels)?)])
        },
        stock: |s| convolves(s, &kernel, &volume),
        examples: [example(Op::Conv3d { window: SAME_3D, channels: 2 }, &[any(CUBES), VOLUME])
            .about("kernel")],
    }

    /// `kernel[taps, filters, c]`, `x[n, c]` to `[(n - 1) * stride + taps, filters]`: each element
    /// of `x` adds its multiple of the kernel.
    ConvTranspose1d {
        /// Elements of the result from one of `x` to the next.
        stride: u32,
    } => {
        name: "CONV_TRANSPOSE_1D",
        traits: { yields: Yields::Floats, rounds: true },
        // No padding, and no dilation.
        slots: |p| p.int(stride).zero().one_of(&[1, 0]),
        sources: { kernel: UNIT_ROWS, x: VALUES },
        shape: {
            let ([taps, filters, c, outer], n) = (kernel.shape(), x.shape()[0]);
            need(outer == 1 && x.shape() == [n, c, 1, 1], "each channel needs its kernels")?;
            Ok([spread(n, taps, stride)?, filters, 1, 1])
        },
        stock: |s| convolves(s, &kernel, &x),
        examples: [example(Op::ConvTranspose1d { stride: 2 }, &[any(&[3, 5, 4]), of(F32, &[10, 4])])
            .about("kernel")],
    }

    /// `kernel[kw, kh, filters, c]`, `image[w, h, c, n]` to `[ow, oh, filters, n]`:
    /// [`Op::ConvTranspose1d`] in two dimensions.
    ConvTranspose2d {
        /// The stride along both.
        stride: u32,
    } => {
        name: "CONV_TRANSPOSE_2D",
        traits: { yields: Yields::Floats, rounds: true },
        slots: |p| p.int(stride),
        sources: { kernel: UNIT_ROWS, image: VALUES },
        shape: {
            let ([kw, kh, filters, c], [w, h, channels, n]) = (kernel.shape(), image.shape());
            need(c == channels, "kernel and image need the same channels")?;
            Ok([spread(w, kw, stride)?, spread(h, kh, stride)?, filters, n])
        },
        stock: |s| {
            convolves(s, &kernel, &image)
                && (s.recent || (kernel.dtype(), image.shape()[3]) == (F16, 1))
        },
        examples: [example(Op::ConvTranspose2d { stride: 2 }, &[any(&[3, 3, 5, 4]), IMAGE])
            .about("kernel")],
    }
});

/// How a kernel slides over an image. Each pair is for dimensions 0 and 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Window {
    /// Elements from one position of the kernel to the next.
    pub stride: [u32; 2],
    /// Zeros before and after the image.
    pub padding: [u32; 2],
    /// Elements from one tap of the kernel to the next.
    pub dilation: [u32; 2],
}

impl Window {
    /// A window with this stride, padding and dilation.
    pub const fn new(stride: [u32; 2], padding: [u32; 2], dilation: [u32; 2]) -> Self {
        Self { stride, padding, dilation }
    }

    /// How many positions a kernel of `taps` takes along dimension `dim` (0 or 1) of `len`
    /// elements, or `None` if it takes none.
    pub fn positions(&self, dim: usize, len: usize, taps: usize) -> Option<usize> {
        let padded = (*self.padding.get(dim)? as usize).checked_mul(2)?.checked_add(len)?;
        let reach = taps.checked_sub(1)?.checked_mul(self.dilation[dim] as usize)?;
        // As in ggml, whose division rounds towards 0: a kernel that overhangs the end by less
        // than a stride still takes one position.
        let slack = padded as i128 - reach as i128 - 1;
        let steps = slack.checked_div(self.stride[dim].into())?;
        usize::try_from(steps).ok().map(|steps| steps + 1)
    }

    pub(super) fn slots<'p, 'a>(&mut self, p: &'p mut Slots<'a>) -> &'p mut Slots<'a> {
        p.ints(&mut self.stride).ints(&mut self.padding).ints(&mut self.dilation)
    }

    pub(super) fn along(&self, dim: usize, len: usize, taps: usize) -> Rule<usize> {
        let rule = "the window needs a stride, and must fit in the padded source";
        self.positions(dim, len, taps).ok_or(rule)
    }

    /// The shape that [`Op::Im2Col`] gives.
    pub(super) fn unfolded(&self, two_d: bool, kernel: Shape, image: Shape) -> Rule<Shape> {
        let along = |dim| self.along(dim, image[dim], kernel[dim]);
        let channels = if two_d { 2 } else { 1 };
        need(kernel[channels] == image[channels], "kernel and image need the same channels")?;
        if two_d {
            return Ok([kernel[0] * kernel[1] * kernel[2], along(0)?, along(1)?, image[3]]);
        }
        need(image[3] == 1 && self.padding[1] == 0, "a 1-D image has no height")?;
        Ok([kernel[0] * kernel[1], along(0)?, image[2], 1])
    }
}

/// A [`Window`] for dimensions 0, 1 and 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Window3d {
    /// Elements from one position of the kernel to the next.
    pub stride: [u32; 3],
    /// Zeros before and after the volume.
    pub padding: [u32; 3],
    /// Elements from one tap of the kernel to the next.
    pub dilation: [u32; 3],
}

impl Window3d {
    /// A window with this stride, padding and dilation.
    pub const fn new(stride: [u32; 3], padding: [u32; 3], dilation: [u32; 3]) -> Self {
        Self { stride, padding, dilation }
    }

    pub(super) fn slots<'p, 'a>(&mut self, p: &'p mut Slots<'a>) -> &'p mut Slots<'a> {
        p.ints(&mut self.stride).ints(&mut self.padding).ints(&mut self.dilation)
    }

    /// How many positions a kernel takes along each dimension.
    pub(super) fn places(&self, kernel: Shape, volume: Shape) -> Rule<[usize; 3]> {
        let along = |d: usize| {
            let line =
                Window::new([self.stride[d]; 2], [self.padding[d]; 2], [self.dilation[d]; 2]);
            line.along(0, volume[d], kernel[d])
        };
        Ok([along(0)?, along(1)?, along(2)?])
    }
}

/// How many volumes or filters of these channels the last dimension holds.
pub(super) fn items([.., all]: Shape, channels: u32) -> Rule<usize> {
    let whole = channels > 0 && all.is_multiple_of(channels as usize);
    need(whole, "the last dimension must hold whole sets of channels")?;
    Ok(all / channels as usize)
}

/// The length that `len` kernels of `taps` cover, a stride apart.
pub(super) fn spread(len: usize, taps: usize, stride: u32) -> Rule<usize> {
    need(len > 0 && taps > 0 && stride > 0, "there must be an element, a tap and a stride")?;
    Ok((len - 1).saturating_mul(stride as usize).saturating_add(taps))
}

pub(super) fn unfolds(s: &Stock<'_>, kernel: &Layout, image: &Layout) -> bool {
    let halves = s.out() == F16 && (kernel.dtype() == F16 || s.recent);
    image.dtype() == F32 && packed(image) && (s.out() == F32 || halves)
}

pub(super) fn convolves(s: &Stock<'_>, kernel: &Layout, image: &Layout) -> bool {
    [F32, F16].contains(&kernel.dtype()) && [image.dtype(), s.out()] == [F32; 2] && s.all(packed)
}

pub(super) const SAME: Window = Window::new([1; 2], [1; 2], [1; 2]);
pub(super) const SAME_3D: Window3d = Window3d::new([1; 3], [1; 3], [1; 3]);
pub(super) const FILTERS: &[usize] = &[3, 3, 4, 5];
pub(super) const CUBES: &[usize] = &[3, 3, 3, 6];
pub(super) const IMAGE: Operand = of(F32, &[10, 7, 4]);
pub(super) const VOLUME: Operand = of(F32, &[6, 5, 4, 2]);
