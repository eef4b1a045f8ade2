//! The page of a function, kernel, wasm function or method, with its targets and copies.

mod calls;
mod code;
mod disassembly;
mod figures;
mod findings;
mod kernel;
mod kernel_code;
mod library;
mod loops;
mod machine_code;
mod method;

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};
use rayon::prelude::*;

use super::{changes, history, remarks, spots};
use crate::analyze::compare::Owner;
use crate::model::symbols;
use crate::model::{
    Finality, KernelEvidence, Kind, Metric, Routine, RoutineId, Scope, Vendor, Width,
};
use crate::site::flame::Chart;
use crate::site::fragments::Rows;
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;

use crate::site::urls::{self, Group};
use crate::site::{Site, vocabulary};
use crate::support::limits;
use crate::support::text;
use calls::Callers;
use loops::Loops;

/// Targets and copies shown side by side. The family's table has a row for each.
const COLUMNS: usize = 12;
/// Functions that rank lower get short pages, with small charts. With all in full, charts were half of a
/// C++ site.
const FULL_PAGES: usize = 500;

/// A longer table starts folded.
const OPEN_ROWS: usize = 12;
/// The heading, and the links in place of moved sections.
const RESERVED_BYTES: usize = 120_000;

pub fn write_all(site: &Site) -> Result<()> {
    let (callers, loops) = rayon::join(|| calls::callers(site.report), || Loops::of(site.report));
    library::write_all(site, &callers)?;
    let mut code_bytes = 0;
    let rooms = site.urls.groups.iter().enumerate().map(|(rank, group)| {
        let code = site.report.routine(group.members[0]).wasm().and_then(|it| it.code.as_ref());
        code_bytes += code.map_or(0, |code| code.body.len());
        let has_all_code = code.is_none() || code_bytes <= limits::DISASSEMBLED_BYTES;
        (group, Room { is_full: rank < FULL_PAGES, has_all_code })
    });
    rooms.collect_vec().into_par_iter().with_max_len(16).try_for_each(|(group, room)| {
        match (&group.page, group.row) {
            (Some(path), None) => write(site, group, path, room, &callers, &loops),
            _ => Ok(()),
        }
    })
}

/// What a page has room for, by its rank.
#[derive(Clone, Copy)]
struct Room {
    is_full: bool,
    has_all_code: bool,
}

struct Sections<'p> {
    page: &'p Page<'p>,
    overflow: Overflow<'p>,
    members: &'p [RoutineId],
    routines: Vec<&'p Routine>,
    is_full: bool,
}

fn write(
    site: &Site,
    group: &Group,
    path: &str,
    room: Room,
    callers: &Callers,
    loops: &Loops,
) -> Result<()> {
    let routines = group.members.iter().map(|id| site.report.routine(*id)).collect_vec();
    let first = routines[0];
    let page = Page {
        file: first.place.map(|place| place.file),
        ..Page::new(site, path, urls::table(group.kind))
    };
    let mut sections = Sections {
        page: &page,
        overflow: Overflow::new(&page, RESERVED_BYTES),
        members: &group.members,
        routines,
        is_full: room.is_full || matches!(group.kind, Kind::Kernel | Kind::Method),
    };

    let symbol = first.identity.symbol;
    let (name, short) = (site.report.names.qualified(symbol), site.report.names.short(symbol));
    let title = site.report.names.of_routine(first.identity);
    let is_generated = group.kind == Kind::Method && symbol.contains('#');
    let name = if is_generated { title } else { name };
    let parameters = match group.kind {
        Kind::Method => first.identity.signature().unwrap_or_default().to_string(),
        Kind::Wasm => {
            let signature = first.wasm().map(|wasm| wasm.signature).unwrap_or_default();
            format!("{} {signature}", symbols::parameters(&symbol, &name)).trim().to_owned()
        }
        _ => site.overloads.parameters_of_any(symbol, name).into_owned(),
    };
    let clip = |text: &str| text::clip(text, limits::MESSAGE_CHARS).into_owned();
    let is_long = short.len() < name.len() && !is_generated;
    let owners = group.members.iter().map(|id| Owner::Routine(*id)).collect_vec();
    // The order is that in which sections get the page's room.
    let context = context! {
        title => clip_name(&title),
        family => vocabulary::family(group.kind).0,
        name => clip(if is_long { &short } else { &name }),
        parameters => (!is_long).then(|| clip(&parameters)),
        declaration => is_long.then(|| clip(&format!("{name}{parameters}"))),
        location => match first.place {
            Some(place) => Some(Html::of(&page.location(place))),
            None => first.wasm().is_none().then(|| Html::text(&clip_name(&first.input))),
        },
        module => (first.wasm())
            .and_then(|wasm| site.report.module_index(wasm))
            .map(|index| Html::of(&page.scope(Scope::Module(index)))),
        facts => facts(first, if sections.has_configurations() { 1 } else { sections.routines.len() }),
        leading => sections.leading_tables(),
        spots => spots::of_routines(&page, &group.members, &mut sections.overflow),
        metrics => (!sections.has_configurations()).then(|| sections.metrics()).flatten(),
        is_wide => first.is_on_gpu() && sections.routines.len() > 2,
        findings => sections.findings(),
        without_size => without_size(&sections.routines, site),
        changes => changes::of_owners(&page, &owners, &mut sections.overflow),
        history => history::of_routines(&page, &group.members, &mut sections.overflow),
        loops => sections.loops(loops),
        mix => sections.mix(),
        charts => sections.charts(),
        chart_title => chart_title(first),
        gpu => sections.gpu(),
        hints => sections.code(room.has_all_code),
        signatures => sections.signatures(),
        sections => sections.machine_code().map_or_else(|| sections.julia(), |code| Value::from(vec![code])),
        calls => (group.kind != Kind::Method).then(|| sections.callees()),
        callers => sections.callers(callers),
        callers_title => if group.kind == Kind::Function { "Called by or inlined into" } else { "Called by" },
        remarks => remarks::of_routines(&page, &group.members, &mut sections.overflow),
    };
    page.write("routine.html", context)?;
    sections.write_code_pages(&short)?;
    sections.overflow.finish(&short)
}

