//! Trees as a table of frames, so that a shared frame is stored once and nothing nests.
//! A frame's whole width is its `own`, plus each branch's whole width times its multiplier.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum};
use super::values::{Place, Quality, Subject};
use crate::model::{self, Branch};

#[derive(Serialize, Deserialize)]
pub struct StoredFrame {
    subject: Subject,
    place: Option<Place>,
    tone: Tone,
    own: f64,
    /// An earlier frame's index, its multiplier, and whether that is a guess.
    branches: Vec<(usize, f64, bool)>,
}

#[derive(Serialize, Deserialize)]
pub struct Tree {
    width: Width,
    quality: Quality,
    sample_width: Option<f64>,
    roots: Vec<usize>,
    note: Option<Ustr>,
}

stored_enum!(Width for model::Width {
    Bodies = "bodies",
    Flops = "flops",
    ArgumentBytes = "argument-bytes",
    Arguments = "arguments",
    Instructions = "instructions",
    StackBytes = "stack-bytes",
    CodeBytes = "code-bytes",
    Functions = "functions",
    EstimatedCalls = "estimated-calls",
    Time = "time",
    Samples = "samples",
    Events = "events",
    Dispatches = "dispatches",
    Allocated = "allocated",
    Signatures = "signatures",
    Findings = "findings",
    Records = "records",
    InstructionsChanged = "instructions-changed",
    DispatchesChanged = "dispatches-changed",
    Changes = "changes",
});

stored_enum!(Tone for model::Tone {
    Code = "code",
    Group = "group",
    File = "file",
    Flagged = "flagged",
    Costly = "costly",
    Allocation = "allocation",
    Collection = "collection",
    Runtime = "runtime",
    Recursive = "recursive",
    Grown = "grown",
    Shrunk = "shrunk",
});

/// The frames of the trees that have been stored so far.
#[derive(Default)]
pub struct Table {
    pub frames: Vec<StoredFrame>,
    indices: HashMap<*const model::ChartFrame, usize>,
}

impl Table {
    pub fn store(&mut self, trees: &[model::Tree]) -> Vec<Tree> {
        let store = |tree: &model::Tree| Tree {
            width: Stored::store(&tree.width),
            quality: Stored::store(&tree.quality),
            sample_width: tree.sample_width,
            roots: tree.roots.iter().map(|root| self.add(root)).collect(),
            note: tree.note,
        };
        trees.iter().map(store).collect()
    }

    /// Adds a frame after all those below it, and returns its index.
    fn add(&mut self, root: &model::ChartFrame) -> usize {
        let mut pending = vec![(root, false)];
        while let Some((frame, are_branches_added)) = pending.pop() {
            if self.indices.contains_key(&(frame as *const _)) {
                continue;
            }
            if !are_branches_added {
                pending.push((frame, true));
                pending.extend(frame.branches.iter().map(|branch| (&*branch.frame, false)));
                continue;
            }
            let branch = |branch: &Branch| {
                (self.indices[&Arc::as_ptr(&branch.frame)], branch.times, branch.guessed)
            };
            let stored = StoredFrame {
                subject: Stored::store(&frame.subject),
                place: Stored::store(&frame.place),
                tone: Stored::store(&frame.tone),
                own: frame.own,
                branches: frame.branches.iter().map(branch).collect(),
            };
            self.indices.insert(frame, self.frames.len());
            self.frames.push(stored);
        }
        self.indices[&(root as *const _)]
    }
}

/// The frames of a snapshot that is being read.
pub struct Restored(Vec<Arc<model::ChartFrame>>);

impl Restored {
    /// `None` if an index leads nowhere or a width is negative.
    pub fn of(stored: Vec<StoredFrame>, context: &Context) -> Option<Self> {
        let mut frames: Vec<Arc<model::ChartFrame>> = Vec::with_capacity(stored.len());
        for StoredFrame { subject, place, tone, own, branches } in stored {
            let branch = |(index, times, guessed): (usize, f64, bool)| {
                let frame = frames.get(index).filter(|_| times >= 0.0)?.clone();
                Some(Branch { frame, times, guessed })
            };
            let branches =
                branches.into_iter().map(branch).collect::<Option<_>>().filter(|_| own >= 0.0)?;
            let frame = model::ChartFrame::new(subject.restore(context), own, branches);
            frames.push(frame.at(place.restore(context)).toned(tone.restore(context)).into());
        }
        Some(Restored(frames))
    }

    pub fn trees(&self, stored: Vec<Tree>, context: &Context) -> Option<Vec<model::Tree>> {
        let restore = |Tree { width, quality, sample_width, roots, note }| {
            let roots =
                roots.into_iter().map(|index| self.0.get(index).cloned()).collect::<Option<_>>()?;
            let (width, quality) = (width.restore(context), quality.restore(context));
            Some(model::Tree { width, quality, sample_width, roots, note })
        };
        stored.into_iter().map(restore).collect()
    }
}
