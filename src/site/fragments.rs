//! The markup that repeats, compiled by askama from `themes/default/fragments/`.
//!
//! Text is escaped. A template marks with `safe` only numbers and the types that are markup:
//! [`Html`], [`Href`], [`Code`] and other fragments.

use std::borrow::Cow;

use askama::Template;

use super::highlight::Code;
use super::href::Href;
use super::html::Html;
use crate::model::{Amount, GpuInstruction, Work};

/// A piece of a sentence, with its link if it has one.
#[derive(Template)]
#[template(path = "inline.html")]
pub enum Inline<'a> {
    Text(Cow<'a, str>, Option<Href<'a>>),
    Code(Cow<'a, str>, Option<Href<'a>>),
    Place(PlaceText<'a>, Option<Href<'a>>),
    Quote(Cow<'a, str>),
    Markup(Html),
}

/// `a.c:12:3`, `12:3` or `line 12`. Places are a site's commonest text, so they get no string of their own.
#[derive(Template)]
#[template(path = "place.html")]
pub struct PlaceText<'a> {
    pub file: Option<Cow<'a, str>>,
    pub line: u32,
    /// 0 if it is not known.
    pub column: u32,
}

impl<'a> Inline<'a> {
    /// A name without the markup of code, for rows that come by the hundred thousand.
    pub fn plain(self) -> Self {
        match self {
            Inline::Code(name, href) => Inline::Text(name, href),
            other => other,
        }
    }

    pub fn words(words: impl Into<Cow<'a, str>>) -> Self {
        Inline::Text(words.into(), None)
    }
}

#[derive(Template)]
#[template(path = "spans.html")]
pub struct Spans<'a>(pub &'a [Inline<'a>]);

/// A row that looks like a raw remark, such as a loop's verdict.
#[derive(Template)]
#[template(path = "remark.html")]
pub struct RemarkRow<'a> {
    pub class: &'static str,
    pub lead: Inline<'a>,
    pub message: &'a [Inline<'a>],
}

/// What comes before the text of a raw remark.
#[derive(Template)]
#[template(path = "remark_start.html")]
pub struct RemarkStart<'a> {
    pub class: &'static str,
    /// A line and a column.
    pub position: Option<(u32, u32)>,
    pub label: &'a str,
}

/// What comes after it.
#[derive(Template)]
#[template(path = "remark_end.html")]
pub struct RemarkEnd<'a> {
    pub count: u64,
    pub hotness: Option<Amount>,
    /// The routines that it was said of, where the page is not about one.
    pub owners: &'a [Inline<'a>],
    pub more_owners: usize,
}

#[derive(Template)]
#[template(path = "finding.html")]
pub struct FindingRow<'a> {
    pub severity: &'static str,
    pub is_new: bool,
    /// The words that say when, and the build.
    pub first_seen: Option<(&'static str, Html)>,
    /// `None` under a line of source, where there is no room for it.
    pub tag: Option<&'a str>,
    pub title: Html,
    pub reasons: Vec<Html>,
    pub location: Option<Inline<'a>>,
    pub figure: Option<&'a str>,
    pub guide: Option<Href<'a>>,
    pub excerpt: Option<Html>,
    pub patches: Vec<Html>,
}

/// The links at the top of a page.
#[derive(Template)]
#[template(path = "tabs.html")]
pub struct Tabs<'a> {
    /// Pages and their labels.
    pub tabs: &'a [(&'static str, &'static str)],
    pub root: &'a str,
    pub current: &'a str,
}

/// Names the data that holds a source page's remarks.
#[derive(Template)]
#[template(path = "deferred.html")]
pub struct Deferred<'a> {
    pub name: &'a str,
}

/// A routine's findings, followed by those that only name it.
#[derive(Template)]
#[template(path = "mentions.html")]
pub struct WithMentions {
    pub own: Option<Html>,
    pub mentions: Html,
}

/// Markup that a script inflates.
#[derive(Template)]
#[template(path = "packed.html")]
pub struct Packed<'a> {
    pub base64: &'a str,
}

/// A function's name on a page that it shares.
#[derive(Template)]
#[template(path = "anchored.html")]
pub struct Anchored<'a> {
    pub row: u32,
    pub name: &'a str,
    pub parameters: &'a str,
}

/// A finding in one line.
#[derive(Template)]
#[template(path = "mention.html")]
pub struct Mention<'a> {
    pub title: Html,
    pub place: Option<Inline<'a>>,
}

