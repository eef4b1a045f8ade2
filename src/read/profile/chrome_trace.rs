//! The trace that Chrome's Performance panel saves. Among its events are the pieces of a
//! `.cpuprofile` for each thread that ran scripts.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::cpuprofile::{self, Document, Node};
use super::raw::RawProfile;
use crate::model::{OrderedMap, Unit};
use crate::read::open;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace<'t> {
    #[serde(borrow)]
    trace_events: Vec<Event<'t>>,
}

/// Each kind of event has its own types for these, so they are parsed only for a chunk.
#[derive(Deserialize)]
struct Event<'t> {
    #[serde(borrow)]
    name: Option<&'t RawValue>,
    #[serde(borrow)]
    pid: Option<&'t RawValue>,
    #[serde(borrow)]
    id: Option<&'t RawValue>,
    #[serde(borrow)]
    args: Option<&'t RawValue>,
}

#[derive(Deserialize)]
struct Arguments {
    data: Chunk,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Chunk {
    cpu_profile: Piece,
    time_deltas: Vec<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    nodes: Vec<Node>,
    samples: Vec<u64>,
}

/// PyTorch writes the same format, without any of these words.
pub fn recognise(start: &str) -> bool {
    let words = ["\"DevTools\"", "\"__metadata\"", "devtools.timeline", "v8.cpu_profiler"];
    start.trim_start().starts_with(['{', '[']) && words.iter().any(|word| start.contains(word))
}

pub fn read(text: impl Read, unit: &mut Unit) -> Result<RawProfile> {
    let damaged =
        |error| anyhow!("it is a trace from Chrome, but not a whole one ({error}); save it again");
    let bytes = open::read_whole(text)?;
    let events = match bytes.trim_ascii_start().starts_with(b"[") {
        true => serde_json::from_slice(&bytes),
        false => serde_json::from_slice(&bytes).map(|trace: Trace| trace.trace_events),
    };
    let mut threads: OrderedMap<_, Document> = OrderedMap::default();
    for Event { name, pid, id, args } in events.map_err(damaged)? {
        let Some(args) = args.filter(|_| name.map(RawValue::get) == Some("\"ProfileChunk\""))
        else {
            continue;
        };
        let Arguments { data } = serde_json::from_str(args.get()).map_err(damaged)?;
        let thread = threads.entry([pid, id].map(|it| it.map(RawValue::get))).or_default();
        thread.nodes.extend(data.cpu_profile.nodes);
        thread.samples.extend(data.cpu_profile.samples);
        thread.time_deltas.extend(data.time_deltas);
    }
    threads.retain(|_, thread| !thread.samples.is_empty());
    ensure!(
        !threads.is_empty(),
        "it is a trace from Chrome without samples; record it in the Performance panel, with JavaScript samples on"
    );
    let mut whole = RawProfile::default();
    for thread in threads.values() {
        let part = cpuprofile::profile_of(thread, unit);
        whole.weighing = part.weighing;
        whole.add(part, |cost| cost);
    }
    Ok(whole)
}
