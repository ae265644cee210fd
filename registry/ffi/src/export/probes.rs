//! llama.cpp asks about some ops that could never be computed. These are the ops that it means.

use ggbay_core::op::{Rope, RopeMode};
use ggbay_core::{DType, Layout, Op, Result, Signature};

use super::host::Host;
use crate::abi::{Fields, RawBuffer};

/// The batch that its loader asks about.
const TOKENS: usize = 512;

/// Whether this is the empty buffer that a loader gives a weight, to ask where it can lie.
///
/// # Safety
/// The buffer is null or live.
pub(super) unsafe fn is_stand_in(host: &Host, buffer: *mut RawBuffer) -> bool {
    // SAFETY: the caller's promise.
    !buffer.is_null() && unsafe { host.abi().get(buffer, RawBuffer::size) } == 0
}

/// What the loader means, if this is one of its probes of a weight that makes no sense as it is.
///
/// # Safety
/// The tensor's sources and their buffers are null or live.
pub(super) unsafe fn of_weight(host: &Host, fields: &Fields) -> Option<Result<Signature>> {
    // SAFETY: the caller's promise.
    let weight = |index: usize| unsafe {
        let weight = &fields.srcs[index].as_ref()?.fields;
        is_stand_in(host, weight.buffer).then(|| weight.layout())
    };
    match host.numbering().ops.get(fields.op as usize)?.as_str() {
        "ROPE" if fields.params == [0; 16] => {
            Some(weight(2)?.and_then(|factors| rotation(fields.layout()?, factors)))
        }
        "RWKV_WKV6" => Some(weight(3)?.and_then(rwkv)),
        _ => None,
    }
}

/// A product of experts that has only a result, to learn from how many tokens on a device would
/// take such work.
pub(super) fn of_batch(host: &Host, fields: &Fields) -> Option<Result<Signature>> {
    let experts = host.numbering().number("MUL_MAT_ID") == Some(fields.op);
    let bare = experts && fields.srcs.iter().all(|src| src.is_null());
    bare.then(|| some_experts(fields.shape.map(|n| n.max(0) as usize)))
}

/// The probe leaves all parameters 0.
fn rotation(x: Layout, factors: Layout) -> Result<Signature> {
    let [head, _, tokens, _] = x.shape();
    let dims = 2 * factors.len().min(head / 2);
    let rope = Rope::new(RopeMode::Normal, dims.try_into().unwrap_or(0), 10_000.0);
    let positions = Layout::new(DType::I32, &[tokens])?;
    Signature::new(Op::Rope(rope), x, &[x, positions, factors].map(Some))
}

/// The probe makes every other size 123.
fn rwkv(first: Layout) -> Result<Signature> {
    let [size, heads, ..] = first.shape();
    let floats = |dims: &[usize]| Layout::new(DType::F32, dims);
    let (x, state) =
        (floats(&[size, heads, TOKENS])?, floats(&[size.saturating_mul(first.len())])?);
    let result = floats(&[first.len(), size.saturating_add(TOKENS)])?;
    Signature::new(Op::Rwkv6, result, &[x, x, x, first, x, state].map(Some))
}

fn some_experts(result @ [rows, used, tokens, _]: [usize; 4]) -> Result<Signature> {
    const DEPTH: usize = 256;
    let srcs = [
        Layout::new(DType::F16, &[DEPTH, rows, used])?,
        Layout::new(DType::F32, &[DEPTH, used, tokens])?,
        Layout::new(DType::I32, &[used, tokens])?,
    ];
    Signature::new(Op::MulMatId, Layout::new(DType::F32, &result)?, &srcs.map(Some))
}
