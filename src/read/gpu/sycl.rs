//! SYCL kernel arguments. Types and reasons contain commas, so values are read by position.
//!
//! ```text
//! Arg |2|:|Compiler generated argument for accessor,|in|  (||Type:|float *|, |Size: |8|)
//! Argument |1| for function kernel: || |_ZTS1K|.|out|(|struct __wrapper_class|)
//! ```
//!
//! The second is from before intel/llvm PR 3730.

use itertools::Itertools;
use ustr::Ustr;

use super::detail::as_gpu;
use crate::model::{Argument, Fact, KernelEvidence, Metric, Place, Remark, Routine};

const WRAPPER: &str = "__wrapper_class";
/// The type name that newer compilers print instead of `WRAPPER`.
const GENERATED: &str = "Compiler generated";

/// Turns a kernel's records of arguments, and of their removal, into its arguments.
pub fn take_arguments(routine: &mut Routine, records_removal: bool) {
    let described = routine.remarks.iter().filter(|remark| remark.pass == "sycl");
    let declared = described.clone().find_map(|remark| remark.place);
    let mut arguments =
        described.filter_map(argument).unique_by(|argument| argument.index).collect_vec();
    if arguments.is_empty() {
        return;
    }
    arguments.sort_by_key(|argument| argument.index);
    let is_removal = |remark: &Remark| remark.fact == Fact::ArgumentRemoved;
    for index in routine
        .remarks
        .iter()
        .filter(|remark| is_removal(remark))
        .filter_map(|remark| remark.message.number("ArgIndex"))
    {
        if let Ok(position) = arguments.binary_search_by_key(&index, |argument| argument.index) {
            arguments[position].removed = true;
        }
    }
    // A removal's place is in the SYCL headers or past the file's end, so it is not kept.
    routine.remarks.retain(|remark| {
        !is_removal(remark) && (remark.pass != "sycl" || argument(remark).is_none())
    });
    routine.place = declared.map(|place| Place { column: 0, ..place }).or(routine.place);

    routine.metrics.set_exact(Metric::Arguments, arguments.len() as u64);
    let bytes = |keeps: fn(&&Argument) -> bool| {
        arguments
            .iter()
            .filter(keeps)
            .try_fold(0u64, |sum, argument| Some(sum.saturating_add(argument.bytes?)))
    };
    if let (Some(declared), Some(used)) = (bytes(|_| true), bytes(|argument| !argument.removed)) {
        routine.metrics.set_exact(Metric::ArgumentBytes, declared);
        if records_removal {
            routine.metrics.set_exact(Metric::ArgumentBytesUsed, used);
        }
    }
    let gpu = as_gpu(routine);
    gpu.arguments = arguments;
    gpu.evidence = Some(KernelEvidence::SyclRecord);
}

fn argument(remark: &Remark) -> Option<Argument> {
    let values = remark.message.args().iter().map(|arg| arg.value.as_str()).collect_vec();
    let (index, description, name, field, type_name, bytes) = match values[..] {
        ["Arg ", index, _, why, name, _, field, _, type_name, _, _, bytes, _] => {
            let description = why
                .trim_start_matches("Compiler generated argument for ")
                .trim_end_matches([',', ' ']);
            let field =
                field.strip_prefix("Field:").map(|field| field.trim_end_matches([',', ' ']));
            (index, description, name, field, type_name, bytes.parse().ok())
        }
        ["Argument ", index, _, "&", _, _, _, _, _, type_name, _] => {
            (index, "base class", type_name, None, type_name, None)
        }
        ["Argument ", index, _, _, _, _, _, member, _, type_name, _] => (
            index,
            if type_name.contains(WRAPPER) { "nested pointer" } else { "" },
            member,
            None,
            type_name,
            None,
        ),
        _ => return None,
    };
    // With a field, the name is that of the struct that was split, or empty for a lambda.
    let capture =
        [name, field.unwrap_or(""), description].into_iter().find(|text| !text.is_empty());
    Some(Argument {
        index: index.parse().ok()?,
        name: field.unwrap_or(name).into(),
        description: description.into(),
        type_name: if type_name.contains(WRAPPER) { GENERATED } else { type_name }.into(),
        bytes,
        removed: false,
        capture: Ustr::from(capture.unwrap_or("(unnamed)")),
    })
}
