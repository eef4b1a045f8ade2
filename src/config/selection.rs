//! `[[perfsite.budget]]` and `[[perfsite.ignore]]`, and the globs that both select by.

use anyhow::{Context, Result, bail};
use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::Deserialize;

use crate::model::Metric;
use crate::model::spelling::without_type_brackets;

pub const IGNORE_KEYS: &[&str] = &["rule", "routine", "file", "target"];
pub const BUDGET_KEYS: &[&str] =
    &["rule", "routine", "file", "target", "metric", "max", "min", "max-growth"];

/// One table of either kind, as written.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Table {
    rule: Option<String>,
    routine: Option<String>,
    file: Option<String>,
    target: Option<String>,
    metric: Option<String>,
    max: Option<f64>,
    min: Option<f64>,
    max_growth: Option<WrittenGrowth>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a share such as \"5%\", or a number")]
enum WrittenGrowth {
    Number(f64),
    Text(String),
}

#[derive(Clone)]
pub struct Pattern {
    pub text: String,
    /// `None` if the text is not a valid glob, such as `operator[]`.
    glob: Option<GlobMatcher>,
}

impl Pattern {
    /// A pattern always matches its own text literally, even if that has glob characters.
    pub fn name(text: &str) -> Self {
        // Without its brackets, `<a::*>::*` would match more than methods.
        let has_open_type = text.split(['<', '>']).nth(1).is_some_and(|name| name.contains('*'));
        let glob =
            Glob::new(&if has_open_type { text.into() } else { without_type_brackets(text) });
        Pattern { text: text.to_owned(), glob: glob.ok().map(|glob| glob.compile_matcher()) }
    }

    pub fn file(text: &str) -> Result<Self> {
        let text = text.replace('\\', "/");
        let text = text.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(text).build()?.compile_matcher();
        Ok(Pattern { text: text.to_owned(), glob: Some(glob) })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.text == text || self.glob.as_ref().is_some_and(|glob| glob.is_match(text))
    }

    /// Rust's methods have two spellings, and either pattern matches either name.
    fn matches_routine(&self, name: &str) -> bool {
        self.matches(name) || name.starts_with('<') && self.matches(&without_type_brackets(name))
    }

    /// A pattern that names a folder also matches everything inside it.
    fn matches_path(&self, path: &str) -> bool {
        self.matches(path)
            || path.strip_prefix(&self.text).is_some_and(|rest| rest.starts_with('/'))
    }
}

/// What a selector looks at in a routine or a finding.
#[derive(Clone, Copy, Default)]
pub struct Traits<'t> {
    pub routine: Option<&'t str>,
    pub file: Option<&'t str>,
    pub target: Option<&'t str>,
}

/// Every pattern that is given must match.
#[derive(Clone, Default)]
pub struct Selector {
    pub rule: Option<Pattern>,
    pub routine: Option<Pattern>,
    pub file: Option<Pattern>,
    pub target: Option<Pattern>,
    /// The line of the config file where its table starts.
    pub line: usize,
}

impl Selector {
    pub fn ignore(table: Table, line: usize) -> Result<Self> {
        let selector = Selector::of(&table, line)?;
        if selector.is_open() && selector.rule.is_none() {
            bail!(
                "this [[perfsite.ignore]] would hide everything; give it a rule, routine, file or target"
            );
        }
        Ok(selector)
    }

    fn of(table: &Table, line: usize) -> Result<Self> {
        Ok(Selector {
            rule: table.rule.as_deref().map(Pattern::name),
            routine: table.routine.as_deref().map(Pattern::name),
            file: table.file.as_deref().map(Pattern::file).transpose()?,
            target: table.target.as_deref().map(Pattern::name),
            line,
        })
    }

    /// Whether it matches every routine.
    pub fn is_open(&self) -> bool {
        self.routine.is_none() && self.file.is_none() && self.target.is_none()
    }

    pub fn takes(&self, traits: Traits) -> bool {
        let fits = |pattern: &Option<Pattern>,
                    text: Option<&str>,
                    matches: fn(&Pattern, &str) -> bool| {
            pattern.as_ref().is_none_or(|pattern| text.is_some_and(|text| matches(pattern, text)))
        };
        fits(&self.routine, traits.routine, Pattern::matches_routine)
            && fits(&self.file, traits.file, Pattern::matches_path)
            && fits(&self.target, traits.target, Pattern::matches)
    }

    pub fn hides(ignore: &[Selector], rule: &str, traits: Traits) -> bool {
        ignore.iter().any(|selector| selector.takes_rule(rule) && selector.takes(traits))
    }

    pub fn takes_rule(&self, rule: &str) -> bool {
        self.rule.as_ref().is_none_or(|pattern| pattern.matches(rule))
    }

    /// Such as `routine "blur*", target "gfx90a"`.
    pub fn describe(&self) -> String {
        let parts = [("routine", &self.routine), ("file", &self.file), ("target", &self.target)];
        let given = parts
            .into_iter()
            .filter_map(|(key, pattern)| Some(format!("{key} \"{}\"", pattern.as_ref()?.text)));
        if self.is_open() { "the whole build".to_owned() } else { itertools::join(given, ", ") }
    }
}

#[derive(Clone)]
pub struct Budget {
    pub selector: Selector,
    /// If `None`, the budget limits the number of findings of the selector's rule.
    pub metric: Option<String>,
    pub max: Option<f64>,
    pub min: Option<f64>,
    pub max_growth: Option<Growth>,
}

#[derive(Clone, Copy)]
pub enum Growth {
    Percent(f64),
    /// In the metric's own unit.
    Absolute(f64),
}

impl Budget {
    pub fn of(table: Table, line: usize) -> Result<Self> {
        let selector = Selector::of(&table, line)?;
        let Table { rule, metric, max, min, max_growth, .. } = table;
        if rule.is_some() == metric.is_some() {
            bail!("a budget limits one thing; give it either `metric` or `rule`");
        }
        if metric.as_deref() == Some(Metric::RunEvents.name()) && !selector.is_open() {
            bail!(
                "`run_events` is of each whole run; remove the selectors, or limit a routine's `self_events`"
            );
        }
        let max_growth = max_growth.map(Growth::of).transpose()?;
        let growth = max_growth.map(|(Growth::Percent(limit) | Growth::Absolute(limit))| limit);
        let limits: Vec<f64> = [max, min, growth].into_iter().flatten().collect();
        if limits.is_empty() || limits.iter().any(|limit| !limit.is_finite()) {
            bail!("this budget has no limit; give it a number for `max`, `min` or `max-growth`");
        }
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            bail!("nothing can meet this budget; make `min` no larger than `max`");
        }
        Ok(Budget { selector, metric, max, min, max_growth })
    }

    /// The metric or the rule.
    pub fn subject(&self) -> &str {
        let rule = self.selector.rule.as_ref().map(|rule| &rule.text);
        self.metric.as_ref().or(rule).map_or("", String::as_str)
    }
}

impl Growth {
    fn of(written: WrittenGrowth) -> Result<Self> {
        match written {
            WrittenGrowth::Number(amount) => Ok(Growth::Absolute(amount)),
            WrittenGrowth::Text(text) => text
                .trim()
                .strip_suffix('%')
                .and_then(|percent| percent.trim().parse().ok())
                .map(Growth::Percent)
                .with_context(|| format!("max-growth \"{text}\" is no share; write one such as \"5%\", or a number without quotes")),
        }
    }
}
