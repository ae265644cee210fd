//! Mistakes are refused where they are made, with their cause.

use std::fmt::Debug;
use std::sync::Arc;

use ggbay_core::DType::{F16, F32, I32, Q4_0};
use ggbay_core::op::Attention;
use ggbay_core::{
    Buffer, DType, Device, HostBuffer, HostBufferType, HostMemory, Layout, Op, Region, Result,
};
use ggbay_runtime::{
    ComputeGraph, DeviceTensor, GraphBuilder, Scheduler, TensorSet, normalised_error,
};

use crate::fake::{CPU, Fake};
use crate::memory::{chain, run};

#[track_caller]
fn refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn errors_name_the_op_and_both_shapes() -> Result<()> {
    let g = GraphBuilder::new();
    let (a, b) = (g.input("a", F32, &[8, 3])?, g.input("b", F32, &[5, 2])?);
    let (ids, blocks) = (g.input("ids", I32, &[8])?, g.input("blocks", Q4_0, &[64, 2])?);
    refused(g.add(a, b), &["ADD", "f32[8, 3]", "f32[5, 2]"]);
    refused(g.mul_mat(a, b), &["MUL_MAT", "f32[8, 3]", "f32[5, 2]"]);
    refused(g.mul(a, ids), &["MUL", "cannot be i32", "f32[8, 3]", "i32[8]"]);
    refused(g.mul_mat(blocks, blocks), &["MUL_MAT", "source 1 cannot be q4_0"]);
    refused(g.get_rows(a, b), &["GET_ROWS", "i32"]);
    refused(a.reshape(&[5, 5]), &["RESHAPE", "f32[8, 3]", "f32[5, 5]"]);
    refused(a.transpose()?.reshape(&[24]), &["RESHAPE", "contiguous"]);
    assert_eq!(g.finish().node_count(), 0);
    Ok(())
}

