//! The functions that a page can call. `docs/content.md` describes them.

use std::sync::{Arc, Mutex, PoisonError};

use globset::{Glob, GlobMatcher};
use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::embeds::{Embed, Owner};
use super::facts::{self, Facts, RoutineFacts, SELECTORS};
use crate::analyze::rules;
use crate::model::{Amount, Metric};
use crate::site::vocabulary::FAMILIES;
use crate::support::limits;

const DEFAULT_FINDINGS: usize = 10;
/// What each kind of work costs in template steps (minijinja's fuel), which are limited.
const CHART_STEPS: usize = 2_000;
const GLOB_STEPS: usize = 200;
const ROW_STEPS: usize = 50;
const COMPARISONS_A_STEP: usize = 16;

type Outcome<T> = Result<T, Error>;

struct Functions {
    facts: Arc<Facts>,
    embeds: Arc<Mutex<Vec<Embed>>>,
}

pub fn add(environment: &mut Environment, facts: Arc<Facts>, embeds: Arc<Mutex<Vec<Embed>>>) {
    let shared = Arc::new(Functions { facts, embeds });
    let [metric, value, link, flame, findings, count] = [(); 6].map(|()| shared.clone());
    environment.add_function("metric", move |state: &State, of: &str, name: &str, args: Kwargs| {
        let amount = metric.amount(state, of, name, &args)?;
        Outcome::Ok(amount.map_or_else(|| "not measured".to_owned(), |amount| amount.to_string()))
    });
    environment.add_function("value", move |state: &State, of: &str, name: &str, args: Kwargs| {
        // This is an error because `none < 64` is true, which would let a page make a false claim.
        let absent = || {
            mistake(format!("`{name}` was not measured for `{of}`; use metric(), which says so"))
        };
        value.amount(state, of, name, &args)?.map(|amount| number(amount.value)).ok_or_else(absent)
    });
    environment.add_function("link", move |state: &State, name: &str, args: Kwargs| {
        Outcome::Ok(link.embed(Embed::Link(link.owners(state, name, &args)?[0].0)))
    });
    environment.add_function("flame", move |state: &State, name: &str, args: Kwargs| {
        flame.charts(state, name, &args)
    });
    environment.add_function("findings", move |state: &State, args: Kwargs| {
        let limit = args.get::<Option<usize>>("limit")?.unwrap_or(DEFAULT_FINDINGS);
        let mut ranks = findings.ranks(state, &args)?;
        let total = ranks.len();
        ranks.truncate(limit.min(limits::TABLE_ROWS));
        charge(state, ranks.len() * ROW_STEPS)?;
        Outcome::Ok(findings.embed(Embed::Findings { ranks, total }))
    });
    environment.add_function("count_findings", move |state: &State, args: Kwargs| {
        Outcome::Ok(count.ranks(state, &args)?.len())
    });
}

fn mistake(reason: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason)
}

fn charge(state: &State, steps: usize) -> Outcome<()> {
    state.consume_fuel(steps as u64)
}

/// A whole number is written without a point.
fn number(value: f64) -> Value {
    if value as i64 as f64 == value { Value::from(value as i64) } else { Value::from(value) }
}

impl Functions {
    fn embed(&self, embed: Embed) -> Value {
        let mut embeds = self.embeds.lock().unwrap_or_else(PoisonError::into_inner);
        let mark = embed.mark(embeds.len());
        embeds.push(embed);
        Value::from_safe_string(mark)
    }

    /// The targets and copies of one routine.
    fn variants(&self, state: &State, name: &str, args: &Kwargs) -> Outcome<Vec<&RoutineFacts>> {
        let wanted: Vec<Option<&str>> = SELECTORS.iter().map(|key| args.get(key)).try_collect()?;
        args.assert_all_used()?;
        charge(state, self.facts.namesakes(name))?;
        let selected = self.facts.select(name, &wanted).map_err(mistake)?;
        match selected.iter().map(|routine| routine.identity).all_equal() {
            true => Ok(selected),
            false => Err(ambiguous(name, &selected)),
        }
    }

