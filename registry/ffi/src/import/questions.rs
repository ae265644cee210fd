//! Asks a plugin about an op that has no memory yet.

use ggbay_core::{Error, Op, Result, Signature};

use super::dialect::Dialect;
use super::limits;
use super::link::Link;
use crate::abi::*;
use crate::ops::destination_source;

type Question = Option<unsafe extern "C" fn(*mut RawDevice, *const RawTensor) -> bool>;

pub(super) fn supports_op(link: &Link, signature: &Signature) -> bool {
    !link.quirks.spoil(signature) && ask(link, link.slot(RawDevice::supports_op), signature)
}

pub(super) fn offload_op(link: &Link, signature: &Signature) -> bool {
    ask(link, link.slot(RawDevice::offload_op), signature)
}

fn ask(link: &Link, question: Question, signature: &Signature) -> bool {
    let (Some(question), Some(tensors)) = (question, tensors(link, signature)) else {
        return false;
    };
    // SAFETY: the device is live, and the tensors are until the end of the call.
    unsafe { question(link.raw, tensors[0].get()) }
}

/// An op's result and then its sources, if it is safe to show them to the plugin.
pub(super) fn tensors(link: &Link, signature: &Signature) -> Option<Vec<OwnedTensor>> {
    let within_limits = || {
        limits::ggml_accepts(signature, link.dialect.meanings().vocabulary)
            && limits::keeps_precision(signature, link.quirks.is_cpu)
    };
    let safe = !matches!(link.dialect, Dialect::Stock(_)) || within_limits();
    safe.then(|| unplaced(link.dialect, signature).ok())?
}

/// Makes `tensor` the result of an op.
pub(super) fn set_op(
    dialect: Dialect,
    tensor: &mut RawTensor,
    op: &Signature,
    in_place: bool,
) -> Result<()> {
    let encoded = dialect.meanings().vocabulary.encode(dialect.numbering()?, op, in_place);
    let lacking = || Error::Unsupported(format!("{op}, which this plugin's ggml cannot express"));
    (tensor.fields.op, tensor.fields.params) = encoded.ok_or_else(lacking)?;
    tensor.fields.flags |= FLAG_COMPUTE;
    Ok(())
}

fn unplaced(dialect: Dialect, signature: &Signature) -> Result<Vec<OwnedTensor>> {
    let mut node = RawTensor::new(signature.dst());
    set_op(dialect, &mut node, signature, false)?;
    let srcs =
        signature.srcs().iter().enumerate().filter_map(|(index, src)| Some((index, src.as_ref()?)));
    let mut tensors = Vec::new();
    for (index, layout) in srcs.chain(stand_in(signature).map(|index| (index, signature.dst()))) {
        let src = dialect.pin(RawTensor::new(layout));
        node.fields.srcs[index] = src.get();
        tensors.push(src);
    }
    tensors.insert(0, dialect.pin(node));
    Ok(tensors)
}

/// The source that ggml expects and we leave out. It has the result's layout and place.
pub(super) fn stand_in(signature: &Signature) -> Option<usize> {
    let bare_fill = matches!(signature.op(), Op::Fill { .. }) && signature.srcs().is_empty();
    destination_source(signature.op()).or(bare_fill.then_some(0))
}
