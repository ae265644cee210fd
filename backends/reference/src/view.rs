//! Tensors of any type and strides, read and written a row at a time.

use std::ops::Index;

use ggbay_core::{DType, Error, Layout, Result, Signature};

use crate::types::{Codec, codec};

/// The position of a row, along dimensions 1, 2 and 3.
pub(crate) type At = [usize; 3];

/// Every row of a shape, in order.
pub(crate) fn rows([_, n, p, q]: [usize; 4]) -> impl Iterator<Item = At> {
    (0..n * p * q).map(move |row| [row % n, row / n % p, row / n / p])
}

/// Where each block of a row starts.
fn block_offsets(layout: &Layout, at: At) -> impl Iterator<Item = usize> + use<> {
    let [step, s1, s2, s3] = layout.strides();
    let blocks = layout.shape()[0] / layout.dtype().block_len();
    (0..blocks).map(move |block| block * step + at[0] * s1 + at[1] * s2 + at[2] * s3)
}

fn fitting_codec(layout: &Layout, size: usize) -> Result<Codec> {
    if size < layout.extent() {
        return Err(Error::OutOfBounds { offset: 0, len: layout.extent(), size });
    }
    codec(layout.dtype())
}

/// A source.
pub(crate) struct View<'a> {
    layout: Layout,
    codec: Codec,
    bytes: &'a [u8],
}

impl View<'_> {
    pub(crate) fn shape(&self) -> [usize; 4] {
        self.layout.shape()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// A row's bytes, densely packed.
    pub(crate) fn raw_row(&self, at: At) -> Vec<u8> {
        let (size, mut offsets) = (self.dtype().block_bytes(), block_offsets(&self.layout, at));
        if self.layout.has_dense_rows() {
            let len = self.layout.row_bytes();
            return offsets.next().map_or(Vec::new(), |start| self.bytes[start..][..len].to_vec());
        }
        offsets.flat_map(|start| &self.bytes[start..][..size]).copied().collect()
    }

    pub(crate) fn row(&self, at: At) -> Vec<f32> {
        let mut values = vec![0.0; self.shape()[0]];
        (self.codec.decode)(&self.raw_row(at), &mut values);
        values
    }

    /// The row at `at` of this tensor repeated without end.
    pub(crate) fn tiled_row(&self, at: At) -> Vec<f32> {
        self.row(self.wrap(at))
    }

    pub(crate) fn wrap(&self, at: At) -> At {
        std::array::from_fn(|dim| at[dim] % self.shape()[dim + 1])
    }

    /// The rows of the matrix at `i2`, `i3`.
    pub(crate) fn matrix(&self, i2: usize, i3: usize) -> Vec<Vec<f32>> {
        (0..self.shape()[1]).map(|i1| self.row([i1, i2, i3])).collect()
    }

    /// The matrix that serves `i2`, `i3` of `shape`, whose neighbouring matrices share one.
    pub(crate) fn shared(&self, shape: [usize; 4], i2: usize, i3: usize) -> [usize; 2] {
        let own = self.shape();
        [i2 / (shape[2] / own[2]), i3 / (shape[3] / own[3])]
    }

    /// All values, in order.
    pub(crate) fn values(&self) -> Vec<f32> {
        rows(self.shape()).flat_map(|at| self.row(at)).collect()
    }

    /// A row of an i32 or i64 tensor, exactly.
    pub(crate) fn integers(&self, at: At) -> Vec<i64> {
        let raw = self.raw_row(at);
        match self.dtype() {
            DType::I64 => raw.as_chunks().0.iter().map(|b| i64::from_le_bytes(*b)).collect(),
            _ => raw.as_chunks().0.iter().map(|b| i32::from_le_bytes(*b).into()).collect(),
        }
    }

    /// A row of ids, each of which must name one of `count` things.
    pub(crate) fn ids(&self, at: At, count: usize) -> Result<Vec<usize>> {
        self.integers(at).into_iter().map(|id| index(id, count)).collect()
    }

    /// As [`View::ids`], with `None` for each id that `skips`.
    pub(crate) fn some_ids(
        &self,
        at: At,
        count: usize,
        skips: fn(i64) -> bool,
    ) -> Result<Vec<Option<usize>>> {
        let ids = self.integers(at).into_iter();
        ids.map(|id| (!skips(id)).then(|| index(id, count)).transpose()).collect()
    }
}

fn index(id: i64, count: usize) -> Result<usize> {
    let index = usize::try_from(id).ok().filter(|&index| index < count);
    index.ok_or_else(|| Error::Invalid(format!("id {id} is outside 0..{count}")))
}

