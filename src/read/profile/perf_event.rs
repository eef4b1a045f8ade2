//! The names of perf's events, which its text and its binary files share.

use ustr::Ustr;

use crate::model::Weighing;

/// `cycles` of `cycles:ppp:`, and of `cpu_core/cycles/:` and `cpu_atom/cycles/:`, which are one
/// event on the two kinds of core. Terms go too, as in `cpu-clock/period=1000/`.
pub fn name(word: &str) -> Ustr {
    let name = match word.split_once('/') {
        Some((unit, rest)) if unit.starts_with("cpu_") => rest.split('/').next().unwrap_or(rest),
        Some((clock, _)) if clock.ends_with("-clock") => clock,
        _ => word,
    };
    let name = name.trim_end_matches(':');
    let is_modifiers = |end: &str| end.chars().all(|letter| "ukhIGHpPSDWe".contains(letter));
    name.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(name, |(name, _)| name).into()
}

/// What the period of that event is.
pub fn weighing(name: Ustr) -> Weighing {
    if name.ends_with("-clock") { Weighing::Time } else { Weighing::Sampled(name) }
}
