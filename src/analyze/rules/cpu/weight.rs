//! The counts that records carry when the compiler was given a profile.

use crate::analyze::occurrence::Occurrence;
use crate::model::Amount;

pub struct Weight {
    pub amount: Option<Amount>,
    pub figure: Option<String>,
    pub is_hot: bool,
}

impl Weight {
    /// The hottest copy's count.
    pub fn of(copies: &[Occurrence]) -> Self {
        let amount = copies.iter().filter_map(|copy| copy.remark.hotness).max().map(Amount::count);
        let figure = amount.map(|runs| match runs.value {
            0.0 => "never ran".to_owned(),
            1.0 => "ran once".to_owned(),
            _ => format!("ran {runs} times"),
        });
        Weight { amount, figure, is_hot: amount.is_some_and(|runs| runs.value > 1.0) }
    }
}
