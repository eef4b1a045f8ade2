//! The compiler's own words, as rows. A build has hundreds of thousands, but most of their arguments
//! repeat, so each distinct one is rendered once for a page.

use foldhash::HashMap;
use internment::Intern;
use itertools::Itertools;
use smallvec::SmallVec;
use ustr::Ustr;

use super::fragments::{Inline, RemarkEnd, RemarkStart, Spans};
use super::html::Html;
use super::page::{Page, clip_name};
use super::rows;
use crate::model::{Amount, Arg, Identity, Remark, Routine, RoutineId, hasher};
use crate::support::{limits, text};

/// Bounds on what one row lists.
const ARGUMENTS: usize = 400;
const OWNERS: usize = 2;

/// A remark, and the routine that it was said of.
pub type Said<'r> = (RoutineId, &'r Remark);

/// What a row starts with: a line and a column where it has them, and a label such as the pass.
pub struct Lead {
    pub position: Option<(u32, u32)>,
    pub label: Ustr,
}

/// What decides an argument's markup, besides the argument itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Plain,
    /// Its place is the remark's own, which is not repeated.
    AtOwnPlace,
    /// The caller that the page has named already.
    KnownCaller,
    /// A function, which links to its copy that is nearest to this input and target.
    Function(Ustr, Option<Ustr>),
}

pub struct RemarkWriter<'p> {
    page: &'p Page<'p>,
    /// Each argument's markup, and the length of its text.
    arguments: HashMap<(Intern<Arg>, Role), (Html, usize)>,
}

impl<'p> RemarkWriter<'p> {
    pub fn new(page: &'p Page<'p>) -> Self {
        RemarkWriter { page, arguments: HashMap::default() }
    }

    /// Appends the row of one remark that was said of one or more routines. These are named and
    /// linked, unless the page has made plain that it is about `known`.
    pub fn append(&mut self, out: &mut Html, lead: Lead, said: &[Said], known: Option<Identity>) {
        let (report, (first, remark)) = (self.page.site.report, said[0]);
        let is_known = said.iter().all(|(id, _)| Some(report.routine(*id).identity) == known);
        out.push_fragment(&RemarkStart {
            class: rows::class(remark.outcome),
            position: lead.position,
            label: &clip_name(&lead.label),
        });
        self.append_message(out, remark, report.routine(first), is_known);

        let mut owners = SmallVec::<[RoutineId; OWNERS]>::new();
        if !is_known && remark.message.arg("Caller").is_none() {
            let identity = |id: &RoutineId| report.routine(*id).identity;
            match said {
                [_] => owners.push(first),
                _ => owners
                    .extend(said.iter().map(|it| it.0).unique_by_with_hasher(identity, hasher())),
            }
        }
        let named = owners.iter().take(OWNERS).map(|id| self.page.routine(*id).plain());
        out.push_fragment(&RemarkEnd {
            count: said.iter().map(|(_, remark)| remark.count).sum(),
            hotness: said.iter().filter_map(|(_, remark)| remark.hotness).max().map(Amount::count),
            owners: &named.collect::<SmallVec<[_; OWNERS]>>(),
            more_owners: owners.len().saturating_sub(OWNERS),
        });
    }

    /// The row of a remark that has no line.
    pub fn unplaced(&mut self, label: Ustr, said: Said, known: Option<Identity>) -> Html {
        let mut row = Html::default();
        self.append(&mut row, Lead { position: None, label }, &[said], known);
        row
    }

    fn append_message(
        &mut self,
        out: &mut Html,
        remark: &Remark,
        routine: &Routine,
        is_known: bool,
    ) {
        let mut room = limits::MESSAGE_CHARS;
        for (index, arg) in remark.message.args().iter().enumerate() {
            if room == 0 || index == ARGUMENTS {
                return out.push_text("…");
            }
            let role = match arg.key.as_str() {
                "Caller" if is_known => Role::KnownCaller,
                "Caller" | "Callee" => Role::Function(routine.input, routine.target()),
                _ if arg.place.is_some() && arg.place == remark.place => Role::AtOwnPlace,
                _ => Role::Plain,
            };
            let within = |room| argument(self.page, arg, role, routine, room);
            let whole = || within(limits::MESSAGE_CHARS);
            let (markup, length) = self.arguments.entry((*arg, role)).or_insert_with(whole);
            match *length <= room {
                true => out.push(markup),
                false => out.push(&within(room).0),
            }
            room = room.saturating_sub(*length);
        }
        if remark.message.args().is_empty() {
            out.push_text(&clip_name(&remark.name));
        }
    }
}

/// Symbols are demangled, and other places are linked. Text is clipped to `room` characters.
/// Also returns the length of the text.
fn argument(page: &Page, arg: &Arg, role: Role, routine: &Routine, room: usize) -> (Html, usize) {
    let is_function = matches!(role, Role::Function(..) | Role::KnownCaller);
    let shown = match is_function || arg.value.starts_with(['_', '?']) {
        true => clip_name(page.site.report.names.short(arg.value).as_str()),
        false => text::clip(arg.value.as_str(), room),
    };
    let length = shown.len();
    let spans: &[Inline] = match (role, arg.place.filter(|place| place.line > 0)) {
        (Role::Function(..), place) => {
            let href = page.identity_href(arg.identity(), Some(routine));
            &[Inline::Text(shown, href.or_else(|| page.place_href(place?)))]
        }
        (_, Some(place)) if arg.key == "InlinedAt" => {
            &[Inline::words(" · inlined at "), page.place(place)]
        }
        // Its value is the place again, as text.
        (_, Some(place)) if arg.key == "Location" => &[page.place(place)],
        (Role::Plain, Some(place)) => {
            &[Inline::words(shown), Inline::words(" at "), page.place(place)]
        }
        _ => &[Inline::words(shown)],
    };
    (Html::of(&Spans(spans)), length)
}