#[derive(Template)]
#[template(path = "trial.html")]
pub struct TrialRow<'a> {
    pub class: &'static str,
    pub headline: &'a str,
    pub is_stale: bool,
    pub title: Html,
    pub rule: Option<&'a str>,
    pub places: &'a [Inline<'a>],
    pub workload: Option<usize>,
    pub evidence: &'a str,
    pub price: Option<&'a str>,
    /// Each with its change in percent, and its cause in words.
    pub gain_places: &'a [(f64, Html, Option<Inline<'a>>)],
    pub log: Option<&'a str>,
    pub patch: Option<Html>,
}

#[derive(Template)]
#[template(path = "patch.html")]
pub struct Patch<'a> {
    pub is_gain: bool,
    pub is_open: bool,
    pub label: Option<Html>,
    pub condition: &'a str,
    /// Each with its class.
    pub lines: &'a [(&'static str, &'a str)],
    pub file: Option<Href<'a>>,
    /// Those of its recipe, each with its lines of code.
    pub steps: &'a [(Html, Option<&'a str>)],
}

#[derive(Template)]
#[template(path = "line.html")]
pub struct SourceLine<'a> {
    pub number: u32,
    /// An excerpt links to the source page; a line there links to itself.
    pub href: Option<Href<'a>>,
    /// Lines without a finding get their link from the script, which saves a twentieth of a site.
    pub is_linked: bool,
    pub is_hot: bool,
    /// Of the profile, for the gutter.
    pub share: Option<f64>,
    pub code: Option<(Code<'a>, bool)>,
}

#[derive(Template)]
#[template(path = "badges.html")]
pub struct Badges<'a> {
    pub declared: Option<(Inline<'a>, String)>,
    pub applied: &'a [String],
    /// The share of the line with the code that was inlined at it.
    pub with_inlined: Option<f64>,
}

/// What one hint says, and what V8 does with it.
#[derive(Template)]
#[template(path = "hint.html")]
pub struct HintNote<'a> {
    pub meaning: &'a [Inline<'a>],
    /// The section and the payload.
    pub source: &'a str,
    pub class: &'static str,
    pub effect: &'a str,
    pub places: &'a [Inline<'a>],
}

/// An instruction with something to say about it.
#[derive(Template)]
#[template(path = "code_row.html")]
pub struct CodeRow<'a> {
    pub offset: u32,
    pub code: &'a [Inline<'a>],
    pub notes: &'a [Html],
    pub rate: Option<String>,
}

/// Instructions with nothing to say about them, folded if there is a `summary`.
#[derive(Template)]
#[template(path = "stretch.html")]
pub struct Stretch<'a> {
    pub summary: Option<String>,
    pub text: &'a str,
}

/// Starts a stretch of machine code that is in one loop, or in none.
#[derive(Template)]
#[template(path = "machine_heading.html")]
pub struct MachineHeading<'a> {
    pub anchor: Option<u32>,
    /// An earlier stretch was of the same loop.
    pub is_continued: bool,
    pub depth: usize,
    pub place: Option<Inline<'a>>,
    pub share: Option<String>,
    pub verdict: Option<Html>,
}

/// One instruction, or the words that stand for a stretch of cold ones.
#[derive(Template, Default)]
#[template(path = "machine_row.html")]
pub struct MachineRow<'a> {
    pub is_gap: bool,
    pub is_hot: bool,
    pub share: Option<f64>,
    pub address: String,
    pub text: Cow<'a, str>,
    pub callee: Option<Inline<'a>>,
    pub is_vector: bool,
    pub uses_stack: bool,
    pub notes: Vec<String>,
    pub executed: Option<String>,
    /// Only where the source line changes.
    pub place: Option<Inline<'a>>,
    pub source: Option<Code<'a>>,
}

/// A stretch of a kernel's instructions that are of one source line.
#[derive(Template)]
#[template(path = "kernel_code.html")]
pub struct KernelCodeRow<'a> {
    pub place: Option<Inline<'a>>,
    pub source: Option<Code<'a>>,
    pub instructions: &'a [GpuInstruction],
}

/// Places in a routine's machine code that links lead to.
#[derive(Template)]
#[template(path = "anchors.html")]
pub struct Anchors<'a>(pub &'a [u32]);

/// A place where the run's cost lies.
#[derive(Template)]
#[template(path = "spot.html")]
pub struct SpotRow<'a> {
    pub share: f64,
    pub title: Html,
    pub location: Option<Inline<'a>>,
    pub code: Option<Href<'a>>,
    /// Its name, and its page in the guide.
    pub limit: Option<(&'static str, Href<'a>)>,
    pub source: Option<Code<'a>>,
    pub facts: Option<Html>,
    /// Each with its label.
    pub details: &'a [(&'static str, Html)],
}

