//! The two builds of a comparison.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Before, Side::After];

    /// The side that has more of something that changed by `growth`.
    pub fn with_more(growth: f64) -> Side {
        if growth < 0.0 { Side::Before } else { Side::After }
    }

    pub fn other(self) -> Side {
        match self {
            Side::Before => Side::After,
            Side::After => Side::Before,
        }
    }
}

/// A value for each side.
#[derive(Clone, Copy, Default)]
pub struct Both<T> {
    pub before: T,
    pub after: T,
}

impl<T> Both<T> {
    pub fn of(mut value: impl FnMut(Side) -> T) -> Self {
        Both { before: value(Side::Before), after: value(Side::After) }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Both<U> {
        Both { before: change(self.before), after: change(self.after) }
    }
}

impl Both<f64> {
    pub fn growth(self) -> f64 {
        self.after - self.before
    }
}

impl<T> Both<Option<T>> {
    /// `None` unless both sides have a value.
    pub fn zip(self) -> Option<Both<T>> {
        Some(Both { before: self.before?, after: self.after? })
    }

    /// This build's value, or else the baseline's, with its side.
    pub fn latest(self) -> Option<(Side, T)> {
        self.after.map(|it| (Side::After, it)).or(self.before.map(|it| (Side::Before, it)))
    }
}

impl<T> Index<Side> for Both<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        }
    }
}

impl<T> IndexMut<Side> for Both<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Before => &mut self.before,
            Side::After => &mut self.after,
        }
    }
}
