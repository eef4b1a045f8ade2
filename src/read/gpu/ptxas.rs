//! `ptxas -v`, the only source of NVIDIA's register counts.
//!
//! ```text
//! ptxas info    : Compiling entry function '_Z4blurPKfPf' for 'sm_80'
//! ptxas info    : Function properties for _Z4blurPKfPf
//!     64 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
//! ptxas info    : Used 26 registers, used 1 barriers, 2048 bytes smem, 368 bytes cmem[0]
//! ```

use super::detail::as_gpu;
use crate::model::{
    Family, Gpu, Identity, KernelEvidence, Kind, Metric, OrderedMap, Routine, Unit, Vendor,
};

const FIGURES: [(&str, Metric); 7] = [
    ("registers", Metric::Registers),
    ("barriers", Metric::Barriers),
    ("bytes smem", Metric::SharedBytes),
    ("bytes stack frame", Metric::StackBytes),
    ("bytes cumulative stack size", Metric::CumulativeStackBytes),
    ("bytes spill stores", Metric::SpillStoreBytes),
    ("bytes spill loads", Metric::SpillLoadBytes),
];

#[derive(Default)]
pub struct Ptxas {
    functions: Vec<Routine>,
    /// The index in `functions` where the current invocation of ptxas starts.
    run: usize,
    /// The latest entry function, which the next `Used …` line describes.
    entry: Option<usize>,
    /// The function whose frame is on the next line.
    framed: Option<usize>,
    /// What `--warn-on-spills` said, which `-v` may say too.
    warned: Vec<Routine>,
    pub has_later_spellings: bool,
}

impl Ptxas {
    pub fn add_line(&mut self, line: &str, unit: &mut Unit) {
        if let Some((_, rest)) =
            line.split_once("Registers are spilled to local memory in function '")
            && let Some((symbol, figures)) = rest.split_once('\'')
        {
            let mut function = unplaced(symbol, unit);
            add_figures(&mut function, figures);
            self.warned.push(function);
            self.has_later_spellings = true;
            return;
        }
        // Older toolkits, and those for Windows, write `ptxas : info : `.
        let older = line.split_once("ptxas : info");
        self.has_later_spellings |= older.is_some();
        let Some((_, said)) =
            older.or(line.split_once("ptxas info")).and_then(|(_, rest)| rest.split_once(": "))
        else {
            if line.contains("bytes stack frame")
                && let Some(function) = self.framed.take()
            {
                add_figures(&mut self.functions[function], line);
            }
            return;
        };
        if said.contains("bytes gmem") {
            (self.run, self.entry) = (self.functions.len(), None);
        } else if let Some(rest) = said.strip_prefix("Compiling entry function '")
            && let Some((symbol, target)) =
                rest.trim_end().trim_end_matches('\'').split_once("' for '")
        {
            let entry = self.open(symbol, unit);
            as_gpu(&mut self.functions[entry]).evidence = Some(KernelEvidence::EntryFunction);
            // With -fgpu-rdc, device functions come before the run names its architecture.
            let latest_first = self.functions[self.run..].iter_mut().rev().map(as_gpu);
            let unplaced = latest_first.take_while(|gpu| gpu.target == Vendor::Nvidia.name());
            unplaced.for_each(|gpu| gpu.target = target.into());
            self.entry = Some(entry);
        } else if let Some(symbol) =
            said.strip_prefix("Function properties for ").map(str::trim_end)
        {
            let entry = self.entry.filter(|&entry| self.functions[entry].identity.symbol == symbol);
            self.framed = entry.or_else(|| {
                let function = self.open(symbol, unit);
                if let Some(target) = self.entry.and_then(|entry| self.functions[entry].target()) {
                    as_gpu(&mut self.functions[function]).target = target;
                }
                Some(function)
            });
        } else if let (Some(figures), Some(entry)) = (said.strip_prefix("Used "), self.entry) {
            // ptxas leaves shared memory out when there is none.
            self.functions[entry].metrics.set_exact(Metric::SharedBytes, 0);
            add_figures(&mut self.functions[entry], figures);
        }
    }

    fn open(&mut self, symbol: &str, unit: &mut Unit) -> usize {
        self.functions.push(unplaced(symbol, unit));
        self.functions.len() - 1
    }

    /// A device function is printed under each kernel that reaches it; its largest frame is kept.
    pub fn finish(self) -> Vec<Routine> {
        let mut distinct: OrderedMap<_, Routine> = OrderedMap::default();
        let described: foldhash::HashSet<_> =
            self.functions.iter().map(|function| function.identity).collect();
        let only_warned =
            self.warned.into_iter().filter(|function| !described.contains(&function.identity));
        for (position, function) in self.functions.into_iter().chain(only_warned).enumerate() {
            let frame = |function: &Routine| function.metrics.value(Metric::StackBytes);
            // Each compile of a kernel is kept, since two files may have kernels of one name.
            let compile = (function.kind() == Kind::Kernel).then_some(position);
            let key = (function.identity.symbol, function.target(), compile);
            if distinct.get(&key).is_none_or(|known| frame(known) < frame(&function)) {
                distinct.insert(key, function);
            }
        }
        distinct.into_values().collect()
    }
}

/// A function whose architecture is not known yet.
fn unplaced(symbol: &str, unit: &mut Unit) -> Routine {
    unit.input.count("ptxas".into(), 1);
    let family = Family::Gpu(Box::new(Gpu::on(Vendor::Nvidia.name().into())));
    Routine::new(family, Identity::homeless(symbol.into()), unit.input.path)
}

/// A list such as `26 registers, used 1 barriers`, in which anything may be missing.
fn add_figures(function: &mut Routine, list: &str) {
    for item in list.split(',') {
        let figure = FIGURES.iter().find_map(|&(words, metric)| {
            let number = item.trim_end().strip_suffix(words)?.split_whitespace().next_back()?;
            Some((metric, number.parse().ok()?))
        });
        figure.into_iter().for_each(|(metric, value)| function.metrics.set_exact(metric, value));
    }
}
