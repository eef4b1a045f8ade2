//! A hot function's machine code, loop by loop, with its samples and its source.

use foldhash::HashSet;
use itertools::Itertools;
use minijinja::Value;

use super::{Sections, section};
use crate::analyze::costs::{Costs, percent};
use crate::analyze::listing::{Entry, Listing};
use crate::model::{Place, symbols};
use crate::site::fragments::{Anchors, Inline, MachineHeading, MachineRow, Rows, Summary};
use crate::site::href::code_anchor;
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::rows;
use crate::support::text::compact;

/// For each function of a routine.
const INSTRUCTIONS: usize = 700;
/// An instruction with this share of the run stands out.
const HOT_INSTRUCTION_SHARE: f64 = 0.01;

impl Sections<'_> {
    pub fn machine_code(&mut self) -> Option<Value> {
        let report = self.page.site.report;
        let costs = report.costs().filter(|_| self.page.site.with_source)?;
        let indices = self.members.iter().flat_map(|id| report.built.functions_of(*id));
        let listings = indices.filter_map(|index| Listing::of(*index, report)).collect_vec();
        let first = listings.first()?;
        let mut writer = Writer { page: self.page, costs, anchored: HashSet::default() };
        let rows = listings.iter().flat_map(|it| writer.rows(it, listings.len() > 1)).collect_vec();
        let body = self.overflow.as_many_as_fit(&|| "Machine code".to_owned(), Rows::plain(&rows));

        // A link to a loop that is not shown, or has moved to a further page, leads to the start.
        let loops = self.members.iter().flat_map(|id| report.built.loops_of(*id)).copied();
        let linked = loops.filter(|index| costs.of_built_loop(*index) > Some(0.0)).map(Some);
        let is_absent = |anchor: &u32| !body.as_str().contains(&format!(" id=\"C{anchor}\""));
        let anchors = linked.chain([None]).map(code_anchor).filter(is_absent).collect_vec();
        let counts = if first.executed(0).is_some() { ", and how often each ran" } else { "" };
        let simulated = if costs.counts.is_simulated {
            " · misses and mispredictions are simulated"
        } else {
            ""
        };
        let note = format!("hot parts only · shares of all {}{counts}{simulated}", costs.unit());
        section("Machine code", &note, Some([Html::of(&Anchors(&anchors)), body].iter().collect()))
    }
}

struct Writer<'p> {
    page: &'p Page<'p>,
    costs: &'p Costs,
    /// The built loops that have had their anchor.
    anchored: HashSet<usize>,
}

impl Writer<'_> {
    fn rows(&mut self, listing: &Listing, is_one_of_several: bool) -> Vec<Html> {
        let code = &listing.function.code;
        let entries = listing.entries(INSTRUCTIONS, |_| true);
        let name = (is_one_of_several && !entries.is_empty()).then(|| {
            let label = symbols::names(&code.symbol).1;
            Html::of(&Summary {
                class: "info",
                label: &clip_name(&label),
                detail: &clip_name(&code.binary),
            })
        });
        let rows = entries.into_iter().map(|entry| match entry {
            Entry::Heading { position, is_continued } => {
                self.heading(listing, position, is_continued)
            }
            Entry::Gap(words) => {
                Html::of(&MachineRow { is_gap: true, text: words.into(), ..MachineRow::default() })
            }
            Entry::Instruction { position, line } => self.row(listing, position, line),
        });
        name.into_iter().chain(rows).collect()
    }

    fn heading(&mut self, listing: &Listing, position: usize, is_continued: bool) -> Html {
        let in_loop = listing.instruction(position).in_loop;
        let index = listing.function.nest(in_loop).next();
        let built = index.map(|index| &self.page.site.report.built.loops[index]);
        let share = index.and_then(|index| self.costs.of_built_loop(index));
        Html::of(&MachineHeading {
            anchor: index
                .filter(|index| self.anchored.insert(*index))
                .map(|it| code_anchor(Some(it))),
            depth: listing.function.code.nest(in_loop).count(),
            place: built.map(|built| self.page.place(Place { column: 0, ..built.place })),
            is_continued,
            share: share.filter(|_| !is_continued).map(percent),
            verdict: built.filter(|_| !is_continued).map(|built| rows::verdict(self.page, built)),
        })
    }

    fn row(&self, listing: &Listing, position: usize, line: Option<Place>) -> Html {
        let (instruction, share) = (listing.instruction(position), listing.share(position));
        let source =
            line.and_then(|line| self.page.site.listings.get(&line.file)?.code(line.line, &[]));
        Html::of(&MachineRow {
            is_gap: false,
            is_hot: share >= HOT_INSTRUCTION_SHARE,
            share: (share > 0.0).then_some(share),
            address: format!("{:x}", instruction.address),
            text: clip_name(instruction.text.as_deref().unwrap_or_default()),
            callee: listing
                .callee(position)
                .map(|name| Inline::words(clip_name(&name).into_owned())),
            is_vector: instruction.is_vector,
            uses_stack: instruction.uses_stack,
            notes: listing.notes(position),
            executed: listing.executed(position).map(|count| compact(count as f64)),
            place: line.map(|line| self.page.place(line)),
            source: source.map(|(code, _)| code.without_indent()),
        })
    }
}
