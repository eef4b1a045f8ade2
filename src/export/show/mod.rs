//! `perfsite show`: what is known of one line or routine, as a page of text.

mod code;
mod gpu;
mod julia;
mod place;
mod spot;

use anyhow::Result;
use itertools::Itertools;

use crate::analyze::compare::runs::CostChange;
use crate::analyze::costs::{Costs, HOT_SHARE, percent};
use crate::analyze::ledger;
use crate::analyze::spots::{Spot, SpotKind};
use crate::analyze::{FindingView, Report};
use crate::config::Settings;
use crate::export::costs;
use crate::model::{CodeIndex, Place, RoutineId};
use crate::support::{limits, text};
pub use gpu::time_in_brief as gpu_time_in_brief;
pub use julia::time_in_brief as julia_time_in_brief;
use place::Meant;
pub use place::text_in_records;
pub use spot::run_in_brief;

/// It fits a tall terminal, and costs a coding agent little to read.
const LINES: usize = 96;
/// What is left for machine code, however much else there is to say.
const LINES_FOR_CODE: usize = 36;
const FULL_SPOTS: usize = 2;
/// Of each kind of row that has one line.
const ROWS: usize = 5;
const CONFIGURATIONS: usize = 16;
/// Lines of source before and after the one that was asked for.
const AROUND: u32 = 2;
/// Instructions before and after a call.
const AROUND_CALL: usize = 12;
/// A row with less of the run is noise.
const LEAST_SHARE: f64 = 0.001;

pub fn lines(typed: &str, report: &Report, settings: &Settings) -> Result<Vec<String>> {
    let mut page = Page { report, lines: Vec::new(), diff: Vec::new() };
    match place::find(typed, report, &settings.project)? {
        Meant::Line(line) => page.of_line(line),
        Meant::Routines(routines) => page.of_routines(&routines),
        Meant::Library(calls) => page.of_library(typed, &calls),
    }
    Ok(page
        .lines
        .iter()
        .map(|line| text::one_line(&text::clip(line, limits::MESSAGE_CHARS)))
        .collect())
}

fn cost_of_line(line: Place, costs: &Costs) -> Option<String> {
    let (key, unit) = ((line.file, line.line), costs.unit());
    let own = costs.lines.get(&key).map(|share| share.with_inlined);
    let whole = costs.lines_with_callees.get(&key).copied();
    let whole = whole.filter(|whole| *whole >= own.unwrap_or(0.0) + LEAST_SHARE);
    match (own.map(percent), whole.map(percent)) {
        (Some(own), None) => {
            Some(format!("{own} of all {unit} are in its own code, with what was inlined at it"))
        }
        (Some(own), Some(whole)) => Some(format!(
            "{own} of all {unit} are in its own code, with what was inlined at it, and {whole} with what it calls"
        )),
        (None, whole) => Some(format!("{} of all {unit} are in what it calls", whole?)),
    }
}

struct Page<'r> {
    report: &'r Report,
    lines: Vec<String>,
    /// The machine code before and after, which then takes the place of this build's.
    diff: Vec<String>,
}

