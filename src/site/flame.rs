//! Flame charts as inline SVG. Positions are percentages, so text keeps its size on any screen.

use std::borrow::Cow;

use askama::Template;
use itertools::Itertools;
use ustr::Ustr;

use super::href::Href;
use super::html::Html;
use super::page::{Page, clip_name};
use super::undrawn;
use crate::analyze::flame::{self, Budget, Node};
use crate::model::symbols;
use crate::model::{Amount, Routine, RoutineId, Subject, Tone, Tree, Width};
use crate::support::{limits, text};

/// Pixels.
const ROW: usize = 22;
const BUDGET: Budget =
    Budget { frames: limits::FLAME_FRAMES, depth: limits::FLAME_DEPTH, narrowest: 0.008 };
const SKETCH_FRAMES: usize = 10;
/// For wasm functions, of which one module can have tens of thousands.
const SMALL_SKETCH_FRAMES: usize = 4;
/// Characters across a wide screen. A narrower one clips the labels further.
const CHARS_ACROSS: f64 = 165.0;

#[derive(Template)]
#[template(path = "flame.html")]
struct Figure<'a> {
    id: usize,
    name: &'a str,
    variant: &'a str,
    meaning: &'static str,
    note: String,
    height: usize,
    row: usize,
    has_guesses: bool,
    frames: Vec<FrameView<'a>>,
}

struct FrameView<'a> {
    bounds: Bounds,
    class: &'static str,
    guessed: bool,
    href: Option<Href<'a>>,
    name: Cow<'a, str>,
    /// Follows the name.
    recursive: &'static str,
    amount: String,
    percent: u64,
    /// The part of the amount that is not its children's.
    own: Option<Amount>,
    label: Option<Label>,
}

/// As much as a frame has room for.
enum Label {
    NameAndAmount,
    Name,
    Clipped(String),
}

/// The attributes that place a frame, which its label and hatching share.
#[derive(Template)]
#[template(path = "flame_bounds.html")]
struct Bounds {
    left: Hundredths,
    width: Hundredths,
    top: usize,
}

/// Of a percent. Charts hold most of a site's numbers, and integers print several times faster.
#[derive(Template)]
#[template(path = "hundredths.html")]
struct Hundredths(u32);

/// How much is said under a chart.
enum Notes {
    Brief,
    Full,
}

pub struct Chart<'c> {
    /// Differs between the charts of a page.
    pub id: usize,
    pub name: &'c str,
    pub tree: &'c Tree,
    /// Whose chart it is, if it is one routine's.
    pub owner: Option<&'c Routine>,
}

