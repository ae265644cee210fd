//! What is read back is what was written, however the device has stored it since.

use std::sync::Arc;

use fastrand::Rng;
use ggbay_core::DType::{self, F32, I8, Q4_0, Q6_K};
use ggbay_core::{Buffer, Device, Layout, Region, Result, Signature};
use ggbay_runtime::{
    ComputeGraph, DeviceTensor, GraphBuilder, Scheduler, Value, normalised_error, tolerance,
};

use super::weight_types;
use crate::Outcome;
use crate::case::{Cases, declines, ensure};
use crate::setup::{encode, random_values, seeded};

const ROW: usize = 768;
const ROWS: usize = 21;

#[derive(Debug, Clone, Copy)]
enum Change {
    Whole,
    Part,
    Rows,
    StridedView,
    Fill,
    Neighbour,
    CopyIn,
    CopyOut,
    Clear,
}

const CHANGES: [Change; 10] = {
    use Change::*;
    [Part, Rows, StridedView, Fill, Neighbour, CopyOut, CopyIn, Clear, Part, Whole]
};

pub(super) fn add(cases: &mut Cases) {
    cases
        .procedure("transfer/empty-buffer", |_, device| {
            let buffer = device.buffer_type().alloc(0)?;
            let nothing = Region::new(Layout::new(F32, &[0])?, 0);
            buffer.init_tensor(&nothing)?;
            buffer.write(&nothing, 0, &[])?;
            buffer.read(&nothing, 0, &mut [])?;
            buffer.fill(&nothing, 0, 0, 1)?;
            buffer.clear(0).map(|()| Outcome::Passed(0.0))
        })
        .quick_if(true);
    // A backend may return before a write has ended, but not keep the caller's bytes for it.
    cases
        .procedure("transfer/many-small-writes", |_, device| {
            let (buffer, all) =
                (device.buffer_type().alloc(4000)?, Region::new(Layout::new(F32, &[1000])?, 0));
            buffer.init_tensor(&all)?;
            for word in 0..2000u32 {
                buffer.write(&all, word as usize % 1000 * 4, &word.to_le_bytes())?;
            }
            let mut got = vec![0; 4000];
            buffer.read(&all, 0, &mut got)?;
            let expected = (1000..2000u32).flat_map(u32::to_le_bytes);
            ensure(got.into_iter().eq(expected), || "a write was lost".into())?;
            Ok(Outcome::Passed(0.0))
        })
        .quick_if(true);
    for dtype in weight_types().chain([I8]) {
        cases
            .procedure(format!("transfer/{dtype}/plain"), move |case, device| {
                let mut pair = Pair::new(case.name(), &**device, dtype)?;
                for change in CHANGES {
                    pair.change(change)?;
                    pair.read_back(&format!("after {change:?}"))?;
                }
                Ok(Outcome::Passed(0.0))
            })
            .quick_if(true);
    }
    for (dtype, columns) in weight_types().flat_map(|dtype| [(dtype, 1), (dtype, 40)]) {
        cases
            .procedure(format!("transfer/{dtype}/weight/n{columns}"), move |case, device| {
                between_products(Pair::new(case.name(), &**device, dtype)?, device, columns)
            })
            .quick_if(columns == 1 && matches!(dtype, Q4_0 | Q6_K));
    }
}

