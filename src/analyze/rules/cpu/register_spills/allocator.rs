//! Spills as LLVM's register allocator reports them, for a function and for each of its loops.

use itertools::Itertools;

use super::{NAME, measured};
use crate::analyze::Report;
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::profile::percent;
use crate::analyze::rank::HOT_SHARE;
use crate::analyze::rules::cpu::heat::{self, Heat};
use crate::analyze::rules::cpu::measure::{self, Measurement};
use crate::analyze::rules::cpu::weight::Weight;
use crate::model::dialect::Spills;
use crate::model::{
    About, Finding, Metric, OrderedMap, Phrase, Region, Remark, Routine, RoutineId, Severity, Span,
    Wording,
};
use crate::support::text::counted;

/// Fewer stores and loads than this in a loop are not worth rewriting it for.
const FEW_MOVES: u64 = 2;

/// One record.
#[derive(Clone, Copy)]
struct Traffic<'r> {
    remark: &'r Remark,
    /// Folded ones included.
    spills: u64,
    folded: Option<u64>,
    reloads: u64,
    /// Spills and reloads, each weighed by how often LLVM expects it to run in one call.
    cost: f64,
}

impl<'r> Traffic<'r> {
    fn all(routine: &'r Routine, region: Region) -> impl Iterator<Item = Self> {
        routine.remarks.iter().filter_map(move |remark| {
            let Spills { stores, folded_stores, reloads, cost } = remark.spills(region)?;
            let spills = stores.saturating_add(folded_stores.unwrap_or(0));
            Some(Traffic { remark, spills, folded: folded_stores, reloads, cost })
        })
    }

    fn moves(&self) -> u64 {
        self.spills.saturating_add(self.reloads)
    }

    fn words(&self) -> String {
        // The `spills` metric leaves out those that are part of another instruction.
        let folded = self.folded.unwrap_or(0);
        let stores = counted(self.spills.saturating_sub(folded), "spill");
        let reloads = counted(self.reloads, "reload");
        match folded {
            0 => format!("{stores} and {reloads}"),
            _ => format!("{stores}, {} and {reloads}", counted(folded, "folded spill")),
        }
    }

    fn plus(self, other: Self) -> Self {
        Traffic {
            spills: self.spills.saturating_add(other.spills),
            folded: self.folded.into_iter().chain(other.folded).reduce(u64::saturating_add),
            reloads: self.reloads.saturating_add(other.reloads),
            cost: self.cost + other.cost,
            ..self
        }
    }
}

#[derive(Clone, Copy)]
struct Spiller<'r> {
    id: RoutineId,
    routine: &'r Routine,
    whole: Traffic<'r>,
    worst_loop: Option<Traffic<'r>>,
}

impl<'r> Spiller<'r> {
    fn of(id: RoutineId, routine: &'r Routine) -> Option<Self> {
        // AMDGPU has a record for each class of registers, which the `spills` metric adds up too.
        let whole = Traffic::all(routine, Region::Function).reduce(Traffic::plus);
        let whole = whole.filter(|whole| whole.spills > 0)?;
        // A loop's record includes its inner loops. The smallest with most of the cost is the culprit.
        let loops = Traffic::all(routine, Region::Loop);
        let loops = loops.filter(|traffic| traffic.moves() >= FEW_MOVES).collect_vec();
        let most = loops.iter().map(|traffic| traffic.cost).fold(0.0, f64::max);
        let costly = loops.into_iter().filter(|traffic| traffic.cost >= most / 2.0);
        Some(Spiller { id, routine, whole, worst_loop: costly.min_by_key(Traffic::moves) })
    }

    /// The same with the loop that the profile shows to be worst, and that loop's figures.
    fn as_it_ran(&self, report: &Report) -> (Self, Measurement, Option<f64>) {
        let loops = Traffic::all(self.routine, Region::Loop)
            .filter(|traffic| traffic.moves() >= FEW_MOVES)
            .collect_vec();
        let records =
            loops.iter().map(|traffic| Occurrence { remark: traffic.remark, ..self.copy() });
        if let Some(worst) = measured::costliest(&records.collect_vec(), report) {
            return (
                Spiller { worst_loop: Some(loops[worst.index]), ..*self },
                worst.measurement,
                worst.on_stack,
            );
        }
        let place = self.worst_loop.and_then(|traffic| traffic.remark.place);
        let loops = place.map(|place| report.built.loops_at(self.id, place)).unwrap_or_default();
        (*self, Measurement::of_loops(&self.copy(), &loops, report), None)
    }

    fn title(&self, report: &Report) -> Phrase {
        super::title(
            self.routine,
            &format!(" runs out of registers: {}", self.whole.words()),
            report,
        )
    }

    fn reason(&self) -> Phrase {
        let Some(traffic) = self.worst_loop else { return Phrase::new("Hardly any are in a loop") };
        let subject = match traffic.remark.place {
            Some(place) => Phrase::new("The loop at ").then(Span::Place(place)),
            None => Phrase::new("One loop"),
        };
        subject.words(format!(" has {}", traffic.words()))
    }

