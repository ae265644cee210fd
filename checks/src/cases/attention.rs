//! Flash attention, on views of a cache as llama.cpp makes them.

use ggbay_core::DType::{self, BF16, F16, F32, I32, Q4_0, Q8_0};
use ggbay_core::op::Attention;
use ggbay_core::{Layout, Op, Result};
use ggbay_runtime::Value;

use super::copy::CACHE_TYPES;
use crate::case::{Case, Cases};
use crate::setup::{Role, Setup, visible};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Mask {
    None,
    Causal,
    /// Causal, with rows padded to 64 as older hosts do.
    Padded,
    /// Only the last 40 keys, so that whole blocks are masked before the first that is not.
    Window,
    /// The first third of the cache is in use.
    Sparse,
    /// Causal, but the first query sees nothing.
    EmptyRow,
    /// Minus the distance, for ALiBi.
    Distance,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    /// The head sizes of keys and of values.
    pub head: [usize; 2],
    /// The heads of queries and of the cache.
    pub heads: [usize; 2],
    pub queries: usize,
    pub context: usize,
    pub sequences: usize,
    pub cache: [DType; 2],
    pub mask: Mask,
    pub max_bias: f32,
    pub softcap: f32,
    pub sinks: bool,
    /// Each value is the start of its key.
    pub latent: bool,
    /// The size of the queries' elements.
    pub sharpness: f32,
}

impl Shape {
    pub const BASE: Self = Self {
        head: [64; 2],
        heads: [4, 2],
        queries: 1,
        context: 113,
        sequences: 1,
        cache: [F16; 2],
        mask: Mask::Causal,
        max_bias: 0.0,
        softcap: 0.0,
        sinks: false,
        latent: false,
        sharpness: 3.0,
    };

    fn mask(&self, s: &Setup) -> Result<Option<Value>> {
        let &Self { queries, context, sequences, mask, .. } = self;
        let rows = if mask == Mask::Padded { queries.next_multiple_of(64) } else { queries };
        let element = |key: usize, row: usize| {
            let (query, sequence) = (row % rows, row / rows);
            let last = (context + query).saturating_sub(queries + 5 * sequence);
            match mask {
                Mask::Window => visible(key <= last && key + 40 > last),
                Mask::Sparse => visible(key <= last / 3),
                Mask::EmptyRow => visible(key <= last && query > 0),
                Mask::Distance if key <= last => key as f32 - last as f32,
                _ => visible(key <= last),
            }
        };
        (mask != Mask::None)
            .then(|| s.mask(F16, &[context, rows, 1, sequences], element))
            .transpose()
    }

    pub fn build(&self, s: &Setup) -> Result<Value> {
        let &Self { head, heads, queries, context, sequences, .. } = self;
        let dims = [head[0], heads[0], queries, sequences];
        let q = s.mapped(Role::Plain, F32, &dims, |x| self.sharpness * x)?;
        let cache = |side: usize| {
            let dims = [head[side], heads[1], context + 3, sequences];
            s.random(Role::Plain, self.cache[side], &dims)?.slice(2, 0..context)
        };
        let k = cache(0)?;
        let v = if self.latent { k.slice(0, 0..head[1])? } else { cache(1)? };
        let [q, k, v] = [q, k, v].map(|x| x.permute([0, 2, 1, 3]));
        let sinks = self.sinks.then(|| s.mapped(Role::Weight, F32, &heads[..1], |x| 4.0 + 2.0 * x));
        let mut attention = Attention::new((head[0] as f32).powf(-0.5));
        (attention.max_bias, attention.softcap) = (self.max_bias, self.softcap);
        let result = Layout::new(F32, &[head[1], heads[0], queries, sequences])?;
        let srcs = [Some(q?), Some(k?), Some(v?), self.mask(s)?, sinks.transpose()?];
        s.apply(Op::FlashAttention(attention), result, &srcs)
    }
}

fn case<'a>(cases: &'a mut Cases, variant: &str, shape: Shape) -> &'a mut Case {
    let Shape { head: [head, _], cache: [cache, _], queries, context, .. } = shape;
    let name = format!("flash_attn/{cache}/{variant}/d{head}-kv{context}-n{queries}");
    cases.graph(name, move |s| shape.build(s))
}

