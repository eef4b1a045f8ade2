//! Spills as LLVM's register allocator reports them, for a function and for each of its loops.

use itertools::Itertools;

use super::{RULE, measured};
use crate::analyze::copies::{self, Copies, CopyCost, FindingCost, Found, Nouns};
use crate::analyze::costs::{CodeShare, percent};
use crate::analyze::occurrence::{self, Occurrence};
use crate::analyze::rules::cpu::heat::{self, Heat};
use crate::analyze::rules::cpu::needs;
use crate::analyze::rules::cpu::weight::Weight;
use crate::analyze::{Evidence, Program};
use crate::model::dialect::Spills;
use crate::model::{
    About, Finding, Metric, OrderedMap, Phrase, Place, Region, Remark, Routine, RoutineId,
    Severity, Span,
};
use crate::remedy::{Need, Target};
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

    fn in_loops(routine: &'r Routine) -> Vec<Self> {
        Traffic::all(routine, Region::Loop).filter(|traffic| traffic.moves() >= FEW_MOVES).collect()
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
        let loops = Traffic::in_loops(routine);
        let most = loops.iter().map(|traffic| traffic.cost).fold(0.0, f64::max);
        let costly = loops.into_iter().filter(|traffic| traffic.cost >= most / 2.0);
        Some(Spiller { id, routine, whole, worst_loop: costly.min_by_key(Traffic::moves) })
    }

    fn measure(&self, evidence: Evidence) -> CopyCost {
        let Some(worst_loop) = self.worst_loop.filter(|_| evidence.costs.is_some()) else {
            return CopyCost::new(CodeShare::Absent);
        };
        let record = |traffic: &Traffic<'r>| Occurrence { remark: traffic.remark, ..self.copy() };
        let records = Traffic::in_loops(self.routine).iter().map(record).collect_vec();
        if let Some(cost) = measured::costliest(&records, evidence) {
            let recorded_at = || self.as_it_ran(Some(&cost)).place(evidence.program);
            return CopyCost { place: cost.place.or_else(recorded_at), ..cost };
        }
        let loops = worst_loop.remark.place.map(|place| evidence.built.loops_at(self.id, place));
        let cost = CopyCost::of_loops(&self.copy(), &loops.unwrap_or_default(), evidence);
        // A loop without samples has none on its stack accesses.
        CopyCost { on_stack: (cost.share == CodeShare::Exact(0.0)).then_some(0.0), ..cost }
    }

    /// The same with the loop that a profile shows to be worst.
    fn as_it_ran(&self, cost: Option<&CopyCost>) -> Self {
        let measured =
            cost.and_then(|cost| Some(Traffic::in_loops(self.routine)[cost.worst_loop?]));
        Spiller { worst_loop: measured.or(self.worst_loop), ..*self }
    }

    fn place(&self, program: &Program) -> Option<Place> {
        let users_loop =
            self.worst_loop.and_then(|_| self.copy().users_place(std::iter::empty(), program));
        users_loop.or(self.routine.place.filter(|place| place.line > 0))
    }

    fn title(&self, program: &Program) -> Phrase {
        super::title(
            self.routine,
            &format!(" runs out of registers: {}", self.whole.words()),
            program,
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
pub fn findings<'p>(routines: &[RoutineId], heat: &Heat, program: &'p Program) -> Vec<Found<'p>> {
    let mut groups: OrderedMap<_, Vec<Spiller>> = OrderedMap::default();
    for spiller in routines.iter().filter_map(|&id| Spiller::of(id, program.routine(id))) {
        let Spiller { id, routine, worst_loop, .. } = spiller;
        let holder = worst_loop.and_then(|_| spiller.copy().declaration(program));
        let holder = holder.map(|(start, _)| start).filter(|start| !program.is_library(*start));
        let place = holder.or(routine.place).filter(|place| place.line > 0);
        let key = (place.ok_or(id), worst_loop.is_some(), routine.target(), routine.copy);
        groups.entry(key).or_default().push(spiller);
    }
    let findings = groups.into_iter().map(|((holder, ..), mut spillers)| {
        // The order ignores their figures, so that the next build names the same function.
        spillers.sort_by_cached_key(|Spiller { routine, .. }| {
            (routine.place != holder.ok(), program.names.qualified(routine.identity.symbol))
        });
        let copies = spillers.iter().map(Spiller::copy).collect();
        let shared = SharedSpills { spillers, copies };
        Found { finding: finding(&shared, heat, program), copies: Some(Box::new(shared)) }
    });
    findings.collect()
}