fn chart_title(routine: &Routine) -> &'static str {
    match routine.kind() {
        Kind::Function if matches!(&routine.trees[..], [only] if only.width == Width::Bodies) => {
            "What was inlined"
        }
        Kind::Kernel if !routine.arguments().is_empty() => "The argument block",
        Kind::Kernel if routine.kernel_evidence() == Some(KernelEvidence::Binary) => "Its code",
        Kind::Wasm if routine.trees.iter().any(|tree| tree.width != Width::EstimatedCalls) => {
            "Flame chart"
        }
        Kind::Kernel | Kind::Wasm => "Call tree",
        Kind::Function | Kind::Method => "Flame chart",
    }
}

/// Why a compiled function has no size.
fn without_size(routines: &[&Routine], site: &Site) -> Option<&'static str> {
    let has_size = |routine: &Routine| {
        [Metric::Instructions, Metric::CodeBytes, Metric::StackBytes]
            .iter()
            .any(|it| routine.metrics.has(*it))
    };
    let has_none =
        routines.iter().all(|routine| routine.kind() == Kind::Function && !has_size(routine));
    has_none.then(|| match site.report.sized_inputs.contains(&routines[0].input) {
        true => "It has no size, because it has no machine code of its own: every call of it was inlined or removed.",
        false => "It has no size, because these records do not describe machine code. That is so for GCC's, for logs, and before link-time optimization.",
    })
}

fn section(title: &str, note: &str, body: Option<Html>) -> Option<Value> {
    Some(context! { title, note, body => body? })
}

fn facts(routine: &Routine, variants: usize) -> Value {
    let facts = [
        routine
            .kernel_evidence()
            .map(|evidence| format!("A kernel, since {}", vocabulary::kernel_evidence(evidence))),
        (routine.kind() == Kind::Function && routine.is_on_gpu())
            .then(|| "A device function".to_owned()),
        (routine.kind() == Kind::Kernel
            && routine.vendor() == Some(Vendor::Nvidia)
            && !routine.metrics.has(Metric::Registers))
        .then(|| "For NVIDIA's registers, keep the objects beside the records".to_owned()),
        (routine.finality() == Finality::Unlinked).then(|| "These figures are from before the device link, which may raise them; name the linked file".to_owned()),
        routine.wasm().map(|wasm| format!("Function {}", wasm.index)),
        routine.library.then(|| "Library code".to_owned()),
        (variants > COLUMNS).then(|| {
            format!("The first {COLUMNS} of {variants} copies are shown; the table lists all")
        }),
    ];
    facts.into_iter().flatten().collect()
}

impl Sections<'_> {
    fn charts(&mut self) -> Html {
        let trees = self
            .routines
            .iter()
            .take(COLUMNS)
            .flat_map(|routine| routine.trees.iter().map(move |tree| (*routine, tree)));
        // What a profile measured opens the page.
        let trees = trees.sorted_by_key(|(routine, tree)| {
            !(matches!(routine.kind(), Kind::Function | Kind::Wasm)
                && matches!(tree.width, Width::Time | Width::Samples | Width::Events))
        });
        let charts = trees.enumerate().map(|(id, (routine, tree))| {
            let chart = Chart { id, name: tree.width.words().0, tree, owner: Some(routine) };
            let chart =
                [if self.is_full { chart.draw(self.page) } else { chart.sketch(self.page) }];
            self.overflow.rows(&|| "Flame chart".to_owned(), Rows::plain(&chart))
        });
        charts.collect_vec().iter().collect()
    }
}
