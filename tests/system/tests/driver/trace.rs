//! Reads the test layer's record of OpenCL calls.

use std::collections::HashMap;

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) status: i32,
    object: usize,
    references: i32,
    bytes: usize,
    waited: bool,
}

impl Call {
    pub(crate) fn can_fail(&self) -> bool {
        !self.name.starts_with("clRetain") && !self.name.starts_with("clRelease")
    }

    fn is_launch(&self) -> bool {
        self.name == "clEnqueueNDRangeKernel" && self.status == 0
    }
}

/// The objects that have been made and not released.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Live {
    pub(crate) buffers: usize,
    pub(crate) bytes: usize,
    /// The calls that made all the other objects.
    pub(crate) others: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    pub(crate) calls: Vec<Call>,
    /// Each mark of the app, with the number of calls before it.
    marks: Vec<(String, usize)>,
}

impl Trace {
    pub(crate) fn parse(text: &str) -> Self {
        let mut trace = Self::default();
        for line in text.lines() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["#", label] => trace.marks.push((label.into(), trace.calls.len())),
                [name, status, object, references, bytes, waited] => trace.calls.push(Call {
                    name: name.into(),
                    status: status.parse().unwrap(),
                    object: object.parse().unwrap(),
                    references: references.parse().unwrap(),
                    bytes: bytes.parse().unwrap(),
                    waited: waited.parse().unwrap(),
                }),
                _ => panic!("not a line of a trace: {line}"),
            }
        }
        trace
    }

    pub(crate) fn count(&self, name: &str) -> usize {
        self.calls.iter().filter(|call| call.name == name).count()
    }

    /// The sum of the sizes that calls of this name were given.
    pub(crate) fn bytes(&self, name: &str) -> usize {
        self.calls.iter().filter(|call| call.name == name).map(|call| call.bytes).sum()
    }

    pub(crate) fn compilations(&self) -> usize {
        self.count("clCreateProgramWithSource")
    }

    pub(crate) fn launches(&self) -> usize {
        self.calls.iter().filter(|call| call.is_launch()).count()
    }

    /// For each time that the host waited, the kernels that it had launched since the last.
    pub(crate) fn launches_by_wait(&self) -> Vec<usize> {
        let bursts = self.calls.split_inclusive(|call| call.waited);
        bursts.map(|calls| calls.iter().filter(|call| call.is_launch()).count()).collect()
    }

    fn positions<'a>(&'a self, label: &'a str) -> impl Iterator<Item = usize> + 'a {
        self.marks.iter().filter(move |(mark, _)| mark == label).map(|&(_, position)| position)
    }

    /// The calls between two marks.
    pub(crate) fn between(&self, from: &str, to: &str) -> Self {
        let [from, to] = [from, to].map(|label| self.positions(label).next().unwrap());
        Self { calls: self.calls[from..to].to_vec(), marks: Vec::new() }
    }

    /// What was alive at each mark with this label.
    pub(crate) fn live_at(&self, label: &str) -> Vec<Live> {
        self.live_after(self.positions(label))
    }

    pub(crate) fn live_at_exit(&self) -> Live {
        self.live_after([self.calls.len()].into_iter()).remove(0)
    }

    fn live_after(&self, positions: impl Iterator<Item = usize>) -> Vec<Live> {
        let (mut objects, mut start) = (HashMap::<usize, Call>::new(), 0);
        let stock = |end: usize| {
            for call in self.calls[start..end].iter().filter(|call| call.references != 0) {
                let object =
                    objects.entry(call.object).or_insert(Call { references: 0, ..call.clone() });
                object.references += call.references;
                assert!(object.references >= 0, "{} of an object that is gone", call.name);
                if object.references == 0 {
                    objects.remove(&call.object);
                }
            }
            start = end;
            let (buffers, others): (Vec<_>, Vec<_>) =
                objects.values().partition(|call| call.name == "clCreateBuffer");
            let mut others: Vec<_> = others.into_iter().map(|call| call.name.clone()).collect();
            others.sort();
            Live {
                buffers: buffers.len(),
                bytes: buffers.iter().map(|call| call.bytes).sum(),
                others,
            }
        };
        positions.map(stock).collect()
    }
}
