//! `ggbay ops`.

use std::process::ExitCode;

use ggbay::__private::{Example, examples};
use ggbay::{DType, DeviceHandle, Result};
use serde_json::{Value, json};

use crate::{Context, Exit, output};

#[derive(clap::Args)]
pub struct Args {
    /// A device, by name, index or kind; may be repeated [default: all]
    #[arg(short, long = "device", value_name = "NAME")]
    devices: Vec<String>,
}

/// The types in which a device runs an example.
fn types(example: &Example, device: &DeviceHandle) -> Vec<DType> {
    let runs = |&dtype: &DType| {
        example.signature(dtype).is_ok_and(|signature| {
            // An op may fix the types of all its operands.
            let mut operands = signature.srcs().iter().flatten().chain([signature.dst()]);
            operands.any(|layout| layout.dtype() == dtype) && device.supports_op(&signature)
        })
    };
    DType::ALL.iter().copied().filter(runs).collect()
}

/// The names of these types, with one word for the quantized if none is missing.
fn spell(types: &[DType]) -> String {
    let all = DType::ALL.iter().all(|dtype| !dtype.is_quantized() || types.contains(dtype));
    let mut listed: Vec<_> = types.iter().filter(|dtype| !(all && dtype.is_quantized())).collect();
    listed.sort_by_key(|dtype| (dtype.is_quantized(), !dtype.is_float()));
    let names = listed.into_iter().map(|dtype| dtype.name()).chain(all.then_some("quantized"));
    if types.is_empty() { "-".into() } else { names.collect::<Vec<_>>().join(" ") }
}

pub fn run(context: &Context, args: &Args) -> Exit {
    let registry = context.registry()?;
    let devices = match &args.devices[..] {
        [] => registry.devices(),
        names => names.iter().map(|name| registry.select(name)).collect::<Result<_>>()?,
    };
    let mut examples = examples().to_vec();
    examples.sort_by_key(|example| example.op.name());
    if context.json {
        let describe = |device: &DeviceHandle| {
            let ops = examples.iter().map(|example| {
                let types: Value = types(example, device).into_iter().map(DType::name).collect();
                json!({ "op": example.op.name(), "role": example.label, "types": types })
            });
            json!({ "name": device.info().name, "ops": ops.collect::<Value>() })
        };
        output::json(&json!({ "devices": devices.iter().map(describe).collect::<Value>() }))?;
        return Ok(ExitCode::SUCCESS);
    }

    let column = |heading: &str, cell: &dyn Fn(&Example) -> String| {
        let cells = examples.iter().map(cell);
        let mut cells: Vec<_> = [output::printable(heading)].into_iter().chain(cells).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        cells.insert(1, "-".repeat(width));
        cells.iter().map(|cell| format!("{cell:width$}")).collect::<Vec<_>>()
    };
    let label = |example: &Example| match example.label {
        "" => example.op.name().into(),
        role => format!("{} ({role})", example.op.name()),
    };
    let mut columns = vec![column("op", &label)];
    columns.extend(devices.iter().map(|d| column(&d.info().name, &|e| spell(&types(e, d)))));
    for line in 0..columns[0].len() {
        let cells: Vec<_> = columns.iter().map(|column| column[line].as_str()).collect();
        output::line(format_args!("| {} |", cells.join(" | ")))?;
    }
    Ok(ExitCode::SUCCESS)
}
