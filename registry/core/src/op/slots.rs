//! ggml's sixteen words of parameters. An entry walks its op's fields through them once, and that
//! walk serves to read them, to write them, and to tame odd floats.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use super::example::examples;
use super::rules::Shape;
use super::source::sources;
use super::{Op, Precision, Rounding};
use crate::Layout;

/// An op's parameters as ggml keeps them, with 0 where it names a unary or gated op.
pub type Params = [i32; 16];

/// Floats that are all ordinary, or that decide a shape.
pub(super) const ANY: RangeInclusive<f32> = f32::NEG_INFINITY..=f32::INFINITY;
pub(super) const MODERATE: RangeInclusive<f32> = -100.0..=100.0;
pub(super) const EPSILON: RangeInclusive<f32> = 0.0..=1.0;

const RANKS: [(i32, Option<Rounding>); 6] = [
    (0, None),
    (10, Some(Rounding::F32)),
    (15, Some(Rounding::BF16)),
    (20, Some(Rounding::F16)),
    (30, Some(Rounding::Q8)),
    (40, Some(Rounding::Q4)),
];

/// What ggml's parameters say besides the op.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setting<'a> {
    /// The limits on a product's rounding.
    pub precision: Precision,
    /// The result is the first source.
    pub in_place: bool,
    /// The sources, some of whose sizes ggml repeats.
    pub srcs: &'a [Option<Layout>],
}

#[derive(PartialEq)]
enum Walk {
    Read,
    Write,
    Tame,
}

/// A walk through the parameters. Each method takes the next word, or the next few.
pub(crate) struct Slots<'a> {
    walk: Walk,
    words: Params,
    next: usize,
    setting: Setting<'a>,
    /// Every word so far has a meaning, and every value a word.
    sound: bool,
}

impl<'a> Slots<'a> {
    fn through(op: &mut Op, walk: Walk, words: Params, setting: Setting<'a>) -> Self {
        let mut slots = Self { walk, words, next: 0, setting, sound: true };
        op.visit_slots(&mut slots);
        slots
    }

    fn word<T: Copy>(
        &mut self,
        value: &mut T,
        read: impl FnOnce(i32) -> Option<T>,
        write: impl FnOnce(T) -> Option<i32>,
    ) -> &mut Self {
        let word = &mut self.words[self.next];
        self.sound &= match self.walk {
            Walk::Read => read(*word).map(|new| *value = new).is_some(),
            Walk::Write | Walk::Tame => write(*value).map(|new| *word = new).is_some(),
        };
        self.next += 1;
        self
    }

    pub fn int<T: Copy + TryFrom<i32> + TryInto<i32>>(&mut self, value: &mut T) -> &mut Self {
        self.word(value, |word| word.try_into().ok(), |value| value.try_into().ok())
    }

    pub fn ints<T: Copy + TryFrom<i32> + TryInto<i32>>(&mut self, values: &mut [T]) -> &mut Self {
        values.iter_mut().fold(self, Self::int)
    }

    /// A count that older hosts leave at 0, and mean 1.
    pub fn count_or_one(&mut self, value: &mut u32) -> &mut Self {
        let read = |word| u32::try_from(word).ok().map(|count| count.max(1));
        self.word(value, read, |value| value.try_into().ok())
    }

    pub fn flag(&mut self, value: &mut bool) -> &mut Self {
        self.choice(value, &[(0, false), (1, true)])
    }

    pub fn choice<T: Copy + PartialEq>(&mut self, value: &mut T, all: &[(i32, T)]) -> &mut Self {
        let read = |word| all.iter().find(|known| known.0 == word).map(|known| known.1);
        self.word(value, read, |value| all.iter().find(|known| known.1 == value).map(|k| k.0))
    }

    /// A float of any value, with the range in which it is ordinary.
    pub fn float(&mut self, value: &mut f32, ordinary: RangeInclusive<f32>) -> &mut Self {
        if self.walk == Walk::Tame {
            let number = if value.is_nan() { 1.0 } else { *value };
            *value = number.clamp(*ordinary.start(), *ordinary.end());
        }
        let read = |word: i32| Some(f32::from_bits(word.cast_unsigned()));
        self.word(value, read, |value| Some(value.to_bits().cast_signed()))
    }

