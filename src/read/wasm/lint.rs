//! Checks each hint against the code, and finds what V8 would drop.

use std::fmt::Display;

use itertools::Itertools;
use rayon::prelude::*;
use ustr::Ustr;

use super::body::{Body, Instruction, Role};
use super::hint::Kind;
use super::module::Module;
use super::section::{Entry, Placement, Section};
use crate::model::{Effect, Fault, Frequency, Hint, Lint, Meaning};

/// A module whose hints have been checked.
pub struct Checked {
    /// By index.
    pub functions: Vec<Function>,
    /// The faults of whole sections come first, then those of each function.
    pub faults: Vec<Fault>,
    /// By section.
    pub effects: Vec<Effect>,
}

#[derive(Default)]
pub struct Function {
    pub body: Body,
    /// In order of offset, each with the index of its section.
    pub hints: Vec<(usize, Hint)>,
    faults: Vec<Fault>,
}

pub fn check(module: &Module) -> Checked {
    let mut faults = Vec::new();
    let mut entries: Vec<Vec<(usize, &Entry)>> = vec![Vec::new(); module.function_count()];
    for (index, section) in module.sections.iter().enumerate() {
        check_section(module, index, &mut faults);
        for (function, group) in &section.groups {
            let group = section.entries[group.clone()].iter().map(|entry| (index, entry));
            entries
                .get_mut(*function as usize)
                .into_iter()
                .for_each(|list| list.extend(group.clone()));
        }
    }
    let mut functions: Vec<Function> = (entries.into_par_iter().enumerate())
        .map(|(index, entries)| check_function(module, index, entries))
        .collect();
    functions.iter_mut().for_each(|function| faults.append(&mut function.faults));

    let mut effects = module.sections.iter().map(usual_effect).collect_vec();
    for fault in &faults {
        let (section, effect) = (&module.sections[fault.section], &mut effects[fault.section]);
        // A tool that rewrites code moves unknown sections to the end unchanged. So a section after
        // the code whose hints miss their instructions is taken to be stale.
        if section.placement == Placement::AfterCode
            && section.kind != Kind::Unknown
            && fault.lint.is_misplacement()
            && !fault.is_harmless
        {
            *effect = Effect::Stale;
        } else if fault.lint.loses_section() && *effect == Effect::Used {
            *effect = Effect::Lost(fault.lint);
        }
    }
    for effect in effects.iter_mut().filter(|effect| module.is_cut && **effect == Effect::Used) {
        *effect = Effect::NotLoaded;
    }
    functions.par_iter_mut().for_each(|function| settle_effects(module, &effects, function));
    Checked { functions, faults, effects }
}

fn usual_effect(section: &Section) -> Effect {
    match section.kind {
        _ if section.placement == Placement::Duplicate => Effect::Unused(Lint::DuplicateSection),
        Kind::Inline | Kind::Order | Kind::Tiering => Effect::Unused(Lint::LegacySection),
        kind if kind.is_v8s() => Effect::Used,
        _ => Effect::NotRead,
    }
}

fn fault(
    lint: Lint,
    section: usize,
    function: Option<u32>,
    offset: Option<u32>,
    detail: impl Display,
) -> Fault {
    Fault { lint, section, function, offset, detail: detail.to_string().into(), is_harmless: false }
}

