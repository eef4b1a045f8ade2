//! What a series of measurements shows.

use crate::model::{TrialMeasure, TrialOutcome, TrialResult};

/// The chance that the true median is outside the interval.
const RISK: f64 = 0.01;
/// An interval that reaches further from 0 may hide a change that matters.
pub const WIDEST_SAME: f64 = 0.03;

/// The smallest relative change that counts.
pub fn least_change(measure: TrialMeasure) -> f64 {
    match measure {
        // Where code happens to lie in memory moves its time by about this much.
        TrialMeasure::Time => 0.01,
        TrialMeasure::Instructions => 0.001,
    }
}

/// `changes` has the relative change in each round.
pub fn of_series(changes: Vec<f64>, measure: TrialMeasure) -> TrialResult {
    let (change, interval) = median_with_interval(changes);
    TrialResult {
        interval: Some(interval),
        ..judged(change, interval, measure, least_change(measure))
    }
}

/// Whether a change is so large that further rounds could not make it doubtful.
pub fn is_clear(result: &TrialResult) -> bool {
    const CLEAR_CHANGE: f64 = 0.05;
    result.interval.is_some_and(|[low, high]| high < -CLEAR_CHANGE || low > CLEAR_CHANGE)
}

/// For a count that varies by far less than `least`.
pub fn of_steady(change: f64, least: f64) -> TrialResult {
    judged(change, [change; 2], TrialMeasure::Instructions, least)
}

fn judged(change: f64, [low, high]: [f64; 2], measure: TrialMeasure, least: f64) -> TrialResult {
    let outcome = match () {
        () if high < 0.0 && change <= -least => TrialOutcome::Faster,
        () if low > 0.0 && change >= least => TrialOutcome::Slower,
        () if -WIDEST_SAME <= low && high <= WIDEST_SAME => TrialOutcome::Same,
        () => TrialOutcome::Inconclusive,
    };
    let way_out = match measure {
        TrialMeasure::Time => {
            "That is too noisy to tell. Use an idle machine, or --measure instructions."
        }
        TrialMeasure::Instructions => "That is too noisy to tell. Use one thread and a fixed seed.",
    };
    let detail = (outcome == TrialOutcome::Inconclusive).then(|| way_out.to_owned());
    TrialResult { outcome, change: Some(change), interval: None, detail, log: None }
}

/// The result of a gain's second series. Its figures are the fair ones, since the first was chosen
/// for being good.
pub fn confirmed(second: TrialResult) -> TrialResult {
    use TrialOutcome::*;
    match second.outcome {
        Same | Slower | Inconclusive => TrialResult {
            outcome: Inconclusive,
            detail: Some(
                "A first series showed a gain, and a second did not confirm it.".to_owned(),
            ),
            ..second
        },
        _ => second,
    }
}

/// The median of some measurements, and the range that holds the true median with 99% confidence.
///
/// This is the sign test's interval. It assumes nothing about the noise, so a run that another
/// program disturbed does little harm. It needs at least 8 values.
fn median_with_interval(mut values: Vec<f64>) -> (f64, [f64; 2]) {
    values.sort_by(f64::total_cmp);
    let count = values.len();
    // Each value is below the true median with a chance of one half.
    let mut exactly = 0.5_f64.powi(count as i32);
    let (mut at_most, mut left_out) = (exactly, 0);
    loop {
        exactly *= (count - left_out) as f64 / (left_out + 1) as f64;
        at_most += exactly;
        if 2.0 * at_most > RISK {
            break;
        }
        left_out += 1;
    }
    let median = values[(count - 1) / 2].midpoint(values[count / 2]);
    (median, [values[left_out], values[count - 1 - left_out]])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ranks are those of the published tables for the sign test at 1%.
    #[test]
    fn the_ends_are_the_sign_tests() {
        let of_ranks =
            |count: u32| median_with_interval((1..=count).rev().map(f64::from).collect());
        assert_eq!(of_ranks(8), (4.5, [1.0, 8.0]));
        assert_eq!(of_ranks(12), (6.5, [2.0, 11.0]));
        assert_eq!(of_ranks(20), (10.5, [4.0, 17.0]));
        assert_eq!(of_ranks(50), (25.5, [16.0, 35.0]));
    }

    #[test]
    fn a_wide_interval_is_not_called_the_same() {
        let outcome = |percents: [i32; 8]| {
            let changes = percents.iter().map(|percent| f64::from(*percent) / 100.0).collect();
            of_series(changes, TrialMeasure::Time).outcome
        };
        assert_eq!(outcome([-13, -5, 0, 1, 2, 9, 20, 35]), TrialOutcome::Inconclusive);
        assert_eq!(outcome([-30, -30, -30, -30, -30, -30, -30, 1]), TrialOutcome::Inconclusive);
        assert_eq!(outcome([-2, -1, 0, 0, 0, 1, 1, 2]), TrialOutcome::Same);
        assert_eq!(outcome([-30, -9, -8, -8, -8, -7, -7, -1]), TrialOutcome::Faster);
        assert_eq!(outcome([1, 2, 3, 4, 5, 6, 7, 80]), TrialOutcome::Slower);
    }
}
