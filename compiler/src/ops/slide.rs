//! An image's patches as the columns of a matrix; see `lib/slide.cl`.

use std::array::from_fn;

use ggbay_core::op::{Window, Window3d};
use ggbay_core::{DType, Tensor};

use super::site::{is_floats, need};
use crate::access::MAX_COUNT;
use crate::kernel::{Ptr, group};

/// Coordinates within this distance of 0 stay apart when they wrap around.
const MAX_REACH: usize = 1 << 30;

group! {
    pub(super) struct Slide {
        switches {
            image_type: DType,
        }
        arguments {
            image: Ptr,
            size: [usize; 4],
            steps: [usize; 4],
            taps: [usize; 4],
            places: [usize; 4],
            item_step: usize,
            stride: [u32; 3],
            dilation: [u32; 3],
            padding: [u32; 3],
        }
    }
}

/// A batch of images.
#[derive(Debug, Clone, Copy)]
pub(super) struct Images {
    pub(super) tensor: Tensor,
    /// Width, height, depth, channels and images, each with its stride in bytes.
    dims: [(usize, usize); 5],
}

impl Images {
    /// `[w, h, channels, images]`.
    pub(super) fn planes(tensor: Tensor) -> Self {
        let [w, h, channels, items] = dims_of(&tensor);
        Self { tensor, dims: [w, h, (1, 0), channels, items] }
    }

    /// `[w, h, d, channels * images]`.
    pub(super) fn volumes(tensor: Tensor, channels: usize) -> Self {
        let [w, h, d, (all, stride)] = dims_of(&tensor);
        let items = (all / channels, stride.wrapping_mul(channels));
        Self { tensor, dims: [w, h, d, (channels, stride), items] }
    }
}

fn dims_of(tensor: &Tensor) -> [(usize, usize); 4] {
    from_fn(|dim| (tensor.layout.shape()[dim], tensor.layout.strides()[dim]))
}

/// The window in a volume of one plane.
pub(super) fn flat(Window { stride, padding, dilation, .. }: Window) -> Window3d {
    let deepen = |[x, y]: [u32; 2], z| [x, y, z];
    Window3d::new(deepen(stride, 1), deepen(padding, 0), deepen(dilation, 1))
}

impl Slide {
    /// A kernel of these `taps` at these `places`, if 32 bits hold every coordinate and offset.
    pub(super) fn new(
        Images { tensor, dims }: Images,
        Window3d { stride, padding, dilation, .. }: Window3d,
        taps: [usize; 3],
        places: [usize; 3],
    ) -> Option<Self> {
        let (image_type, [.., (channels, _), (items, item_step)]) = (tensor.layout.dtype(), dims);
        let bytes = image_type.block_bytes();
        need(is_floats(&tensor) && (1..=MAX_COUNT).contains(&(tensor.layout.extent() / bytes)))?;
        for dim in 0..3 {
            let span = |count: usize, step: u32| count.checked_sub(1)?.checked_mul(step as usize);
            let last =
                span(places[dim], stride[dim])?.checked_add(span(taps[dim], dilation[dim])?)?;
            need([last, dims[dim].0, padding[dim] as usize].iter().all(|&it| it <= MAX_REACH))?;
        }
        let counted = |[x, y, z]: [usize; 3], outer| {
            let count = [x, y, z].into_iter().try_fold(outer, usize::checked_mul)?;
            (count <= MAX_COUNT).then_some([x, y, z, outer])
        };
        Some(Self {
            image_type,
            image: tensor.into(),
            size: from_fn(|dim| dims[dim].0),
            steps: from_fn(|dim| dims[dim].1 / bytes),
            taps: counted(taps, channels)?,
            places: counted(places, items)?,
            item_step: item_step / bytes,
            stride,
            dilation,
            padding,
        })
    }

    /// The elements of a patch.
    pub(super) fn length(&self) -> usize {
        self.taps.iter().product()
    }

    pub(super) fn patches(&self) -> usize {
        self.places.iter().product()
    }
}