/// The checks that do not need the functions' code.
fn check_section(module: &Module, index: usize, faults: &mut Vec<Fault>) {
    let section = &module.sections[index];
    let of_section = |lint, detail: &dyn Display| fault(lint, index, None, None, detail);
    if section.placement == Placement::Duplicate {
        return faults.push(of_section(Lint::DuplicateSection, &"is there more than once"));
    }
    if section.placement == Placement::AfterCode {
        // Frequencies and targets are needed only once a function is optimized.
        let is_harmless = !matches!(section.kind, Kind::Priority | Kind::Branch);
        faults.push(Fault {
            is_harmless,
            ..of_section(Lint::AfterCode, &"follows the code section")
        });
    }
    if usual_effect(section) == Effect::Unused(Lint::LegacySection) {
        faults.push(of_section(Lint::LegacySection, &"is of an older design"));
    }
    let (listed, defined) = (section.entries.len(), module.function_count() - module.imported());
    match section.damage {
        Some((at, how)) => {
            faults.push(of_section(Lint::Malformed, &format_args!("{how} at byte {at}")))
        }
        None if section.kind == Kind::Tiering && listed != defined && module.knows_functions() => {
            let detail = format_args!("lists {listed} functions, and the module defines {defined}");
            faults.push(of_section(Lint::Malformed, &detail));
        }
        None if section.kind == Kind::Priority
            && section.is_counted
            && !section.groups.is_empty() =>
        {
            faults.push(of_section(Lint::PriorityLayout, &"is in the proposal's counted layout"));
        }
        None => {}
    }

    let mut previous = None;
    for &(function, ref group) in &section.groups {
        let mut report = |lint, offset, detail: &dyn Display| {
            faults.push(fault(lint, index, Some(function), offset, detail))
        };
        match previous.replace(function) {
            Some(previous) if previous == function => {
                report(Lint::FunctionOrder, None, &"is listed twice")
            }
            Some(previous) if previous > function => {
                report(
                    Lint::FunctionOrder,
                    None,
                    &format_args!("is listed after function {previous}"),
                );
            }
            _ => {}
        }
        let entries = &section.entries[group.clone()];
        for (earlier, later) in entries.iter().tuple_windows().filter(|(a, b)| a.offset >= b.offset)
        {
            let detail = format_args!("is listed after the one at offset {}", earlier.offset);
            report(Lint::OffsetOrder, Some(later.offset), &detail);
        }
        if entries.is_empty() {
            continue;
        } else if (function as usize) < module.imported() && !section.kind.is_binaryens() {
            report(Lint::FunctionImport, None, &"is an import, which has no code");
        } else if function as usize >= module.function_count() {
            if module.knows_functions() {
                let detail = format_args!(
                    "does not exist: the module has {} functions",
                    module.function_count()
                );
                report(Lint::FunctionRange, None, &detail);
            }
            // V8 decodes hints for missing functions too, so a bad payload still loses the section.
            for entry in entries {
                meaning(section.kind, entry, |lint, detail| {
                    report(lint, Some(entry.offset), &detail)
                });
            }
        }
    }
}

fn meaning(kind: Kind, entry: &Entry, mut report: impl FnMut(Lint, String)) -> Meaning {
    if kind == Kind::Priority && entry.offset > 0 {
        report(Lint::PriorityOffset, "is not at offset 0".to_owned());
    }
    let meaning = kind.decode(entry.payload).unwrap_or_else(|(lint, detail)| {
        report(lint, detail);
        Meaning::Invalid
    });
    if let Meaning::Targets(targets) = &meaning
        && let sum @ 101.. = targets.iter().map(|(_, percent)| u64::from(*percent)).sum::<u64>()
    {
        report(Lint::TargetsOver100, format!("has shares that add up to {sum}%"));
    }
    meaning
}

fn check_function(module: &Module, index: usize, mut entries: Vec<(usize, &Entry)>) -> Function {
    entries.sort_by_key(|(_, entry)| entry.offset);
    let code = module.body(index);
    let offsets = entries.iter().map(|(_, entry)| entry.offset);
    let body = code.map_or_else(Body::default, |code| Body::walk(code, offsets));
    // `None` if the code could not be read, which skips the checks of where a hint sits.
    let size = code.filter(|_| body.error.is_none()).map(|code| code.as_bytes().len());
    let (mut hints, mut faults) = (Vec::with_capacity(entries.len()), Vec::new());

    for together in entries.chunk_by(|(_, a), (_, b)| a.offset == b.offset) {
        let instruction = body.at(together[0].1.offset);
        let kinds = || together.iter().map(|(section, _)| module.sections[*section].kind);
        let (has_frequency, has_targets) =
            (kinds().contains(&Kind::Frequency), kinds().contains(&Kind::Targets));
        for &(section, entry) in together {
            let Section { kind, name, .. } = module.sections[section];
            let first_fault = faults.len();
            let mut report = |lint, detail: String, is_harmless| {
                faults.push(Fault {
                    is_harmless,
                    ..fault(lint, section, Some(index as u32), Some(entry.offset), detail)
                });
            };
            let meaning = meaning(kind, entry, |lint, detail| report(lint, detail, false));
            if let Some((lint, detail)) =
                size.and_then(|size| misplacement(kind, entry.offset, instruction, size))
            {
                let is_on_block =
                    instruction.is_some_and(|on| matches!(on.role, Role::Block | Role::Loop));
                report(lint, detail, lint == Lint::FreqNotOnCall && is_on_block);
            } else if let Some(Instruction { role: Role::IndirectCall { type_index }, .. }) =
                instruction
            {
                check_indirect(module, &meaning, type_index, has_frequency, has_targets, report);
            }
            let unusable = faults[first_fault..]
                .iter()
                .map(|fault| fault.lint)
                .find(|lint| !lint.loses_one_target());
            let import = (index < module.imported()).then_some(Lint::FunctionImport);
            let hint = Hint {
                section: name,
                offset: entry.offset,
                instruction: instruction.map(Instruction::name),
                payload: entry.payload.into(),
                meaning,
                effect: unusable.or(import).map_or(Effect::Used, Effect::Unused),
                frames: Box::default(),
            };
            hints.push((section, hint));
        }
    }
    Function { body, hints, faults }
}

