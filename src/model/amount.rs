//! Numbers that know what they measure and how far to trust them.

use std::fmt;

use crate::support::text::compact;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Count,
    Bytes,
    Nanoseconds,
    /// Of a profile that does not say how long one is.
    Samples,
    /// 1 for yes, 0 for no.
    Flag,
}

impl Measure {
    pub fn name(self) -> &'static str {
        match self {
            Measure::Count => "count",
            Measure::Bytes => "bytes",
            Measure::Nanoseconds => "ns",
            Measure::Samples => "samples",
            Measure::Flag => "flag",
        }
    }

    pub fn show(self, value: f64) -> String {
        let scaled = |units: &[(f64, &str)], smallest: &str| match units
            .iter()
            .find(|(size, _)| value >= *size)
        {
            Some((size, unit)) => format!("{:.1} {unit}", value / size),
            None => format!("{} {smallest}", compact(value)),
        };
        match self {
            Measure::Count => compact(value),
            Measure::Samples => {
                format!("{} {}", compact(value), if value == 1.0 { "sample" } else { "samples" })
            }
            Measure::Bytes => scaled(&[(1e9, "GB"), (1e6, "MB")], "B"),
            Measure::Nanoseconds => scaled(&[(1e9, "s"), (1e6, "ms"), (1e3, "µs")], "ns"),
            Measure::Flag => if value == 0.0 { "no" } else { "yes" }.to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quality {
    Exact,
    Sampled,
    AtLeast,
    Estimated,
}

impl Quality {
    /// The quality of a figure that is made from two others.
    pub fn weaker(self, other: Quality) -> Quality {
        let doubt = |quality: &Quality| match quality {
            Quality::Exact => 0,
            Quality::Sampled => 1,
            Quality::AtLeast => 2,
            Quality::Estimated => 3,
        };
        std::cmp::max_by_key(self, other, doubt)
    }

    pub fn name(self) -> &'static str {
        match self {
            Quality::Exact => "exact",
            Quality::Sampled => "sampled",
            Quality::AtLeast => "at_least",
            Quality::Estimated => "estimated",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    pub value: f64,
    pub measure: Measure,
    pub quality: Quality,
    /// How many samples a sampled value was scaled up from.
    pub samples: Option<u64>,
    /// One standard error, where the samples differ in size, so that their number does not give it.
    pub error: Option<f64>,
}

impl Amount {
    pub fn exact(value: u64, measure: Measure) -> Self {
        Amount { value: value as f64, measure, quality: Quality::Exact, samples: None, error: None }
    }

    pub fn count(value: u64) -> Self {
        Amount::exact(value, Measure::Count)
    }

    pub fn estimated(value: f64, measure: Measure) -> Self {
        Amount { value, measure, quality: Quality::Estimated, samples: None, error: None }
    }

    /// Whether it is shown as a bare number.
    pub fn is_plain(&self) -> bool {
        self.measure == Measure::Count && self.quality == Quality::Exact && self.value < 1e3
    }

    /// One standard error, as a share of a sampled value.
    pub fn relative_error(&self) -> Option<f64> {
        let samples =
            self.samples.filter(|&samples| samples > 0 && self.quality == Quality::Sampled)?;
        let stated = self.error.filter(|_| self.value > 0.0).map(|error| error / self.value);
        Some(stated.unwrap_or((samples as f64).sqrt().recip()))
    }

    /// A sum has the weakest quality of its parts and all their samples.
    pub fn plus(self, other: Amount) -> Amount {
        Amount {
            value: self.value + other.value,
            measure: self.measure,
            quality: self.quality.weaker(other.quality),
            samples: self.samples.into_iter().chain(other.samples).reduce(u64::saturating_add),
            error: self.error.into_iter().chain(other.error).reduce(f64::hypot),
        }
    }

    /// Such as `≈ 1.2 ms ±4%`.
    pub fn text(&self) -> String {
        let mut text = self.measure.show(self.value);
        match self.quality {
            Quality::Exact => {}
            Quality::Sampled | Quality::Estimated => text.insert_str(0, "≈ "),
            Quality::AtLeast => text.insert_str(0, "≥ "),
        }
        if let Some(error) = self.relative_error() {
            text += &format!(" ±{}%", compact((100.0 * error).ceil()));
        }
        text
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text())
    }
}