/// An op's sources. Indexing is for those that its signature guarantees.
pub(crate) struct Sources<'a>(Vec<Option<View<'a>>>);

impl<'a> Sources<'a> {
    pub(crate) fn new(signature: &Signature, srcs: &[&'a [u8]]) -> Result<Self> {
        let view = |index: usize, layout: Layout| {
            let bytes = srcs.get(index).copied().unwrap_or_default();
            Ok(View { layout, codec: fitting_codec(&layout, bytes.len())?, bytes })
        };
        let layouts = signature.srcs().iter().enumerate();
        let views = layouts.map(|(index, layout)| layout.map(|l| view(index, l)).transpose());
        views.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn get(&self, index: usize) -> Option<&View<'a>> {
        self.0.get(index)?.as_ref()
    }
}

impl<'a> Index<usize> for Sources<'a> {
    type Output = View<'a>;

    fn index(&self, index: usize) -> &View<'a> {
        self.get(index).expect("a signature has its required sources")
    }
}

/// The result.
pub(crate) struct Output<'a> {
    layout: Layout,
    codec: Codec,
    bytes: &'a mut [u8],
    /// The sources that the op overwrites too.
    pub(crate) updated: Vec<Output<'a>>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(layout: &Layout, bytes: &'a mut [u8]) -> Result<Self> {
        let codec = fitting_codec(layout, bytes.len())?;
        Ok(Self { layout: *layout, codec, bytes, updated: Vec::new() })
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.len()
    }

    pub(crate) fn shape(&self) -> [usize; 4] {
        self.layout.shape()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    pub(crate) fn set_raw_row(&mut self, at: At, raw: &[u8]) {
        let dense = self.layout.has_dense_rows();
        let piece = if dense { raw.len() } else { self.dtype().block_bytes() };
        for (start, part) in block_offsets(&self.layout, at).zip(raw.chunks(piece)) {
            self.set_raw(start, part);
        }
    }

    pub(crate) fn set_row(&mut self, at: At, values: &[f32]) {
        self.set_raw_row(at, &self.encoded(values));
    }

    /// Stores a row of a source, bit for bit if the types agree.
    pub(crate) fn copy_row(&mut self, at: At, source: &View<'_>, from: At) {
        if source.dtype() == self.dtype() {
            self.set_raw_row(at, &source.raw_row(from));
        } else {
            self.set_row(at, &source.row(from));
        }
    }

    /// Stores what `row` gives for each position.
    pub(crate) fn fill(&mut self, mut row: impl FnMut(At) -> Vec<f32>) {
        rows(self.shape()).for_each(|at| self.set_row(at, &row(at)));
    }

    /// Stores what `element` gives for each column and position.
    pub(crate) fn fill_each(&mut self, element: impl Fn(usize, At) -> f32) {
        let len = self.shape()[0];
        self.fill(|at| (0..len).map(|i| element(i, at)).collect());
    }

    /// Stores all values, in order.
    pub(crate) fn set_all(&mut self, values: &[f32]) {
        self.set_all_raw(&self.encoded(values));
    }

    /// Stores all blocks, in order.
    pub(crate) fn set_all_raw(&mut self, raw: &[u8]) {
        for (at, row) in rows(self.shape()).zip(raw.chunks(self.layout.row_bytes())) {
            self.set_raw_row(at, row);
        }
    }

    /// Stores values in a contiguous result, from element `first` on.
    pub(crate) fn set_run(&mut self, first: usize, values: &[f32]) {
        self.set_raw(first * self.dtype().block_bytes(), &self.encoded(values));
    }

    /// Reads back what [`Output::set_run`] would replace.
    pub(crate) fn run(&self, first: usize, len: usize) -> Vec<f32> {
        let (size, mut values) = (self.dtype().block_bytes(), vec![0.0; len]);
        (self.codec.decode)(&self.bytes[first * size..][..len * size], &mut values);
        values
    }

    pub(crate) fn set_raw(&mut self, offset: usize, raw: &[u8]) {
        self.bytes[offset..][..raw.len()].copy_from_slice(raw);
    }

    pub(crate) fn encoded(&self, values: &[f32]) -> Vec<u8> {
        let dtype = self.dtype();
        let mut raw = vec![0; values.len() / dtype.block_len() * dtype.block_bytes()];
        self.codec.encoder().expect("`supports` asks for an encoder")(values, &mut raw);
        raw
    }
}
