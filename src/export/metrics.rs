//! Amounts, as both JSON formats write them.

use serde::{Serialize, Serializer};

use crate::model::{self, Amount};

pub struct Metrics<'r>(pub &'r model::Metrics);

#[derive(Serialize)]
pub struct Metric {
    value: serde_json::Value,
    unit: &'static str,
    quality: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<u64>,
}

impl Metric {
    pub fn of(Amount { value, measure, quality, samples, error }: Amount) -> Self {
        let value = match value {
            _ if value == value as u64 as f64 => (value as u64).into(),
            _ if value == value as i64 as f64 => (value as i64).into(),
            _ => value.into(),
        };
        Metric {
            value,
            unit: measure.name(),
            quality: quality.name(),
            samples,
            error: error.map(|error| error.round() as u64),
        }
    }
}

impl Serialize for Metrics<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .collect_map(self.0.iter().map(|(metric, amount)| (metric.name(), Metric::of(amount))))
    }
}
