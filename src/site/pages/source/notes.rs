//! What is said about each line of a source, and how a line shows it.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::SmallVec;
use ustr::Ustr;

use crate::analyze::FindingView;
use crate::analyze::Report;
use crate::analyze::costs::LineShare;
use crate::model::{
    Hint, Identity, LineTime, Measure, Metric, OrderedMap, Place, RoutineId, SourceFrame,
};
use crate::site::fragments::{Badges, SourceLine};
use crate::site::hints;
use crate::site::html::Html;
use crate::site::listing::Listing;
use crate::site::page::Page;
use crate::site::raw_remarks::Said;

use crate::support::text::counted;

/// Warnings shown under one line. More, and notes, are folded with the remarks.
const OPEN_FINDINGS: usize = 2;
const BADGES: usize = 3;
const MARKS: usize = 4;
/// A line gets a badge if the code that was inlined at it has this share of the run.
const INLINED_SHARE: f64 = 0.005;

/// What there is to say about one line.
#[derive(Default)]
pub struct Notes<'r> {
    /// Warnings and then notes, each in rank order.
    pub findings: SmallVec<[&'r FindingView; 2]>,
    pub remarks: SmallVec<[Said<'r>; 1]>,
    /// Each with the depth of this line among its frames.
    pub hints: Vec<(RoutineId, &'r Hint, usize)>,
    share: LineShare,
    declared: SmallVec<[RoutineId; 2]>,
    /// The routine that starts last before it in its file, which goes without saying.
    pub within: Option<Identity>,
}

pub type ByLine<'r> = OrderedMap<(Ustr, u32), Notes<'r>>;

pub fn by_line(report: &Report) -> ByLine<'_> {
    let mut notes = ByLine::default();
    for (id, routine) in report.routines() {
        if let Some(place) = routine.place {
            notes.entry((place.file, place.line)).or_default().declared.push(id);
        }
        for hint in routine.hints() {
            for (depth, SourceFrame { place, .. }) in hint.frames.iter().enumerate() {
                notes.entry((place.file, place.line)).or_default().hints.push((id, hint, depth));
            }
        }
        for (remark, place) in
            routine.remarks.iter().filter_map(|remark| Some((remark, remark.place?)))
        {
            notes.entry((place.file, place.line)).or_default().remarks.push((id, remark));
        }
    }
    for (finding, place) in
        report.findings.iter().filter_map(|finding| Some((finding, finding.place?)))
    {
        notes.entry((place.file, place.line)).or_default().findings.push(finding);
    }
    for (line, share) in report.profile.iter().flat_map(|profile| &profile.lines) {
        notes.entry(*line).or_default().share = *share;
    }
    for (place, share) in flop_shares(report) {
        notes.entry((place.file, place.line)).or_default().share =
            LineShare { own: share, with_inlined: share };
    }
    for (_, line) in run_shares(report) {
        notes.entry((line.site.file, line.site.line)).or_default().share =
            LineShare { own: line.share, with_inlined: line.share };
    }
    // A profile may rank a note above a warning, but a line opens with its warnings.
    notes
        .values_mut()
        .for_each(|notes| notes.findings.sort_by_key(|finding| finding.severity.is_note()));
    let starts = report.routines.iter().filter_map(|routine| {
        Some((routine.place.filter(|place| place.line > 0)?, routine.identity))
    });
    let starts = starts.into_group_map_by(|(place, _)| place.file);
    let starts: HashMap<Ustr, Vec<(u32, Identity)>> = starts
        .into_iter()
        .map(|(file, starts)| {
            (
                file,
                starts
                    .into_iter()
                    .map(|(place, identity)| (place.line, identity))
                    .sorted()
                    .collect(),
            )
        })
        .collect();
    for ((file, line), notes) in &mut notes {
        let Some(starts) = starts.get(file) else { continue };
        // Instantiations share their first line, and then none is meant.
        notes.within = match starts[..starts.partition_point(|(start, _)| start <= line)] {
            [.., (earlier, _), (last, _)] if earlier == last => None,
            [.., (_, identity)] => Some(identity),
            [] => None,
        };
    }
    notes
}

/// Each line's part of the counted FLOPs, on the first target that has any. A file that a CPU's profile
/// covers keeps its gutter for that.
pub fn flop_shares(report: &Report) -> Vec<(Place, f64)> {
    let counted =
        report.routines.iter().filter(|routine| routine.metrics.value(Metric::Flops) > Some(0.0));
    let target = counted.clone().next().and_then(|routine| routine.target());
    let distinct =
        counted.filter(|routine| routine.target() == target).unique_by(|routine| routine.identity);
    let mut lines: OrderedMap<Place, f64> = OrderedMap::default();
    distinct
        .flat_map(|routine| routine.flops_by_line())
        .for_each(|(place, flops)| *lines.entry(place).or_default() += flops);
    let total: f64 = lines.values().sum();
    let sampled: HashSet<Ustr> =
        report.profile.iter().flat_map(|it| it.lines.keys()).map(|(file, _)| *file).collect();
    let free =
        lines.into_iter().filter(|(place, flops)| *flops > 0.0 && !sampled.contains(&place.file));
    free.map(|(place, flops)| (place, flops / total)).collect()
}

/// Each line's part of a Julia run, with the run. Runs are never added up, so a file shows the first that has it.
pub fn run_shares(report: &Report) -> Vec<(Ustr, LineTime)> {
    let methods = report.routines.iter().filter_map(|routine| routine.julia());
    let lines = methods
        .flat_map(|method| method.times.iter().filter_map(|line| Some((method.run?, *line))));
    let mut shown: HashMap<Ustr, Ustr> = HashMap::default();
    let mut sums: OrderedMap<Place, (Ustr, LineTime)> = OrderedMap::default();
    for (run, line) in lines.sorted_by_key(|(run, _)| *run) {
        if *shown.entry(line.site.file).or_insert(run) == run {
            // A closure may share its line with the method around it.
            sums.entry(line.site)
                .and_modify(|(_, sum)| sum.share += line.share)
                .or_insert((run, line));
        }
    }
    sums.into_values().collect()
}

impl<'r> Notes<'r> {
    /// These are the first findings.
    pub fn warnings(&self) -> impl Iterator<Item = &'r FindingView> {
        self.findings
            .iter()
            .copied()
            .take(OPEN_FINDINGS)
            .enumerate()
            // A part adds little to the finding above it.
            .take_while(|(index, it)| {
                !it.severity.is_note() && (*index == 0 || it.part_of.is_none())
            })
            .map(|(_, finding)| finding)
    }
}

