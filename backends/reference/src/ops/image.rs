//! The other ops of vision encoders and diffusion models.

use ggbay_core::op::{Filter, Pool, Window};
use ggbay_core::{Op, Signature};

use super::convolution::{Slide, plane};
use super::product::add_scaled;
use super::{Kernel, kernel};
use crate::view::{Output, Sources, View};

/// Padding lets a window of any size fit a small source, and its taps are listed in memory.
const MAX_WINDOW: u64 = 1 << 26;

pub(super) fn select(signature: &Signature) -> Option<Kernel> {
    let (first, result) = (signature.src(0)?.shape(), signature.dst().shape());
    let slide =
        |window, size: [u32; 2], from, to| Slide::flat(window, size.map(|n| n as usize), from, to);
    match *signature.op() {
        Op::Pool1d { size, .. } if u64::from(size) > MAX_WINDOW => None,
        Op::Pool2d { size: [w, h], .. } | Op::Pool2dBack { size: [w, h], .. }
            if u64::from(w) * u64::from(h) > MAX_WINDOW =>
        {
            None
        }
        Op::Pool1d { kind, size, stride, padding } => {
            let window = Window::new([stride, 1], [padding, 0], [1; 2]);
            pool(kind, slide(window, [size, 1], [first[0], 1], [result[0], 1]), false)
        }
        Op::Pool2d { kind, size, window } => {
            pool(kind, slide(window, size, plane(first), plane(result)), true)
        }
        Op::Pool2dBack { kind, size, window } => {
            unpool(kind, slide(window, size, plane(result), plane(first)))
        }
        Op::Upscale { filter, align_corners } => resample(filter, align_corners),
        Op::TimestepEmbedding { max_period, .. } => {
            kernel(move |out, srcs| embed(out, &srcs[0], max_period as f32))
        }
        Op::WinPart { size } => kernel(move |out, srcs| partition(out, &srcs[0], size as usize)),
        Op::WinUnpart { size } => kernel(move |out, srcs| {
            let (side, across) = (size as usize, result[1].div_ceil(size as usize));
            out.fill(|[x, y, _]| srcs[0].row([x % side, y % side, y / side * across + x / side]));
        }),
        Op::GetRelPos => kernel(move |out, srcs| {
            out.fill(|[key, query, _]| srcs[0].row([query + result[1] - 1 - key, 0, 0]));
        }),
        Op::AddRelPos => kernel(add_positions),
        _ => None,
    }
}

/// With `padding_counts`, an average is over the whole window.
fn pool(kind: Pool, slide: Slide, padding_counts: bool) -> Option<Kernel> {
    let reduce: fn(&[f32], usize) -> f32 = match kind {
        Pool::Max => |values, _| values.iter().copied().fold(f32::MIN, f32::max),
        Pool::Average => |values, count| values.iter().sum::<f32>() / count.max(1) as f32,
        _ => return None,
    };
    kernel(move |out, srcs| {
        let (values, mut pooled) = (srcs[0].values(), vec![0.0; out.len()]);
        for (place, taps) in slide.places().enumerate() {
            for (index, plane) in pooled.chunks_mut(slide.place_count()).enumerate() {
                let first = index * slide.len();
                let inside: Vec<_> = taps.iter().flatten().map(|at| values[first + at]).collect();
                plane[place] =
                    reduce(&inside, if padding_counts { taps.len() } else { inside.len() });
            }
        }
        out.set_all(&pooled);
    })
}

fn unpool(kind: Pool, slide: Slide) -> Option<Kernel> {
    // Gives a place's gradient to the elements under its taps.
    type Share = fn(f32, &[Option<usize>], &[f32], &mut [f32]);
    let share: Share = match kind {
        Pool::Max => |gradient, taps, x, sums| {
            let larger = |best: usize, at: usize| if x[at] > x[best] { at } else { best };
            taps.iter().flatten().copied().reduce(larger).inspect(|&at| sums[at] += gradient);
        },
        Pool::Average => |gradient, taps, _, sums| {
            taps.iter().flatten().for_each(|&at| sums[at] += gradient / taps.len() as f32);
        },
        _ => return None,
    };
    kernel(move |out, srcs| {
        let (gradients, x, mut sums) = (srcs[0].values(), srcs[1].values(), vec![0.0; out.len()]);
        for (place, taps) in slide.places().enumerate() {
            let planes = x.chunks(slide.len()).zip(sums.chunks_mut(slide.len()));
            for ((x, sums), gradients) in planes.zip(gradients.chunks(slide.place_count())) {
                share(gradients[place], &taps, x, sums);
            }
        }
        out.set_all(&sums);
    })
}