/// Makes each change to a weight that a product has just used, then multiplies again: once after
/// reading it back, and once with no read between.
fn between_products(mut pair: Pair, device: &Arc<dyn Device>, columns: usize) -> Result<Outcome> {
    let g = GraphBuilder::new();
    let x = g.input("x", F32, &[ROW, columns])?;
    let [first, second] = pair.regions.map(|region| {
        let weight = DeviceTensor::weight_in("weight", pair.buffer.clone(), region)?;
        g.output(g.mul_mat(g.tensor(&weight), x)?)
    });
    let (results, graph) = ([first?, second?], g.finish());
    if let Some(declined) = declines(&**device, &graph) {
        return Ok(declined);
    }
    let scheduler = Scheduler::new(std::slice::from_ref(device))?;
    let mut products = Products { scheduler, graph, x, results, worst: 0.0 };
    // Making a tensor may initialize its memory.
    pair.change(Change::Whole)?;
    pair.change(Change::Neighbour)?;
    products.check(&mut pair, "at first")?;
    for change in CHANGES {
        pair.read_back(&format!("after a product, before {change:?}"))?;
        products.check(&mut pair, &format!("after a read, before {change:?}"))?;
        pair.change(change)?;
        pair.read_back(&format!("after a product and {change:?}"))?;
        products.check(&mut pair, &format!("after {change:?} and a read"))?;
        pair.change(change)?;
        products.check(&mut pair, &format!("after {change:?}"))?;
    }
    Ok(Outcome::Passed(products.worst))
}

struct Products {
    scheduler: Scheduler,
    graph: ComputeGraph,
    x: Value,
    results: [Value; 2],
    worst: f64,
}

impl Products {
    fn check(&mut self, pair: &mut Pair, when: &str) -> Result<()> {
        // Signs survive any rounding, which matters where few rows are left that are not 0.
        let signs =
            random_values(&mut pair.rng, self.x.layout().len()).into_iter().map(f32::signum);
        let x = encode(F32, &signs.collect::<Vec<_>>())?;
        let mut outputs = self.scheduler.run(&self.graph, &[self.x.with(&x)])?;
        let signatures: Vec<&Signature> = self.graph.signatures().collect();
        for (index, signature) in signatures.into_iter().enumerate() {
            let mut bytes = vec![0; signature.dst().extent()];
            ggbay_reference::run(signature, &mut bytes, &[&pair.expected[index], &x])?;
            let mut expected = vec![0.0; signature.dst().len()];
            ggbay_reference::dequantize(F32, &bytes, &mut expected)?;
            let error = normalised_error(&expected, &outputs.read(self.results[index])?);
            ensure(error <= tolerance(signature), || {
                format!("the product with weight {index} has an error of {error:.2e} {when}")
            })?;
            self.worst = self.worst.max(error);
        }
        Ok(())
    }
}

/// Two tensors side by side in a buffer, with the bytes that they should have.
struct Pair {
    rng: Rng,
    buffer: Arc<dyn Buffer>,
    regions: [Region; 2],
    expected: [Vec<u8>; 2],
    /// Another buffer, with one such tensor at its start.
    other: Arc<dyn Buffer>,
}

impl Pair {
    fn new(seed: &str, device: &dyn Device, dtype: DType) -> Result<Self> {
        let (buffer_type, layout) = (device.buffer_type(), Layout::new(dtype, &[ROW, ROWS])?);
        let step = buffer_type.alloc_size(&layout).next_multiple_of(buffer_type.alignment());
        let regions = [0, step].map(|offset| Region::new(layout, offset));
        let (buffer, other) = (buffer_type.alloc(2 * step)?, buffer_type.alloc(step)?);
        regions.iter().try_for_each(|region| buffer.init_tensor(region))?;
        other.init_tensor(&regions[0])?;
        let expected = [(); 2].map(|()| vec![0; layout.extent()]);
        let mut pair = Self { rng: seeded(seed), buffer, regions, expected, other };
        pair.change(Change::Whole)?;
        pair.change(Change::Neighbour)?;
        Ok(pair)
    }

    /// A view of the first tensor, with the bytes that it spans.
    fn view(&mut self, strided: bool) -> Result<(Region, std::ops::Range<usize>)> {
        let whole = self.regions[0].layout;
        let (first, rows) = (self.rng.usize(1..9), self.rng.usize(2..12));
        let (skip, len) = if strided { (256, 256) } else { (0, ROW) };
        let layout = Layout::strided(whole.dtype(), [len, rows, 1, 1], whole.strides())?;
        let start = first * whole.row_bytes() + Layout::new(whole.dtype(), &[skip])?.extent();
        Ok((Region::new(layout, start), start..start + layout.extent()))
    }

