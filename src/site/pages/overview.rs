//! The first page: where the time goes, totals, what to fix first, and the whole build.

use anyhow::Result;
use itertools::Itertools;
use minijinja::{Value, context};

use crate::analyze::FindingView;
use crate::analyze::rules;
use crate::model::{Kind, Measure, Scope};
use crate::site::flame::Chart;
use crate::site::fragments::Rows;
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::paging::Overflow;
use crate::site::rows::{self, Detail};
use crate::site::urls::{FINDINGS, OVERVIEW};
use crate::site::{Site, builds, charts, urls};
use crate::support::text::{compact, counted, thousands};

const PASSES: usize = 10;
const TILES: usize = 5;
const PROBLEMS: usize = 3;
const NOTES: usize = 8;
const UNMEASURED: usize = 4;

pub fn write(site: &Site) -> Result<()> {
    let Site { report, settings, content, .. } = site;
    let page = Page::new(site, OVERVIEW, OVERVIEW);
    let mut overflow = Overflow::new(&page, 120_000);

    let spots = super::spots::overview(&page, &mut overflow);
    let gpu_time = super::gpu_time::overview(&page, &mut overflow);
    let julia_runs = super::julia_time::overview(&page, &mut overflow);
    let brief = |finding: &FindingView| rows::finding(&page, finding, Detail::Brief);
    let top = report.fix_first().iter().map(brief).collect_vec();
    let top = overflow.rows(&|| "Fix first".to_owned(), Rows::plain(&top));
    let unmeasured = report.beyond_the_profile().take(UNMEASURED).map(brief).collect_vec();
    let unmeasured = overflow.rows(&|| "Not measured".to_owned(), Rows::plain(&unmeasured));
    let is_of_cpu =
        |finding: &FindingView| report.holder(finding).is_some_and(|routine| routine.is_on_cpu());
    let is_guess = report.costs().is_none()
        && !report.is_published
        && report.findings.iter().any(is_of_cpu)
        && report.findings.iter().all(|it| it.tried.gain.is_none());
    let charts = (report.whole_build(&settings.title).iter().enumerate())
        .map(|(id, (name, tree))| Chart { id, name, tree, owner: None }.draw(&page))
        .collect_vec();
    let charts: Html = charts
        .into_iter()
        .filter_map(|chart| overflow.keep_if_room(chart))
        .collect_vec()
        .iter()
        .collect();
    let introduction =
        overflow.rows(&|| "Introduction".to_owned(), Rows::plain(&content.introduction));

    let decisions = report
        .totals
        .decisions
        .iter()
        .take(PASSES)
        .map(|(pass, counts)| (pass.as_str(), &counts[..]))
        .collect_vec();
    let decisions = (!decisions.is_empty())
        .then(|| charts::stacked("Applied and missed remarks by pass", &decisions))
        .transpose()?;
    let problems = report.problems.iter().chain(&content.problems);
    let notes = content.articles.iter().filter(|article| !article.is_guide).take(NOTES);
    page.write(
        "overview.html",
        context! {
            title => "Overview",
            scope => match report.is_published {
                true => "Made from a published report".to_owned(),
                false => format!("{} · {}", counted(report.inputs.len(), "input"), counted(report.totals.records, "record")),
            },
            is_published => report.is_published,
            build => builds::own(site),
            release => report.since_release.as_ref().map(|changes| super::changes::since_release(&page, changes)),
            profile => report.profile.as_ref().map(|profile| profile.summary()),
            introduction,
            changes => report.changes.as_ref().map(|changes| super::changes::in_brief(&page, changes)),
            notes => notes.map(|note| context! { href => &note.page, title => clip_name(&note.title) }).collect::<Value>(),
            tiles => tiles(site),
            workloads => super::spots::workloads(&page),
            gains => super::trials::in_brief(&page),
            spots,
            gpu_time,
            julia_runs,
            top,
            unmeasured,
            is_guess,
            time => report.costs().map(|profile| super::time::overview(&page, profile)),
            findings => counted(report.findings.len(), "finding"),
            decisions,
            charts,
            problem_count => counted(problems.clone().count(), "problem"),
            problems => problems
                .take(PROBLEMS)
                .map(|problem| context! { path => clip_name(&problem.path), message => super::inputs::message(problem) })
                .collect::<Value>(),
            without_text => super::sources::without_text(site),
            without_page => super::family::without_page(site, None),
        },
    )?;
    overflow.finish("Overview")
}

