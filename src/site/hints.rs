//! Wasm hints in plain words.

use super::fragments::{HintNote, Inline};
use super::html::Html;
use super::page::{Page, clip_name};
use crate::model::{
    Basis, CallSite, Effect, Frequency, Hint, Lint, Meaning, Subject, Tiering, WasmFunction,
    WasmModule, short_section,
};
use crate::support::text::compact;

/// The most call targets to list, since a hint may hold any number of them.
const TARGETS: usize = 16;
pub const NOT_MEASURED: &str = "not measured";

pub fn frequency(frequency: Frequency) -> String {
    match (frequency, frequency.rate()) {
        (Frequency::NEVER, _) => "never optimize (an order, not a count)".to_owned(),
        (Frequency::LOWEST, _) => "never, or almost never".to_owned(),
        (Frequency::HIGHEST, _) => "at least 2³² times a call".to_owned(),
        (_, Some(low)) => range(low),
        (_, None) => "always optimize (an order, not a count)".to_owned(),
    }
}

fn range(low: f64) -> String {
    match low {
        ..0.125 => format!("once in {} to {} calls", compact(0.5 / low), compact(1.0 / low)),
        _ => format!("{} to {} times a call", compact(low), compact(2.0 * low)),
    }
}

fn meaning<'p>(
    page: &Page<'p>,
    hint: &Hint,
    owner: &WasmFunction,
    module: &WasmModule,
) -> Vec<Inline<'p>> {
    let whose = if hint.offset == 0 { "calls of this function" } else { "this call" };
    let words = match hint.meaning {
        Meaning::Targets(ref targets) => return self::targets(page, targets, module),
        Meaning::Likely(is_true) => format!("likely {is_true}"),
        Meaning::Frequency(_) if owner.is_unmeasured(hint) => format!(
            "{NOT_MEASURED}: V8 writes 1 for a call of an import, and for an indirect call that had many targets or none"
        ),
        Meaning::Frequency(value) if value.rate().is_some() => format!("runs {}", frequency(value)),
        Meaning::Frequency(order) => frequency(order),
        Meaning::Priority { compilation, optimization } => {
            let optimization = optimization.map(|priority| match priority {
                Meaning::RUNS_ONCE => "; runs once, so is not optimized early".to_owned(),
                _ => format!("; optimization priority {priority} (lower is hotter)"),
            });
            format!(
                "compilation priority {compilation} (lower is sooner){}",
                optimization.unwrap_or_default()
            )
        }
        Meaning::Order { order, hotness } => {
            let hotness = hotness.map(|hotness| match hotness {
                0 => "; runs once".to_owned(),
                _ => format!("; hotness {hotness} (higher is hotter)"),
            });
            format!("compilation order {order} (lower is sooner){}", hotness.unwrap_or_default())
        }
        Meaning::InlineRate(rate) => {
            format!("about {} times a call, on the older decimal scale", compact(rate))
        }
        Meaning::Inline(is_always) => {
            format!(
                "{} inline {whose} (an order, not a count)",
                if is_always { "always" } else { "never" }
            )
        }
        Meaning::RemovableIfUnused => {
            format!("Binaryen may remove {whose} if the result is unused")
        }
        Meaning::Idempotent => {
            format!("Binaryen may take a repeat of {whose} to have no further effect")
        }
        Meaning::CalledFromJs => "JavaScript calls it, so Binaryen keeps its signature".to_owned(),
        Meaning::TraceMark(mark) => format!("trace mark {mark}"),
        Meaning::Unknown => format!("payload {}", clip_name(&hint.hex())),
        Meaning::Invalid => "not a valid value".to_owned(),
    };
    vec![Inline::words(words)]
}

fn targets<'p>(page: &Page<'p>, targets: &[(u32, u32)], module: &WasmModule) -> Vec<Inline<'p>> {
    let mut pieces = Vec::new();
    for &(index, percent) in targets.iter().take(TARGETS) {
        let lead = Inline::words(if pieces.is_empty() { "calls " } else { ", " });
        pieces.extend([lead, function(page, module, index), Inline::words(format!(" {percent}%"))]);
    }
    let listed: u64 = targets.iter().take(TARGETS).map(|(_, percent)| u64::from(*percent)).sum();
    pieces.extend((listed < 100).then(|| Inline::words(format!(", others {}%", 100 - listed))));
    pieces
}

pub fn function<'p>(page: &Page<'p>, module: &WasmModule, index: u32) -> Inline<'p> {
    match module.functions.get(index as usize) {
        Some(identity) => page.subject(Subject::Routine(*identity), None),
        None => Inline::words(format!("function {index}")),
    }
}

/// A few words for beside its source line.
pub fn badge(hint: &Hint, owner: &WasmFunction) -> Option<String> {
    match hint.meaning {
        _ if owner.is_unmeasured(hint) => None,
        Meaning::Likely(is_true) => Some(format!("branch likely {is_true}")),
        Meaning::Frequency(value) => value.rate().map(|_| frequency(value)),
        _ => None,
    }
}

/// A class for its colour, and the words.
pub fn effect(effect: Effect) -> (&'static str, String) {
    let name = |lint: Lint| lint.rule().trim_start_matches("wasm/");
    match effect {
        Effect::Used => ("applied", "V8 uses it".to_owned()),
        Effect::NotRead => ("info", "not for V8's optimizer".to_owned()),
        Effect::Unused(lint) => ("note", format!("V8 ignores it: {}", name(lint))),
        Effect::Lost(lint) => ("missed", format!("V8 discards the section: {}", name(lint))),
        Effect::Stale => ("missed", "stale: made for other code".to_owned()),
        Effect::NotLoaded => ("missed", "no engine loads this damaged module".to_owned()),
    }
}

/// Renders a hint. `places` gives the parts of its location that the page does not already show.
pub fn note(
    page: &Page,
    hint: &Hint,
    owner: &WasmFunction,
    module: &WasmModule,
    places: &[Inline],
) -> Html {
    let (class, effect) = effect(hint.effect);
    Html::of(&HintNote {
        meaning: &meaning(page, hint, owner, module),
        source: &format!("{} {}", clip_name(short_section(&hint.section)), clip_name(&hint.hex())),
        class,
        effect: &effect,
        places,
    })
}

/// The rate of a call that has none of its own.
pub fn derived_rate(site: &CallSite) -> Option<String> {
    Some(match site.basis {
        Basis::Hint => return None,
        Basis::Inherited(offset) if Frequency::LOWEST.rate() == Some(site.rate) => {
            format!("{}, like the call at +{offset}", frequency(Frequency::LOWEST))
        }
        Basis::Inherited(offset) => format!(
            "{}, inherited from the hint at +{offset}; V8 inherits nothing",
            range(site.rate)
        ),
        Basis::Entry => "once a call, as no branch comes before it".to_owned(),
        Basis::Assumed => "rate unknown; the chart assumes once a call".to_owned(),
    })
}

pub fn tiering(tiering: Tiering) -> String {
    const STRATEGIES: [&str; 4] = ["default", "lazy", "eager", "lazy baseline, eager top tier"];
    const TIERS: [&str; 4] = ["default", "baseline", "optimized", "not valid"];
    let [strategy, baseline, top] = tiering.fields().map(usize::from);
    format!(
        "strategy: {}; baseline tier: {}; top tier: {}",
        STRATEGIES[strategy], TIERS[baseline], TIERS[top]
    )
}
