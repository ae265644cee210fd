//! The other ops of vision encoders and diffusion models.

use super::*;

family!(images {
    /// `x[w, ..]` to `[ow, ..]`: one element for each position of a window. Unlike in
    /// [`Op::Pool2d`], an average leaves the padding out.
    Pool1d {
        /// The reduction.
        kind: Pool,
        /// The window's width.
        size: u32,
        /// Elements from one position to the next.
        stride: u32,
        /// Elements before and after a row.
        padding: u32,
    } => {
        name: "POOL_1D",
        slots: |p| p.choice(kind, &POOLS).int(size).int(stride).int(padding),
        sources: { x: VALUES },
        shape: {
            let window = Window::new([stride; 2], [padding; 2], [1; 2]);
            Ok(rows_of(window.along(0, x.shape()[0], size as usize)?, &x))
        },
        stock: |s| s.plain() && s.recent,
        examples: [
            example(Op::Pool1d { kind: Pool::Max, size: 3, stride: 2, padding: 1 }, &[ROWS]),
        ],
    }

    /// `x[w, h, ..]` to `[ow, oh, ..]`: one element for each position of a window.
    Pool2d {
        /// The reduction.
        kind: Pool,
        /// The window's width and height.
        size: [u32; 2],
        /// How it slides, with a dilation of 1.
        window: Window,
    } => {
        name: "POOL_2D",
        slots: |p| {
            p.choice(kind, &POOLS).ints(size);
            p.ints(&mut window.stride).ints(&mut window.padding)
        },
        sources: { x: VALUES },
        shape: pooled(&x, size, &window),
        stock: |s| s.plain(),
        examples: [example(Op::Pool2d { kind: Pool::Max, size: [3; 2], window: SAME }, &[PLANES])],
    }

    /// `gradient`, `x` to the shape of `x`: the gradient of [`Op::Pool2d`]. Of equal maxima, the
    /// first gets it.
    Pool2dBack {
        /// The reduction.
        kind: Pool,
        /// The window's width and height.
        size: [u32; 2],
        /// How it slides, with a dilation of 1.
        window: Window,
    } => {
        name: "POOL_2D_BACK",
        slots: |p| {
            p.choice(kind, &POOLS).ints(size);
            p.ints(&mut window.stride).ints(&mut window.padding)
        },
        sources: { gradient: VALUES, x: VALUES },
        shape: {
            let fits = gradient.shape() == pooled(&x, size, &window)?;
            need(fits, "x must pool to the gradient's shape")?;
            Ok(x.shape())
        },
        stock: |s| s.plain(),
        examples: [
            example(Op::Pool2dBack { kind: Pool::Max, size: [3; 2], window: SAME }, &[PLANES; 2]),
        ],
    }

    /// `x`, resampled to the result's shape, which may also be smaller. Dimensions 2 and 3 always
    /// take the nearest element.
    Upscale {
        /// How dimensions 0 and 1 are sampled.
        filter: Filter,
        /// The first and last elements of both sides coincide, in place of their outer edges.
        align_corners: bool,
    } => {
        name: "UPSCALE",
        slots: |p| {
            use Filter::*;
            let filters = [(0, Nearest), (1, Bilinear), (2, Bicubic), (513, Antialiased)];
            let modes =
                [false, true].map(|on| filters.map(|(n, f)| (n + 256 * on as i32, (f, on))));
            let mut mode = (*filter, *align_corners);
            p.choice(&mut mode, modes.as_flattened());
            (*filter, *align_corners) = mode
        },
        sources: { x: VALUES },
        shape(asked): need(!x.is_empty() || asked?.contains(&0), "there is no sample").and(asked),
        stock: |s| s.all_of(&[F32]) && (s.recent || matches!(filter, Filter::Nearest)),
        examples: [
            example(Op::Upscale { filter: Filter::Bilinear, align_corners: false }, &[PLANES])
                .sized([20, 14, 4, 1]),
        ],
    }

    /// `steps[n]` to `[len, n]`: the cosines of each step at falling frequencies, then the sines,
    /// then a 0 if `len` is odd.
    TimestepEmbedding {
        /// The length of a row.
        len: u32,
        /// Frequency `i` of `half` is `max_period` to the power of `-i / half`.
        max_period: u32,
    } => {
        name: "TIMESTEP_EMBEDDING",
        traits: { yields: Yields::Floats },
        slots: |p| p.int(len).int(max_period),
        sources: { steps: within(0.0, 60.0) },
        shape: {
            need(steps.rows() == 1 && max_period > 0, "it takes one row of steps, and a period")?;
            Ok([len as usize, steps.shape()[0], 1, 1])
        },
        stock: |s| s.plain(),
        examples: [example(Op::TimestepEmbedding { len: 64, max_period: 10_000 }, &[any(&[3])])],
    }

    /// `x[c, w, h]` to `[c, size, size, windows]`: cut into square windows, row by row, with zeros
    /// past the edges.
    WinPart {
        /// A window's side.
        size: u32,
    } => {
        name: "WIN_PART",
        slots: |p| {
            let side = (*size as usize).max(1);
            p.derived(0, |x| x[1].div_ceil(side)).derived(0, |x| x[2].div_ceil(side)).int(size)
        },
        sources: { x: VALUES },
        shape: partitioned(x.shape(), size),
        stock: |s| s.plain(),
        examples: [example(Op::WinPart { size: 3 }, &[PLANES])],
    }

    /// `windows` to `[c, w, h]`: undoes [`Op::WinPart`].
    WinUnpart {
        /// A window's side.
        size: u32,
    } => {
        name: "WIN_UNPART",
        slots: |p| p.int(size),
        sources: { windows: VALUES },
        shape(asked): {
            let shape = [windows.shape()[0], asked?[1], asked?[2], 1];
            let fits = partitioned(shape, size)? == windows.shape();
            need(fits, "the windows must cover the result")?;
            Ok(shape)
        },
        stock: |s| s.plain(),
        examples: [example(Op::WinUnpart { size: 3 }, &[any(&[10, 3, 3, 6])]).sized([10, 7, 4, 1])],
    }

    /// `table[c, 2 * n - 1]` to `[c, n, n]`: at `key`, `query`, its row `query - key + n - 1`.
    GetRelPos => {
        name: "GET_REL_POS",
        sources: { table: VALUES },
        shape: {
            let [c, rows, p, q] = table.shape();
            need(rows % 2 == 1 && [p, q] == [1, 1], "the table must be an odd number of rows")?;
            Ok([c, rows.div_ceil(2), rows.div_ceil(2), 1])
        },
        stock: |s| s.all_of(&[F16]) && packed(&table),
        examples: [example(Op::GetRelPos, &[ROWS])],
    }

    /// `scores[n * n, w * h, heads]`, `across[n, w, h, heads]`, `down` as `across`: the score of
    /// the key at `x`, `y` plus `across[x]` and `down[y]` of its query.
    AddRelPos => {
        name: "ADD_REL_POS",
        slots: |p| p.in_place(),
        sources: { scores: VALUES, across: VALUES, down: VALUES },
        shape: {
            let [n, w, h, heads] = alike(&[across, down])?;
            let matched = scores.shape() == [n.saturating_mul(n), w * h, heads, 1];
            need(matched, "each query needs a square of scores").map(|()| scores.shape())
        },
        stock: |s| s.plain(),
        examples: [
            example(Op::AddRelPos, &[any(&[16, 6, 2]), any(&[4, 3, 2, 2]), any(&[4, 3, 2, 2])]),
        ],
    }
});

