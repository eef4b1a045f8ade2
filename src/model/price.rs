//! What a gain costs.

use itertools::Itertools;

use super::Measure;

/// Each pair is of the unchanged build, and then of the changed one. `None` was not measured.
#[derive(Clone, Debug)]
pub struct Price {
    /// The code and data of all the build's executables and shared libraries.
    pub size_bytes: [Option<u64>; 2],
    pub peak_bytes: [Option<u64>; 2],
    /// Of a clean build, with any training.
    pub build_ns: [Option<u64>; 2],
    /// `None` if it runs wherever the unchanged build does.
    pub processors: Option<String>,
}

impl Price {
    /// "code and data 1.2 MB → 1.4 MB, peak memory …"
    pub fn words(&self) -> String {
        let figures = [
            ("code and data", self.size_bytes, Measure::Bytes),
            ("peak memory", self.peak_bytes, Measure::Bytes),
            ("build time", self.build_ns, Measure::Nanoseconds),
        ];
        let figures = figures.into_iter().map(|(name, pair, measure)| {
            let show = |figure: u64| measure.show(figure as f64);
            let [before, after] = pair.map(|figure| figure.map_or("not measured".to_owned(), show));
            format!("{name} {before} → {after}")
        });
        let processors = self.processors.as_deref().unwrap_or("no newer processor");
        figures.chain([format!("needs {processors}")]).join(", ")
    }
}
