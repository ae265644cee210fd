//! The graphs of check cases, and their plans.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ggbay_checks::Case;
use ggbay_compiler::{Matrix, Plan, Target, Way, accesses, compile};
use ggbay_core::{
    Backend, Bound, BufferType, DType, Device, DeviceInfo, DeviceKind, Error, Graph,
    HostBufferType, Layout, Memory, Place, Result, Signature, Tensor,
};

/// A device that computes nothing, and keeps each graph.
#[derive(Clone)]
struct Recorder {
    info: DeviceInfo,
    graphs: Arc<Mutex<Vec<Graph>>>,
}

impl Device for Recorder {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// So little that a workload makes no ring of copies.
    fn memory(&self) -> Memory {
        Memory::new(0, 1)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(HostBufferType)
    }

    fn supports_op(&self, _: &Signature) -> bool {
        true
    }

    fn supports_buffer_type(&self, _: &dyn BufferType) -> bool {
        true
    }

    fn open(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(self.clone()))
    }
}

impl Backend for Recorder {
    fn compute(&mut self, bound: Bound<'_>) -> Result<()> {
        self.graphs.lock().unwrap().push(bound.graph().clone());
        // The case ends here, with this graph as its first.
        Err(Error::Invalid("only recorded".into()))
    }
}

pub fn graphs(cases: impl IntoIterator<Item = Case>) -> Vec<Graph> {
    recorded(|device| cases.into_iter().for_each(|case| drop(case.run(device))))
}

/// The graphs that `run` gives to a device.
pub fn recorded(run: impl FnOnce(&Arc<dyn Device>)) -> Vec<Graph> {
    let recorder =
        Recorder { info: DeviceInfo::new("Recorder", "", DeviceKind::Gpu), graphs: Arc::default() };
    let device: Arc<dyn Device> = Arc::new(recorder.clone());
    run(&device);
    let graphs = recorder.graphs.lock().unwrap().clone();
    assert!(!graphs.is_empty());
    graphs
}

/// The plan of a graph whose weights are repacked where it wants them so.
pub fn patch(target: &Target, graph: &Graph, base: &Plan) -> Plan {
    let wanted: Vec<_> = accesses(graph).into_iter().filter(|it| it.wants_packing).collect();
    let is_packed = |slot, matrix: &Matrix| {
        wanted.iter().any(|it| (it.slot, it.matrix) == (slot, Some(*matrix)))
    };
    compile(graph, target, &is_packed, &vec![Way::Fused; graph.nodes().len()], base)
}

pub fn record(target: &Target, cases: impl IntoIterator<Item = Case>) -> Vec<Plan> {
    graphs(cases).iter().map(|graph| patch(target, graph, &Plan::default())).collect()
}

/// Gives tensors one after another in each slot, for a graph that is written by hand.
pub fn placer() -> impl FnMut(usize, DType, &[usize]) -> Tensor {
    let mut ends = HashMap::new();
    move |slot, dtype, dims| {
        let (layout, end) = (Layout::new(dtype, dims).unwrap(), ends.entry(slot).or_insert(0));
        let place = Place::new(slot, *end);
        *end += layout.extent().next_multiple_of(256);
        Tensor::new(layout, place)
    }
}