/// Only what the build has figures for.
fn tiles(site: &Site) -> Value {
    let totals = &site.report.totals;
    let tile = |label: &str, value: String, detail: String, href: &str| context! { label, value, detail, href };
    let share = |part: usize, whole: usize| {
        format!("{} of {}", thousands(part as u64), thousands(whole as u64))
    };
    let targets = clip_name(&totals.targets.iter().join(", ")).into_owned();
    let (kernels, methods) = (urls::table(Kind::Kernel), urls::table(Kind::Method));
    let of_rule = |rule: &str| format!("{FINDINGS}#rule={rule}");
    let sized = site.report.modules.iter().enumerate();
    let sized = sized.filter_map(|(index, module)| Some((index, (module, module.size.as_ref()?))));
    let largest_module = sized.max_by_key(|(_, (_, size))| size.code_bytes);
    let tiles = [
        (totals.loops > 0).then(|| {
            tile(
                "Loops vectorized",
                share(totals.vectorized_loops, totals.loops),
                "each source loop counted once".to_owned(),
                &of_rule(rules::names::LOOP),
            )
        }),
        (totals.inlined_calls + totals.too_costly_calls > 0).then(|| {
            let refused =
                format!("{} refused as too costly", thousands(totals.too_costly_calls as u64));
            tile(
                "Calls inlined",
                thousands(totals.inlined_calls as u64),
                refused,
                &of_rule(rules::names::CALL),
            )
        }),
        match (totals.kernels, totals.measured_kernels) {
            (0, _) => None,
            (count, 0) => Some(tile(
                "Kernels",
                thousands(count as u64),
                format!("{targets} · spills not measured"),
                kernels,
            )),
            (_, measured) => Some(tile(
                "Kernels that spill",
                share(totals.spilling_kernels, measured),
                format!("of those measured, on any of {targets}"),
                &format!("{kernels}#spills=some"),
            )),
        },
        largest_module.map(|(index, (module, size))| {
            let never_ran = size.never_ran.as_ref().map(|_| {
                format!(" · {} never ran", Measure::Bytes.show(size.never_ran_bytes as f64))
            });
            let detail = format!("{}{}", clip_name(&module.label()), never_ran.unwrap_or_default());
            let bytes = Measure::Bytes.show(size.code_bytes as f64);
            tile("Wasm code", bytes, detail, site.urls.scope(Scope::Module(index)))
        }),
        (totals.hints > 0).then(|| {
            let functions = format!("in {}", counted(totals.hinted_functions, "function"));
            tile(
                "Wasm hints",
                compact(totals.hints as f64),
                functions,
                &format!("{}#sort=Hints&order=desc", urls::table(Kind::Wasm)),
            )
        }),
        match (totals.dispatches, totals.dispatched_methods) {
            (Some(calls), _) => Some(tile(
                "Dynamic dispatches",
                calls.to_string(),
                "in the busiest recording".to_owned(),
                &of_rule(rules::names::DISPATCH),
            )),
            (None, 0) => None,
            (None, count) => Some(tile(
                "Methods dispatched",
                thousands(count as u64),
                "calls were not counted".to_owned(),
                methods,
            )),
        },
        (totals.spilling_functions > 0).then(|| {
            let detail = "of those with code of their own".to_owned();
            let value = share(
                totals.spilling_functions,
                totals.emitted_functions.max(totals.spilling_functions),
            );
            tile(
                "Functions that spill",
                value,
                detail,
                &format!("{}#spills=some&sort=Spills&order=desc", urls::table(Kind::Function)),
            )
        }),
    ];
    tiles.into_iter().flatten().take(TILES).collect()
}