pub(super) fn add(cases: &mut Cases) {
    for queries in [1, 3, 35] {
        let base = Shape { queries, ..Shape::BASE };
        for context in [1, 2, 31, 64, 255, 256, 257, 512, 1100] {
            case(cases, "context", Shape { context, ..base })
                .quick_if(context == 1100 && queries != 3);
        }
        for head in [64, 80, 96, 128, 256] {
            for dtype in [F16, Q8_0, Q4_0].into_iter().filter(|t| head % t.block_len() == 0) {
                case(cases, "head", Shape { head: [head; 2], cache: [dtype; 2], ..base })
                    .quick_if((head, dtype, queries) == (128, Q8_0, 1));
            }
        }
        for heads in [[1, 1], [3, 3], [9, 3], [7, 1], [32, 8], [16, 1]] {
            case(cases, &format!("{}-heads-on-{}", heads[0], heads[1]), Shape { heads, ..base });
        }
        let long = Shape { context: 600, ..base };
        let alibi = Shape { heads: [6, 2], max_bias: 8.0, mask: Mask::Distance, ..base };
        let variants = [
            ("no-mask", Shape { mask: Mask::None, ..base }),
            ("padded-mask", Shape { mask: Mask::Padded, ..base }),
            ("window", Shape { mask: Mask::Window, ..long }),
            ("mostly-empty-cache", Shape { mask: Mask::Sparse, ..long }),
            ("masked-row", Shape { mask: Mask::EmptyRow, ..long }),
            ("masked-row-sinks", Shape { mask: Mask::EmptyRow, sinks: true, ..base }),
            ("alibi", alibi),
            ("softcap", Shape { softcap: 2.0, ..base }),
            ("sinks", Shape { sinks: true, ..long }),
            ("alibi-softcap-sinks", Shape { softcap: 2.0, sinks: true, ..alibi }),
            ("sharp", Shape { sharpness: 60.0, ..long }),
            ("sequences", Shape { sequences: 3, ..base }),
            ("values-128", Shape { head: [192, 128], ..base }),
            ("q4_0-values", Shape { cache: [Q8_0, Q4_0], ..base }),
            ("cache", Shape { cache: [F32; 2], ..base }),
            ("cache", Shape { cache: [BF16; 2], ..base }),
        ];
        for (variant, shape) in variants {
            case(cases, variant, shape).quick_if(variant == "alibi-softcap-sinks" && queries == 3);
        }
    }
    for (queries, context) in [(1, 4100), (64, 64), (130, 130), (150, 1030)] {
        case(cases, "prompt", Shape { queries, context, head: [128; 2], ..Shape::BASE });
    }
    unusual_heads(cases);
    long_contexts(cases);
    indexed(cases);
    spoiled(cases);
}

/// Heads that are large, or no multiple of 8, and caches of every type.
fn unusual_heads(cases: &mut Cases) {
    for queries in [1, 35] {
        let base = Shape { queries, ..Shape::BASE };
        for head in [[20, 20], [37, 37], [100, 60], [320, 256], [512, 512]] {
            case(cases, "odd-head", Shape { head, ..base });
        }
        case(cases, "odd-head", Shape { head: [512; 2], cache: [Q8_0, F16], ..base });
        let latent = Shape { head: [576, 512], heads: [20, 1], latent: true, ..base };
        for dtype in [F16, Q8_0] {
            case(cases, "latent", Shape { cache: [dtype; 2], ..latent });
        }
        for (&keys, &values) in CACHE_TYPES.iter().zip(CACHE_TYPES.iter().cycle().skip(3)) {
            case(cases, &format!("values-of-{values}"), Shape { cache: [keys, values], ..base });
        }
    }
    let shared = Shape { heads: [32, 1], context: 2100, ..Shape::BASE };
    case(cases, "shared", shared);
    case(cases, "latent", Shape { head: [576, 512], heads: [20, 1], latent: true, ..shared });
}

/// Few queries take other kernels once the context is long.
fn long_contexts(cases: &mut Cases) {
    let base = Shape { context: 777, heads: [8, 2], ..Shape::BASE };
    let alibi = Shape { heads: [6, 2], max_bias: 8.0, mask: Mask::Distance, ..base };
    let variants = [
        ("head", Shape { head: [37; 2], ..base }),
        ("head", Shape { head: [80; 2], ..base }),
        ("head", Shape { head: [256; 2], ..base }),
        ("head", Shape { head: [128; 2], cache: [Q8_0; 2], ..base }),
        ("head", Shape { head: [256; 2], cache: [Q4_0; 2], ..base }),
        ("cache", Shape { cache: [BF16; 2], ..base }),
        ("values-128", Shape { head: [192, 128], ..base }),
        ("latent", Shape { head: [96, 64], latent: true, ..base }),
        ("3-heads-on-3", Shape { heads: [3, 3], ..base }),
        ("14-heads-on-2", Shape { heads: [14, 2], ..base }),
        ("16-heads-on-2", Shape { heads: [16, 2], ..base }),
        ("24-heads-on-2", Shape { heads: [24, 2], ..base }),
        ("no-mask", Shape { mask: Mask::None, ..base }),
        ("sequences", Shape { sequences: 3, queries: 2, ..base }),
        ("alibi-softcap-sinks", Shape { softcap: 2.0, sinks: true, ..alibi }),
    ];
    for (variant, shape) in variants {
        case(cases, &format!("long-{variant}"), shape);
    }
}