/// One dimension of a resampling. The arithmetic is ggml's, since it decides which element is hit.
struct Axis {
    /// The source's elements.
    len: usize,
    /// The result's elements for each of those.
    factor: f32,
    /// From an element's edge to where it is sampled.
    centre: f32,
}

/// The source's elements that one of the result is made of, with their weights.
type Taps = Vec<(usize, f32)>;

impl Axis {
    fn new(len: usize, to: usize, align_corners: bool) -> Self {
        let ends = usize::from(align_corners && len > 1 && to > 1);
        let centre = if align_corners { 0.0 } else { 0.5 };
        Self { len, factor: (to - ends) as f32 / (len - ends) as f32, centre }
    }

    fn nearest(&self, at: usize) -> usize {
        ((at as f32 / self.factor) as usize).min(self.len - 1)
    }

    /// The `reach` neighbours on each side, weighted by their distance.
    fn around(&self, at: usize, reach: i8, weight: fn(f32) -> f32) -> Taps {
        let x = (at as f32 + self.centre) / self.factor - self.centre;
        let taps = (1 - reach..=reach).map(|step| x.floor() + f32::from(step));
        taps.map(|tap| ((tap as usize).min(self.len - 1), weight((x - tap).abs()))).collect()
    }

    fn widened(&self, at: usize) -> Taps {
        let (x, reach) = ((at as f32 + self.centre) / self.factor, self.factor.recip().max(1.0));
        let [first, end] = [x - reach, x + reach].map(|edge| (edge + self.centre) as usize);
        let weight = |tap| (1.0 - ((tap as f32 - x + self.centre) / reach).abs()).max(0.0);
        let taps = (first..end.min(self.len)).filter(|&tap| weight(tap) > 0.0);
        let total: f32 = taps.clone().map(weight).sum();
        taps.map(|tap| (tap, weight(tap) / total)).collect()
    }
}

fn cubic(distance: f32) -> f32 {
    const A: f32 = -0.75;
    match distance {
        d @ ..=1.0 => ((A + 2.0) * d - (A + 3.0)) * d * d + 1.0,
        d => A * (((d - 5.0) * d + 8.0) * d - 4.0),
    }
}

fn resample(filter: Filter, align_corners: bool) -> Option<Kernel> {
    let taps: fn(&Axis, usize) -> Taps = match filter {
        Filter::Nearest => |axis, at| vec![(axis.nearest(at), 1.0)],
        Filter::Bilinear => |axis, at| axis.around(at, 1, |distance| 1.0 - distance),
        Filter::Bicubic => |axis, at| axis.around(at, 2, cubic),
        Filter::Antialiased => Axis::widened,
        _ => return None,
    };
    kernel(move |out, srcs| {
        let (from, to) = (srcs[0].shape(), out.shape());
        let [x, y, p, q] =
            std::array::from_fn(|d| Axis::new(from[d], to[d], align_corners && d < 2));
        let columns: Vec<_> = (0..to[0]).map(|at| taps(&x, at)).collect();
        out.fill(|[i1, i2, i3]| {
            let mut row = vec![0.0; from[0]];
            for (tap, weight) in taps(&y, i1) {
                add_scaled(&mut row, &srcs[0].row([tap, p.nearest(i2), q.nearest(i3)]), weight);
            }
            let mix = |taps: &Taps| taps.iter().map(|&(tap, weight)| row[tap] * weight).sum();
            columns.iter().map(mix).collect()
        });
    })
}

fn embed(out: &mut Output<'_>, steps: &View<'_>, max_period: f32) {
    let (steps, half) = (steps.values(), out.shape()[0] / 2);
    out.fill_each(|i, [row, ..]| {
        let angle = |j: usize| steps[row] * (-max_period.ln() * j as f32 / half as f32).exp();
        match i.checked_sub(half) {
            None => angle(i).cos(),
            Some(j) if j < half => angle(j).sin(),
            Some(_) => 0.0,
        }
    });
}

fn partition(out: &mut Output<'_>, image: &View<'_>, side: usize) {
    let [channels, w, h, _] = image.shape();
    let across = w.div_ceil(side);
    out.fill(|[x, y, window]| {
        let (x, y) = (window % across * side + x, window / across * side + y);
        if x < w && y < h { image.row([x, y, 0]) } else { vec![0.0; channels] }
    });
}

fn add_positions(out: &mut Output<'_>, srcs: &Sources<'_>) {
    let [n, w, ..] = srcs[1].shape();
    out.fill(|at @ [query, head, _]| {
        let [across, down] = [1, 2].map(|index| srcs[index].row([query % w, query / w, head]));
        let scores = srcs[0].row(at).into_iter().enumerate();
        scores.map(|(key, score)| score + across[key % n] + down[key / n]).collect()
    });
}
