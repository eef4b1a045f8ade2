//! The small values that all parts of both formats use.

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use super::mirror::{Context, Stored, stored_enum, stored_struct};
use crate::model::{self, Home, Metric, OrderedMap};

stored_struct!(Place for model::Place {
    file: Ustr,
    line: u32,
    column: u32,
});

stored_enum!(Kind for model::Kind {
    Function = "function",
    Kernel = "kernel",
    Wasm = "wasm",
    Method = "method",
});

stored_struct!(Amount for model::Amount {
    value: f64,
    measure: Measure,
    quality: Quality,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<f64>,
});

stored_enum!(Measure for model::Measure {
    Count = "count",
    Bytes = "bytes",
    Nanoseconds = "nanoseconds",
    Samples = "samples",
    Flag = "flag",
});

stored_enum!(Quality for model::Quality {
    Exact = "exact",
    Sampled = "sampled",
    AtLeast = "at-least",
    Estimated = "estimated",
});

stored_enum!(Subject for model::Subject {
    Routine(identity: Identity) = "routine",
    File(path: Ustr) = "file",
    Label(text: Ustr) = "label",
});

impl Stored<Metric> for Ustr {
    fn store(metric: &Metric) -> Self {
        metric.name().into()
    }

    fn restore(self, _: &Context) -> Metric {
        Metric::named(&self)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Metrics(OrderedMap<Ustr, Amount>);

impl Stored<model::Metrics> for Metrics {
    fn store(metrics: &model::Metrics) -> Self {
        let named =
            metrics.iter().map(|(metric, amount)| (metric.name().into(), Amount::store(&amount)));
        Metrics(named.collect())
    }

    fn restore(self, context: &Context) -> model::Metrics {
        self.0
            .into_iter()
            .map(|(name, amount)| (Metric::named(&name), amount.restore(context)))
            .collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub symbol: Ustr,
    pub home: Option<Ustr>,
}

impl Stored<model::Identity> for Identity {
    fn store(identity: &model::Identity) -> Self {
        Identity { symbol: identity.symbol, home: identity.home.map(Home::text) }
    }

    fn restore(self, context: &Context) -> model::Identity {
        let home = self.home.map(|text| context.homes.of(text, (context.rename)(text)));
        model::Identity { symbol: self.symbol, home }
    }
}

/// The path of an input, which changes if another snapshot has the same.
#[derive(Serialize, Deserialize)]
pub struct InputPath(pub Ustr);

impl Stored<Ustr> for InputPath {
    fn store(path: &Ustr) -> Self {
        InputPath(*path)
    }

    fn restore(self, context: &Context) -> Ustr {
        (context.rename)(self.0)
    }
}
