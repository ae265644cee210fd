//! Infers a result from the table, and checks a given one against it.

use super::Op;
use super::source::sources;
use super::traits::Yields;
use crate::{DType, Error, Layout, Result};

/// Elements along each dimension.
pub(crate) type Shape = [usize; 4];

/// A value, or the rule that operands break.
pub(crate) type Rule<T = ()> = Result<T, &'static str>;

pub(crate) fn check(op: &Op, dst: &Layout, srcs: &[Option<Layout>]) -> Rule {
    let (shape, traits) = (op.shape(srcs, Ok(dst.shape()))?, op.traits());
    let (dtype, mut present) = (dst.dtype(), srcs.iter().flatten());
    match traits.yields {
        Yields::Same => need(present.all(|x| x.dtype() == dtype), "all need the same type")?,
        Yields::Count => need(dtype == DType::I64, "the result must be i64")?,
        Yields::Indices => {
            need(dtype == DType::I32, "the result must be i32")?;
            let short = present.all(|x| i32::try_from(x.shape()[0]).is_ok());
            need(short, "a row is too long for i32 indices")?;
        }
        Yields::Like(_) | Yields::Floats | Yields::Decoded => {}
    }
    need(!traits.contiguous || dst.is_contiguous(), "the result must be contiguous")?;
    need(dst.shape() == shape, "the result has the wrong shape")
}

/// The contiguous result of an op on these sources.
///
/// `asked` gives the sizes that they leave open, as those of a repeat or the `k` of a top-k. Its
/// other sizes do not count.
pub fn infer(op: &Op, srcs: &[Option<Layout>], asked: Option<[usize; 4]>) -> Result<Layout> {
    let asked = asked.ok_or("the result's size must be given");
    let shape = op.shape(srcs, asked).map_err(|rule| broken(op, rule, srcs))?;
    let type_of = |at: usize| srcs.get(at).copied().flatten().map_or(DType::F32, |x| x.dtype());
    let dtype = match op.traits().yields {
        Yields::Like(source) => type_of(source),
        Yields::Same => type_of(0),
        Yields::Decoded if type_of(0) == DType::I32 => DType::I32,
        Yields::Floats | Yields::Decoded => DType::F32,
        Yields::Indices => DType::I32,
        Yields::Count => DType::I64,
    };
    Layout::new(dtype, &shape)
}

/// Checks that each source has a type that its role takes. A signature allows others too, for the
/// backends that want them.
pub fn check_types(op: &Op, srcs: &[Option<Layout>]) -> Result<()> {
    for (index, (source, layout)) in sources(op).zip(srcs).enumerate() {
        if let Some(dtype) = layout.map(|x| x.dtype()).filter(|&dtype| !source.role.takes(dtype)) {
            return Err(broken(op, &format!("source {index} cannot be {dtype}"), srcs));
        }
    }
    Ok(())
}

fn broken(op: &Op, rule: &str, srcs: &[Option<Layout>]) -> Error {
    Error::Shape { op: op.name(), reason: format!("{rule}, in {}", call(op, srcs)) }
}

/// An op with its sources, as in `ADD(f32[8], f32[1])`.
pub(crate) fn call(op: &Op, srcs: &[Option<Layout>]) -> String {
    let used = srcs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let srcs = srcs[..used].iter().map(|src| src.map_or("-".into(), |s| s.to_string()));
    format!("{}({})", op.name(), srcs.collect::<Vec<_>>().join(", "))
}

pub(super) fn need(holds: bool, rule: &'static str) -> Rule {
    if holds { Ok(()) } else { Err(rule) }
}

/// Whether `part` repeats a whole number of times in `whole`, over the given dimensions.
pub(super) fn repeats(part: &[usize], whole: &[usize]) -> bool {
    part.iter().zip(whole).all(|(&p, &w)| w.is_multiple_of(p))
}

pub(super) fn is_vector(layout: &Layout, dtype: DType, at_least: usize) -> bool {
    layout.dtype() == dtype && layout.is_contiguous() && layout.len() >= at_least
}

/// The shape that all of these must have.
pub(super) fn alike(layouts: &[Layout]) -> Rule<Shape> {
    let shape = layouts[0].shape();
    need(layouts.iter().all(|x| x.shape() == shape), "the sources need the same shape")?;
    Ok(shape)
}

/// A layout's shape, with rows of another length.
pub(super) fn rows_of(len: usize, layout: &Layout) -> Shape {
    let [_, n, p, q] = layout.shape();
    [len, n, p, q]
}
