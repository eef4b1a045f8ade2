//! LLVM's `kernel-info`. Every argument has the key `String`, so position gives the meaning.
//!
//! ```text
//! in |function| |'|blur|'|, |Allocas| = |0
//! in |function| |'|blur|'|, |direct call to defined function|, callee is |'|smooth|'
//! ```

use itertools::Itertools;
use ustr::Ustr;

use crate::model::{
    Amount, Call, CallKind, Identity, Measure, OrderedMap, Remark, Routine, Subject,
};

/// Takes any `Name = number`, so that properties from later releases are kept.
pub fn take_property(routine: &mut Routine, remark: &Remark) -> bool {
    let [.., equals, value] = remark.message.args() else { return false };
    let (" = ", Ok(value)) = (equals.value.as_str(), value.value.parse()) else { return false };
    let measure = match remark.name.as_str() {
        "AllocasStaticSizeSum" | "ProfileFloatingPointBytesMoved" => Measure::Bytes,
        _ => Measure::Count,
    };
    routine.metrics.set(remark.name, Amount::exact(value, measure));
    routine.info_name = routine.info_name.or_else(|| own_name(remark));
    true
}

/// The name from debug information, or `@symbol`.
fn own_name(remark: &Remark) -> Option<Ustr> {
    remark.message.args().iter().skip_while(|arg| arg.value != "'").nth(1).map(|arg| arg.value)
}

/// Adds the calls that are left in the final code. A callee is named, not given by symbol.
pub fn link_calls(routines: &mut [Routine]) {
    let mut named: OrderedMap<Ustr, Vec<Identity>> = OrderedMap::default();
    for routine in &*routines {
        let by_symbol = Ustr::from(&format!("@{}", routine.identity.symbol));
        for name in routine.info_name.into_iter().chain([by_symbol]).dedup() {
            named.entry(name).or_default().push(routine.identity);
        }
    }
    for routine in routines {
        let remarks = routine.remarks.iter().filter(|remark| remark.pass == "kernel-info");
        let calls = remarks.filter_map(|remark| {
            let callee = callee(remark, &named)?;
            Some(Call { callee, kind: CallKind::Called, site: remark.place, amount: None })
        });
        routine.calls.extend(calls.unique_by(|call| (call.callee, call.site)));
    }
}

fn callee(remark: &Remark, named: &OrderedMap<Ustr, Vec<Identity>>) -> Option<Subject> {
    let [.., name, _closing_quote] = remark.message.args() else { return None };
    let name = name.value;
    let bare = name.trim_start_matches('@');
    Some(match remark.name.replace("Invoke", "Call").as_str() {
        "IndirectCall" => Subject::label("(indirect call)"),
        "DirectCall" if !name.starts_with("@llvm.") => {
            Subject::Routine(Identity { symbol: bare.into(), home: None })
        }
        "DirectCallToDefinedFunction" => match named.get(&name).map(Vec::as_slice) {
            Some([only]) => Subject::Routine(*only),
            Some(several) => {
                Subject::label(&format!("{bare} (ambiguous: {} overloads)", several.len()))
            }
            None => Subject::label(bare),
        },
        _ => return None,
    })
}