/// Each sequence lists its own rows of one cache, and all but the first end in padding.
fn indexed(cases: &mut Cases) {
    let variants = [
        ("one-sequence", F16, 1, 96, false),
        ("sequences", F16, 3, 113, false),
        ("sequences", Q8_0, 3, 113, false),
        ("sinks", F16, 2, 600, true),
        ("sinks", Q8_0, 2, 256, true),
    ];
    for queries in [1, 35] {
        for (variant, dtype, sequences, listed, sinks) in variants {
            let name = format!("flash_attn_rows/{dtype}/{variant}/kv{listed}-n{queries}");
            let case = cases.graph(name, move |s| {
                let (cells, used) = (2 * listed + 1, |sequence: usize| listed - 29 * sequence);
                let row = |at: usize| match (at % listed, at / listed) {
                    (key, sequence) if key < used(sequence) => ((cells - 2) * at % cells) as f32,
                    _ => -1.0,
                };
                let rows: Vec<_> = (0..listed * sequences).map(row).collect();
                let rows = s.exactly(Role::Input, I32, &[listed, sequences], &rows)?;
                let mask = s.mask(F16, &[listed, queries, 1, sequences], |key, row| {
                    visible(key + queries <= used(row / queries) + row % queries)
                })?;
                let q = s.mapped(Role::Plain, F32, &[64, 4, queries, sequences], |x| 3.0 * x)?;
                let cache = || s.random(Role::Plain, dtype, &[64, 2, cells]);
                let [q, k, v] = [q, cache()?, cache()?].map(|x| x.permute([0, 2, 1, 3]));
                let sinks = sinks.then(|| s.mapped(Role::Weight, F32, &[4], |x| 4.0 + 2.0 * x));
                let srcs =
                    [Some(q?), Some(k?), Some(v?), Some(mask), sinks.transpose()?, Some(rows)];
                let result = Layout::new(F32, &[64, 4, queries, sequences])?;
                s.apply(Op::IndexedAttention(Attention::new(0.125)), result, &srcs)
            });
            case.quick_if((variant, dtype, queries) == ("sequences", F16, 1));
        }
    }
}

/// Cache rows that hold infinity or NaN. Only the queries that do not see them are compared.
fn spoiled(cases: &mut Cases) {
    let is_spoiled = |key: usize| matches!(key, 5 | 70 | 199);
    for (name, value) in [("infinity", f32::INFINITY), ("nan", f32::NAN)] {
        // The first `blind` queries have them masked.
        let short = [(1, 1), (16, 16), (16, 7), (35, 35), (35, 18)].map(|it| ("", 200, it));
        let long = [(1, 1), (3, 2)].map(|it| ("long-", 600, it));
        for (kind, context, (queries, blind)) in short.into_iter().chain(long) {
            for head in [64, 128] {
                let name =
                    format!("flash_attn/f16/{kind}masked-{name}/d{head}-{blind}-of-n{queries}");
                cases.graph(name, move |s| {
                    let cache = || {
                        let element = |at: usize| match is_spoiled(at / head % context) {
                            true => value,
                            false => s.pick(0..2000) as f32 / 500.0 - 2.0,
                        };
                        let values: Vec<_> = (0..head * context * 2).map(element).collect();
                        s.exactly(Role::Plain, F16, &[head, context, 2], &values)
                    };
                    let mask = s.mask(F16, &[context, queries], |key, query| {
                        visible(!is_spoiled(key) || query >= blind)
                    })?;
                    let operands = [s.floats(&[head, queries, 4])?, cache()?, cache()?];
                    let attention = Attention::new((head as f32).powf(-0.5));
                    s.flash_attention(attention, operands, Some(mask))?.slice(2, 0..blind)
                });
            }
        }
    }
}
