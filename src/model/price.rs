//! What a gain costs.

use itertools::Itertools;

use super::Measure;

/// Each pair is of the unchanged build, and then of the changed one.
#[derive(Clone, Debug)]
pub struct Price {
    /// The code and data of all the build's executables and shared libraries.
    pub size_bytes: [u64; 2],
    /// `None` if it could not be measured.
    pub peak_bytes: Option<[u64; 2]>,
    /// Of a clean build, with any training.
    pub build_ns: Option<[u64; 2]>,
    /// `None` if it runs wherever the unchanged build does.
    pub processors: Option<String>,
}

impl Price {
    /// "size 1.2 MB → 1.4 MB, peak memory …"
    pub fn words(&self) -> String {
        let figures = [
            ("size", Some(self.size_bytes), Measure::Bytes),
            ("peak memory", self.peak_bytes, Measure::Bytes),
            ("build time", self.build_ns, Measure::Nanoseconds),
        ];
        let figures = figures.into_iter().map(|(name, pair, measure)| match pair {
            Some(pair) => {
                let [before, after] = pair.map(|figure| measure.show(figure as f64));
                format!("{name} {before} → {after}")
            }
            None => format!("{name} not measured"),
        });
        let processors = self.processors.as_deref().unwrap_or("no newer processor");
        figures.chain([format!("needs {processors}")]).join(", ")
    }
}
