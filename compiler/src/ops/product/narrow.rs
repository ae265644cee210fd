//! The route for few columns on a matrix unit.

use ggbay_core::Layout;
use ggbay_kernels::Source;

use super::batch::{Batch, Columns, Part, ends, fields};
use super::places::{Places, Spread};
use crate::emit::Emitter;
use crate::kernel::{Divisor, Grid, Prefixed, Ptr, Scratch, Sharing, Storage, kernel};
use crate::ops::rope::Rotation;
use crate::target::{MatrixUnit, Target};

/// The columns of an expert's widest tile.
const WIDEST: usize = 32;
/// The most columns that a work-group stages for itself.
const MAX_HELD: usize = 16;
/// Those that it stages at once.
const STAGERS: usize = 4;
/// The widest tile whose sums fit the local memory of a train. Two such beat one of twice the width.
const MAX_COUPLED: usize = 16;
/// The chunks that a work-group of `stage_narrow` takes, where a column can be cut.
const SLICE: usize = 32;

kernel! {
    struct Stage = "stage_narrow" in PRODUCT_NARROW_STAGE {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            woven: bool,
        }
        arguments {
            slices: Divisor,
            share: usize,
            rows: Grid,
            padded: usize,
            staged: Ptr<[u32; 4]>,
            pitch: usize,
            source: fields::Source,
        }
    }
}

kernel! {
    /// See `narrow.cl`.
    struct Narrow = "product_narrow" in PRODUCT_NARROW {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            woven: bool,
            frags: usize,
            even: bool,
            stagers: usize,
            room: usize,
        }
        arguments {
            first_tile: usize,
            tiles: Grid,
            sharing: Sharing,
            source: fields::Source,
            staged: Option<Ptr<[u32; 4]>>,
            pitch: usize,
            places: Places,
            ends: [usize; 4],
            height: usize,
            ways: Divisor,
            share: usize,
            rotation: Option<Rotation>,
            a: Prefixed<fields::Part>,
            b: Option<Prefixed<fields::Part>>,
            c: Option<Prefixed<fields::Part>>,
            d: Option<Prefixed<fields::Part>>,
        }
    }
}

fn chunks(length: usize) -> usize {
    2 * length.div_ceil(256)
}

/// The words of a staged column. Two neighbours then share no bank.
fn pitch(length: usize) -> usize {
    let chunks = chunks(length);
    (16 * chunks + (chunks + 1).div_ceil(4)).next_multiple_of(8) + 4
}

/// The bytes of this many staged columns.
fn staged_bytes(length: usize, columns: usize) -> usize {
    (16 * pitch(length)).saturating_mul(columns)
}

/// The columns of a tile. Experts get uneven shares, so theirs has room to spare.
pub(super) fn width(spread: &Spread) -> usize {
    let (spare, widest) = if spread.has_experts() { (2, WIDEST) } else { (1, MAX_COUPLED) };
    (spare * spread.typical()).next_power_of_two().clamp(8, widest)
}

/// Whether this route beats wide tiles. They take more launches, but here each tile decodes the
/// weights anew, so the more tiles there are, the smaller a matrix must be.
pub(super) fn suits(target: &Target, weights: &Layout, spread: &Spread) -> bool {
    let Target { tuning, facts, .. } = target;
    if spread.has_experts() {
        return spread.typical() <= tuning.narrow_expert_columns;
    }
    let repeated = (spread.columns.saturating_sub(1) / MAX_COUPLED).saturating_mul(weights.len());
    spread.columns <= tuning.narrow_columns
        && repeated.div_ceil(facts.compute_units) <= tuning.narrow_repeats << 10
}

/// The work-groups of each part, when each takes `height` bands.
fn groups(parts: &[Part], height: usize) -> impl Iterator<Item = usize> {
    parts.iter().map(move |part| (part.rows() * part.matrices()).div_ceil(16 * height))
}

/// The bands of a work-group and the warps of a band that should end soonest, for `tiles` in all.
fn deal(target: &Target, parts: &[Part], warps: usize, chunks: usize, tiles: usize) -> [usize; 2] {
    // In the time that a busy compute unit takes for one chunk of one band.
    const LATENCY: usize = 8;
    const START: usize = 64;
    let at_once = (512 / (32 * warps)).max(1);
    let time = |&[height, ways]: &[usize; 2]| {
        let count = groups(parts, height).sum::<usize>() * tiles;
        let on_each = count.div_ceil(target.facts.compute_units);
        let rounds = on_each.div_ceil(at_once);
        (on_each * height * chunks).max(rounds * LATENCY * 2 * chunks.div_ceil(2 * ways))
            + rounds * START
    };
    let all = (1..=warps).map(|height| [height, (warps / height).min(chunks.div_ceil(2))]);
    all.min_by_key(time).unwrap_or([1, 1])
}