/// A way to reduce many elements to one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pool {
    /// The largest.
    Max,
    /// The sum over the window's size, padding included.
    Average,
}

/// A way to sample between the elements of an image. Past its edges, the last element repeats.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The element in which the sample's near edge lies.
    Nearest,
    /// From the two neighbours along each dimension.
    Bilinear,
    /// From the four neighbours, by Keys' cubic with `a = -0.75`.
    Bicubic,
    /// As `Bilinear`, but wider when it shrinks, and with no elements past the edges.
    Antialiased,
}

pub(super) const POOLS: [(i32, Pool); 2] = [(0, Pool::Max), (1, Pool::Average)];
pub(super) const PLANES: Operand = any(&[10, 7, 4]);

pub(super) fn pooled(x: &Layout, size: [u32; 2], window: &Window) -> Rule<Shape> {
    need(window.dilation == [1, 1], "the dilation must be 1")?;
    let x = x.shape();
    let along = |dim| window.along(dim, x[dim], size[dim] as usize);
    Ok([along(0)?, along(1)?, x[2], x[3]])
}

pub(super) fn partitioned([c, w, h, outer]: Shape, size: u32) -> Rule<Shape> {
    need(outer == 1 && size > 0, "it takes one image, and windows with a side")?;
    let side = size as usize;
    Ok([c, side, side, w.div_ceil(side).saturating_mul(h.div_ceil(side))])
}
