//! `ggbay bench`.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use ggbay::{DeviceHandle, Error};
use ggbay_checks::bench::{Speed, workloads};
use serde_json::{Value, json};

use crate::check::Selection;
use crate::{Context, Exit, logger, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Threads for devices that compute on the host
    #[arg(short, long)]
    threads: Option<NonZeroUsize>,
}

pub fn run(context: &Context, args: &Args) -> Exit {
    let handles = args.selection.devices(&context.registry()?)?;
    let devices: Vec<_> = handles.iter().map(DeviceHandle::device).collect();
    let workloads = workloads(&args.selection.filter);
    let Some(width) = workloads.iter().map(|workload| workload.name().len()).max() else {
        return args.selection.nothing_matches();
    };
    let names: Vec<_> = devices.iter().map(|device| device.info().name.as_str()).collect();
    let print = |title: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>32}")).collect();
        if context.json { Ok(()) } else { output::line(format_args!("{title:width$}{cells}")) }
    };
    print("", names.iter().map(|name| output::printable(name)).collect())?;
    print("", vec![columns("time", "GB/s", "GFLOP/s"); names.len()])?;

    let (mut results, mut measured, mut failed) = (Vec::new(), 0, 0);
    for workload in &workloads {
        let speeds = workload.measure(&devices, args.threads);
        print(workload.name(), speeds.iter().map(cell).collect())?;
        for (device, speed) in names.iter().zip(&speeds) {
            match speed {
                Ok(_) => measured += 1,
                Err(Error::Unsupported(_)) => {}
                Err(error) => {
                    logger::say("error", &format!("{} on {device}: {error}", workload.name()));
                    failed += 1;
                }
            }
            results.push(to_json(workload.name(), device, speed));
        }
    }
    if context.json {
        output::json(&json!({ "results": results }))?;
    }
    match (failed, measured) {
        (0, 0) => Err("nothing ran: all workloads were declined".into()),
        (0, _) => Ok(ExitCode::SUCCESS),
        _ => Ok(ExitCode::FAILURE),
    }
}

fn columns(time: &str, bandwidth: &str, rate: &str) -> String {
    format!("{time:>11}{bandwidth:>9}{rate:>10}")
}

fn cell(speed: &ggbay::Result<Speed>) -> String {
    match speed {
        Ok(speed) => {
            let time = format!("{:.1?}", std::time::Duration::from_secs_f64(speed.seconds));
            let giga = |rate: f64| format!("{:.1}", rate / 1e9);
            columns(&time, &giga(speed.bytes_per_second), &giga(speed.flops))
        }
        Err(Error::Unsupported(_)) => "declined".into(),
        Err(_) => "failed".into(),
    }
}

fn to_json(name: &str, device: &str, speed: &ggbay::Result<Speed>) -> Value {
    match speed {
        Ok(speed) => json!({
            "name": name,
            "device": device,
            "outcome": "measured",
            "seconds": speed.seconds,
            "bytes_per_second": speed.bytes_per_second,
            "flops": speed.flops,
        }),
        Err(error) => {
            let outcome = if let Error::Unsupported(_) = error { "declined" } else { "failed" };
            json!({ "name": name, "device": device, "outcome": outcome, "reason": error.to_string() })
        }
    }
}