    /// A recording, or the targets and copies of a routine, each with the names of its charts.
    fn owners(
        &self,
        state: &State,
        name: &str,
        args: &Kwargs,
    ) -> Outcome<Vec<(Owner, &[&'static str])>> {
        if let Some(run) = self.facts.runs.get(name) {
            return args
                .assert_all_used()
                .map(|()| vec![(Owner::Run(run.index), &run.weights[..])]);
        }
        let variants = self.variants(state, name, args)?.into_iter();
        Ok(variants.map(|routine| (Owner::Routine(routine.id), &routine.weights[..])).collect())
    }

    fn amount(
        &self,
        state: &State,
        of: &str,
        name: &str,
        args: &Kwargs,
    ) -> Outcome<Option<Amount>> {
        // A misspelt name must not read as "not measured".
        if !self.facts.metrics.contains(name) {
            let known = self.facts.metrics.iter().copied();
            let way_out = facts::suggest(name, known, "`perfsite export` shows their names");
            return Err(mistake(format!("no metric is called `{name}`; {way_out}")));
        }
        if let Some(run) = self.facts.runs.get(of) {
            return args.assert_all_used().map(|()| run.metrics.get(Metric::named(name)));
        }
        match &self.variants(state, of, args)?[..] {
            [only] => Ok(only.metrics.get(Metric::named(name))),
            several => Err(ambiguous(of, several)),
        }
    }

    fn charts(&self, state: &State, name: &str, args: &Kwargs) -> Outcome<Value> {
        let wanted: Option<&str> = args.get("weight")?;
        let owners = self.owners(state, name, args)?;
        let all = owners.iter().flat_map(|(owner, weights)| {
            weights.iter().enumerate().map(|(index, weight)| (*weight, (*owner, index)))
        });
        let charts = (all.clone())
            .filter(|(weight, _)| wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(weight)))
            .map(|(_, chart)| chart)
            .take(limits::LIVE_CHARTS)
            .collect_vec();
        if charts.is_empty() {
            let weights = all.map(|(weight, _)| weight).unique().join(", ");
            return Err(mistake(format!("`{name}` has no such chart; its weights are: {weights}")));
        }
        charge(state, charts.len() * CHART_STEPS)?;
        Ok(self.embed(Embed::Charts(charts)))
    }

    fn ranks(&self, state: &State, args: &Kwargs) -> Outcome<Vec<usize>> {
        let rule = one_of(args, "rule", &rules::names().collect_vec())?;
        let family = one_of(args, "family", &FAMILIES)?;
        let severity = one_of(args, "severity", &["error", "warning", "note"])?;
        let (file, routine) = (glob(state, args, "file")?, glob(state, args, "routine")?);
        args.assert_all_used()?;
        charge(state, self.facts.findings.len() / COMPARISONS_A_STEP)?;
        let fits = |pattern: &Option<(&str, GlobMatcher)>, text: &str| {
            pattern.as_ref().is_none_or(|(written, glob)| *written == text || glob.is_match(text))
        };
        // A misspelt name must not read as "no findings".
        for (key, pattern, known) in
            [("file", &file, &self.facts.files), ("routine", &routine, &self.facts.names)]
        {
            let Some((written, _)) = pattern else { continue };
            charge(state, known.len() / COMPARISONS_A_STEP)?;
            if !known.iter().any(|name| fits(pattern, name)) {
                let way_out = facts::suggest(written, known.iter().copied(), "correct the pattern");
                return Err(mistake(format!("no {key} matches `{written}`; {way_out}")));
            }
        }
        let ranks = self.facts.findings.iter().positions(|finding| {
            [(rule, finding.rule), (family, finding.family), (severity, finding.severity)]
                .iter()
                .all(|(wanted, has)| wanted.is_none_or(|wanted| wanted == *has))
                && fits(&file, finding.file)
                && (routine.is_none() || finding.routines.iter().any(|name| fits(&routine, name)))
        });
        Ok(ranks.collect())
    }
}

fn ambiguous(name: &str, routines: &[&RoutineFacts]) -> Error {
    mistake(format!("`{name}` names {} routines; {}", routines.len(), facts::choices(routines)))
}

fn one_of(args: &Kwargs, key: &str, known: &[&'static str]) -> Outcome<Option<&'static str>> {
    let Some(given) = args.get::<Option<&str>>(key)? else { return Ok(None) };
    let found = known.iter().copied().find(|known| known.eq_ignore_ascii_case(given));
    found.map(Some).ok_or_else(|| {
        let all = format!("write one of {}", known.join(", "));
        let way_out = facts::suggest(given, known.iter().copied(), &all);
        mistake(format!("no {key} is called `{given}`; {way_out}"))
    })
}

fn glob<'a>(
    state: &State,
    args: &'a Kwargs,
    key: &'a str,
) -> Outcome<Option<(&'a str, GlobMatcher)>> {
    let Some(pattern) = args.get::<Option<&str>>(key)? else { return Ok(None) };
    charge(state, GLOB_STEPS)?;
    // The matcher panics on a pattern that is too large or too deeply nested to compile.
    if pattern.len() > limits::NAME_CHARS {
        return Err(mistake(format!("the pattern for {key} is too long; shorten it with *")));
    }
    let glob = Glob::new(pattern).or_else(|_| Glob::new(&globset::escape(pattern)));
    let glob = glob.map_err(|error| mistake(format!("{error}; correct the pattern for {key}")))?;
    Ok(Some((pattern, glob.compile_matcher())))
}
