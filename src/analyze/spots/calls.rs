//! What a line asks of libraries and the kernel, in words.

use itertools::Itertools;
use ustr::Ustr;

use super::charge::{Charge, Spent};
use super::words::{NOTABLE_PART, each, summed, times};
use crate::analyze::costs::{Costs, is_allocators, percent};
use crate::model::{Phrase, Span, Weighing, spelling, symbols};

/// A line is limited by its calls if each is as short as this, in nanoseconds or in instructions.
const SHORT_CALL_NS: f64 = 100.0;
const SHORT_CALL_INSTRUCTIONS: f64 = 500.0;

pub struct Calls {
    /// The functions that have a notable part of the cost, the costliest first.
    pub callees: Vec<Ustr>,
    /// For each of those, its share of the run.
    shares: Vec<f64>,
    pub count: Option<u64>,
    /// Shares of the run: all of the line's, that in all of its calls, and the kernel's work for those.
    whole: f64,
    in_calls: f64,
    in_kernel_for_calls: f64,
}

impl Calls {
    pub fn of(charges: &[Charge]) -> Self {
        let share = |is_meant: fn(Spent) -> bool| {
            charges.iter().filter(|it| is_meant(it.spent)).map(|it| it.share).sum::<f64>()
        };
        let whole = share(|_| true);
        let named =
            summed(charges.iter().filter_map(|charge| Some((charge.callee?, charge.share))));
        let notable = named.into_iter().filter(|(_, share)| *share >= NOTABLE_PART * whole);
        let (callees, shares): (Vec<_>, Vec<_>) = notable.unzip();
        Calls {
            callees,
            count: None,
            whole,
            shares,
            in_calls: share(|spent| spent != Spent::InKernel),
            in_kernel_for_calls: share(|spent| spent == Spent::InKernelForLibrary),
        }
    }

    /// The callees that the title names, if the line's other calls cost next to nothing.
    pub fn costly_callees(&self) -> &[Ustr] {
        let in_callees: f64 = self.shares.iter().sum();
        let is_nearly_all = in_callees >= (1.0 - NOTABLE_PART) * self.in_calls;
        if is_nearly_all { &self.callees } else { &[] }
    }

    fn is_mostly_calls(&self) -> bool {
        self.in_calls >= self.whole / 2.0
    }

    /// "`malloc`, called in `parse`"
    pub fn title(&self, written_in: Vec<Span>) -> Phrase {
        let names =
            self.callees.iter().map(|name| Ustr::from(&symbols::in_a_sentence(name))).unique();
        let lead = match (self.is_mostly_calls(), self.callees.is_empty()) {
            (false, _) => Phrase::new("The kernel, working for "),
            (true, true) => Phrase::new("Other code, called in "),
            (true, false) => Phrase::default().list(names.map(Span::Code)).words(", called in "),
        };
        lead.list(written_in)
    }

    pub fn facts(&self, costs: &Costs) -> Vec<Phrase> {
        let is_notable = |share: &f64| *share >= NOTABLE_PART * self.whole;
        let calls = self.count.filter(|_| is_notable(&self.in_calls)).map(|count| {
            // The calls of several functions may be nothing alike.
            let each = (self.callees.len() < 2).then(|| each(self.in_calls, count, costs));
            format!("It calls a library {}{}", times(count), each.unwrap_or_default())
        });
        let for_calls = Some(self.in_kernel_for_calls).filter(is_notable).map(|share| {
            format!(
                "The kernel's work for the library is {} of the cost",
                percent(share / self.whole)
            )
        });
        let faults = Some(self.whole - self.in_calls).filter(is_notable).map(|share| {
            let part = percent(share / self.whole);
            format!("{part} of the cost is in the kernel without any call, as for interrupts, or for page faults on memory that is touched for the first time")
        });
        [calls, for_calls, faults].into_iter().flatten().map(Phrase::new).collect()
    }

    /// Whether its cost is that of many short calls. `count_of` gives the calls of one of the callees.
    pub fn are_short(&self, count_of: impl Fn(Ustr) -> Option<u64>, costs: &Costs) -> bool {
        let short =
            if costs.weighing == Weighing::Time { SHORT_CALL_NS } else { SHORT_CALL_INSTRUCTIONS };
        let are_short = |share: f64, count: Option<u64>| {
            count.is_some_and(|count| {
                count > 1 && share * costs.total().weight <= short * count as f64
            })
        };
        // Many short calls of one function must not hide the few long ones of another.
        let named = self.callees.iter().zip(&self.shares);
        let long = named.filter(|(callee, share)| !are_short(**share, count_of(**callee)));
        let in_long: f64 = long.map(|(_, share)| share).sum();
        self.is_mostly_calls()
            && are_short(self.in_calls, self.count)
            && in_long < self.in_calls / 2.0
    }

    /// For calls that are short.
    pub fn advice(&self) -> Option<Phrase> {
        let advice = "Allocate less often: use the memory again, or take it in large blocks";
        is_allocators(&spelling::bare(self.callees.first()?)).then(|| Phrase::new(advice))
    }
}
