//! V8's `.cpuprofile`, from Node or Chrome: a tree of calls, and the node that each sample was in.

use std::io::Read;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use serde::Deserialize;

use super::raw::{Address, Object, RawLocation, RawProfile};
use super::wasm_frames;
use crate::model::{Cost, OrderedMap, ProblemKind, Unit, Weighing};
use crate::read::open;
use crate::support::{limits, paths, text};

/// Times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    pub nodes: Vec<Node>,
    #[serde(default)]
    pub samples: Vec<u64>,
    /// The time from the sample before to each sample.
    #[serde(default)]
    pub time_deltas: Vec<f64>,
    /// Our recorder adds this.
    #[serde(default)]
    is_unoptimized: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    id: u64,
    call_frame: CallFrame,
    #[serde(default)]
    hit_count: u32,
    #[serde(default)]
    children: Vec<u64>,
    parent: Option<u64>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
struct CallFrame {
    function_name: String,
    url: String,
    line_number: i64,
    /// For a wasm function, the byte of the module at which its code starts.
    column_number: i64,
}

/// `start` is the start of a JSON object.
pub fn recognise(start: &str) -> bool {
    ["\"callFrame\"", "\"nodes\"", "\"timeDeltas\""].iter().any(|key| start.contains(key))
}

pub fn read(text: impl Read, unit: &mut Unit) -> Result<RawProfile> {
    let document = serde_json::from_slice(&open::read_whole(text)?).map_err(|error| {
        anyhow!(
            "it is JSON from V8, but not a whole .cpuprofile ({error}); make one with \
             `node --cpu-prof`, or save a trace from Chrome's Performance panel"
        )
    })?;
    Ok(profile_of(&document, unit))
}

pub fn profile_of(document: &Document, unit: &mut Unit) -> RawProfile {
    let (weighing, costs) = document.costs();
    let mut profile = RawProfile {
        weighing: Some(weighing),
        is_unoptimized: document.is_unoptimized,
        ..RawProfile::default()
    };
    let tree = CallTree::of(&document.nodes);
    let mut lost = 0.0;
    for (id, cost) in costs {
        let Some(stack) = tree.stack(id) else {
            lost += cost.samples;
            continue;
        };
        let innermost = stack[stack.len() - 1];
        if innermost.function_name == "(idle)" {
            continue;
        }
        let callers = stack[..stack.len() - 1].iter().filter(|frame| !frame.is_plumbing());
        let frames = callers.chain([&innermost]).map(|frame| frame.location(&mut profile));
        let frames: Vec<u32> = frames.collect();
        profile.stacks.add(&frames, cost);
    }
    if lost > 0.0 {
        let samples = text::counted(lost as u64, "sample");
        unit.problem(
            ProblemKind::Damaged,
            format!("lacks the nodes of {samples}; record it again"),
        );
    }
    profile
}

impl Document {
    /// By node. As in Chrome's own viewer, a sample lasts until the next one.
    fn costs(&self) -> (Weighing, OrderedMap<u64, Cost>) {
        let mut costs: OrderedMap<u64, Cost> = OrderedMap::default();
        let mut add =
            |id, weight, samples| *costs.entry(id).or_default() += Cost { weight, samples };
        if self.samples.is_empty() {
            for node in &self.nodes {
                add(node.id, node.hit_count.into(), node.hit_count.into());
            }
        } else if self.samples.len() != self.time_deltas.len() {
            self.samples.iter().for_each(|id| add(*id, 1.0, 1.0));
        } else {
            // Chrome's samples can be slightly out of order, which makes an interval negative.
            let nanoseconds = |delta: &f64| (delta * 1e3).clamp(0.0, limits::STACK_SAMPLES);
            let mut intervals: Vec<f64> = self.time_deltas[1..].iter().map(nanoseconds).collect();
            // No sample follows the last, so it gets the mean.
            intervals.push(match intervals.len() {
                0 => nanoseconds(&self.time_deltas[0]),
                count => (intervals.iter().sum::<f64>() / count as f64).round(),
            });
            self.samples.iter().zip(intervals).for_each(|(id, interval)| add(*id, interval, 1.0));
            return (Weighing::Time, costs);
        }
        (Weighing::Unstated, costs)
    }
}