/// A workload's totals, before and after.
#[derive(Template)]
#[template(path = "whole_run.html")]
pub struct WholeRun<'a> {
    pub table: Html,
    pub caveat: Option<&'a str>,
}

/// A place whose cost changed.
#[derive(Template)]
#[template(path = "cost.html")]
pub struct CostRow<'a> {
    pub is_loss: bool,
    /// Of the baseline's whole run, without a sign.
    pub percent: f64,
    pub title: Html,
    pub location: Option<Inline<'a>>,
    pub cause: &'static str,
    pub figures: &'a str,
    pub workload: Option<String>,
    /// The routines that have its machine code.
    pub holders: Option<Html>,
    pub sentences: Vec<Html>,
    pub diffs: Vec<Html>,
}

/// Machine code before and after. Without rows, a build has not kept it.
#[derive(Template)]
#[template(path = "code_diff.html")]
pub struct CodeDiff<'a> {
    pub heading: Html,
    pub is_same: bool,
    pub is_open: bool,
    pub rows: &'a [DiffRow<'a>],
}

pub struct DiffRow<'a> {
    pub class: &'static str,
    /// How often it ran in each build.
    pub before: Option<String>,
    pub after: Option<String>,
    pub text: Cow<'a, str>,
}

fn is_high(&share: &f64) -> bool {
    share >= crate::analyze::costs::HOT_SHARE
}

/// For a narrow column of shares, whose decimal points line up.
fn short_percent(&share: &f64) -> String {
    if share < 0.0005 { "<0.1%".to_owned() } else { format!("{:.1}%", 100.0 * share) }
}

#[derive(Template)]
#[template(path = "ir_line.html")]
pub struct IrRow<'a> {
    pub class: Option<&'static str>,
    pub text: &'a str,
    pub note: &'a [Inline<'a>],
}

/// Free-standing rows, or a table's if there are columns.
#[derive(Template, Clone, Copy)]
#[template(path = "rows.html")]
pub struct Rows<'a> {
    pub columns: &'a [Column],
    pub rows: &'a [Html],
}

impl<'a> Rows<'a> {
    pub fn plain(rows: &'a [Html]) -> Self {
        Rows { columns: &[], rows }
    }
}

pub struct Column {
    pub heading: String,
    pub is_numeric: bool,
    /// It holds the baseline's values. A narrow screen never shows it without the columns after it.
    pub is_earlier: bool,
}

impl Column {
    pub fn text(heading: &str) -> Self {
        Column { heading: heading.to_owned(), is_numeric: false, is_earlier: false }
    }

    pub fn number(heading: &str) -> Self {
        Column { is_numeric: true, ..Column::text(heading) }
    }

    pub fn earlier(heading: &str) -> Self {
        Column { is_earlier: true, ..Column::number(heading) }
    }
}

pub enum Cell<'a> {
    Inline(Inline<'a>),
    Spans(&'a [Inline<'a>]),
    Html(Html),
    /// Text with a smaller remark beside it.
    Noted(Inline<'a>, Cow<'a, str>),
    /// Words in a column of numbers.
    Figure(Cow<'a, str>),
    /// `None` was not measured.
    Number(Option<Amount>),
    /// A part of a profile, from 0 to 1.
    Share(f64),
    /// Words that sort by a number, such as a signed change.
    Difference(f64, String),
    /// Words in a column of numbers, but in another unit. They sort as if not measured.
    Unsorted(String),
}

impl<'a> Cell<'a> {
    pub fn words(words: impl Into<Cow<'a, str>>) -> Self {
        Cell::Inline(Inline::words(words))
    }

    pub fn count(count: usize) -> Self {
        Cell::Number(Some(Amount::count(count as u64)))
    }
}

#[derive(Template)]
#[template(path = "table_row.html")]
struct TableRow<'a>(&'a [Cell<'a>]);

pub fn table_row(cells: &[Cell]) -> Html {
    Html::of(&TableRow(cells))
}

#[derive(Template)]
#[template(path = "summary.html")]
pub struct Summary<'a> {
    pub class: &'static str,
    pub label: &'a str,
    pub detail: &'a str,
}

#[derive(Template)]
#[template(path = "fold.html")]
pub struct Fold<'a> {
    pub summary: &'a Html,
    pub rows: Rows<'a>,
}

/// Rows on a further page, and the link to them.
#[derive(Template)]
#[template(path = "section.html")]
pub struct Section<'a> {
    pub id: usize,
    pub heading: &'a str,
    pub rows: Rows<'a>,
}

#[derive(Template)]
#[template(path = "moved.html")]
pub struct Moved<'a> {
    pub href: Href<'a>,
    pub id: usize,
    pub rows: usize,
}
