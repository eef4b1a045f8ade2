//! LLVM's `kernel-info`, with the FLOP remarks of LLVM PR 110586. Every argument has the key
//! `String` and logs have none, so the text is parsed.
//!
//! ```text
//! in function 'blur', Allocas = 0
//! in function 'blur', direct call to defined function, callee is 'smooth'
//! in function 'eval', double 'fdiv' ('%13') executed 250 flops x 14
//! ```

use std::sync::LazyLock;

use itertools::Itertools;
use ustr::Ustr;

use super::detail::as_gpu;
use crate::model::{
    Amount, Arithmetic, Call, CallKind, Counter, FloatSite, Identity, Message, Metric, OrderedMap,
    Remark, Routine, Subject,
};
use crate::read::wording::Wordings;
use crate::support::text::upper_first;

pub const PASS: &str = "kernel-info";
/// The last property that kernel-info prints for a function. Only the FLOP totals follow it.
pub const LAST_PROPERTY: &str = "FlatAddrspaceAccesses";
/// The patch names each remark after the total that it adds to.
pub const FLOP_TOTALS: [Metric; 3] =
    [Metric::PatchFlops, Metric::PatchFpBytes, Metric::EarlyPatchFlops];

static WORDINGS: LazyLock<Wordings<&'static str>> = LazyLock::new(|| {
    let float = r"(?:<[^>]* x )?(?<Type>\w+)>? '(?<Inst>[^']*)'.*";
    let [operations, bytes, early_operations] = FLOP_TOTALS.map(Metric::name);
    let endings = [
        ("", r"(?<Property>\S+) = (?<Value>\d+)$".to_owned()),
        ("Alloca", r"(?:artificial )?alloca .*?(?:for '(?<Variable>.*)' |without debug info )with (?:static size of (?<Bytes>\d+) bytes|dynamic size)$".to_owned()),
        ("Call", r"(?<Kind>(?:in)?direct (?:call|invoke)[a-z ]*), callee is (?:artificial )?'(?<Target>.*)'$".to_owned()),
        ("FlatAddrspaceAccess", r".* accesses memory in flat address space$".to_owned()),
        (operations, format!(r"{float} executed (?<Runs>\d+) flops(?: x (?<Weight>\d+))?$")),
        (early_operations, format!(r"{float} executed (?<Runs>\d+) times$")),
        (bytes, format!(r"{float} moved (?<Moved>\d+) fp bytes$")),
        ("NoProfile", format!("{float} has no profile data$")),
        ("Other", String::new()),
    ];
    let patterns = endings.map(|(name, ending)| {
        (name, format!("(?s)^in (?:artificial )?function '(?<Name>.*?)', {ending}"))
    });
    Wordings::new(&patterns.each_ref().map(|(name, pattern)| (*name, pattern.as_str())))
});

/// The name that a record file gives this text, and the text with keyed arguments.
pub fn parse(text: &str) -> Option<(Ustr, Message)> {
    let (name, args) = text.starts_with("in ").then(|| WORDINGS.parse(text))??;
    let message = Message::new(&args);
    let value = |key| message.arg(key).map_or("", |arg| arg.value.as_str());
    let name = match name {
        "" => value("Property").into(),
        // `direct call to defined function` is named `DirectCallToDefinedFunction`.
        "Call" => value("Kind").split_whitespace().map(upper_first).collect::<String>().into(),
        "NoProfile" if matches!(value("Inst"), "load" | "store") => {
            Metric::PatchFpBytes.name().into()
        }
        "NoProfile" => Metric::PatchFlops.name().into(),
        name => name.into(),
    };
    Some((name, message))
}

/// Gives the remark keyed arguments, and turns any `Name = number` into a metric, even one that a
/// later LLVM adds. True if the remark holds nothing else and can be dropped.
pub fn take(routine: &mut Routine, remark: &mut Remark) -> bool {
    let Some((_, message)) = parse(&remark.message.text()) else { return false };
    remark.message = message;
    let gpu = as_gpu(routine);
    gpu.info_name = gpu.info_name.or(remark.message.arg("Name").map(|name| name.value));
    let (Some(property), Some(value)) =
        (remark.message.arg("Property"), remark.message.number("Value"))
    else {
        return false;
    };
    routine.metrics.set_exact(Metric::named(&property.value), value);
    if let Some(entries) = remark.hotness {
        routine.metrics.set_exact(Metric::EntryCount, entries);
    }
    true
}

