//! The parts of the JSON export that only GPU code has.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::analyze::Report;
use crate::analyze::gpu::occupancy;
use crate::model::{Mix, Routine, Work};

/// `None` without a trace.
pub fn time(report: &Report) -> Option<Value> {
    let time = &report.gpu_time;
    let kernels = time.rows.iter().map(|row| {
        let kernel = row.only_kernel().map(|id| report.routine(id));
        let launches = row.shapes.iter().map(|it| {
            json!({
                "count": it.count,
                "ns": it.nanoseconds,
                "threads": it.shape.threads,
                "registers": it.shape.registers,
                "shared_bytes": it.shape.shared_bytes,
                "resident_warps": occupancy::of_shape(&it.shape, kernel).map(|estimate| estimate.warps),
            })
        });
        json!({
            "name": row.name,
            "routines": row.kernels.iter().map(|id| id.0).collect_vec(),
            "ns": row.nanoseconds,
            "share": time.share(row.nanoseconds),
            "launches": launches.collect_vec(),
        })
    });
    let kernels = kernels.collect_vec();
    (!kernels.is_empty())
        .then(|| json!({ "ns": time.total, "transfer_ns": time.transfers, "kernels": kernels }))
}

/// The loops and the mix of each listing, without its text.
pub fn code(routine: &Routine) -> Vec<Value> {
    let listings = routine.kernel_code().iter().map(|code| {
        let loops = code.loops.iter().zip(code.loop_mixes()).map(|(found, own)| {
            let (file, line) = (found.place.map(|it| it.file), found.place.map(|it| it.line));
            json!({ "file": file, "line": line, "outer": found.outer, "mix": mix(&own) })
        });
        json!({ "language": code.assembly.name(), "mix": mix(&code.mix()), "loops": loops.collect_vec() })
    });
    listings.collect()
}

fn mix(mix: &Mix) -> Value {
    let by_width = |of| {
        Value::from_iter(
            mix.widths(of).into_iter().map(|(bytes, count)| (bytes.to_string(), count)),
        )
    };
    json!({
        "instructions": mix.instructions,
        "spills": mix.count(Work::Spill),
        "tensor": mix.count(Work::Tensor),
        "loads": by_width(Work::Load),
        "bulk_loads": mix.count(Work::BulkLoad),
        "stores": by_width(Work::Store),
        "atomics": mix.count(Work::Atomic),
        "atomic_loops": mix.count(Work::AtomicLoop),
        "double": mix.count(Work::Double),
    })
}
