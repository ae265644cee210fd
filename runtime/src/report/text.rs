use std::fmt;

use super::{Schedule, printable};

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |storage| printable(&self.names.of(storage));
        for (index, split) in self.plan.splits.iter().enumerate() {
            let device = printable(self.topology.name(split.device));
            let (nodes, copies) = (split.nodes.len(), split.copies.len());
            writeln!(f, "split {index} on {device}: {nodes} nodes, {copies} copies")?;
            for copy in &split.copies {
                writeln!(f, "  copy {} ({} bytes)", name(copy.from.storage), copy.layout.extent())?;
            }
            for node in split.nodes.clone() {
                let operation = &self.structure.nodes[node];
                let (result, reason) = (name(operation.wiring.dst.storage), self.reason(node));
                writeln!(f, "  node {node}: {result} = {} [{reason}]", operation.signature)?;
            }
            for copy in &split.write_back {
                let (target, bytes) = (name(copy.to.storage), copy.layout.extent());
                writeln!(f, "  copy back to {target} ({bytes} bytes)")?;
            }
        }
        for (device, memory) in self.memory.iter().enumerate() {
            let device = printable(self.topology.name(device));
            writeln!(f, "memory on {device}: {} bytes", memory.planned)?;
        }
        Ok(())
    }
}
