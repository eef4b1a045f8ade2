//! Trees as a table of frames, so that a shared frame is stored once and nothing nests.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use ustr::Ustr;

use crate::model::{Branch, Frame, Place, Quality, Subject, Tone, Tree, Width};

#[derive(Serialize, Deserialize)]
pub struct StoredFrame {
    pub subject: Subject,
    place: Option<Place>,
    tone: Tone,
    own: f64,
    /// An earlier frame's index, its multiplier, and whether that is a guess.
    branches: Vec<(usize, f64, bool)>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredTree {
    width: Width,
    quality: Quality,
    sample_width: Option<f64>,
    roots: Vec<usize>,
    note: Option<Ustr>,
}

#[derive(Default)]
pub struct Table {
    pub frames: Vec<StoredFrame>,
    indices: HashMap<*const Frame, usize>,
}

impl Table {
    pub fn store(&mut self, trees: &[Tree]) -> Vec<StoredTree> {
        let store = |tree: &Tree| {
            let Tree { width, quality, sample_width, note, .. } = *tree;
            let roots = tree.roots.iter().map(|root| self.add(root)).collect();
            StoredTree { width, quality, sample_width, roots, note }
        };
        trees.iter().map(store).collect()
    }

    fn add(&mut self, root: &Frame) -> usize {
        let mut pending = vec![(root, false)];
        while let Some((frame, has_children_in)) = pending.pop() {
            if self.indices.contains_key(&(frame as *const _)) {
                continue;
            }
            if !has_children_in {
                pending.push((frame, true));
                pending.extend(frame.branches.iter().map(|branch| (&*branch.frame, false)));
                continue;
            }
            let branch = |branch: &Branch| {
                (self.indices[&Arc::as_ptr(&branch.frame)], branch.times, branch.guessed)
            };
            let Frame { subject, place, tone, own, .. } = *frame;
            let branches = frame.branches.iter().map(branch).collect();
            self.indices.insert(frame, self.frames.len());
            self.frames.push(StoredFrame { subject, place, tone, own, branches });
        }
        self.indices[&(root as *const _)]
    }
}

/// `None` if an index leads nowhere or a width is negative.
pub fn restore(stored: Vec<StoredFrame>) -> Option<Vec<Arc<Frame>>> {
    let mut frames: Vec<Arc<Frame>> = Vec::with_capacity(stored.len());
    for StoredFrame { subject, place, tone, own, branches } in stored {
        let branch = |(index, times, guessed): (usize, f64, bool)| {
            Some(Branch {
                frame: frames.get(index).filter(|_| times >= 0.0)?.clone(),
                times,
                guessed,
            })
        };
        let branches =
            branches.into_iter().map(branch).collect::<Option<_>>().filter(|_| own >= 0.0)?;
        frames.push(Frame::new(subject, own, branches).at(place).toned(tone).into());
    }
    Some(frames)
}

pub fn restore_trees(stored: Vec<StoredTree>, frames: &[Arc<Frame>]) -> Option<Vec<Tree>> {
    let restore = |StoredTree { width, quality, sample_width, roots, note }| {
        let roots =
            roots.into_iter().map(|index| frames.get(index).cloned()).collect::<Option<_>>()?;
        Some(Tree { width, quality, sample_width, roots, note })
    };
    stored.into_iter().map(restore).collect()
}
