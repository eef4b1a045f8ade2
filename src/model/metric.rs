//! Numbers that know what they measure and how far to trust them.

use std::fmt;

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::OrderedMap;
use crate::text::compact;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

/// Ordered from strongest to weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quality {
    Exact,
    Sampled,
    AtLeast,
    Estimated,
}

impl Quality {
    pub fn name(self) -> &'static str {
        match self {
            Quality::Exact => "exact",
            Quality::Sampled => "sampled",
            Quality::AtLeast => "at_least",
            Quality::Estimated => "estimated",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub value: f64,
    pub measure: Measure,
    pub quality: Quality,
    /// How many samples a sampled value was scaled up from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<u64>,
}

impl Amount {
    pub fn exact(value: u64, measure: Measure) -> Self {
        Amount { value: value as f64, measure, quality: Quality::Exact, samples: None }
    }

    pub fn count(value: u64) -> Self {
        Amount::exact(value, Measure::Count)
    }

    pub fn estimated(value: f64, measure: Measure) -> Self {
        Amount { value, measure, quality: Quality::Estimated, samples: None }
    }

    /// Whether it is shown as a bare number.
    pub fn is_plain(&self) -> bool {
        self.measure == Measure::Count && self.quality == Quality::Exact && self.value < 1e3
    }

    /// One standard error, as a share of a sampled value.
    pub fn relative_error(&self) -> Option<f64> {
        self.samples
            .filter(|&samples| samples > 0 && self.quality == Quality::Sampled)
            .map(|samples| (samples as f64).sqrt().recip())
    }

    /// A sum has the weakest quality of its parts and all their samples.
    pub fn plus(self, other: Amount) -> Amount {
        Amount {
            value: self.value + other.value,
            measure: self.measure,
            quality: self.quality.max(other.quality),
            samples: self.samples.into_iter().chain(other.samples).reduce(u64::saturating_add),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sign = match self.quality {
            Quality::Exact => "",
            Quality::Sampled | Quality::Estimated => "≈ ",
            Quality::AtLeast => "≥ ",
        };
        out.write_str(sign)?;
        out.write_str(&self.measure.show(self.value))?;
        match self.relative_error() {
            Some(error) => write!(out, " ±{}%", compact((100.0 * error).ceil())),
            None => Ok(()),
        }
    }
}

/// Named amounts in the producer's order. What was not measured is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics(OrderedMap<Ustr, Amount>);

impl Metrics {
    pub fn get(&self, name: &str) -> Option<Amount> {
        self.iter().find(|(key, _)| *key == name).map(|(_, amount)| amount)
    }

    pub fn has(&self, name: Ustr) -> bool {
        self.0.contains_key(&name)
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.get(name).map(|amount| amount.value)
    }

    pub fn set(&mut self, name: impl Into<Ustr>, amount: Amount) {
        self.0.insert(name.into(), amount);
    }

    pub fn add(&mut self, name: impl Into<Ustr>, amount: Amount) {
        self.0.entry(name.into()).and_modify(|sum| *sum = sum.plus(amount)).or_insert(amount);
    }

    /// Whether it was there.
    pub fn remove(&mut self, name: &str) -> bool {
        self.0.shift_remove(&Ustr::from(name)).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Ustr, Amount)> {
        self.0.iter().map(|(name, amount)| (*name, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both sides measured something and got different values.
    pub fn contradicts(&self, other: &Metrics) -> bool {
        self.0.iter().any(|(name, amount)| other.0.get(name).is_some_and(|theirs| theirs != amount))
    }
}