/// Collects the FLOP patch's remarks. Without a profile the patch reports totals of 0, so those are
/// marked as unknown.
pub fn add_arithmetic(routine: &mut Routine) {
    let counter = if routine.metrics.has(Metric::PatchFlops) {
        Counter::Patch
    } else if routine.metrics.has(Metric::EarlyPatchFlops) {
        Counter::EarlyPatch
    } else {
        return;
    };
    let sites = routine.remarks.iter().filter(|remark| remark.pass == PASS).filter_map(|remark| {
        let number = |key| remark.message.number::<u64>(key).map(|number| number as f64);
        let amount =
            number("Moved").or(number("Runs").map(|runs| runs * number("Weight").unwrap_or(1.0)));
        Some(FloatSite {
            place: remark.place,
            scalar: remark.message.arg("Type")?.value,
            is_memory: remark.name == Metric::PatchFpBytes.name(),
            amount: amount.map(|amount| amount * remark.count as f64),
        })
    });
    let sites: Vec<_> = sites.collect();
    if sites.iter().any(|site| site.amount.is_none()) {
        let totals =
            FLOP_TOTALS.into_iter().filter(|total| routine.metrics.remove(*total)).collect_vec();
        as_gpu(routine).unknown.extend(totals);
    }
    as_gpu(routine).arithmetic = Some(Arithmetic { counter, sites, has_even_split: false });
}

/// Adds the calls left in the final code. kernel-info gives a callee's name, not its symbol.
pub fn link_calls(routines: &mut [Routine]) {
    let mut named: OrderedMap<Ustr, Vec<Identity>> = OrderedMap::default();
    for routine in &*routines {
        let by_symbol = Ustr::from(&format!("@{}", routine.identity.symbol));
        for name in
            routine.info_name().filter(|name| *name != by_symbol).into_iter().chain([by_symbol])
        {
            named.entry(name).or_default().push(routine.identity);
        }
    }
    for routine in routines {
        let remarks = routine.remarks.iter().filter(|remark| remark.pass == PASS);
        let calls = remarks.filter_map(|remark| {
            // Hotness is the call's count, and an unrolled loop repeats the call.
            let amount =
                remark.hotness.map(|runs| Amount::count(runs.saturating_mul(remark.count)));
            Some(Call {
                callee: callee(remark, &routine.calls, &named)?,
                kind: CallKind::Called,
                site: remark.place,
                amount,
            })
        });
        let calls = Call::by_site(calls);
        routine.calls.extend(calls);
    }
}

fn callee(
    remark: &Remark,
    known: &[Call],
    named: &OrderedMap<Ustr, Vec<Identity>>,
) -> Option<Subject> {
    let name = remark.message.arg("Target")?.value;
    let bare = name.trim_start_matches('@');
    Some(match remark.name.replace("Invoke", "Call").as_str() {
        "IndirectCall" => Subject::indirect(),
        "DirectCall" if !name.starts_with("@llvm.") => {
            Subject::Routine(Identity::homeless(bare.into()))
        }
        "DirectCallToDefinedFunction" => match named.get(&name).map(Vec::as_slice) {
            Some([only]) => Subject::Routine(*only),
            Some(several) => {
                // To choose among overloads, use the symbol in the inliner's refusal at this site.
                let left = known.iter().filter(|call| {
                    call.kind == CallKind::NotInlined
                        && call.site.is_some()
                        && call.site == remark.place
                });
                let left =
                    left.filter_map(|call| call.callee.routine()).map(|callee| callee.symbol);
                let meant =
                    several.iter().filter(|overload| left.clone().contains(&overload.symbol));
                meant.exactly_one().map_or_else(
                    |_| Subject::label(&format!("{bare} (ambiguous: {} overloads)", several.len())),
                    |only| Subject::Routine(*only),
                )
            }
            None => Subject::label(bare),
        },
        _ => return None,
    })
}
