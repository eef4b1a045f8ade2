//! Flame charts as inline SVG. Positions are percentages, so text keeps its size on any screen.

use std::fmt;

use askama::Template;
use itertools::Itertools;

use super::html::Html;
use super::page::{Href, Page, clip_name};
use crate::analyze::flame::{self, Budget, Node};
use crate::model::{Routine, Tone, Tree};
use crate::{limits, text};

/// Pixels.
const ROW: usize = 22;
const BUDGET: Budget =
    Budget { frames: limits::FLAME_FRAMES, depth: limits::FLAME_DEPTH, narrowest: 0.004 };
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
    has_guesses: bool,
    frames: Vec<FrameView<'a>>,
}

struct FrameView<'a> {
    x: Percent,
    y: usize,
    width: Percent,
    class: &'static str,
    guessed: bool,
    href: Option<Href<'a>>,
    tooltip: String,
    label: Option<String>,
}

/// In hundredths, which integers print faster than floats.
struct Percent(u32);

impl fmt::Display for Percent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 % 100 {
            0 => write!(out, "{}%", self.0 / 100),
            hundredths => write!(out, "{}.{hundredths:02}%", self.0 / 100),
        }
    }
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
        let nodes = flame::expand(self.tree, BUDGET);
        let cut = nodes.iter().any(|node| node.is_cut).then_some(
            "Calls that are too narrow or too deep to draw are part of the frame above them.",
        );
        let note = self.tree.note.as_deref().into_iter().chain(cut).join(" ");
        Html::of(&Figure {
            id: self.id,
            name: &clip_name(self.name),
            variant: &clip_name(&self.owner.map(Routine::variant).unwrap_or_default()),
            meaning: self.tree.width.words().1,
            note: text::clip(&note, limits::MESSAGE_CHARS).into_owned(),
            height: ROW * nodes.iter().map(|node| node.depth + 1).max().unwrap_or(1),
            has_guesses: nodes.iter().any(|node| node.guessed),
            frames: nodes.iter().map(|node| self.frame(node, nodes[0].width, page)).collect(),
        })
    }

    fn frame<'p>(&self, node: &Node, total: f64, page: &Page<'p>) -> FrameView<'p> {
        let edge = |position: f64| Percent((position / total * 1e4).round().clamp(0.0, 1e4) as u32);
        let (left, right) = (edge(node.start), edge(node.start + node.width));
        let amount = |value| self.tree.amount(value);
        let name = clip_name(page.site.report.names.of_subject(node.subject));
        let recursive = if node.tone == Tone::Recursive { " (recursive)" } else { "" };
        let share = node.width / total;

        let mut tooltip = format!(
            "{name}{recursive}: {} ({}%)",
            amount(node.width),
            text::compact((share * 1e3).round() / 10.0)
        );
        if node.own > 0.0 && node.own < node.width {
            tooltip += &format!(", {} of its own", amount(node.own));
        }
        let room = (share * CHARS_ACROSS) as usize;
        let label =
            (room >= 4).then(|| match format!("{name}{recursive}  {}", amount(node.width)) {
                whole if whole.chars().count() < room => whole,
                // In `a::b::c` the end says the most.
                _ if name.len() >= room => {
                    text::clip(name.rsplit("::").next().unwrap_or(&name), room - 2).into_owned()
                }
                _ => name.to_string(),
            });
        FrameView {
            width: Percent(right.0.saturating_sub(left.0)),
            x: left,
            y: node.depth * ROW,
            class: match node.tone {
                Tone::Code if node.depth.is_multiple_of(2) => "even",
                Tone::Code | Tone::File => "odd",
                Tone::Group => "group",
                Tone::Costly => "costly",
                Tone::Runtime | Tone::Recursive => "aside",
            },
            guessed: node.guessed,
            href: page
                .subject_href(node.subject, self.owner)
                .or_else(|| page.place_href(node.place?)),
            tooltip,
            label,
        }
    }
}