    /// A float that turns something off with 0, which is ordinary too.
    pub fn float_or_off(&mut self, value: &mut f32, ordinary: RangeInclusive<f32>) -> &mut Self {
        self.float(value, if *value == 0.0 { ANY } else { ordinary })
    }

    /// Words that all mean the same to us. The first is written.
    pub fn one_of(&mut self, words: &[i32]) -> &mut Self {
        self.word(&mut (), |word| words.contains(&word).then_some(()), |()| Some(words[0]))
    }

    pub fn zero(&mut self) -> &mut Self {
        self.one_of(&[0])
    }

    /// A word that cannot change the result.
    pub fn hint(&mut self) -> &mut Self {
        self.word(&mut (), |_| Some(()), |()| Some(0))
    }

    /// A size that follows from a source's shape, and so is only written.
    pub fn derived(&mut self, source: usize, size: impl Fn(Shape) -> usize) -> &mut Self {
        let layout = self.setting.srcs.get(source).copied().flatten();
        let size = layout.map_or(0, |layout| size(layout.shape()));
        self.word(&mut (), |_| Some(()), |()| size.try_into().ok())
    }

    /// Whether the result is the first source, which we tell by their places.
    pub fn in_place(&mut self) -> &mut Self {
        self.flag(&mut { self.setting.in_place })
    }

    /// The limit on a product's sums. `precise` stands for those that rule out F16.
    pub fn sums(&mut self, precise: &mut bool) -> &mut Self {
        let mut limit = self.setting.precision.sums.or(precise.then_some(Rounding::F32));
        self.choice(&mut limit, &RANKS);
        self.setting.precision.sums = limit;
        if self.walk == Walk::Read {
            *precise = !self.setting.precision.allows_sums(Rounding::F16);
        }
        self
    }

    /// The limit on a product's columns.
    pub fn columns(&mut self) -> &mut Self {
        let mut limit = self.setting.precision.columns;
        self.choice(&mut limit, &RANKS);
        self.setting.precision.columns = limit;
        self
    }
}

/// An op for each of ggml's names, to read parameters into; several where the sources decide.
static BY_NAME: LazyLock<HashMap<&str, Vec<Op>>> = LazyLock::new(|| {
    let mut by_name: HashMap<_, Vec<Op>> = HashMap::new();
    for op in examples().iter().map(|example| example.op) {
        for &name in [op.name()].iter().chain(op.traits().also) {
            let known = by_name.entry(name).or_default();
            if known.iter().all(|other| other.name() != op.name()) {
                known.push(op);
            }
        }
    }
    by_name
});

/// The op of this name, if we know it and every one of its parameters.
///
/// Of ops that share the name, it is the last whose required sources are all `present`.
pub fn decode(
    name: &str,
    params: &Params,
    present: impl Fn(usize) -> bool,
) -> Option<(Op, Precision)> {
    let (first, others) = BY_NAME.get(name)?.split_first()?;
    let served = |op: &&Op| sources(op).enumerate().all(|(at, src)| src.optional || present(at));
    let mut op = *others.iter().rfind(served).unwrap_or(first);
    let read = Slots::through(&mut op, Walk::Read, *params, Setting::default());
    let understood = read.sound && params[read.next..].iter().all(|&word| word == 0);
    understood.then_some((op, read.setting.precision))
}

/// An op's parameters, unless a count is too large for them.
pub fn encode(op: &Op, setting: Setting<'_>) -> Option<Params> {
    let written = Slots::through(&mut { *op }, Walk::Write, [0; 16], setting);
    written.sound.then_some(written.words)
}

/// The op with each odd float parameter at the nearest ordinary value. It fits the same operands,
/// and what a 0 turns off stays off.
pub fn ordinary(op: &Op) -> Op {
    let mut tamed = *op;
    Slots::through(&mut tamed, Walk::Tame, [0; 16], Setting::default());
    tamed
}
