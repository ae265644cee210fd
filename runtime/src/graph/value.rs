use std::ops::Range;

use ggbay_core::{DType, Error, Layout, Result};

use super::View;
use super::label::Label;
use crate::element::{Data, Element};

/// A tensor in a graph: an input, a [`DeviceTensor`](crate::DeviceTensor), a node's result, or a
/// view of one of them. Views cost nothing at run time, and keep their source alive.
///
/// ```
/// # use ggbay_core::DType;
/// # let g = ggbay_runtime::GraphBuilder::new();
/// let qkv = g.input("qkv", DType::F32, &[192, 5])?;
/// let heads = qkv.slice(0, 0..64)?.split_rows(16)?.permute([0, 2, 1, 3])?;
/// assert_eq!(heads.shape(), [16, 5, 4, 1]);
/// # Ok::<(), ggbay_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) builder: u64,
    pub(super) view: View,
    pub(super) layout: Layout,
    pub(super) label: Label,
}

/// The data for one input of a graph, from [`Value::with`].
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub(super) value: Value,
    pub(super) data: Data<'a>,
}

impl Value {
    /// Its type, sizes and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// Elements along each dimension. Dimension 0 is a row.
    pub fn shape(&self) -> [usize; 4] {
        self.layout.shape()
    }

    /// Pairs an input with its data for one run. `f32` is converted to its type.
    pub fn with<T: Element>(self, data: &[T]) -> Input<'_> {
        Input { value: self, data: Data::new(data) }
    }

    /// The same elements in another shape. The value must be contiguous.
    pub fn reshape(self, dims: &[usize]) -> Result<Self> {
        let layout = Layout::new(self.dtype(), dims)?;
        if layout.len() != self.layout.len() {
            let (has, expected) = (layout.len(), self.layout.len());
            let rule = format!("{layout} has {has} elements, and {expected} are expected");
            return Err(self.refuse("RESHAPE", rule));
        }
        if !self.layout.is_contiguous() {
            return Err(self.refuse("RESHAPE", format!("{layout} needs a contiguous source")));
        }
        Ok(Self { layout, ..self })
    }

    /// Moves dimension `i` to position `axes[i]`, as ggml does.
    pub fn permute(self, axes: [usize; 4]) -> Result<Self> {
        if !(0..4).all(|axis| axes.contains(&axis)) {
            return Err(self.refuse("PERMUTE", format!("{axes:?} is not an order of 0 to 3")));
        }
        if self.dtype().is_quantized() && axes[0] != 0 {
            return Err(self.refuse("PERMUTE", format!("{axes:?} would split quantized blocks")));
        }
        let (mut shape, mut strides) = ([0; 4], [0; 4]);
        for (from, to) in axes.into_iter().enumerate() {
            (shape[to], strides[to]) = (self.shape()[from], self.layout.strides()[from]);
        }
        self.view(shape, strides, 0)
    }

    /// Swaps rows and columns.
    pub fn transpose(self) -> Result<Self> {
        self.permute([1, 0, 2, 3])
    }

    /// A range of one dimension.
    pub fn slice(self, dim: usize, range: Range<usize>) -> Result<Self> {
        let mut shape = self.shape();
        let step = if dim == 0 { self.dtype().block_len() } else { 1 };
        if shape.get(dim).is_none_or(|&size| range.end > size) || range.start > range.end {
            return Err(self.refuse("VIEW", format!("{range:?} is not within dimension {dim}")));
        }
        if !range.start.is_multiple_of(step) {
            return Err(self.refuse("VIEW", format!("{range:?} starts inside a block")));
        }
        shape[dim] = range.len();
        let strides = self.layout.strides();
        let offset = if shape.contains(&0) { 0 } else { range.start / step * strides[dim] };
        let part = self.view(shape, strides, offset)?;
        // With the strides of a dense tensor, an op on it can run in place.
        if part.layout.is_contiguous() { part.reshape(&shape) } else { Ok(part) }
    }

    /// Cuts each row into parts of `len`, as into heads: `[k, n, p]` to `[len, k / len, n, p]`.
    /// Unlike [`Value::reshape`], it allows gaps between the rows.
    pub fn split_rows(self, len: usize) -> Result<Self> {
        let ([k, n, p, last], [s0, s1, s2, _]) = (self.shape(), self.layout.strides());
        if len == 0 || !k.is_multiple_of(len) || last != 1 {
            return Err(self.refuse("VIEW", format!("rows cannot be cut into parts of {len}")));
        }
        let part = (len / self.dtype().block_len()).saturating_mul(s0);
        self.view([len, k / len, n, p], [s0, part, s1, s2], 0)
    }

    /// Any view that lies within this value. Strides and the offset are in bytes.
    pub fn view(self, shape: [usize; 4], strides: [usize; 4], offset: usize) -> Result<Self> {
        let layout = Layout::strided(self.dtype(), shape, strides)?;
        let block = self.dtype().block_bytes();
        if strides.iter().chain([&offset]).any(|bytes| !bytes.is_multiple_of(block)) {
            let rule = format!("{layout} at offset {offset} is not in steps of {block} bytes");
            return Err(self.refuse("VIEW", rule));
        }
        if offset.checked_add(layout.extent()).is_none_or(|end| end > self.layout.extent()) {
            return Err(self.refuse("VIEW", format!("{layout} at offset {offset} does not fit")));
        }
        let view = View { offset: self.view.offset + offset, ..self.view };
        Ok(Self { view, layout, ..self })
    }

    pub(super) fn view_in(&self, builder: u64) -> Result<View> {
        if self.builder != builder {
            return Err(Error::Invalid(format!("{} belongs to another graph", self.layout)));
        }
        Ok(self.view)
    }

    fn refuse(&self, op: &'static str, rule: String) -> Error {
        let name = match self.label.text() {
            "" => String::new(),
            name => format!("{name:?}, "),
        };
        Error::Shape { op, reason: format!("{rule}, in a view of {name}{}", self.layout) }
    }
}
