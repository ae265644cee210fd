//! Sources of any type and strides, as rows of `f32`.

use ggbay_core::{DType, Error, Layout, Result};

use crate::kernels::{Kernels, Matrix};

/// The position of a row, along dimensions 1, 2 and 3.
pub(crate) type At = [usize; 3];

/// The position of the row with this number.
pub(crate) fn position(layout: &Layout, row: usize) -> At {
    let [_, n, p, _] = layout.shape();
    if row < n { [row, 0, 0] } else { [row % n, row / n % p, row / n / p] }
}

/// Bytes from a tensor's start to a row.
pub(crate) fn offset(layout: &Layout, at: At) -> usize {
    let [_, s1, s2, s3] = layout.strides();
    at[0] * s1 + at[1] * s2 + at[2] * s3
}

/// Whether a tensor's rows can be used as they are.
pub(crate) fn is_plain(layout: &Layout) -> bool {
    layout.dtype() == DType::F32 && layout.has_dense_rows()
}

/// A source that is not empty, with its bytes aligned for its type. Its rows are dense, unless
/// it is F32, F16 or BF16.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) layout: Layout,
    pub(crate) bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub(crate) fn shape(&self) -> [usize; 4] {
        self.layout.shape()
    }

    /// Elements in a row.
    pub(crate) fn len(&self) -> usize {
        self.shape()[0]
    }

    /// Where `at` falls in this tensor repeated without end.
    pub(crate) fn wrap(&self, at: At) -> At {
        let [_, sizes @ ..] = self.shape();
        std::array::from_fn(|dim| if at[dim] < sizes[dim] { at[dim] } else { at[dim] % sizes[dim] })
    }

    /// The matrix at `i2`, `i3` of a tensor with dense rows.
    pub(crate) fn matrix(&self, i2: usize, i3: usize) -> Matrix<'a> {
        let ([len, rows, ..], stride) = (self.shape(), self.layout.strides()[1]);
        let bytes = &self.bytes[offset(&self.layout, [0, i2, i3])..];
        Matrix { dtype: self.layout.dtype(), bytes, stride, rows, len }
    }

    /// A row of a tensor that [`is_plain`].
    pub(crate) fn plain_row(&self, at: At) -> &'a [f32] {
        bytemuck::cast_slice(&self.bytes[offset(&self.layout, at)..][..4 * self.len()])
    }

    /// A row, converted in `spare` if it must be.
    pub(crate) fn row<'b>(&self, kernels: &dyn Kernels, at: At, spare: &'b mut [f32]) -> &'b [f32]
    where
        'a: 'b,
    {
        if is_plain(&self.layout) {
            return self.plain_row(at);
        }
        self.read_row(kernels, at, spare);
        &spare[..self.len()]
    }

    pub(crate) fn read_row(&self, kernels: &dyn Kernels, at: At, out: &mut [f32]) {
        let row = self.matrix(at[1], at[2]).part(at[0]..at[0] + 1, 0..self.len());
        let step = self.layout.strides()[0];
        if self.layout.has_dense_rows() {
            return kernels.widen(row, out, 0);
        }
        let elements =
            out[..row.len].iter_mut().enumerate().map(|(i, out)| (out, &row.bytes[i * step..]));
        match row.dtype {
            DType::F32 => elements.for_each(|(out, x)| *out = read(x)),
            DType::F16 => elements.for_each(|(out, x)| *out = read::<half::f16>(x).to_f32()),
            DType::BF16 => elements.for_each(|(out, x)| *out = read::<half::bf16>(x).to_f32()),
            dtype => unreachable!("rows of {dtype} are dense"),
        }
    }

    /// Every element of an i32 or i64 tensor, in order. Each must name one of `count` things.
    pub(crate) fn ids(&self, count: usize) -> Result<Vec<usize>> {
        self.integers().map(|id| index(id, count)).collect()
    }

    /// As [`View::ids`], with `None` for each id that `skips`.
    pub(crate) fn some_ids(
        &self,
        count: usize,
        skips: fn(i64) -> bool,
    ) -> Result<Vec<Option<usize>>> {
        self.integers().map(|id| (!skips(id)).then(|| index(id, count)).transpose()).collect()
    }

    fn integers(&self) -> impl Iterator<Item = i64> {
        let rows =
            (0..self.layout.rows()).map(|row| offset(&self.layout, position(&self.layout, row)));
        let starts = rows
            .flat_map(move |row| (0..self.len()).map(move |i| row + i * self.layout.strides()[0]));
        starts.map(|start| match self.layout.dtype() {
            DType::I64 => read::<i64>(&self.bytes[start..]),
            _ => read::<i32>(&self.bytes[start..]).into(),
        })
    }

    /// The words of a contiguous f32 tensor, or all that a plain one spans.
    pub(crate) fn words(&self) -> &'a [f32] {
        bytemuck::cast_slice(self.bytes)
    }
}

fn index(id: i64, count: usize) -> Result<usize> {
    let index = usize::try_from(id).ok().filter(|&index| index < count);
    index.ok_or_else(|| Error::Invalid(format!("id {id} is outside 0..{count}")))
}

fn read<T: bytemuck::Pod>(bytes: &[u8]) -> T {
    bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()])
}

/// Stores a row of a type that has an encoder, in exactly its bytes.
pub(crate) fn write_row(kernels: &dyn Kernels, dtype: DType, values: &[f32], out: &mut [u8]) {
    match dtype {
        DType::F32 => out.copy_from_slice(bytemuck::cast_slice(values)),
        DType::F16 => kernels.narrow_to_f16(values, out),
        _ => ggbay_reference::quantize(dtype, values, out).expect("a row is whole blocks"),
    }
}