fn misplacement(
    kind: Kind,
    offset: u32,
    instruction: Option<Instruction>,
    size: usize,
) -> Option<(Lint, String)> {
    let on =
        |instruction: Instruction, wanted| format!("is on {}, not on {wanted}", instruction.name());
    Some(match (kind, instruction) {
        (Kind::Priority, _) => return None,
        (_, None) if offset as usize >= size => {
            (Lint::OffsetPastEnd, format!("is past the end of the function's {size} bytes"))
        }
        (_, None) if offset > 0 || kind.needs_instruction() => {
            (Lint::OffsetMidInstruction, "is not at the start of an instruction".to_owned())
        }
        (Kind::Branch, Some(it)) if it.role != Role::Condition => {
            (Lint::WrongInstruction, on(it, "a branch"))
        }
        (Kind::Targets, Some(it)) if !matches!(it.role, Role::IndirectCall { .. }) => {
            (Lint::WrongInstruction, on(it, "an indirect call"))
        }
        (Kind::Frequency, Some(it)) if !it.role.is_call() => {
            (Lint::FreqNotOnCall, on(it, "a call"))
        }
        _ => return None,
    })
}

fn check_indirect(
    module: &Module,
    meaning: &Meaning,
    call_type: u32,
    has_frequency: bool,
    has_targets: bool,
    mut report: impl FnMut(Lint, String, bool),
) {
    // A section that could not be read is reported once, not at each call.
    let lacks = |kind, has: bool| {
        !has && !module.is_cut
            && !module
                .sections
                .iter()
                .any(|section| section.kind == kind && section.damage.is_some())
    };
    match meaning {
        Meaning::Frequency(frequency) if lacks(Kind::Targets, has_targets) => {
            let detail = "is on an indirect call that has no call_targets".to_owned();
            report(Lint::FreqWithoutTargets, detail, *frequency <= Frequency::LOWEST);
        }
        Meaning::Targets(targets) => {
            if lacks(Kind::Frequency, has_frequency) {
                report(
                    Lint::TargetsWithoutFreq,
                    "is on a call that has no instr_freq".to_owned(),
                    false,
                );
            }
            let text = |index| {
                Some(module.types.text(index))
                    .filter(|text| !text.is_empty())
                    .unwrap_or(Ustr::from("()"))
            };
            for &(target, _) in targets {
                match module.type_indices.get(target as usize) {
                    None => report(
                        Lint::TargetRange,
                        format!("names function {target}, which does not exist"),
                        false,
                    ),
                    Some(&own) if module.types.fits(own, call_type) == Some(false) => {
                        let detail = format!(
                            "names function {target}, whose type {own}, {}, does not fit the call's type {call_type}, {}",
                            text(own),
                            text(call_type)
                        );
                        report(Lint::TargetSignature, detail, false);
                    }
                    Some(_) => {}
                }
            }
        }
        _ => {}
    }
}

/// If V8 does not use a section, it uses none of its hints. On an indirect call it uses the
/// frequency and the targets only if both remain.
fn settle_effects(module: &Module, effects: &[Effect], function: &mut Function) {
    for (section, hint) in
        function.hints.iter_mut().filter(|(section, _)| effects[*section] != Effect::Used)
    {
        hint.effect = effects[*section];
    }
    for together in function.hints.chunk_by_mut(|(_, a), (_, b)| a.offset == b.offset) {
        let indirect = || {
            function
                .body
                .at(together[0].1.offset)
                .filter(|it| matches!(it.role, Role::IndirectCall { .. }))
        };
        if together[0].1.instruction.is_none_or(|name| name == "call") || indirect().is_none() {
            continue;
        }
        let used = together.iter().filter(|(_, hint)| hint.effect == Effect::Used);
        if let Ok(alone) = used.map(|(section, _)| *section).exactly_one() {
            let is_targets = module.sections[alone].kind == Kind::Targets;
            let lint = if is_targets { Lint::TargetsWithoutFreq } else { Lint::FreqWithoutTargets };
            together
                .iter_mut()
                .filter(|(section, _)| *section == alone)
                .for_each(|(_, hint)| hint.effect = Effect::Unused(lint));
        }
    }
}
