//! `ptxas -v`, the only source of NVIDIA's register counts.
//!
//! ```text
//! ptxas info    : Compiling entry function '_Z4blurPKfPf' for 'sm_80'
//! ptxas info    : Function properties for _Z4blurPKfPf
//!     64 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
//! ptxas info    : Used 26 registers, used 1 barriers, 2048 bytes smem, 368 bytes cmem[0]
//! ```

use ustr::Ustr;

use crate::model::{Amount, Identity, KernelEvidence, Kind, Measure, OrderedMap, Routine, Unit};

const FIGURES: [(&str, &str, Measure); 7] = [
    ("registers", "registers", Measure::Count),
    ("barriers", "barriers", Measure::Count),
    ("bytes smem", "shared_bytes", Measure::Bytes),
    ("bytes stack frame", "stack_bytes", Measure::Bytes),
    ("bytes cumulative stack size", "cumulative_stack_bytes", Measure::Bytes),
    ("bytes spill stores", "spill_store_bytes", Measure::Bytes),
    ("bytes spill loads", "spill_load_bytes", Measure::Bytes),
];

#[derive(Default)]
pub struct Ptxas {
    functions: Vec<Routine>,
    /// Where the run of ptxas that is printing began, in `functions`.
    run: usize,
    /// The last entry function, which `Used` belongs to.
    entry: Option<usize>,
    /// The function whose frame is on the next line.
    framed: Option<usize>,
}

impl Ptxas {
    pub fn add_line(&mut self, line: &str, unit: &mut Unit) {
        let Some((_, said)) =
            line.split_once("ptxas info").and_then(|(_, rest)| rest.split_once(": "))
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
            self.functions[entry].gpu.evidence = Some(KernelEvidence::EntryFunction);
            // With -fgpu-rdc, device functions come before the run names its architecture.
            let unplaced = self.functions[self.run..]
                .iter_mut()
                .rev()
                .take_while(|function| function.target.is_none());
            unplaced.for_each(|function| function.target = Some(target.into()));
            self.entry = Some(entry);
        } else if let Some(symbol) =
            said.strip_prefix("Function properties for ").map(str::trim_end)
        {
            let entry = self.entry.filter(|&entry| self.functions[entry].identity.symbol == symbol);
            self.framed = entry.or_else(|| {
                let function = self.open(symbol, unit);
                self.functions[function].target =
                    self.entry.and_then(|entry| self.functions[entry].target);
                Some(function)
            });
        } else if let (Some(figures), Some(entry)) = (said.strip_prefix("Used "), self.entry) {
            // ptxas leaves shared memory out when there is none.
            self.functions[entry].metrics.set("shared_bytes", Amount::exact(0, Measure::Bytes));
            add_figures(&mut self.functions[entry], figures);
        }
    }

    fn open(&mut self, symbol: &str, unit: &mut Unit) -> usize {
        unit.input.count("ptxas".into(), 1);
        self.functions.push(Routine::new(
            Kind::Function,
            Identity { symbol: symbol.into(), home: None },
            unit.input.path,
        ));
        self.functions.len() - 1
    }

    /// A device function is printed under each kernel that reaches it; its largest frame is kept.
    pub fn finish(self) -> Vec<Routine> {
        let mut distinct: OrderedMap<(Ustr, Ustr, usize), Routine> = OrderedMap::default();
        for (position, mut function) in self.functions.into_iter().enumerate() {
            let target = *function.target.get_or_insert("nvptx64".into());
            let frame = |function: &Routine| function.metrics.value("stack_bytes");
            let key = (
                function.identity.symbol,
                target,
                if function.gpu.evidence.is_some() { position + 1 } else { 0 },
            );
            if distinct.get(&key).is_none_or(|known| frame(known) < frame(&function)) {
                distinct.insert(key, function);
            }
        }
        distinct.into_values().collect()
    }
}

/// A list such as `26 registers, used 1 barriers`, in which anything may be missing.
fn add_figures(function: &mut Routine, list: &str) {
    for item in list.split(',') {
        let figure = FIGURES.iter().find_map(|&(words, name, measure)| {
            let number = item.trim_end().strip_suffix(words)?.split_whitespace().next_back()?;
            Some((name, Amount::exact(number.parse().ok()?, measure)))
        });
        figure.into_iter().for_each(|(name, amount)| function.metrics.set(name, amount));
    }
}
