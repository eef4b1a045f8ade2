//! How far two measurements of the same code may be apart.

use crate::model::{Amount, Measure, Quality};

/// A comparison looks at hundreds of sampled numbers. At two standard errors, one in twenty
/// would change by chance.
pub const STANDARD_ERRORS: f64 = 3.0;
/// A time never repeats, however well it was sampled, since the machine has other work.
const TIME_SHARE: f64 = 0.25;
const TIME_NANOSECONDS: f64 = 20e6;
/// The noise of adding floating-point numbers in another order.
const ROUNDING: f64 = 1e-9;
/// A Julia run has thousands of sampled numbers, and at three standard errors some would change in
/// every comparison. At five, it takes over 25 samples to differ from none.
const RUN_STANDARD_ERRORS: f64 = 5.0;

/// How far apart two amounts may be by chance.
pub fn tolerance(before: Amount, after: Amount) -> f64 {
    let error = |amount: Amount| amount.relative_error().map_or(0.0, |share| share * amount.value);
    let larger = before.value.abs().max(after.value.abs());
    let is_sampled = [before, after].iter().any(|amount| amount.quality == Quality::Sampled);
    let noise = match after.measure {
        // An estimated time is the mean of many short runs.
        Measure::Nanoseconds if !is_sampled && after.quality != Quality::Estimated => {
            (TIME_SHARE * larger).max(TIME_NANOSECONDS)
        }
        Measure::Nanoseconds | Measure::Samples => TIME_SHARE * larger,
        // Only Julia's runs sample counts and bytes.
        _ if is_sampled => Estimate::of(before).margin(Estimate::of(after)),
        _ if before.value.fract() == 0.0 && after.value.fract() == 0.0 => 0.0,
        _ => ROUNDING * larger,
    };
    noise.max(STANDARD_ERRORS * error(before).hypot(error(after)))
}

pub fn differ(before: Amount, after: Amount) -> bool {
    before.measure == after.measure && (after.value - before.value).abs() > tolerance(before, after)
}

/// A number of a Julia run, with how finely it was sampled.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    /// What one sample adds to the value. It is 0 if the value is exact.
    pub step: f64,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Estimate { value, step: 0.0 }
    }

    pub fn of(amount: Amount) -> Self {
        let error = amount.relative_error().unwrap_or(0.0);
        Estimate { value: amount.value, step: error * error * amount.value }
    }

    /// How far apart the two may be by chance. Either may be the truth, so each is also given the
    /// error that it would have with the other's value. Without that, no samples would have no error.
    fn margin(self, other: Estimate) -> f64 {
        let as_measured = self.value * self.step + other.value * other.step;
        let exchanged = self.value * other.step + other.value * self.step;
        RUN_STANDARD_ERRORS * as_measured.max(exchanged).sqrt()
    }

    pub fn exceeds(self, other: Estimate) -> bool {
        self.value - other.value > self.margin(other)
    }

    pub fn differs_from(self, other: Estimate) -> bool {
        self.exceeds(other) || other.exceeds(self)
    }

    /// Whether a recording like its own could have missed it altogether.
    pub fn is_faint(self) -> bool {
        !self.exceeds(Estimate { value: 0.0, ..self })
    }
}