impl Chart<'_> {
    pub fn draw(&self, page: &Page) -> Html {
        // A build or a run has one chart and many small parts, so it is drawn finer.
        let narrowest = match (self.owner, self.tree.width) {
            (None, _) => 0.002,
            // A sliver of inlining is one accessor among hundreds, and has a chart of its own.
            (_, Width::Bodies) => 0.02,
            _ => BUDGET.narrowest,
        };
        self.draw_within(page, Budget { narrowest, ..BUDGET }, Notes::Full)
    }

    /// For the many pages that few will open. Each frame links to a chart that goes on from there.
    pub fn sketch(&self, page: &Page) -> Html {
        let (frames, notes) = match self.owner.and_then(Routine::wasm).is_some() {
            true => (SMALL_SKETCH_FRAMES, Notes::Brief),
            false => (SKETCH_FRAMES, Notes::Full),
        };
        self.draw_within(page, Budget { frames, ..BUDGET }, notes)
    }

    fn draw_within(&self, page: &Page, budget: Budget, notes: Notes) -> Html {
        let nodes = flame::expand(self.tree, budget);
        let cut = nodes.iter().any(|node| node.is_cut).then_some(
            "Calls that are too narrow or too deep to draw are part of the frame above them.",
        );
        let red = nodes
            .iter()
            .any(|node| node.tone == Tone::Flagged)
            .then_some("A red routine has a top finding.");
        let has = |tone| nodes.iter().any(|node| node.tone == tone);
        let key = [
            (Tone::Costly, "Red is dispatch."),
            (Tone::Allocation, "Purple is allocation."),
            (Tone::Collection, "Green is garbage collection."),
            (Tone::Grown, "Red grew or is new."),
            (Tone::Shrunk, "Green shrank or is gone."),
            (Tone::Runtime, "Blue is compiling."),
        ];
        let key = key.into_iter().filter(|(tone, _)| has(*tone)).map(|(_, words)| words);
        let notes = match notes {
            Notes::Brief => [cut.and(Some("Only the widest calls are drawn.")), None, None],
            Notes::Full => [red, self.tree.note.as_deref(), cut],
        };
        let note = key.chain(notes.into_iter().flatten()).join(" ");
        Html::of(&Figure {
            id: self.id,
            name: &clip_name(self.name),
            variant: &clip_name(&self.owner.map(Routine::variant).unwrap_or_default()),
            meaning: self.tree.width.words().1,
            note: text::clip(&note, limits::MESSAGE_CHARS).into_owned(),
            height: ROW * nodes.iter().map(|node| node.depth + 1).max().unwrap_or(1),
            row: ROW,
            has_guesses: nodes.iter().any(|node| node.guessed),
            frames: nodes.iter().map(|node| self.frame(node, &nodes, page)).collect(),
        })
    }

    /// The whole build has a chart for each target, which is named after it. A run's has the run as its root.
    fn routine_href<'p>(&self, node: &Node, page: &Page<'p>) -> Option<Href<'p>> {
        let (report, identity) = (page.site.report, node.subject.routine()?);
        let charted = match self.tree.roots.first().map(|root| root.subject) {
            Some(Subject::Label(root)) => {
                report.index.copy_from(identity, None, root).or_else(|| {
                    let on_target = |id: &RoutineId| {
                        report.routine(*id).target().is_some_and(|it| it == self.name)
                    };
                    report.index.copies(identity).iter().copied().find(on_target)
                })
            }
            _ => None,
        };
        page.view_href(
            charted.or_else(|| report.find(identity, self.owner))?,
            Some(self.tree.width),
        )
    }

    fn frame<'p>(&self, node: &Node, nodes: &[Node], page: &Page<'p>) -> FrameView<'p> {
        let total = nodes[0].width;
        let edge = |position: f64| (position / total * 1e4).round().clamp(0.0, 1e4) as u32;
        let (left, right) = (edge(node.start), edge(node.start + node.width));
        let name = clip_name(page.site.report.names.of_subject(node.subject));
        let recursive = if node.tone == Tone::Recursive { " (recursive)" } else { "" };
        let amount = self.tree.amount(node.width).text();
        let share = node.width / total;

        // In an inlining tree every frame's own width is its number of calls, which is mostly 1.
        let has_own = node.own > 0.0 && node.own < node.width && self.tree.width != Width::Bodies;
        let room = (share * CHARS_ACROSS) as usize;
        let label = (room >= 5).then(|| match name.chars().count() {
            length if length + recursive.len() + amount.len() + 2 < room => Label::NameAndAmount,
            length if length < room => Label::Name,
            // In `a::b::c` the end says the most.
            _ => Label::Clipped(text::clip(symbols::last_part(&name), room - 2).into_owned()),
        });
        FrameView {
            bounds: Bounds {
                left: Hundredths(left),
                width: Hundredths(right.saturating_sub(left)),
                top: node.depth * ROW,
            },
            class: match node.tone {
                _ if node.folded.is_some() => "group rest",
                Tone::Code if node.depth.is_multiple_of(2) => "",
                Tone::Code | Tone::File => "odd",
                Tone::Group => "group",
                Tone::Costly | Tone::Flagged => "costly",
                Tone::Allocation => "alloc",
                Tone::Collection => "gc",
                Tone::Grown => "grown",
                Tone::Shrunk => "shrunk",
                Tone::Runtime | Tone::Recursive => "aside",
            },
            guessed: node.guessed,
            href: self
                .routine_href(node, page)
                .or_else(|| {
                    let address =
                        undrawn::address(node, nodes, self.tree.width, self.owner, page.site)?;
                    Some(page.href(Ustr::from(&address).as_str()))
                })
                .or_else(|| page.subject_href(node.subject, self.owner))
                .or_else(|| page.place_href(node.place?)),
            name,
            recursive,
            amount,
            percent: (share * 100.0).round() as u64,
            own: has_own.then(|| self.tree.amount(node.own)),
            label,
        }
    }
}
