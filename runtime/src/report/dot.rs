use std::fmt::{self, Write};

use super::{Schedule, printable};
use crate::graph::Origin;

impl Schedule {
    /// The schedule in Graphviz's language: a box for each split, with each node's op, result and
    /// reason. An edge is dashed where its data is copied between devices.
    pub fn to_dot(&self) -> String {
        let mut dot = String::new();
        self.write_dot(&mut dot).expect("a string takes any text");
        dot
    }

    fn write_dot(&self, out: &mut String) -> fmt::Result {
        writeln!(out, "digraph schedule {{\n  node [shape=box, style=filled, fillcolor=white];")?;
        // The vertex that last wrote each storage.
        let mut writers = vec![String::new(); self.structure.storages.len()];
        for (index, storage) in self.structure.storages.iter().enumerate() {
            if !matches!(storage.origin, Origin::Node(_)) {
                let label = label(&[&self.names.of(index), &storage.layout.to_string()]);
                writeln!(out, "  t{index} [shape=ellipse, label={label}];")?;
                writers[index] = format!("t{index}");
            }
        }
        let mut edges = String::new();
        for (index, split) in self.plan.splits.iter().enumerate() {
            let title = label(&[&format!("split {index}: {}", self.topology.name(split.device))]);
            let colour = split.device % 9 + 1;
            writeln!(out, "  subgraph cluster_{index} {{")?;
            writeln!(out, "    label={title}; style=filled; fillcolor=\"/pastel19/{colour}\";")?;
            for node in split.nodes.clone() {
                let operation = &self.structure.nodes[node];
                let (signature, result) = (&operation.signature, operation.wiring.dst.storage);
                let op = format!("{} {}", signature.op().name(), signature.dst());
                let label = label(&[&self.names.of(result), &op, &self.reason(node)]);
                writeln!(out, "    n{node} [label={label}];")?;
                let target = (!self.structure.creates(node)).then_some(operation.wiring.dst);
                for view in operation.wiring.srcs().chain(target) {
                    let copied = !self.plan.access(view, &self.topology).allows(split.device);
                    let style = if copied { " [style=dashed]" } else { "" };
                    writeln!(edges, "  {} -> n{node}{style};", writers[view.storage])?;
                }
                operation.writes().for_each(|(view, _)| writers[view.storage] = format!("n{node}"));
            }
            writeln!(out, "  }}")?;
        }
        writeln!(out, "{edges}}}")
    }
}

/// A quoted label of several lines, in which no character has a meaning to Graphviz.
fn label(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        printable(line).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}