    fn copy(&self) -> Occurrence<'r> {
        Occurrence {
            id: self.id,
            routine: self.routine,
            remark: self.worst_loop.unwrap_or(self.whole).remark,
        }
    }
}

/// One finding for the functions whose worst loops come from one source function.
pub fn findings(routines: &[RoutineId], heat: &Heat, report: &Report) -> Vec<Finding> {
    let mut groups: OrderedMap<_, Vec<Spiller>> = OrderedMap::default();
    for spiller in routines.iter().filter_map(|&id| Spiller::of(id, report.routine(id))) {
        let Spiller { id, routine, worst_loop, .. } = spiller;
        let holder = worst_loop.and_then(|_| spiller.copy().declaration(report));
        let holder = holder.map(|(start, _)| start).filter(|start| !report.is_library(*start));
        let place = holder.or(routine.place).filter(|place| place.line > 0);
        let key = (place.ok_or(id), worst_loop.is_some(), routine.target(), routine.copy);
        groups.entry(key).or_default().push(spiller);
    }
    let findings = groups.into_iter().map(|((holder, ..), mut spillers)| {
        // The order ignores their figures, so that the next build names the same function.
        spillers.sort_by_cached_key(|Spiller { routine, .. }| {
            (routine.place != holder.ok(), report.names.qualified(routine.identity.symbol))
        });
        let said = finding(&spillers, heat, report);
        let may_be_measured =
            spillers[0].worst_loop.is_some() && report.matched_profile().is_some();
        if may_be_measured { with_share(said, &spillers, heat, report) } else { said }
    });
    findings.collect()
}

fn with_share(said: Finding, spillers: &[Spiller], heat: &Heat, report: &Report) -> Finding {
    let (spillers, measurements, on_stack): (Vec<_>, Vec<_>, Vec<_>) =
        spillers.iter().map(|spiller| spiller.as_it_ran(report)).multiunzip();
    let copies = spillers.iter().map(Spiller::copy).collect_vec();
    let reword =
        |order: &[usize]| Some(finding(&measure::in_order(&spillers, order), heat, report));
    let mut finding = measure::apply(said, &copies, &measurements, measure::LOOP, report, reword);
    let on_stack = on_stack.into_iter().flatten().reduce(|sum, share| sum + share);
    if let (Some(on_stack), Some(share)) = (on_stack, finding.share) {
        let part = percent(on_stack / share.value);
        finding.reasons[0] = finding.reasons[0]
            .clone()
            .words(format!(", and {part} of its time is on its stack accesses"));
    }
    // Fewer spills can save no more than the stack accesses cost.
    finding.has_remedy = on_stack.is_none_or(|share| share >= HOT_SHARE);
    finding
}

fn finding(spillers: &[Spiller], heat: &Heat, report: &Report) -> Finding {
    let Spiller { id, routine, worst_loop, .. } = spillers[0];
    let copies = spillers.iter().map(Spiller::copy).collect_vec();
    let wordings = spillers[1..].iter().map(|other| Wording {
        routine: other.id,
        title: other.title(report),
        reason: other.reason(),
    });
    let others = copies[1..].iter().map(|copy| copy.routine.identity);
    let others = others.unique_by(|other| report.names.short(other.symbol)).collect_vec();
    let others = (!others.is_empty()).then(|| {
        Phrase::new("The same code spills in ")
            .list(others.into_iter().map(|other| report.mention(other)))
    });
    let weight = Weight::of(&copies);
    let start = routine.place.filter(|place| place.line > 0);
    let users_loop = worst_loop.and_then(|_| copies[0].users_place(std::iter::empty(), report));
    // Around a call, values go to the stack whatever the code looks like, and the call costs more.
    let pressure = spillers.iter().filter_map(|spiller| {
        let traffic = spiller.worst_loop?;
        let amount =
            (traffic.moves() as f64 / 20.0).min(1.0) * (traffic.cost.ln_1p() / 6.0).min(1.0);
        Some(amount * (0.3 + 0.7 * heat::own_work(spiller.routine)))
    });
    Finding {
        rule: NAME,
        severity: if worst_loop.is_some() { Severity::Warning } else { Severity::Note },
        routine: Some(id),
        also_in: occurrence::other_holders(&copies),
        section: Some(if routine.is_on_gpu() { super::ON_A_GPU } else { "On a CPU" }),
        place: users_loop.or(start),
        title: spillers[0].title(report),
        wordings: wordings.collect(),
        reasons: [spillers[0].reason()].into_iter().chain(others).collect(),
        weight: weight.amount,
        priority: (0.05 + 0.55 * pressure.fold(0.0, f64::max)) * heat.of_copies(&copies),
        figure: (weight.figure).or_else(|| {
            routine.metrics.get(Metric::StackBytes).map(|frame| format!("{frame} of stack"))
        }),
        about: Some(if worst_loop.is_some() {
            About::SpillsInLoop
        } else {
            About::SpillsOutsideLoops
        }),
        ..Finding::default()
    }
}
