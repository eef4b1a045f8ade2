//! Names every page. A name is a short lower-case ASCII slug and a hash, the same in every build.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rayon::prelude::*;
use ustr::Ustr;
use xxhash_rust::xxh3::xxh3_64;

use super::mentions::Mentions;
use super::unpaged;
use crate::analyze::Report;
use crate::model::symbols;
use crate::model::{Home, Kind, Metric, OrderedMap, RoutineId, Scope};
use crate::support::paths;

pub const OVERVIEW: &str = "index.html";
pub const FINDINGS: &str = "findings.html";
pub const CHANGES: &str = "changes.html";
pub const HISTORY: &str = "history.html";
pub const TRIALS: &str = "trials.html";
pub const SOURCES: &str = "sources.html";
pub const NOTES: &str = "notes.html";
pub const GUIDE: &str = "guide.html";
pub const INPUTS: &str = "inputs.html";

/// Links are a fifth of a site's bytes.
const SLUG_BYTES: usize = 12;
/// With fewer library functions that have nothing to say, each keeps a page of its own.
const WORTH_SHARING: usize = 100;
/// Rows on a shared page. Each has up to five long names.
const SHARING_ROWS: usize = 100;

/// The targets and copies of one routine, which share a page.
pub struct Group {
    pub kind: Kind,
    pub members: Vec<RoutineId>,
    /// `None` past `max-pages`, and for a wasm function that has only a size.
    pub page: Option<String>,
    /// Its row, if it shares its page with other library functions.
    pub row: Option<u32>,
}

pub struct Urls {
    /// The most worth reading first.
    pub groups: Vec<Group>,
    /// So many of the first groups are worth a page. None of a published report's are.
    worthy: usize,
    group_of: Vec<usize>,
    sources: HashMap<Ustr, String>,
    scopes: HashMap<Scope, String>,
}

/// Hands out names, keeping the rare ones with equal hashes apart.
#[derive(Default)]
pub struct Namer(HashSet<String>);

impl Namer {
    /// `key` is what makes the page itself, and `label` is for people.
    pub fn name(&mut self, folder: &str, label: &str, key: &str, extension: &str) -> String {
        let (slug, hash) = (slug(label), xxh3_64(key.as_bytes()) as u32);
        let mut name = format!("{folder}/{slug}-{hash:08x}.{extension}");
        let mut attempt = 2;
        while !self.0.insert(name.clone()) {
            name = format!("{folder}/{slug}-{hash:08x}-n{attempt}.{extension}");
            attempt += 1;
        }
        name
    }
}

pub fn slug(label: &str) -> String {
    let words = label
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug = words.take(SLUG_BYTES).join("-").to_ascii_lowercase();
    slug.truncate(SLUG_BYTES);
    if slug.is_empty() { "x".to_owned() } else { slug.trim_end_matches('-').to_owned() }
}

/// A page that goes with `page`: `a.html` gives `a-more.html`.
pub fn companion(page: &str, ending: &str) -> String {
    format!("{}-{ending}.html", page.trim_end_matches(".html"))
}

/// Part `index`, from 0, of a page that was split.
pub fn part(page: &str, index: usize) -> String {
    if index == 0 { page.to_owned() } else { companion(page, &(index + 1).to_string()) }
}

/// A page's address with the state of its view, escaped for an attribute.
pub fn with_view(page: &str, view: &[(&str, &str)]) -> String {
    let pairs = view
        .iter()
        .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    format!("{page}#{}", pairs.format("&amp;"))
}

pub fn table(kind: Kind) -> &'static str {
    match kind {
        Kind::Function => "functions.html",
        Kind::Kernel => "kernels.html",
        Kind::Wasm => "wasm.html",
        Kind::Method => "methods.html",
    }
}

pub fn guide(name: &str) -> String {
    format!("guide/{}.html", name.replace('/', "-"))
}

pub fn patch(number: usize) -> String {
    format!("patch/{number}.patch")
}

pub const BEST_RECIPE: &str = "recipe/1.md";

/// Of the gain at `index`.
pub fn recipe(index: usize) -> String {
    format!("recipe/{}.md", index + 1)
}

pub fn findings(rule: &str) -> String {
    companion("findings.html", &rule.replace('/', "-"))
}

impl Urls {
    pub fn new(report: &Report, max_pages: usize) -> Self {
        Urls::given(&Mentions::of(report), report, max_pages)
    }