struct CallTree<'d> {
    frames: HashMap<u64, &'d CallFrame>,
    parents: HashMap<u64, u64>,
}

impl<'d> CallTree<'d> {
    fn of(nodes: &'d [Node]) -> Self {
        let mut parents = HashMap::default();
        for node in nodes {
            parents.extend(node.children.iter().map(|child| (*child, node.id)));
            parents.extend(node.parent.map(|parent| (node.id, parent)));
        }
        CallTree { frames: nodes.iter().map(|node| (node.id, &node.call_frame)).collect(), parents }
    }

    /// Outermost first, and never empty. The limit on its depth also ends a circle of parents.
    fn stack(&self, id: u64) -> Option<Vec<&'d CallFrame>> {
        let ids = std::iter::successors(Some(id), |id| self.parents.get(id).copied());
        let frames = ids.take(limits::FOLDED_DEPTH).map(|id| self.frames.get(&id).copied());
        let mut stack: Vec<_> = frames.collect::<Option<_>>()?;
        stack.reverse();
        Some(stack)
    }
}

impl CallFrame {
    /// V8's code between JavaScript and wasm. Chrome gives it the address of the module.
    fn is_wrapper(&self) -> bool {
        ["js-to-wasm", "wasm-to-js"].iter().any(|start| self.function_name.starts_with(start))
    }

    /// Callers that would add a dozen rows to every chart, and say nothing about the program.
    fn is_plumbing(&self) -> bool {
        self.function_name == "(root)" || self.url.starts_with("node:") || self.is_wrapper()
    }

    fn location(&self, profile: &mut RawProfile) -> u32 {
        let file = paths::file_name(self.url.split(['?', '#']).next().unwrap_or_default());
        // Node wraps a module that is imported in a script of the same address, which has no name.
        let is_wasm = self.url.starts_with("wasm://")
            || file.ends_with(".wasm") && !self.function_name.is_empty()
            || wasm_frames::has_index(&self.function_name);
        let (mut name, mut address) = (self.function_name.clone(), None);
        let object = if self.is_wrapper() || self.url.is_empty() && name.starts_with('(') {
            Object::new(Object::ENGINE, None)
        } else if is_wasm {
            let start = u64::try_from(self.column_number).ok().filter(|start| *start > 0);
            address = start.map(Address::InFile);
            Object::wasm(file)
        } else {
            if name.is_empty() {
                let line = self.line_number.saturating_add(1).max(1);
                name = format!("anonymous at {file}:{line}");
            }
            Object::new(Object::JAVASCRIPT, None)
        };
        let object = Some(profile.object(object));
        let function = Some(name.into());
        profile.location(RawLocation { object, address, function, ..RawLocation::default() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::testing::read;
    use super::*;

    fn node(id: u64, name: &str, children: &[u64]) -> Value {
        json!({ "id": id, "callFrame": { "functionName": name }, "hitCount": id, "children": children })
    }

    #[test]
    fn a_sample_lasts_until_the_next_and_idle_time_is_left_out() {
        let nodes = [node(1, "(root)", &[2, 3]), node(2, "work", &[]), node(3, "(idle)", &[])];
        let text = json!({ "nodes": nodes, "samples": [2, 3, 2], "timeDeltas": [900, 100, 300] });
        let profile = read(text.to_string());
        // 100 µs, and the mean of 200 µs for the last.
        assert_eq!(profile.stacks.total(), Cost { weight: 300e3, samples: 2.0 });
    }

    #[test]
    fn without_samples_the_hit_counts_are_used() {
        let profile =
            read(json!({ "nodes": [node(2, "a", &[3]), node(3, "b", &[2])] }).to_string());
        assert_eq!(profile.weighing, Some(Weighing::Unstated));
        assert_eq!(profile.stacks.total().samples, 5.0);
    }

    #[test]
    fn a_sample_of_no_node_is_reported() {
        let text = json!({ "nodes": [node(1, "a", &[])], "samples": [1, 7], "timeDeltas": [1, 1] });
        assert!(read(text.to_string()).problems[0].reason.contains("lacks the nodes of 1 sample"));
    }
}
