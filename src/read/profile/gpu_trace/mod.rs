//! A trace of what a GPU ran. Only the totals of each kernel and shape are kept, so its size does not matter.

mod nsight;
mod pytorch;

use std::io::Read;

use anyhow::{Result, bail};
use ustr::Ustr;

use crate::model::{Content, Format, LaunchShape, Launches, OrderedMap, Unit};
use crate::support::{limits, text};

pub const FORMAT: Format = Format { name: "gpu-trace", content: Content::Trace };

#[derive(Clone, Copy)]
pub enum Tool {
    PyTorch,
    Nsight,
}

pub fn recognise(start: &str) -> Option<Tool> {
    (pytorch::recognise(start).then_some(Tool::PyTorch))
        .or(nsight::recognise(start).then_some(Tool::Nsight))
}

/// Puts the launches in the unit's input.
pub fn read(tool: Tool, text: impl Read, unit: &mut Unit) -> Result<()> {
    let (totals, way_out) = match tool {
        Tool::PyTorch => (
            pytorch::read(text, unit),
            "record with PyTorch's profiler, with ProfilerActivity.CUDA among the activities",
        ),
        Tool::Nsight => (
            nsight::read(text, unit),
            "write it with `nsys stats --report cuda_gpu_trace --format csv`, and keep its commas and headings",
        ),
    };
    // A trace that is cut may end before its first kernel, and the build's report is still wanted.
    if totals.0.is_empty() && unit.problems.is_empty() {
        bail!("it holds no launch of a kernel; {way_out}");
    }
    let launches = totals.0.into_iter().map(|((name, shape), (count, nanoseconds))| Launches {
        name,
        shape,
        count,
        nanoseconds,
    });
    unit.input.launches = launches.collect();
    Ok(())
}

/// The count and the nanoseconds of each name and shape.
#[derive(Default)]
struct Totals(OrderedMap<(Ustr, LaunchShape), (u64, f64)>);

impl Totals {
    /// Whether this is no known name, but the start of one.
    fn knows_only_longer(&self, name: &str) -> bool {
        let mut known = self.0.keys().map(|(known, _)| known.as_str());
        known.clone().any(|it| it.starts_with(name)) && !known.any(|it| it == name)
    }

    /// `None` if the time is none that a launch can take.
    fn add(&mut self, name: &str, shape: LaunchShape, count: u64, nanoseconds: f64) -> Option<()> {
        (0.0..=limits::STACK_SAMPLES).contains(&nanoseconds).then(|| {
            let name = text::clip(name, limits::SYMBOL_BYTES).as_ref().into();
            let total = self.0.entry((name, shape)).or_default();
            *total = (total.0 + count, total.1 + nanoseconds);
        })
    }
}

/// `None` unless each side is known.
fn threads(sides: impl IntoIterator<Item = Option<u32>>) -> Option<u32> {
    sides.into_iter().try_fold(1u32, |all, side| all.checked_mul(side?)).filter(|all| *all > 0)
}
