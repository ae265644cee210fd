//! Rotary embeddings in each mode, with YaRN and frequency factors.

use ggbay_core::DType::{BF16, F16, F32, I64};
use ggbay_core::op::{Rope, RopeMode};
use ggbay_core::{DType, Op, Result};
use ggbay_runtime::Value;

use crate::case::Cases;
use crate::setup::{Role, Setup};

const TOKENS: usize = 5;

#[derive(Clone, Copy)]
struct Rotation {
    rope: Rope,
    head: usize,
    dtype: DType,
    role: Role,
    factors: bool,
    backward: bool,
    max_position: usize,
}

impl Rotation {
    fn new(mode: RopeMode, head: usize, dims: u32) -> Self {
        let mut rope = Rope::new(mode, dims, 10_000.0);
        rope.sections = match mode {
            RopeMode::Normal | RopeMode::Neox => [0; 4],
            RopeMode::Vision => [dims / 2, dims / 2, 0, 0],
            _ => [dims / 4, dims / 8, dims / 8, 0],
        };
        Self {
            rope,
            head,
            dtype: F32,
            role: Role::Plain,
            factors: false,
            backward: false,
            max_position: 500,
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Rope)) -> Self {
        change(&mut self.rope);
        self
    }

    fn build(&self, s: &Setup) -> Result<Value> {
        let x = s.random(self.role, self.dtype, &[self.head, 3, TOKENS])?;
        let per_token = if self.rope.sections == [0; 4] { 1 } else { 4 };
        let positions = s.ids(&[TOKENS * per_token], 0..self.max_position)?;
        let factors = || s.mapped(Role::Weight, F32, &[self.head / 2], |x| 1.0 + 2.0 * x.abs());
        let op = if self.backward { Op::RopeBack(self.rope) } else { Op::Rope(self.rope) };
        s.op(op, &[Some(x), Some(positions), self.factors.then(factors).transpose()?])
    }
}

pub(super) fn add(cases: &mut Cases) {
    let modes = [
        ("normal", RopeMode::Normal),
        ("neox", RopeMode::Neox),
        ("multi", RopeMode::Multi),
        ("interleaved", RopeMode::Interleaved),
        ("vision", RopeMode::Vision),
    ];
    for (name, mode) in modes {
        let is_vision = mode == RopeMode::Vision;
        let whole = |head: usize| Rotation::new(mode, head, head as u32 >> u32::from(is_vision));
        let plain = whole(64);
        let yarn = plain.with(|rope| {
            (rope.freq_scale, rope.original_context) = (0.25, 4096);
            (rope.ext_factor, rope.attn_factor) = (1.0, 0.9);
        });
        let mut variants = vec![
            ("head64", plain),
            ("head80", whole(80)),
            ("head256", whole(256)),
            ("f16", Rotation { dtype: F16, ..plain }),
            ("in-place", Rotation { role: Role::Input, ..plain }),
            ("factors", Rotation { factors: true, ..plain }),
            ("linear", plain.with(|rope| (rope.freq_scale, rope.freq_base) = (0.125, 5e5))),
            ("yarn", yarn),
            ("yarn-exact-ramp", yarn.with(|rope| rope.exact_ramp = true)),
            ("yarn-factors", Rotation { factors: true, ..yarn.with(|rope| rope.ext_factor = 0.7) }),
        ];
        if !is_vision {
            variants.push(("partial", Rotation::new(mode, 80, 32)));
            variants.push(("offset", Rotation::new(mode, 96, 32).with(|rope| rope.offset = 48)));
        }
        for (variant, rotation) in variants {
            cases
                .graph(format!("rope/{name}/{variant}"), move |s| rotation.build(s))
                .quick_if(mode == RopeMode::Neox && variant == "yarn-factors");
        }
        for (variant, forward) in [
            ("yarn-factors", Rotation { factors: true, ..yarn }),
            ("f16", Rotation { dtype: F16, ..plain }),
        ] {
            let backward = Rotation { backward: true, ..forward };
            cases.graph(format!("rope_back/{name}/{variant}"), move |s| backward.build(s));
        }
        let coarse = Rotation { dtype: BF16, ..plain };
        cases.graph(format!("rope/{name}/bf16"), move |s| coarse.build(s)).within(1e-5);
        // An angle near 100,000 has an f32 error of 0.004 for each rounding on the way to it.
        let far = Rotation { max_position: 131_072, ..plain };
        cases.graph(format!("rope/{name}/far-positions"), move |s| far.build(s)).within(1e-4);
    }
    for cache in [F16, F32] {
        cases.graph(format!("rope/into-{cache}-cache"), move |s| {
            let keys = Rotation::new(RopeMode::Neox, 64, 64).build(s)?.reshape(&[192, TOKENS])?;
            let cache = s.random(Role::Plain, cache, &[192, 12])?;
            s.set_rows(cache, keys, s.distinct_ids(I64, &[TOKENS], 12)?)
        });
    }
}