    pub(super) fn given(mentions: &Mentions, report: &Report, max_pages: usize) -> Self {
        let unpaged = unpaged::wasm_functions(report, mentions);
        let is_worthy = |group: &Group| !group.members.iter().all(|id| unpaged.contains(id));
        let (mut groups, others): (Vec<_>, Vec<_>) =
            ranked_groups(report).into_iter().partition(is_worthy);
        let worthy = if report.is_published { 0 } else { groups.len() };
        groups.extend(others);
        let paged = max_pages.min(worthy);
        let keys: Vec<String> = (groups[..paged].par_iter())
            .map(|group| report.routine(group.members[0]).identity)
            .map(|identity| {
                format!(
                    "{}\0{}",
                    symbols::stable(&identity.symbol),
                    identity.home.map(Home::text).unwrap_or_default()
                )
            })
            .collect();
        let shared: HashSet<String> = keys.iter().duplicates().cloned().collect();
        let mut namer = Namer::default();
        for (group, mut key) in groups.iter_mut().zip(keys) {
            // Rust's instantiations differ only in the hash that a stable key leaves out.
            if shared.contains(&key) {
                key += &report.routine(group.members[0]).identity.symbol;
            }
            let name = report.names.plain(report.routine(group.members[0]).identity.symbol);
            group.page =
                Some(namer.name(group.kind.name(), symbols::last_part(&name), &key, "html"));
        }
        share_library_pages(&mut groups[..paged], mentions, report, &mut namer);
        let mut group_of = vec![0; report.routines.len()];
        for (index, group) in groups.iter().enumerate() {
            group.members.iter().for_each(|member| group_of[member.0] = index);
        }
        let mut page =
            |folder, path: Ustr| namer.name(folder, paths::file_name(&path), &path, "html");
        let sources = report.sources.keys().map(|path| (*path, page("source", *path))).collect();
        let scopes = [(Kind::Wasm, "module"), (Kind::Method, "run")]
            .into_iter()
            .flat_map(|(kind, folder)| report.scopes(kind).map(move |scope| (scope, folder)))
            .map(|(scope, folder)| match report.is_published {
                true => (scope, FINDINGS.to_owned()),
                false => (scope, page(folder, report.label_of(scope))),
            })
            .collect();
        Urls { groups, worthy, group_of, sources, scopes }
    }

    pub fn past_max_pages(&self) -> impl Iterator<Item = &Group> {
        self.groups[..self.worthy].iter().filter(|group| group.page.is_none())
    }

    pub fn scope(&self, scope: Scope) -> &str {
        &self.scopes[&scope]
    }

    pub fn routine(&self, id: RoutineId) -> Option<&str> {
        self.groups[self.group_of[id.0]].page.as_deref()
    }

    pub fn row(&self, id: RoutineId) -> Option<u32> {
        self.groups[self.group_of[id.0]].row
    }

    /// The first part of a source's page.
    pub fn source(&self, path: Ustr) -> Option<&str> {
        self.sources.get(&path).map(String::as_str)
    }
}

/// Library functions that were inlined everywhere are over half of a C++ build. Those that no
/// finding names share a page for each header, and their remarks are on that header's own page.
fn share_library_pages(
    groups: &mut [Group],
    mentions: &Mentions,
    report: &Report,
    namer: &mut Namer,
) {
    let has_nothing_to_say = |id: &RoutineId| {
        let routine = report.routine(*id);
        let has_no_code =
            routine.metrics.is_empty() && report.sized_inputs.contains(&routine.input);
        routine.library
            && routine.is_on_cpu()
            && has_no_code
            && !mentions.has_any(*id)
            && routine.remarks.iter().all(|remark| remark.place.is_some())
    };
    let quiet = groups.iter_mut().filter(|group| group.members.iter().all(has_nothing_to_say));
    let placed = quiet.filter_map(|group| {
        let routine = report.routine(group.members[0]);
        Some(((routine.place?, routine.identity), group))
    });
    let mut placed = placed.sorted_by_key(|(order, _)| *order).collect_vec();
    if placed.len() < WORTH_SHARING {
        return;
    }
    for of_header in placed.chunk_by_mut(|((a, _), _), ((b, _), _)| a.file == b.file) {
        let header = of_header[0].0.0.file;
        let first = namer.name(Kind::Function.name(), paths::file_name(&header), &header, "html");
        for (index, (_, group)) in of_header.iter_mut().enumerate() {
            group.page = Some(part(&first, index / SHARING_ROWS));
            group.row = Some((index % SHARING_ROWS) as u32);
        }
    }
}

/// The user's code first; then by best finding, share of the profile, size and the number of records.
fn ranked_groups(report: &Report) -> Vec<Group> {
    let mut best_finding = vec![usize::MAX; report.routines.len()];
    for (rank, finding) in report.findings.iter().enumerate().rev() {
        finding.routine.into_iter().for_each(|id| best_finding[id.0] = rank);
    }
    let mut groups: OrderedMap<_, Vec<RoutineId>> = OrderedMap::default();
    for (id, routine) in report.routines() {
        let members = groups
            .entry((routine.kind(), routine.rounds().unwrap_or(routine.identity)))
            .or_default();
        members.insert(
            members.partition_point(|member| report.routine(*member).rounds() <= routine.rounds()),
            id,
        );
    }
    let rank = |id: &RoutineId| {
        let routine = report.routine(*id);
        let unit =
            if routine.kind() == Kind::Wasm { Metric::CodeBytes } else { Metric::Instructions };
        let size = routine.metrics.value(unit).unwrap_or(0.0) as u64;
        let is_function = routine.kind() == Kind::Function;
        let heat = report.profile.as_ref().map(|profile| {
            profile.metrics().map(|metric| routine.metrics.value(metric).map(f64::to_bits))
        });
        (
            routine.library,
            best_finding[id.0],
            Reverse(heat),
            is_function,
            Reverse((size, routine.record_count())),
        )
    };
    (groups.into_iter())
        .map(|((kind, _), members)| Group { kind, members, page: None, row: None })
        .sorted_by_cached_key(|group| group.members.iter().map(rank).min())
        .collect()
}
