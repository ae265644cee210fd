//! Any ops on any views are refused, or are planned and run on the CPU within their buffers.
#![no_main]

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use ggbay::__private::{decode, encode, examples};
use ggbay::{DType, Device, GraphBuilder, Layout, Op, Registry, Scheduler, Value};
use libfuzzer_sys::arbitrary::Unstructured;

/// Graphs with more bytes or elements than this are planned, and not run.
const MAX_RUN: usize = 1 << 14;

static CPU: LazyLock<Arc<dyn Device>> =
    LazyLock::new(|| Registry::new().select("CPU").expect("the CPU is linked in").device());

/// Turns the fuzzer's bytes into choices, most of them plausible.
struct Choices<'a>(Unstructured<'a>);

impl Choices<'_> {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.0.arbitrary::<u8>().unwrap_or(0)) % options.len()]
    }

    fn size(&mut self) -> usize {
        self.pick(&[1, 1, 1, 2, 2, 3, 4, 8, 32, 64, 256, 0, 1 << 31, 1 << 62, usize::MAX - 3])
    }

    /// A parameter: a count or a float.
    fn word(&mut self) -> i32 {
        let count = self.pick(&[0, 1, 1, 2, 3, 4, 32, -1, i32::MAX]);
        let real = self.pick(&[1.0, 0.5, -1.0, 8.0, 1e30, f32::INFINITY, f32::NAN]);
        self.pick(&[count, count, real.to_bits().cast_signed()])
    }

    fn array<T, const N: usize>(&mut self, one: fn(&mut Self) -> T) -> [T; N] {
        std::array::from_fn(|_| one(self))
    }

    fn dtype(&mut self) -> DType {
        let any = self.pick(DType::ALL);
        self.pick(&[DType::F32, DType::F32, DType::I32, any])
    }

    /// A shape whose sizes are mostly those of earlier values.
    fn shape(&mut self, like: [usize; 4]) -> [usize; 4] {
        like.map(|same| {
            let other = [self.pick(&like), self.size()];
            self.pick(&[same, same, other[0], other[1]])
        })
    }

    /// An op of the table, with some of its example's parameters changed.
    fn op(&mut self) -> Op {
        let example = self.0.choose(examples()).unwrap_or(&examples()[0]).op;
        let mut params = encode(&example, <_>::default()).expect("an example has parameters");
        for _ in 0..self.pick(&[0, 1, 1, 2, 4]) {
            params[self.0.choose_index(params.len()).unwrap_or(0)] = self.word();
        }
        decode(example.name(), &params, |_| false).map_or(example, |(op, _)| op)
    }

    /// A view, a node's result, or an error.
    fn step(&mut self, g: &GraphBuilder, values: &[Value]) -> ggbay::Result<Value> {
        let x = self.pick(values);
        match self.pick(&[0, 0, 0, 1, 2, 3, 4, 5]) {
            2 => x.view(self.shape(x.shape()), self.shape(x.layout().strides()), self.size() & !3),
            3 => x.permute(self.array(|this| this.pick(&[0, 1, 2, 3]))),
            4 => x.slice(self.pick(&[0, 1, 2, 3, 4]), self.size() / 2..self.size()),
            5 => x.reshape(&self.shape(x.shape())),
            kind => {
                let (op, count) = (self.op(), self.pick(&[1, 2, 3, 0, 4, 5, 6, 7]));
                let srcs: Vec<_> = (0..count).map(|_| Some(self.pick(values))).collect();
                if kind == 1 {
                    return g.apply_into(op, x, &srcs);
                }
                let shape = self.shape(x.shape());
                if self.pick(&[true, true, false]) {
                    return g.op_sized(op, &shape, &srcs);
                }
                g.apply(op, Layout::new(self.dtype(), &shape)?, &srcs)
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut choices, g) = (Choices(Unstructured::new(bytes)), GraphBuilder::new());
    let mut inputs = vec![g.input("first", DType::F32, &[32, 2]).unwrap()];
    for _ in 0..choices.pick(&[1, 2, 3, 6]) {
        let like = choices.pick(&inputs).shape();
        inputs.extend(g.input("input", choices.dtype(), &choices.shape(like)));
    }
    let (mut values, pattern) = (inputs.clone(), choices.pick(&[[0; 4], [1, 0, 0, 0], [0xff; 4]]));
    while !choices.0.is_empty() && values.len() < 32 {
        values.extend(choices.step(&g, &values));
    }
    let last = g.output(values[values.len() - 1]).unwrap();
    let graph = g.finish();

    let mut scheduler = Scheduler::new(std::slice::from_ref(&*CPU)).unwrap();
    scheduler.set_threads(NonZeroUsize::MIN);
    let Ok(schedule) = scheduler.schedule(&graph) else { return };
    let memory = schedule.memory()[0];
    assert!(memory.peak_live <= memory.planned);
    let is_small =
        |value: &Value| value.shape().map(|n| n.max(1)).iter().product::<usize>() <= MAX_RUN;
    if memory.planned > 16 * MAX_RUN || !values.iter().all(is_small) {
        return;
    }
    let fill = |input: &Value| pattern.into_iter().cycle().take(input.layout().extent()).collect();
    let data: Vec<Vec<u8>> = inputs.iter().map(fill).collect();
    let inputs: Vec<_> = inputs.iter().zip(&data).map(|(input, data)| input.with(data)).collect();
    if let Ok(mut outputs) = scheduler.run(&graph, &inputs) {
        outputs.read::<u8>(last).unwrap();
    }
});
