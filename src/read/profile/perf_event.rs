//! The names of perf's events, which its text and its binary files share.

use ustr::Ustr;

use crate::model::Weighing;

/// `cycles` of `cycles:ppp:`, and of `cpu_core/cycles/:` and `armv8_cortex_a55/cycles/:`, since
/// perf opens one event on each kind of core. Terms go too, as in `cpu-clock/period=1000/`.
pub fn name(word: &str) -> Ustr {
    let name = match word.split_once('/') {
        Some((unit, rest)) if is_core(unit) => {
            let terms = rest.split('/').next().unwrap_or(rest);
            // A raw event has no name, and only all its terms tell it from another.
            terms.split(',').next().filter(|first| !first.contains('=')).unwrap_or(terms)
        }
        Some((clock, _)) if clock.ends_with("-clock") => clock,
        _ => word,
    };
    let name = name.trim_end_matches(':');
    let is_modifiers = |end: &str| end.chars().all(|letter| "ukhIGHpPSDWe".contains(letter));
    name.rsplit_once(':').filter(|(_, end)| is_modifiers(end)).map_or(name, |(name, _)| name).into()
}

/// Other units, such as a memory controller, have cycles of their own.
fn is_core(unit: &str) -> bool {
    unit == "cpu" || ["cpu_", "armv", "apple_"].iter().any(|start| unit.starts_with(start))
}

/// What the period of that event is.
pub fn weighing(name: Ustr) -> Weighing {
    if name.ends_with("-clock") { Weighing::Time } else { Weighing::Sampled(name) }
}

#[cfg(test)]
mod tests {
    use super::name;

    #[test]
    fn an_event_has_one_name_on_every_kind_of_core() {
        for word in [
            "cycles:ppp:",
            "cpu_atom/cycles/P",
            "cpu/cycles,period=1000/",
            "armv8_cortex_a55/cycles/P",
            "armv8_pmuv3_1/cycles:P/",
            "armv9_cortex_x2/cycles/:",
            "apple_icestorm_pmu/cycles/u",
        ] {
            assert_eq!(name(word), "cycles", "{word}");
        }
        assert_ne!(name("arm_dsu_0/cycles/"), "cycles");
        assert_ne!(name("cpu/event=0xd1,umask=1/"), name("cpu/event=0xd1,umask=8/"));
    }
}