pub(super) fn emit(out: &mut Emitter<'_>, batch: &Batch, unit: MatrixUnit, bfloat: bool) {
    let (target @ Target { tuning, .. }, spread) = (out.target, Spread::of(batch));
    let (x, width) = (batch.columns.x.layout, width(&spread));
    let ([length, count, planes, _], warps) = (x.shape(), Some(unit.warps));
    let wanted =
        if spread.has_experts() { tuning.narrow_expert_threads } else { tuning.narrow_threads };
    let (threads, pitch) = (target.threads(wanted).max(8 * width), pitch(length));

    // Each work-group that stages for itself repeats that work, which must take less than a launch.
    // It takes all the room that there is, so that one program serves every length and count.
    let held = count.next_power_of_two().max(STAGERS);
    let room = unit.local_bytes.saturating_sub(3 * threads * width + 1024);
    // A second turn takes longer than staging in a train does.
    let most = if target.train_seats() > 0 { STAGERS } else { MAX_HELD };
    let is_local = !spread.has_experts()
        && batch.columns_last
        && held <= most.min(width)
        && held * batch.columns.read_bytes() <= tuning.narrow_local << 10
        && staged_bytes(length, held) <= room;
    let woven = !is_local && !spread.has_experts();
    // A program of several matrices is slow to build, so batches from here on share the wider one.
    let shares = woven && batch.parts.len() > 1 && count > STAGERS;
    let width = if shares { width.max(MAX_COUPLED) } else { width };
    let places = spread.share(out, width, batch.has_routes);
    let padded = if woven { places.padded } else { count };
    let staged = (!is_local).then(|| stage(out, &batch.columns, (warps, bfloat), woven, padded));

    let tiles = spread.tiles(width) * spread.batches;
    let busy = spread.busy_tiles(width) * spread.batches;
    let [height, ways] = deal(target, &batch.parts, threads / 32, chunks(length), busy);
    let counts: Vec<_> = groups(&batch.parts, height).collect();
    let ends = ends(&counts);
    let streamed = target.capabilities.streamed_loads;
    let fields = |index: usize| {
        let part: &Part = batch.parts.get(index)?;
        let is_packed = matches!(part.storage, Storage::Packed { .. });
        let storage = if is_packed { Storage::Packed { streamed } } else { part.storage };
        let part = Part { storage, ..*part };
        Some(if batch.is_single() { part.open_fields() } else { part.fields() })
    };
    let source = if is_local { batch.columns.source() } else { batch.columns.shape_only() };
    let Some(a) = fields(0) else { return };
    let kernel = |first_tile| Narrow {
        warps,
        bfloat,
        woven,
        frags: width / 8,
        even: length.is_multiple_of(256),
        stagers: STAGERS,
        room: if is_local { room / 16 } else { 0 },
        first_tile,
        tiles: Grid::of([spread.tiles(width), ends[3], planes]),
        sharing: Sharing::of(&x, &batch.parts[0].weights.layout),
        source: source.clone(),
        staged,
        pitch,
        places: places.clone(),
        ends,
        height,
        ways: Divisor(ways),
        share: 2 * length.div_ceil(256 * ways),
        rotation: batch.rotation.clone(),
        a: a.clone(),
        b: fields(1),
        c: fields(2),
        d: fields(3),
    };
    out.in_turns(kernel, threads, tiles * ends[3], batch.cost(&batch.parts));
    // An idle tile of experts returns before it would wait for the columns.
    if woven {
        out.work.couple_stage(target);
    }
}

/// Stages all columns in scratch memory, which it returns. Each batch has room for `padded`.
fn stage(
    out: &mut Emitter<'_>,
    columns: &Columns,
    (warps, bfloat): (Option<Source>, bool),
    woven: bool,
    padded: usize,
) -> Ptr<[u32; 4]> {
    let [length, _, planes, cubes] = columns.x.layout.shape();
    let staged = out.scratch(Scratch::Work, staged_bytes(length, padded * planes * cubes)).into();
    let share = if columns.prologue.is_some() { chunks(length) } else { SLICE };
    let slices = chunks(length).div_ceil(share);
    let kernel = Stage {
        warps,
        bfloat,
        woven,
        slices: Divisor(slices),
        share,
        rows: Grid::of_rows(&columns.x.layout),
        padded,
        staged,
        pitch: pitch(length),
        source: columns.source(),
    };
    let threads = (8 * share.min(chunks(length))).next_power_of_two().clamp(32, 1024);
    out.launch(&kernel, threads, slices * columns.x.layout.rows(), columns.cost());
    staged
}