#[test]
fn errors_name_the_tensors_and_the_shape_that_would_fit() -> Result<()> {
    let (g, mut set) = (GraphBuilder::new(), TensorSet::weights(Arc::new(HostBufferType)));
    let (w, bias) = (set.add("w", F32, &[8, 3])?, set.add("bias", F32, &[4])?);
    let (w, bias, x) = (g.tensor(&w), g.tensor(&bias), g.input("x", F32, &[5, 2])?);
    refused(g.mul_mat(w, x), &[r#"a is "w" and b is "x"; expected b to be [8, 2]"#]);
    refused(g.mul_mat(g.relu(x)?, w), &["a is node 0 (RELU)", "expected a to be [8, 2]"]);
    refused(g.add(g.input("y", F32, &[3, 2])?, bias), &[r#""bias"; expected a to be [4, 2]"#]);
    refused(g.add(x, g.input("z", F32, &[2, 5])?), &["expected b to be [5, 2]"]);
    let wrong = Layout::new(F32, &[2])?;
    refused(g.apply(Op::SumRows, wrong, &[Some(x)]), &["expected the result to be [1, 2]"]);

    let (q, kv) = (g.input("q", F32, &[16, 4, 2])?, g.input("kv", F16, &[16, 32, 2])?);
    let attend = |mask| g.flash_attention(Attention::new(1.0), [q, kv, kv], Some(mask));
    refused(attend(g.input("m", F16, &[30, 4])?), &[r#"mask is "m""#, "mask to be [32, 4]"]);
    let ids = g.input("ids", I32, &[3])?;
    refused(g.set_rows(g.fill(&[5, 9], 0.0)?, x, ids), &["expected ids to be [2]"]);
    assert!(!g.mul(w, g.input("n", I32, &[8])?).unwrap_err().to_string().contains("expected"));

    refused(w.slice(1, 0..2)?.reshape(&[5]), &[r#""w", f32[8, 2]"#, "16 are expected"]);
    let long = g.name(x, &"é".repeat(40))?;
    refused(long.reshape(&[3]), &[&format!("{:?}", "é".repeat(31))]);
    assert_eq!(long, x);
    Ok(())
}

#[test]
fn methods_take_the_sizes_that_sources_leave_open() -> Result<()> {
    let g = GraphBuilder::new();
    let x = g.repeat(g.affine(g.arange(0.0, 3.0, 1.0)?, -2.0, 1.0)?, &[3, 2])?;
    let ids = g.top_k(x.slice(1, 0..1)?, 1)?;
    let windows = g.win_part(g.fill(&[1, 3, 2], 7.0)?, 2)?;
    let results = [
        (g.concat(g.relu(x)?, g.sum_rows(x)?, 0)?, [1.0, 0.0, 0.0, -3.0].repeat(2)),
        (g.repeat_back(x, &[3])?, vec![2.0, -2.0, -6.0]),
        (g.get_rows_back(x.slice(1, 0..1)?, ids, 2)?, vec![1.0, -1.0, -3.0, 0.0, 0.0, 0.0]),
        (g.win_unpart(windows, 2, [3, 2])?, vec![7.0; 6]),
    ];
    results.iter().try_for_each(|&(value, _)| g.output(value).map(drop))?;
    let cpu = ggbay_core::Provider::devices(&ggbay_cpu::CpuProvider::new())?;
    let (graph, mut scheduler) = (g.finish(), Scheduler::new(&cpu)?);
    let mut outputs = scheduler.run(&graph, &[])?;
    for (value, expected) in results {
        assert_eq!(outputs.read::<f32>(value)?, expected);
    }
    Ok(())
}

#[test]
fn tensors_of_every_type_are_read_and_written_as_f32() -> Result<()> {
    let tensor = |dtype, dims: &[usize]| {
        let mut set = TensorSet::state(Arc::new(HostBufferType));
        set.add("t", dtype, dims).and_then(|tensor| set.allocate().map(|()| tensor))
    };
    // Even a type of one bit holds these.
    let signs = |len: usize| (0..len).map(|i| [1.0, -1.0][i * i % 7 % 2]).collect::<Vec<f32>>();
    for &dtype in DType::ALL {
        let (tensor, values) = (tensor(dtype, &[256, 2])?, signs(512));
        if !ggbay_reference::__private::can_encode(dtype) {
            refused(tensor.write(&values), &[dtype.name(), "can only be read"]);
            assert_eq!(tensor.read::<f32>()?, [0.0; 512]);
            continue;
        }
        tensor.write(&values)?;
        assert!(normalised_error(&values, &tensor.read::<f32>()?) < 0.04, "{dtype}");
    }
    // Large enough for several threads, and no whole number of their shares.
    let (large, values) = (tensor(F16, &[32, 40_001])?, signs(32 * 40_001));
    large.write(&values)?;
    assert!(large.read::<f32>()? == values);

    refused(tensor(Q4_0, &[32])?.write(&[0f32; 31]), &["q4_0[32], 32 elements, but got 31"]);
    for (dtype, value) in [(I32, 0.5), (I32, f32::NAN), (DType::I8, 128.0)] {
        refused(tensor(dtype, &[1])?.write(&[value]), &[&format!("{value} cannot be"), "\"t\""]);
    }
    Ok(())
}

#[test]
fn views_stay_within_their_source() -> Result<()> {
    let g = GraphBuilder::new();
    let (a, blocks) = (g.input("a", F32, &[8, 3])?, g.input("blocks", Q4_0, &[64, 2])?);
    let huge = usize::MAX - 3;
    refused(a.slice(1, 2..4), &["2..4", "dimension 1"]);
    refused(a.slice(4, 0..1), &["dimension 4"]);
    refused(a.view([8, 3, 1, 1], [4, 32, 0, 0], 4), &["offset 4 does not fit"]);
    refused(a.slice(1, 1..2)?.view([9, 1, 1, 1], [4; 4], 0), &["does not fit"]);
    refused(a.view([1; 4], [4; 4], huge), &["does not fit"]);
    refused(a.view([2, 2, 1, 1], [4, huge, 0, 0], 0), &["too large"]);
    refused(a.view([1; 4], [4; 4], 2), &["steps of 4 bytes"]);
    refused(a.permute([0, 1, 1, 3]), &["PERMUTE"]);
    refused(a.split_rows(0), &["parts of 0"]);
    refused(blocks.transpose(), &["quantized blocks"]);
    refused(blocks.slice(0, 16..48), &["inside a block"]);
    refused(g.input("c", F32, &[1 << 31, 1 << 31]), &["too large"]);
    Ok(())
}

#[test]
fn views_are_read_in_their_own_order() -> Result<()> {
    let (graph, x, _) = chain(6, |_, x| Ok(x))?;
    let mut scheduler = Scheduler::new(&[Fake::new("cpu", CPU).device()])?;
    let mut outputs = scheduler.run(&graph, &[x.with(&[0.0f32, 1.0, 2.0, 3.0, 4.0, 5.0])])?;
    let matrix = x.reshape(&[3, 2])?;
    assert_eq!(outputs.read::<f32>(matrix.transpose()?)?, [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]);
    assert_eq!(outputs.read::<f32>(matrix.slice(0, 1..3)?)?, [1.0, 2.0, 4.0, 5.0]);
    let cube = x.reshape(&[1, 3, 2])?.permute([2, 0, 1, 3])?;
    assert_eq!(cube.shape(), [3, 2, 1, 1]);
    // A view may repeat its source more often than any memory could hold.
    refused(outputs.read::<f32>(x.view([1 << 30, 1 << 30, 1, 1], [0; 4], 0)?), &["out of memory"]);
    Ok(())
}

#[test]
fn inputs_and_outputs_are_checked() -> Result<()> {
    let g = GraphBuilder::new();
    let x = g.input("x", F32, &[2])?;
    let hidden = g.name(g.scale(x, 2.0)?, "hidden")?;
    let y = g.output(g.cast(hidden, F16)?)?;
    let (graph, data) = (g.finish(), [1.0f32; 2]);
    let (_, foreign, _) = chain(2, |_, x| Ok(x))?;
    refused(GraphBuilder::new().scale(foreign, 1.0), &["another graph"]);

    let mut scheduler = Scheduler::new(&[Fake::new("cpu", CPU).device()])?;
    refused(scheduler.run(&graph, &[]), &["\"x\"", "not given"]);
    refused(scheduler.run(&graph, &[x.with(&data[..1])]), &["f32[2], 8 bytes", "got 4"]);
    refused(scheduler.run(&graph, &[x.with(&[1i32; 2])]), &["as i32"]);
    refused(scheduler.run(&graph, &[x.with(&data), x.with(&data)]), &["twice"]);
    refused(scheduler.run(&graph, &[hidden.with(&data)]), &["\"hidden\" is not a whole input"]);
    refused(scheduler.run(&graph, &[foreign.with(&data)]), &["another graph"]);
    let mut outputs = scheduler.run(&graph, &[x.with(&data)])?;
    refused(outputs.read::<f32>(hidden), &["\"hidden\" was not marked"]);
    refused(outputs.read::<i16>(y), &["f16[2]", "as i16"]);
    assert_eq!(outputs.read::<f32>(y)?, [2.0; 2]);
    assert_eq!(outputs.read::<half::f16>(y)?, [half::f16::from_f32(2.0); 2]);
    Ok(())
}

#[test]
fn weights_in_a_mapped_buffer_are_checked_and_read_only() -> Result<()> {
    let bytes = bytemuck::cast_slice::<f32, u8>(&[1.0, 2.0, 3.0, 4.0]).to_vec();
    let buffer: Arc<dyn Buffer> = Arc::new(HostBuffer::new(HostMemory::read_only(bytes)));
    let at = |offset| {
        DeviceTensor::weight_in("w", buffer.clone(), Region::new(Layout::new(F32, &[2])?, offset))
    };
    refused(at(12), &["8 bytes at offset 12 do not fit in 16"]);
    refused(at(usize::MAX - 3), &["do not fit"]);
    refused(at(2), &["not aligned"]);
    let (low, high) = (at(0)?, at(8)?);
    refused(low.read_at(4, &mut [0; 8]), &["do not fit in 8"]);
    refused(low.fill(0), &["read-only"]);
    refused(chain(2, |g, x| g.copy_into(g.tensor(&low), x)), &["\"w\" cannot be written"]);

    let sum = chain(2, |g, _| g.add(g.tensor(&low), g.tensor(&high)))?;
    assert_eq!(run(&mut Scheduler::new(&[Fake::new("cpu", CPU).device()])?, &sum)?, [4.0, 6.0]);
    Ok(())
}

#[test]
fn a_row_id_out_of_range_is_an_error() -> Result<()> {
    let cpu = ggbay_core::Provider::devices(&ggbay_cpu::CpuProvider::new())?;
    let g = GraphBuilder::new();
    let (table, ids) = (g.input("table", F32, &[1, 2])?, g.input("ids", I32, &[1])?);
    g.output(g.get_rows(table, ids)?)?;
    let (graph, mut scheduler) = (g.finish(), Scheduler::new(&cpu)?);
    for id in [2, -1, i32::MAX] {
        let inputs = [table.with(&[0.0f32; 2]), ids.with(std::slice::from_ref(&id))];
        refused(scheduler.run(&graph, &inputs), &[&id.to_string()]);
    }
    Ok(())
}

#[test]
fn sizes_that_overflow_together_are_refused() -> Result<()> {
    let (cpu, g) = (Fake::new("cpu", CPU), GraphBuilder::new());
    let mut set = TensorSet::state(cpu.buffer_type());
    for _ in 0..5 {
        g.output(g.apply(Op::Fill { value: 0.0 }, Layout::new(F32, &[1 << 60])?, &[])?)?;
        set.add("huge", F32, &[1 << 60])?;
    }
    let (graph, mut scheduler) = (g.finish(), Scheduler::new(&[cpu.device()])?);
    assert_eq!(scheduler.schedule(&graph)?.memory()[0].planned, usize::MAX);
    assert_eq!(set.size(), usize::MAX);
    refused(scheduler.run(&graph, &[]), &["out of memory"]);
    refused(set.allocate(), &["out of memory"]);
    Ok(())
}

#[test]
fn the_node_count_has_a_limit() -> Result<()> {
    let g = GraphBuilder::new();
    let x = g.input("x", F32, &[1])?;
    let fill = || g.apply_into(Op::Fill { value: 0.0 }, x, &[]);
    (0..ComputeGraph::MAX_NODES).try_for_each(|_| fill().map(drop))?;
    refused(fill(), &["at most 1048576 nodes"]);
    Ok(())
}