/// The functions that spill in copies of the same code. Both lists have an entry for each.
struct SharedSpills<'p> {
    spillers: Vec<Spiller<'p>>,
    copies: Vec<Occurrence<'p>>,
}

impl SharedSpills<'_> {
    fn reason(&self, copy: usize, cost: Option<&FindingCost>) -> Phrase {
        self.spillers[copy].as_it_ran(cost.map(|cost| &cost.copies[copy])).reason()
    }
}

impl Copies for SharedSpills<'_> {
    fn all(&self) -> &[Occurrence<'_>] {
        &self.copies
    }

    fn title(&self, lead: usize, program: &Program) -> Phrase {
        self.spillers[lead].title(program)
    }

    fn place(&self, lead: usize, program: &Program) -> Option<Place> {
        self.spillers[lead].place(program)
    }

    fn measure(&self, evidence: Evidence) -> (Vec<CopyCost>, Nouns) {
        (self.spillers.iter().map(|spiller| spiller.measure(evidence)).collect(), copies::LOOP)
    }

    fn reasons(
        &self,
        order: &[usize],
        cost: Option<&FindingCost>,
        program: &Program,
    ) -> Vec<Phrase> {
        let mut main = self.reason(order[0], cost);
        if let Some((on_stack, share)) = cost.and_then(|cost| cost.removable_share.zip(cost.share))
            && share.value > 0.0
        {
            let part = percent(on_stack / share.value);
            main = main.words(format!(", and {part} of its time is on its stack accesses"));
        }
        let others = order[1..].iter().map(|index| self.copies[*index].routine.identity);
        let others = others.unique_by(|other| program.names.short(other.symbol));
        let others = others.map(|other| program.mention(other)).collect_vec();
        let elsewhere =
            (!others.is_empty()).then(|| Phrase::new("The same code spills in ").list(others));
        [main].into_iter().chain(elsewhere).collect()
    }

    fn own_reason(
        &self,
        copy: usize,
        _: usize,
        cost: Option<&FindingCost>,
        _: &Program,
    ) -> Option<Phrase> {
        Some(self.reason(copy, cost))
    }

    fn needs(&self, lead: usize, evidence: Evidence) -> Vec<Need> {
        let copy = &self.copies[lead];
        let callees = needs::largest_inlined(copy.id, evidence).into_iter();
        callees.map(|callee| needs::at(copy, Target::InlinedCallee(callee))).collect()
    }
}

fn finding(shared: &SharedSpills, heat: &Heat, program: &Program) -> Finding {
    let SharedSpills { spillers, copies } = shared;
    let Spiller { id, routine, worst_loop, .. } = spillers[0];
    let weight = Weight::of(copies);
    // Around a call, values go to the stack whatever the code looks like, and the call costs more.
    let pressure = spillers.iter().filter_map(|spiller| {
        let traffic = spiller.worst_loop?;
        let amount =
            (traffic.moves() as f64 / 20.0).min(1.0) * (traffic.cost.ln_1p() / 6.0).min(1.0);
        Some(amount * (0.3 + 0.7 * heat::own_work(spiller.routine)))
    });
    Finding {
        rule: RULE.name,
        severity: if worst_loop.is_some() { Severity::Warning } else { Severity::Note },
        routine: Some(id),
        also_in: occurrence::other_holders(copies).into(),
        section: Some(if routine.is_on_gpu() { super::gpu::ON_A_GPU } else { "On a CPU" }),
        place: spillers[0].place(program),
        title: spillers[0].title(program),
        has_remedy: worst_loop.is_some(),
        weight: weight.amount.map(Box::new),
        priority: (0.05 + 0.55 * pressure.fold(0.0, f64::max)) * heat.of_copies(copies),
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
