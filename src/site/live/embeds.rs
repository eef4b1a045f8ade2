//! Markup that expressions ask for.

use askama::Template;
use itertools::Itertools;

use crate::model::{RoutineId, Scope};
use crate::site::flame::Chart;
use crate::site::href::Href;
use crate::site::html::Html;
use crate::site::markdown::marks::{self, Drawn};
use crate::site::page::{Page, clip_name};
use crate::site::rows::{self, Detail};
use crate::site::urls::FINDINGS;
use crate::support::text::thousands;

/// Embedded charts get ids from here on, to avoid the overview's own, which start at 0.
const FIRST_CHART_ID: usize = 1_000;

#[derive(Clone, Copy)]
pub enum Owner {
    Routine(RoutineId),
    Run(usize),
}

pub enum Embed {
    Link(Owner),
    /// Each with the index of its owner's tree.
    Charts(Vec<(Owner, usize)>),
    /// The first of `total` that match.
    Findings {
        ranks: Vec<usize>,
        total: usize,
    },
}

#[derive(Template)]
#[template(path = "embed.html")]
struct Block<'a> {
    rows: Vec<Html>,
    /// How many findings are left out, and where they are.
    rest: Option<(String, Href<'a>)>,
}

impl Embed {
    /// The placeholder for this embed. Blank lines make all but a link a paragraph of its own.
    pub(super) fn mark(&self, index: usize) -> String {
        let gap = if matches!(self, Embed::Link(_)) { "" } else { "\n\n" };
        format!("{gap}{}{gap}", marks::mark(index))
    }
}

pub fn draw(page: &Page, embeds: &[Embed]) -> Vec<Drawn> {
    let report = page.site.report;
    let block = |rows, rest| Drawn { html: Html::of(&Block { rows, rest }), words: None };
    let mut ids = FIRST_CHART_ID..;
    let drawn = embeds.iter().map(|embed| match embed {
        Embed::Link(Owner::Run(index)) => {
            let words = Some(clip_name(&report.runs[*index].path).into_owned());
            Drawn { html: Html::of(&page.scope(Scope::Run(*index))), words }
        }
        Embed::Link(Owner::Routine(id)) => {
            let name = report.names.short(report.routine(*id).identity.symbol);
            Drawn { html: Html::of(&page.routine(*id)), words: Some(clip_name(&name).into_owned()) }
        }
        Embed::Charts(charts) => {
            let charts = charts.iter().zip(&mut ids).map(|(&(owner, tree), id)| {
                let (owner, tree) = match owner {
                    Owner::Routine(id) => {
                        (Some(report.routine(id)), &report.routine(id).trees[tree])
                    }
                    Owner::Run(index) => (None, &report.runs[index].trees[tree]),
                };
                Chart { id, name: tree.width.words().0, tree, owner }.draw(page)
            });
            block(charts.collect(), None)
        }
        Embed::Findings { ranks, total } => {
            let row = |&rank: &usize| rows::finding(page, &report.findings[rank], Detail::Brief);
            let rest = (*total > ranks.len())
                .then(|| (thousands((total - ranks.len()) as u64), page.href(FINDINGS)));
            block(ranks.iter().map(row).collect(), rest)
        }
    });
    drawn.collect_vec()
}