pub fn line(listing: &Listing, number: u32, notes: Option<&Notes>) -> Html {
    let findings = notes.iter().flat_map(|notes| &notes.findings).take(MARKS);
    let columns = findings.filter_map(|finding| Some(finding.place?.column)).collect_vec();
    let is_hot = notes.is_some_and(|notes| notes.warnings().next().is_some());
    Html::of(&SourceLine {
        number,
        href: None,
        is_linked: notes.is_some_and(|notes| !notes.findings.is_empty()),
        is_hot,
        share: notes.map(|notes| notes.share.own).filter(|share| *share > 0.0),
        code: listing.code(number, &columns),
    })
}

pub fn badges(page: &Page, notes: &Notes) -> Html {
    let report = page.site.report;
    let declared =
        notes.declared.iter().min_by_key(|id| report.routine(**id).metrics.is_empty()).map(|&id| {
            let metrics = &report.routine(id).metrics;
            let figures = match notes.declared.len() {
                1 => [
                    metrics
                        .value(Metric::Instructions)
                        .map(|count| counted(count as u64, "instruction")),
                    metrics
                        .value(Metric::StackBytes)
                        .map(|bytes| format!("{} of stack", Measure::Bytes.show(bytes))),
                ],
                copies => [Some(format!("and {} more", copies - 1)), None],
            };
            (
                page.routine(id),
                figures.iter().flatten().map(|figure| format!(" · {figure}")).collect(),
            )
        });
    let applied = notes
        .remarks
        .iter()
        .filter_map(|(_, remark)| remark.loop_success())
        .chain(
            notes
                .hints
                .iter()
                .filter_map(|(id, hint, _)| hints::badge(hint, report.routine(*id).wasm()?)),
        )
        .unique()
        .take(BADGES);
    let LineShare { own, with_inlined } = notes.share;
    let with_inlined = (with_inlined - own >= INLINED_SHARE).then_some(with_inlined);
    Html::of(&Badges { declared, with_inlined, applied: &applied.collect_vec() })
}
