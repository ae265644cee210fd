//! The route for few columns on a matrix unit.

use ggbay_kernels::Source;

use super::batch::{Batch, Part, fields};
use super::places::{Places, Spread};
use crate::emit::Emitter;
use crate::kernel::{Prefixed, Ptr, Scratch, Storage, kernel};
use crate::ops::rope::Rotation;
use crate::target::{MatrixUnit, Target};

/// The columns of the widest tile.
const WIDEST: usize = 32;
/// The most columns that a work-group stages for itself.
const MAX_HELD: usize = 16;

kernel! {
    struct Stage = "stage_narrow" in PRODUCT_NARROW_STAGE {
        switches {
            warps: Option<Source>,
            bfloat: bool,
        }
        arguments {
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
            frags: usize,
            even: bool,
            /// The columns in local memory, and the room that each has.
            held: usize,
            room: usize,
        }
        arguments {
            first_tile: usize,
            source: fields::Source,
            staged: Option<Ptr<[u32; 4]>>,
            pitch: usize,
            places: Places,
            ends: [usize; 4],
            height: usize,
            ways: usize,
            rotation: Option<Rotation>,
            a: Prefixed<fields::Part>,
            b: Option<Prefixed<fields::Part>>,
            c: Option<Prefixed<fields::Part>>,
            d: Option<Prefixed<fields::Part>>,
        }
    }
}

/// The words of a staged column. Two neighbours then share no bank.
fn pitch(length: usize) -> usize {
    let chunks = length.div_ceil(128);
    (16 * chunks + (chunks + 1).div_ceil(4)).next_multiple_of(8) + 4
}

/// The bytes of this many staged columns.
pub(super) fn staged_bytes(length: usize, columns: usize) -> usize {
    (16 * pitch(length)).saturating_mul(columns)
}

/// The columns of a tile. Experts get uneven shares, so theirs has room to spare.
pub(super) fn width(spread: &Spread) -> usize {
    let spare = if spread.has_experts() { 2 } else { 1 };
    (spare * spread.typical()).next_power_of_two().clamp(8, WIDEST)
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
    let (length, count, warps) = (x.shape()[0], x.shape()[1], Some(unit.warps));
    let wanted =
        if spread.has_experts() { tuning.narrow_expert_threads } else { tuning.narrow_threads };
    let (threads, pitch) = (target.threads(wanted), pitch(length));

    // Each work-group that stages for itself repeats that work, which must take less than a launch.
    let held = count.next_power_of_two().max(4);
    let is_local = !spread.has_experts()
        && batch.columns_last
        && held <= MAX_HELD.min(threads / 32)
        && held * batch.columns.read_bytes() <= tuning.narrow_local << 10
        && staged_bytes(length, held) + 3 * threads * width + 1024 <= unit.local_bytes;
    let places = spread.share(out, width, batch.has_routes);
    let staged = (!is_local).then(|| {
        let staged = out.scratch(Scratch::Work, staged_bytes(length, x.rows())).into();
        let stage = Stage { warps, bfloat, staged, pitch, source: batch.columns.source() };
        let threads = length.div_ceil(16).next_power_of_two().clamp(32, 1024);
        out.launch(&stage, threads, x.rows(), batch.columns.cost());
        staged
    });

    let tiles = spread.tiles(width) * spread.batches;
    let busy = spread.busy_tiles(width) * spread.batches;
    let [height, ways] = deal(target, &batch.parts, threads / 32, length.div_ceil(128), busy);
    let counts: Vec<_> = groups(&batch.parts, height).collect();
    let ends = std::array::from_fn(|last| counts.iter().take(last + 1).sum());
    let streamed = target.capabilities.streamed_loads;
    let fields = |index: usize| {
        let part: &Part = batch.parts.get(index)?;
        let is_packed = matches!(part.storage, Storage::Packed { .. });
        let storage = if is_packed { Storage::Packed { streamed } } else { part.storage };
        Some(Part { storage, ..*part }.fields())
    };
    let source = if is_local { batch.columns.source() } else { batch.columns.shape_only() };
    let Some(a) = fields(0) else { return };
    let kernel = |first_tile| Narrow {
        warps,
        bfloat,
        frags: width / 8,
        even: length.is_multiple_of(256),
        held: if is_local { held } else { 0 },
        room: if is_local { pitch } else { 0 },
        first_tile,
        source: source.clone(),
        staged,
        pitch,
        places: places.clone(),
        ends,
        height,
        ways,
        rotation: batch.rotation.clone(),
        a: a.clone(),
        b: fields(1),
        c: fields(2),
        d: fields(3),
    };
    out.in_turns(kernel, threads, tiles * ends[3], batch.cost(&batch.parts));
}
