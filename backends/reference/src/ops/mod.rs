//! Where each op is computed. Each family's `select` gives a function or nothing, so whatever is
//! not written is declined.

mod attention;
mod convolution;
mod elementwise;
mod image;
mod movement;
mod product;
mod recurrent;
mod reduce;
mod rope;
mod streams;
mod training;

use ggbay_core::__private::{Role, Yields, sources, traits};
use ggbay_core::{Op, Result, Signature};

use crate::view::{Output, Sources};

/// Computes one op, into a result that is not empty.
pub(crate) type Kernel = Box<dyn Fn(&mut Output<'_>, &Sources<'_>) -> Result<()>>;

const FAMILIES: &[fn(&Signature) -> Option<Kernel>] = &[
    product::select,
    elementwise::select,
    movement::select,
    reduce::select,
    rope::select,
    attention::select,
    recurrent::select,
    convolution::select,
    image::select,
    streams::select,
    training::select,
];

/// The way to compute an op, if there is one.
pub(crate) fn select(signature: &Signature) -> Option<Kernel> {
    has_usual_types(signature).then(|| FAMILIES.iter().find_map(|select| select(signature)))?
}

/// Whether each source has a type that its role takes, and arithmetic gives floats.
fn has_usual_types(signature: &Signature) -> bool {
    let op = signature.op();
    let mut floats = !matches!(traits(op).yields, Yields::Indices);
    for (index, (source, layout)) in sources(op).zip(signature.srcs()).enumerate() {
        let Some(dtype) = layout.map(|layout| layout.dtype()) else { continue };
        let columns = index == 1 && matches!(op, Op::MulMat { .. } | Op::MulMatId);
        if !(source.role.takes(dtype) || (columns && dtype.is_real())) {
            return false;
        }
        floats &= source.role != Role::Elements;
    }
    !floats || signature.dst().dtype().is_float()
}

fn kernel(run: impl Fn(&mut Output<'_>, &Sources<'_>) + 'static) -> Option<Kernel> {
    fallible(move |out, srcs| {
        run(out, srcs);
        Ok(())
    })
}

/// For an op that reads ids, which may name nothing.
fn fallible(run: impl Fn(&mut Output<'_>, &Sources<'_>) -> Result<()> + 'static) -> Option<Kernel> {
    Some(Box::new(run))
}
