//! Ids that name no row or expert. The memory around the operands must stay as it was, and a row
//! lookup must fail or give zeros. Other ops may fail or give any values.

use std::sync::Arc;

use ggbay_core::DType::{self, F16, F32, I32, I64, Q4_K, Q8_0};
use ggbay_core::op::Attention;
use ggbay_core::{Device, Op, Result};
use ggbay_runtime::{DeviceTensor, GraphBuilder, Scheduler, TensorSet};

use super::{family, label};
use crate::Outcome;
use crate::case::{Cases, declines, ensure};

const ROWS: usize = 4;
const IDS: [i64; 8] = [4, -1, 5, 1, 1 << 20, i32::MAX as i64, i32::MIN as i64, (1 << 32) + 4];
const GUARD: u8 = 0x3c;

pub(super) fn add(cases: &mut Cases) {
    let n = IDS.len();
    let mut case = |op: Op, dtype: DType, operands: Vec<(DType, Vec<usize>)>| {
        let (ids, shape) = &operands[operands.len() - 1];
        let count: usize = shape.iter().product();
        let result = label(&operands[0].1);
        let name = format!("bad-ids/{}/{dtype}/{count}-{ids}/{result}", family(op));
        cases.procedure(name, move |_, device| run(device, op, &operands)).on_bad_input();
    };
    for dtype in [F32, F16, Q8_0, Q4_K] {
        let lookup = vec![(F32, vec![256, n]), (dtype, vec![256, ROWS]), (I32, vec![n])];
        case(Op::GetRows, dtype, lookup);
        for tokens in [1, 40] {
            let (result, experts) = ((F32, vec![8, 2, tokens]), (dtype, vec![256, 8, ROWS]));
            let operands =
                vec![result, experts, (F32, vec![256, 1, tokens]), (I32, vec![2, tokens])];
            case(Op::MulMatId, dtype, operands);
        }
    }
    let floats = |dims: &[usize]| (F32, dims.to_vec());
    let (rows, ids) = (floats(&[256, n]), (I32, vec![n]));
    case(Op::AddId, F32, vec![rows.clone(), rows, floats(&[256, ROWS]), ids.clone()]);
    let scan: [&[usize]; 5] = [&[17 * 4 * n], &[16, 4, 1, ROWS], &[4, 1, 1, n], &[1, 1, n], &[1]];
    let shared = floats(&[16, 1, 1, n]);
    let operands = scan.map(floats).into_iter().chain([shared.clone(), shared, ids]);
    case(Op::SsmScan { snapshots: 1 }, F32, operands.collect());
    case(Op::GetRowsBack, F32, vec![floats(&[256, ROWS]), floats(&[256, n]), (I32, vec![n])]);
    for queries in [1, 35] {
        let (cache, mask) = ((F16, vec![64, ROWS]), (F16, vec![n, queries]));
        let (result, q) = (floats(&[64, 1, queries]), floats(&[64, queries]));
        let operands = vec![result, q, cache.clone(), cache, mask, floats(&[1]), (I32, vec![n])];
        case(Op::IndexedAttention(Attention::new(1.0)), F16, operands);
    }
    for (dtype, ids) in [(F32, I32), (F16, I64), (Q8_0, I64)] {
        case(
            Op::SetRows,
            dtype,
            vec![(dtype, vec![256, ROWS]), (F32, vec![256, n]), (ids, vec![n])],
        );
    }
}

/// The operands are the result, then the sources, of which the last holds the ids.
fn run(device: &Arc<dyn Device>, op: Op, operands: &[(DType, Vec<usize>)]) -> Result<Outcome> {
    let mut set = TensorSet::state(device.buffer_type());
    let mut guards = vec![set.add("guard", F32, &[4096])?];
    let mut tensors: Vec<DeviceTensor> = Vec::new();
    for (dtype, dims) in operands {
        tensors.push(set.add("operand", *dtype, dims)?);
        guards.push(set.add("guard", F32, &[4096])?);
    }
    set.allocate()?;
    guards.iter().try_for_each(|guard| guard.fill(GUARD))?;
    tensors.iter().try_for_each(|tensor| tensor.fill(0))?;
    let ids = &tensors[tensors.len() - 1];
    let values = IDS.into_iter().cycle().take(ids.layout().len());
    match ids.layout().dtype() {
        I64 => ids.write(&values.collect::<Vec<_>>())?,
        _ => ids.write(&values.map(|id| id as i32).collect::<Vec<_>>())?,
    }

    let g = GraphBuilder::new();
    let srcs: Vec<_> = tensors[1..].iter().map(|tensor| Some(g.tensor(tensor))).collect();
    g.apply_into(op, g.tensor(&tensors[0]), &srcs)?;
    let graph = g.finish();
    if let Some(declined) = declines(&**device, &graph) {
        return Ok(declined);
    }
    // The table is all zeros, so anything else in the result is left from before.
    tensors[0].fill(GUARD)?;
    let ran = Scheduler::new(std::slice::from_ref(device))?.run(&graph, &[]).is_ok();
    if ran && op == Op::GetRows {
        let zeros = tensors[0].read::<f32>()?.iter().all(|&x| x == 0.0);
        ensure(zeros, || "an id that names no row gave neither zeros nor an error".into())?;
    }
    for (index, guard) in guards.iter().enumerate() {
        let intact = guard.read::<u8>()?.iter().all(|&byte| byte == GUARD);
        ensure(intact, || format!("the memory before operand {index} was overwritten"))?;
    }
    Ok(Outcome::Passed(0.0))
}
