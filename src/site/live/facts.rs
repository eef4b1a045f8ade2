//! What expressions can ask about. It is a copy, since a template's functions cannot borrow.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use ustr::Ustr;

use crate::analyze::Report;
use crate::model::{Home, Identity, Metric, Metrics, RoutineId};
use crate::site::page::clip_name;
use crate::site::vocabulary::family_of;

/// The most choices that an error message lists.
const LISTED: usize = 8;

pub struct Facts {
    routines: Vec<RoutineFacts>,
    /// By qualified name, short name and symbol.
    named: HashMap<&'static str, Vec<usize>>,
    /// Julia recordings, by path.
    pub runs: HashMap<&'static str, RunFacts>,
    /// Every metric that perfsite knows or that an input has.
    pub metrics: HashSet<&'static str>,
    /// What a pattern for findings can match: paths, and routines' qualified names.
    pub files: Vec<&'static str>,
    pub names: Vec<&'static str>,
    /// In rank order.
    pub findings: Vec<FindingFacts>,
}

pub struct RoutineFacts {
    pub id: RoutineId,
    pub identity: Identity,
    /// In the order of [`SELECTORS`]; empty where it has none.
    selectors: [&'static str; 5],
    pub metrics: Metrics,
    /// The name of each chart.
    pub weights: Vec<&'static str>,
}

pub struct RunFacts {
    pub index: usize,
    pub metrics: Metrics,
    pub weights: Vec<&'static str>,
}

/// The arguments that tell routines of one name apart.
pub const SELECTORS: [&str; 5] = ["kind", "file", "target", "copy", "home"];

pub struct FindingFacts {
    pub rule: &'static str,
    pub severity: &'static str,
    pub family: &'static str,
    pub file: &'static str,
    /// The routine that it is in, and those that hold a copy of the code or reach it.
    pub routines: Vec<&'static str>,
}

impl Facts {
    pub fn of(report: &Report) -> Self {
        let text = |text: Option<Ustr>| text.unwrap_or_default().as_str();
        let mut named: HashMap<_, Vec<_>> = HashMap::default();
        let routines = report.routines().map(|(id, routine)| {
            let Identity { symbol, home } = routine.identity;
            let names = [report.names.qualified(symbol), report.names.short(symbol), symbol];
            for name in names.into_iter().unique() {
                named.entry(name.as_str()).or_default().push(id.0);
            }
            let file = routine.place.map(|place| place.file);
            RoutineFacts {
                id,
                identity: routine.identity,
                selectors: [
                    routine.kind().name(),
                    text(file),
                    text(routine.target()),
                    text(routine.copy),
                    text(home.map(Home::text)),
                ],
                metrics: routine.metrics.clone(),
                weights: routine.trees.iter().map(|tree| tree.width.words().0).collect(),
            }
        });
        let routines = routines.collect_vec();
        let runs: HashMap<_, _> = report
            .runs
            .iter()
            .enumerate()
            .map(|(index, run)| {
                let weights = run.trees.iter().map(|tree| tree.width.words().0).collect();
                (run.path.as_str(), RunFacts { index, metrics: run.metrics.clone(), weights })
            })
            .collect();
        let measured = routines
            .iter()
            .map(|routine| &routine.metrics)
            .chain(runs.values().map(|run| &run.metrics));
        let measured = measured.flat_map(Metrics::iter).map(|(metric, _)| metric);
        let metrics = measured.chain(Metric::KNOWN.iter().copied()).map(Metric::name).collect();
        let name =
            |id: RoutineId| report.names.qualified(report.routine(id).identity.symbol).as_str();
        let findings = report.findings.iter().map(|finding| FindingFacts {
            rule: finding.rule,
            severity: finding.severity.name(),
            family: family_of(report, finding),
            file: text(finding.place.map(|place| place.file)),
            routines: finding.routine.iter().chain(&finding.also_in).map(|id| name(*id)).collect(),
        });
        let files = report.sources.keys().map(Ustr::as_str).collect();
        let names = report.routines().map(|(id, _)| name(id)).collect();
        Facts { routines, named, files, names, runs, metrics, findings: findings.collect() }
    }

    /// How many routines [`Facts::select`] looks at.
    pub fn namesakes(&self, name: &str) -> usize {
        self.named.get(name).map_or(0, Vec::len)
    }

    /// The routines of a name that have the `wanted` selectors. There is at least one.
    pub fn select(
        &self,
        name: &str,
        wanted: &[Option<&str>],
    ) -> Result<Vec<&RoutineFacts>, String> {
        let Some(indices) = self.named.get(name) else {
            let known = self.named.keys().chain(self.runs.keys()).copied();
            let way_out = suggest(name, known, "write its name as the site shows it");
            return Err(format!("no routine is called `{}`; {way_out}", clip_name(name)));
        };
        let namesakes = indices.iter().map(|&index| &self.routines[index]).collect_vec();
        let fits = |routine: &&RoutineFacts| {
            wanted
                .iter()
                .zip(routine.selectors)
                .all(|(wanted, has)| wanted.is_none_or(|it| it == has))
        };
        let selected = namesakes.iter().copied().filter(fits).collect_vec();
        if selected.is_empty() {
            return Err(format!("no `{name}` fits the arguments; {}", choices(&namesakes)));
        }
        Ok(selected)
    }
}

/// Says how to pick one of these routines.
pub fn choices(routines: &[&RoutineFacts]) -> String {
    let differs = |key: &usize| !routines.iter().map(|routine| routine.selectors[*key]).all_equal();
    match (0..SELECTORS.len()).find(differs) {
        Some(key) => {
            let values =
                routines.iter().map(|routine| routine.selectors[key]).unique().take(LISTED);
            let mut values =
                values.map(|value| format!("{}=\"{}\"", SELECTORS[key], clip_name(value)));
            format!("choose with {}", values.join(" or "))
        }
        None if routines.len() == 1 => "there is only one, so leave them out".to_owned(),
        None => {
            let symbols =
                routines.iter().map(|routine| clip_name(routine.identity.symbol.as_str()));
            format!("name it by its symbol: {}", symbols.take(LISTED).join(" or "))
        }
    }
}

/// Offers the nearest of the `known` names, if one is near.
pub fn suggest<'k>(name: &str, known: impl Iterator<Item = &'k str>, otherwise: &str) -> String {
    let name = clip_name(name);
    let near = known.filter(|known| known.len().abs_diff(name.len()) <= 3);
    match near.map(|known| (strsim::osa_distance(known, &name), known)).min() {
        Some((distance, nearest)) if distance <= name.len() / 2 => {
            format!("did you mean `{nearest}`?")
        }
        _ => otherwise.to_owned(),
    }
}
