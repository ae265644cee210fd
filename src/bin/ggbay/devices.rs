//! `ggbay devices`.

use std::io;
use std::process::ExitCode;

use ggbay::{DeviceHandle, Registry, Source};
use serde_json::{Value, json};

use crate::{Context, Exit, output};

pub fn run(context: &Context) -> Exit {
    let registry = context.registry()?;
    match context.json {
        true => output::json(&to_json(&registry))?,
        false => print(&registry)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// An object with the `devices`, and the `problems` that may explain a missing one.
pub fn to_json(registry: &Registry) -> Value {
    let best = registry.best().map(|best| best.info().name.clone());
    let describe = |device: &DeviceHandle| {
        let (info, memory) = (device.info(), device.memory());
        json!({
            "name": info.name,
            "description": info.description,
            "backend": device.backend(),
            "maker": device.maker(),
            "kind": info.kind.to_string(),
            "memory_free": memory.free,
            "memory_total": memory.total,
            "source": device.source().to_string(),
            "pci_address": info.pci_address,
            "asynchronous": info.capabilities.asynchronous,
            "events": info.capabilities.events,
            "best": best.as_ref() == Some(&info.name),
        })
    };
    let problems = registry.report().into_iter().filter(|entry| entry.problem);
    let problems =
        problems.map(|entry| json!({ "path": entry.source.to_string(), "reason": entry.reason }));
    json!({
        "devices": registry.devices().iter().map(describe).collect::<Value>(),
        "problems": problems.collect::<Value>(),
    })
}

/// Prints a table of the devices, and then why others may be missing.
pub fn print(registry: &Registry) -> io::Result<()> {
    let mut rows = vec![["NAME", "KIND", "MEMORY", "DESCRIPTION", "SOURCE"].map(String::from)];
    for device in registry.devices() {
        let (info, memory) = (device.info(), device.memory());
        let memory = match memory.total {
            0 => "unknown".into(),
            total => format!("{} free of {}", output::bytes(memory.free), output::bytes(total)),
        };
        let source = device.source().to_string();
        rows.push([
            info.name.clone(),
            info.kind.to_string(),
            memory,
            info.description.clone(),
            source,
        ]);
    }
    match rows.len() {
        1 => output::line("There are no devices.")?,
        _ => output::table(&rows)?,
    }
    let problems: Vec<_> = registry.report().into_iter().filter(|entry| entry.problem).collect();
    if !problems.is_empty() {
        output::line("")?;
        for entry in problems {
            output::line(output::printable(&match entry.source {
                Source::Static => entry.reason,
                source => format!("{source}: {}", entry.reason),
            }))?;
        }
        output::line("Run `ggbay doctor` for remedies.")?;
    }
    Ok(())
}
