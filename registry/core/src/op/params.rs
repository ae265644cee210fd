//! The parameters of ops that have many.

/// Which elements of a head rotate together, and by which position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RopeMode {
    /// Neighbours.
    Normal,
    /// The two halves of the rotated dimensions.
    Neox,
    /// As `Neox`, with four positions a token, each serving one section.
    Multi,
    /// As `Multi`, with the sections interleaved.
    Interleaved,
    /// As `Multi` over the whole head, with frequencies that restart in each section.
    Vision,
}

/// The parameters of a rotary embedding, YaRN's included.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Rope {
    /// The pairing.
    pub mode: RopeMode,
    /// How many of a head's elements rotate; the rest are copied.
    pub dims: u32,
    /// How many elements are copied before the first that rotates.
    pub offset: u32,
    /// The base of the frequencies.
    pub freq_base: f32,
    /// The factor on interpolated angles.
    pub freq_scale: f32,
    /// YaRN: the context length in training.
    pub original_context: u32,
    /// YaRN: the share of extrapolation; 0 turns YaRN off.
    pub ext_factor: f32,
    /// The factor on the result.
    pub attn_factor: f32,
    /// YaRN: turns above which a dimension is extrapolated.
    pub beta_fast: f32,
    /// YaRN: turns below which a dimension is interpolated.
    pub beta_slow: f32,
    /// Pairs in each section, in the modes with four positions.
    pub sections: [u32; 4],
    /// YaRN: the ends of the ramp are not rounded out to whole pairs.
    pub exact_ramp: bool,
}

impl Rope {
    /// A rotation with no scaling.
    pub const fn new(mode: RopeMode, dims: u32, freq_base: f32) -> Self {
        Self {
            mode,
            dims,
            offset: 0,
            freq_base,
            freq_scale: 1.0,
            original_context: 0,
            ext_factor: 0.0,
            attn_factor: 1.0,
            beta_fast: 32.0,
            beta_slow: 1.0,
            sections: [0; 4],
            exact_ramp: false,
        }
    }
}

/// The parameters of fused attention.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Attention {
    /// The factor on each score.
    pub scale: f32,
    /// ALiBi's largest bias, or 0 for none.
    pub max_bias: f32,
    /// Scores become `cap * tanh(score / cap)`; 0 for none.
    pub softcap: f32,
}

impl Attention {
    /// Plain scaled attention.
    pub const fn new(scale: f32) -> Self {
        Self { scale, max_bias: 0.0, softcap: 0.0 }
    }
}

/// ALiBi's factor on the mask for one of `heads` heads; 1 without a `max_bias`.
///
/// The factors fall geometrically, and heads past the last power of two fill the gaps.
pub fn alibi_slope(max_bias: f32, head: usize, heads: usize) -> f32 {
    let whole = 1 << heads.max(1).ilog2();
    let steps = if head < whole { 2 * (head + 1) } else { 2 * (head - whole) + 1 };
    (-max_bias.max(0.0) * steps as f32 / (2 * whole) as f32).exp2()
}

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
}

/// Where one tensor lies within a contiguous other. Its rows are densely packed there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Patch {
    /// Bytes from one step to the next along dimensions 1, 2 and 3.
    pub strides: [usize; 3],
    /// Bytes before its first element.
    pub offset: usize,
}

impl Patch {
    /// The patch with these strides at this offset, in bytes.
    pub const fn new(strides: [usize; 3], offset: usize) -> Self {
        Self { strides, offset }
    }
}
