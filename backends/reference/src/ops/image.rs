//! The other ops of vision encoders and diffusion models.

use ggbay_core::op::{Pool, Window};
use ggbay_core::{Op, Signature};

use super::convolution::{Slide, plane};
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
