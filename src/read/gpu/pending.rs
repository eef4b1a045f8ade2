//! Matches lines of figures to the functions that earlier lines named, when parallel jobs share a log.

use itertools::Itertools;

/// No build has more jobs than this.
const JOBS: usize = 1024;

/// While several functions wait at once, no line says whose it is. They get figures only if all of
/// their lines turn out to be the same.
#[derive(Default)]
pub struct Pending {
    waiting: Vec<usize>,
    answers: Vec<String>,
    lost: Vec<usize>,
    pub was_ever_mixed: bool,
}

impl Pending {
    pub fn ask(&mut self, function: usize) {
        self.was_ever_mixed |= !self.waiting.is_empty();
        self.waiting.push(function);
    }

    pub fn latest(&self) -> impl Iterator<Item = usize> {
        self.waiting.iter().rev().take(JOBS).copied()
    }

    /// Each function whose line is now known, with that line.
    pub fn answer(&mut self, line: &str) -> Vec<(usize, String)> {
        if self.waiting.is_empty() {
            return Vec::new();
        }
        self.answers.push(line.to_owned());
        if self.answers.len() < self.waiting.len() {
            return Vec::new();
        }
        if !self.answers.iter().all_equal() {
            self.lost.append(&mut self.waiting);
        }
        self.waiting.drain(..).zip(self.answers.drain(..)).collect()
    }

    /// A job has failed, and its line will never come.
    pub fn give_up(&mut self) {
        if let ([_], []) = (&self.waiting[..], &self.answers[..]) {
            self.waiting.clear();
        }
    }

    /// The functions whose lines could not be told apart.
    pub fn lost(&self) -> impl Iterator<Item = usize> {
        let unsettled = self.waiting.iter().filter(|_| !self.answers.is_empty());
        self.lost.iter().chain(unsettled).copied()
    }
}