    /// Some bytes that start and end anywhere, even inside an element.
    fn part(&mut self, len: usize) -> std::ops::Range<usize> {
        let start = self.rng.usize(1..len / 2);
        start..self.rng.usize(start + 1..len)
    }

    fn change(&mut self, change: Change) -> Result<()> {
        let [region, neighbour] = self.regions;
        let dtype = region.layout.dtype();
        let size = if dtype == I8 { 60.0 } else { 1.0 };
        let values = random_values(&mut self.rng, ROW * ROWS).into_iter().map(|x| size * x);
        let new = encode(dtype, &values.collect::<Vec<_>>())?;
        let (buffer, mut range) = (self.buffer.clone(), 0..new.len());
        match change {
            Change::Whole => buffer.write(&region, 0, &new)?,
            Change::Part => {
                range = self.part(new.len());
                buffer.write(&region, range.start, &new[range.clone()])?;
            }
            Change::Rows | Change::StridedView => {
                let (view, span) = self.view(matches!(change, Change::StridedView))?;
                range = span.start + 7..span.end;
                buffer.write(&view, 7, &new[range.clone()])?;
            }
            Change::Fill => {
                // This byte makes small finite numbers in every type.
                let part = self.part(new.len());
                self.expected[0][part.clone()].fill(0x11);
                return buffer.fill(&region, part.start, part.len(), 0x11);
            }
            Change::Neighbour => {
                self.expected[1] = new;
                return buffer.write(&neighbour, 0, &self.expected[1]);
            }
            Change::CopyIn => {
                self.other.write(&region, 0, &new)?;
                if !buffer.copy_from(&region, &*self.other, &region)? {
                    buffer.write(&region, 0, &new)?;
                }
            }
            Change::CopyOut => {
                if !self.other.copy_from(&region, &*buffer, &region)? {
                    return Ok(());
                }
                return compare(&*self.other, &region, 0, &self.expected[0], "a copy", "of it");
            }
            Change::Clear => {
                self.expected.iter_mut().for_each(|bytes| bytes.fill(0));
                return buffer.clear(0);
            }
        }
        self.expected[0][range.clone()].copy_from_slice(&new[range]);
        Ok(())
    }

    /// Reads in every way, in a random order, since the first read may change how it is stored.
    fn read_back(&mut self, when: &str) -> Result<()> {
        let len = self.expected[0].len();
        let (part, (rows, of_rows), (strided, of_strided)) =
            (self.part(len), self.view(false)?, self.view(true)?);
        let mut reads = [
            ("the whole tensor", self.regions[0], 0, &self.expected[0][..]),
            ("a part", self.regions[0], part.start, &self.expected[0][part]),
            ("a view of rows", rows, 0, &self.expected[0][of_rows]),
            ("a strided view", strided, 3, &self.expected[0][of_strided][3..]),
            ("the neighbour", self.regions[1], 0, &self.expected[1][..]),
        ];
        self.rng.shuffle(&mut reads);
        reads.into_iter().try_for_each(|(what, region, at, expected)| {
            compare(&*self.buffer, &region, at, expected, what, when)
        })
    }
}

fn compare(
    buffer: &dyn Buffer,
    region: &Region,
    at: usize,
    expected: &[u8],
    what: &str,
    when: &str,
) -> Result<()> {
    let mut actual = vec![0xa5; expected.len()];
    buffer.read(region, at, &mut actual)?;
    ensure(actual == expected, || {
        let index = actual.iter().zip(expected).take_while(|(a, e)| a == e).count();
        let (actual, expected) = (actual[index], expected[index]);
        format!("byte {index} of {what} {when} is {actual:#04x} and should be {expected:#04x}")
    })
}
