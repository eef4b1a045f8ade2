//! How sure a measured change is.

/// The chance that the true median is outside the interval.
const RISK: f64 = 0.01;

/// The median of some measurements, and the range that holds the true median with 99% confidence.
///
/// This is the sign test's interval. It assumes nothing about the noise, so a run that another
/// program disturbed does little harm. It needs at least 8 values.
pub fn median_with_interval(mut values: Vec<f64>) -> (f64, [f64; 2]) {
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
}