impl Page<'_> {
    fn section(&mut self, title: Option<&str>, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.lines.extend([""].into_iter().chain(title).map(str::to_owned).chain(lines));
        }
    }

    fn of_line(&mut self, line: Place) {
        let report = self.report;
        let is_here = |place: Place| (place.file, place.line) == (line.file, line.line);
        self.lines.push(match report.costs().and_then(|costs| cost_of_line(line, costs)) {
            Some(cost) => format!("{line}: {cost}"),
            None => line.to_string(),
        });
        self.source(line);
        self.changed_costs(|cost| cost.place().is_some_and(is_here));

        let mut spots =
            report.spots.iter().filter(|spot| spot.place.is_some_and(is_here)).collect_vec();
        if spots.iter().all(|spot| spot.kind == SpotKind::Call) {
            spots.extend(report.spots.iter().filter(|spot| self.holds(spot, line)));
            spots.sort_by(|a, b| b.share.total_cmp(&a.share));
            // The code around a costly call says little about it.
            let is_call_first =
                |spot: &&Spot| spot.kind == SpotKind::Call && spot.share >= HOT_SHARE;
            spots.sort_by_key(|spot| !is_call_first(spot));
        }
        self.spots(&spots);
        self.julia_lines(report.routines().map(|(id, _)| id), is_here);
        self.asked_for(|_, place| is_here(place), &spots);
        let loops = report.verdicts.iter().filter(|verdict| verdict.place.is_some_and(is_here));
        let loops = loops.filter(|_| spots.iter().all(|spot| report.verdict_at(spot).is_none()));
        let verdicts =
            loops.map(|verdict| format!("  {}", verdict.sentences(None).take(ROWS).join(" · ")));
        self.section(Some("The compiler's verdict:"), verdicts.take(ROWS));
        self.findings(|finding| finding.place.is_some_and(is_here));

        if let Some((spot, start)) = spots.iter().find_map(|spot| Some((spot, spot.code?))) {
            let function = start.function as usize;
            let around = |position| report.built.loop_around(CodeIndex::new(function, position));
            self.machine_code(function, |position| match spot.kind {
                SpotKind::Call => position.abs_diff(start.instruction as usize) <= AROUND_CALL,
                _ => around(position) == spot.built_loop,
            });
        }
        self.kernel_code(report.routines().map(|(id, _)| id), Some(line));
        self.end();
    }

    /// Whether a spot's code has instructions of a line, or of what was inlined at it.
    fn holds(&self, spot: &Spot, line: Place) -> bool {
        let Some(start) = spot.code.filter(|_| spot.kind != SpotKind::Call) else { return false };
        let function = &self.report.built.functions[start.function as usize];
        let own = function
            .code
            .instructions
            .iter()
            .filter(|it| function.nest(it.in_loop).next() == spot.built_loop);
        let mut frames = own.flat_map(|instruction| function.code.chain(instruction));
        frames.any(|frame| (frame.place.file, frame.place.line) == (line.file, line.line))
    }

    fn of_routines(&mut self, fitting: &[RoutineId]) {
        let report = self.report;
        let first = report.routine(fitting[0]);
        let (copies, others): (Vec<_>, Vec<_>) =
            fitting.iter().copied().partition(|id| report.routine(*id).identity == first.identity);
        let place = first
            .place
            .map_or(String::new(), |place| format!(", {}", Place { column: 0, ..place }));
        let share = report.costs().filter(|costs| costs.has_samples(copies[0]));
        let share = share.map(|costs| {
            format!(
                ": {} of all {} are in its own code",
                percent(costs.of_routine(copies[0])),
                costs.unit()
            )
        });
        self.lines.push(format!(
            "`{}`{place}{}",
            report.names.of_routine(first.identity),
            share.unwrap_or_default()
        ));
        let shown = if first.configuration().is_some() { CONFIGURATIONS } else { ROWS };
        let measured =
            copies.iter().map(|id| report.routine(*id)).filter(|it| !it.metrics.is_empty());
        for routine in measured.take(shown) {
            let metrics =
                routine.metrics.iter().filter(|(metric, _)| gpu::is_shown(*metric, routine));
            let figures = metrics.map(|(metric, amount)| format!("{}: {amount}", metric.label()));
            let variant = Some(routine.variant()).filter(|it| !it.is_empty());
            let words = variant.into_iter().chain(gpu::occupancy(routine)).chain(figures);
            self.lines.push(format!("  {}", words.format(" · ")));
        }
        let more = copies.len().checked_sub(shown).filter(|more| *more > 0);
        self.lines.extend(more.map(|more| format!("  and {more} more, which its page has")));

        let is_identical = |id: &RoutineId| report.changes.as_ref()?.has_identical_code(*id);
        if copies.iter().all(|id| is_identical(id) == Some(true)) {
            self.lines.push(
                "  Its machine code is identical to the baseline's, but for addresses.".to_owned(),
            );
        }

        let name = ledger::name_of(first.identity.symbol);
        self.changed_costs(|cost| {
            cost.routines.iter().any(|id| copies.contains(id))
                || cost.name == name
                || cost.callee == Some(name)
        });
        let spots = report.spots_of(&copies).collect_vec();
        self.spots(&spots);
        self.julia_lines(copies.iter().copied(), |_| true);
        self.asked_for(|routine, _| copies.contains(&routine), &spots);
        self.findings(|finding| {
            finding.routine.iter().chain(&finding.also_in).any(|id| copies.contains(id))
        });
        let namesakes = others.iter().map(|id| report.routine(*id)).unique_by(|it| it.identity);
        let namesakes = namesakes.take(ROWS).map(|other| {
            let (name, symbol) = (report.names.of_routine(other.identity), other.identity.symbol);
            // A function's methods have one symbol.
            match (first.julia(), other.place.filter(|_| symbol == first.identity.symbol)) {
                (Some(_), _) => format!("  `{name}`"),
                (None, Some(place)) => {
                    format!("  `{name}`, by its line {}", Place { column: 0, ..place })
                }
                (None, None) => format!("  `{name}`, by its symbol {symbol}"),
            }
        });
        self.section(Some("The name also fits:"), namesakes);

        if let Some((spot, start)) = spots.iter().find_map(|spot| Some((spot, spot.code?))) {
            let function = start.function as usize;
            // Of a function that it was inlined into, only its own loop is shown.
            let is_own =
                report.built.functions[function].routine.is_some_and(|id| copies.contains(&id));
            let around = |position| report.built.loop_around(CodeIndex::new(function, position));
            self.machine_code(function, |position| is_own || around(position) == spot.built_loop);
        }
        self.kernel_code(copies.iter().copied(), None);
        self.end();
    }

    fn of_library(&mut self, name: &str, calls: &[&Spot]) {
        self.lines.push(format!("`{name}` is a library's function. These lines call it:"));
        self.spots(calls);
        self.end();
    }

    fn source(&mut self, line: Place) {
        let Some(source) = self.report.text_of(line.file) else { return };
        let numbers = line.line.saturating_sub(AROUND)..=line.line.saturating_add(AROUND);
        self.lines.extend(numbers.filter_map(|number| {
            let mark = if number == line.line { '>' } else { ' ' };
            let text = source.text_of_line(number)?.replace('\t', "    ");
            Some(format!("{mark}{number:>6}  {}", text::clip(&text, limits::NAME_CHARS)))
        }));
    }

    fn changed_costs(&mut self, is_here: impl Fn(&CostChange) -> bool) {
        let Some(changes) = &self.report.changes else { return };
        let here = changes.costs().into_iter().filter(|(_, cost)| is_here(cost)).collect_vec();
        let rows = costs::places(&here, ROWS, changes).into_iter().map(|row| format!("  {row}"));
        self.section(Some("Its cost since the baseline:"), rows);
        if let Some((workload, cost)) = here.first() {
            self.diff = costs::diff(workload, cost, changes);
        }
    }

    fn spots(&mut self, spots: &[&Spot]) {
        let notable =
            spots.iter().take(FULL_SPOTS).take_while(|spot| spot.share >= HOT_SHARE).count();
        let (full, brief) = spots.split_at(notable.max(1).min(spots.len()));
        let report = self.report;
        full.iter().for_each(|it| self.section(None, spot::in_full(it, report)));
        self.section(
            None,
            brief
                .iter()
                .filter(|it| it.share >= LEAST_SHARE)
                .take(ROWS)
                .map(|it| spot::heading(it)),
        );
    }

    fn julia_lines(
        &mut self,
        methods: impl Iterator<Item = RoutineId>,
        is_here: impl Fn(Place) -> bool,
    ) {
        let all = self.report.julia_lines(methods).into_iter();
        let here = all.filter(|line| is_here(line.time.site)).take(ROWS).collect_vec();
        let title = "Its share of the run's time, with the library code that it calls:";
        self.section(Some(title), julia::lines(&here, self.report));
    }

    /// The spots elsewhere whose cost comes from here.
    fn asked_for(&mut self, is_here: impl Fn(RoutineId, Place) -> bool, shown: &[&Spot]) {
        let report = self.report;
        let others =
            report.spots.iter().filter(|spot| !shown.iter().any(|it| std::ptr::eq(*it, *spot)));
        let calls = others.flat_map(|spot| spot.callers.iter().map(move |caller| (spot, caller)));
        let calls = calls.filter(|(_, caller)| {
            caller.share >= LEAST_SHARE && is_here(caller.routine, caller.place)
        });
        let rows = calls.sorted_by(|a, b| b.1.share.total_cmp(&a.1.share)).map(|(spot, caller)| {
            let calls = report.costs().and_then(|costs| caller.calls(costs));
            let calls = calls.map_or(String::new(), |calls| format!(", {calls}"));
            let place = spot.place.map_or(String::new(), |place| format!("{place}: "));
            format!(
                "  {} {place}{}, from {}{calls}",
                caller.shown_share(),
                spot.title,
                caller.place
            )
        });
        self.section(Some("Cost elsewhere that comes from here:"), rows.take(ROWS));
    }

    fn findings(&mut self, is_here: impl Fn(&FindingView) -> bool) {
        let all = self.report.findings.iter().filter(|finding| is_here(finding)).collect_vec();
        let rows = all.iter().take(ROWS).map(|finding| {
            let place = finding.place.map_or(String::new(), |place| format!("{place}: "));
            let figure =
                finding.figure.as_ref().map_or(String::new(), |figure| format!(" ({figure})"));
            format!(
                "  {place}{} [{}] {}{figure}",
                finding.severity.name(),
                finding.rule,
                finding.message()
            )
        });
        let more = all.len().checked_sub(ROWS).filter(|more| *more > 0);
        let more = more
            .map(|more| format!("  and {more} more, which `perfsite check --routine NAME` lists"));
        self.section(Some("Findings:"), rows.chain(more).collect_vec());
    }

    fn machine_code(&mut self, function: usize, wanted: impl Fn(usize) -> bool) {
        if !self.diff.is_empty() {
            return;
        }
        self.lines.truncate(LINES - LINES_FOR_CODE);
        let room = LINES - self.lines.len() - 1;
        self.section(None, code::lines(function, wanted, room, self.report));
    }

    fn kernel_code(&mut self, kernels: impl Iterator<Item = RoutineId>, line: Option<Place>) {
        let Some(kernel) = gpu::kernel_with_code(kernels, line, self.report) else { return };
        self.lines.truncate(LINES - LINES_FOR_CODE);
        self.section(None, gpu::code(kernel, line, LINES - self.lines.len() - 1));
    }

    fn end(&mut self) {
        if !self.diff.is_empty() {
            self.lines.truncate(LINES - LINES_FOR_CODE);
            let (diff, room) = (std::mem::take(&mut self.diff), LINES - self.lines.len() - 2);
            let more = (diff.len() > room).then(|| "… the Changes page has the rest".to_owned());
            self.section(None, diff.into_iter().take(room).chain(more));
        }
        self.lines.truncate(LINES);
        let is_of_cpu = self.report.routines.iter().any(|routine| routine.is_on_cpu());
        if self.report.costs().is_none() && is_of_cpu {
            self.section(
                None,
                ["Its cost was not measured; `perfsite run -- WORKLOAD` does that. If you ran it in another folder, run `show` there.".to_owned()],
            );
        }
    }
}
