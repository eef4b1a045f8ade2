//! One finding for each fault in a module's hints, and one for a module that was rewritten.

use foldhash::HashMap;
use itertools::Itertools;

use crate::analyze::Program;
use crate::model::{
    About, Effect, Fault, Finding, HintAt, Lint, Phrase, RoutineId, Scope, Severity, WasmModule,
    short_section,
};
use crate::support::text::{counted, thousands};
use crate::support::{limits, paths};

pub const STALE: &str = "wasm/stale";
/// More notes of one kind in one section than this are one finding.
const NOTES_OF_A_KIND: usize = 3;

pub fn find(program: &Program) -> Vec<Finding> {
    let modules = program.modules.iter().enumerate();
    modules
        .flat_map(|(index, module)| {
            Subject { program, module, scope: Scope::Module(index) }.findings()
        })
        .collect()
}

struct Subject<'r> {
    program: &'r Program,
    module: &'r WasmModule,
    scope: Scope,
}

impl Subject<'_> {
    fn findings(&self) -> Vec<Finding> {
        let is_stale = |fault: &&Fault| self.module.sections[fault.section].effect == Effect::Stale;
        let (stale, others): (Vec<_>, Vec<_>) = self.module.faults.iter().partition(is_stale);
        let mut findings = self.each(&others);
        findings.extend((!stale.is_empty()).then(|| self.stale(&stale)));
        findings
    }

    /// One finding for each fault, up to a limit for each kind and section. The rest are counted.
    /// Many harmless faults of one kind are one note.
    fn each(&self, faults: &[&Fault]) -> Vec<Finding> {
        let kind = |fault: &Fault| (fault.lint, fault.section, fault.is_harmless);
        let totals = faults.iter().counts_by(|fault| kind(fault));
        let mut seen: HashMap<_, usize> = HashMap::default();
        let findings = faults.iter().filter_map(|fault| {
            let ordinal = *seen.entry(kind(fault)).and_modify(|count| *count += 1).or_insert(1);
            if fault.is_harmless && totals[&kind(fault)] > NOTES_OF_A_KIND {
                let alike = || {
                    faults.iter().copied().filter(|other| kind(other) == kind(fault)).collect_vec()
                };
                return (ordinal == 1).then(|| self.many_notes(&alike()));
            }
            let mut finding = (ordinal <= limits::FAULTS_OF_A_KIND).then(|| self.finding(fault))?;
            let unlisted = totals[&kind(fault)].saturating_sub(limits::FAULTS_OF_A_KIND);
            if unlisted > 0 && ordinal == 1 {
                let more = format!(
                    "{} of this kind are marked only on their functions' pages, and in the export",
                    counted(unlisted, "more fault")
                );
                finding.reasons.push(Phrase::new(more));
            }
            Some(finding)
        });
        findings.collect()
    }

    fn many_notes(&self, faults: &[&Fault]) -> Finding {
        let first = self.finding(faults[0]);
        let section = self.module.sections[faults[0].section].name;
        let functions = faults.iter().filter_map(|fault| fault.function).dedup().count();
        let spread = format!(
            " has {} of one kind, in {}",
            counted(faults.len(), "harmless hint"),
            counted(functions, "function")
        );
        let example = Phrase::new("Each is marked beside its instruction, and this is the first: ")
            .and(first.title);
        Finding {
            routine: None,
            place: None,
            title: Phrase::new("The ")
                .code(short_section(&section))
                .words(" section of ")
                .and(self.name())
                .words(spread),
            reasons: first.reasons.into_iter().chain([example]).collect(),
            hint: Some(Box::new(HintAt { section, function: None, offset: None })),
            ..first
        }
    }

    fn routine(&self, index: u32) -> Option<RoutineId> {
        self.program.find(*self.module.functions.get(index as usize)?, None)
    }

    fn name(&self) -> Phrase {
        let file = Phrase::default().code(paths::file_name(&self.module.path));
        file.words(
            self.module.ordinal.map_or(String::new(), |ordinal| format!(" (module {ordinal})")),
        )
    }

    fn finding(&self, fault: &Fault) -> Finding {
        let section = &self.module.sections[fault.section];
        let name = short_section(&section.name);
        let function = |words: Phrase, index: u32| match self.module.functions.get(index as usize) {
            Some(identity) => words.then(self.program.mention(*identity)),
            None => words.words(format!("function {index}")),
        };
        let subject = match (fault.function, fault.offset) {
            (Some(index), Some(offset)) => {
                function(Phrase::new("The ").code(name).words(" hint at "), index)
                    .words(format!("+{offset}"))
            }
            (Some(index), None) => function(Phrase::new("In ").code(name).words(", "), index),
            (None, _) => Phrase::new("The ").code(name).words(" section of ").and(self.name()),
        };
        let routine = fault.function.and_then(|index| self.routine(index));
        let function = routine.and_then(|id| self.program.routine(id).wasm());
        let hint = function.zip(fault.offset).and_then(|(it, offset)| it.hints_at(offset).first());

        // A fault cannot make V8 discard a section that it does not read in the first place.
        let is_read =
            !matches!(section.effect, Effect::NotRead | Effect::Unused(Lint::LegacySection));
        let consequence = match fault.lint {
            lint if !lint.loses_section() && matches!(section.effect, Effect::Lost(_)) => {
                "That has no effect now, since another fault makes V8 discard the whole section"
            }
            _ if section.effect == Effect::NotLoaded => {
                "No engine loads this module, since it is damaged"
            }
            Lint::AfterCode if section.effect == Effect::Stale => {
                "Tools that rewrite code leave it there"
            }
            lint if is_read || lint == Lint::LegacySection => consequence(fault, name),
            _ => {
                "V8 does not optimize by this section; the tool that it is meant for may refuse or misread it"
            }
        };
        let is_lost = is_read && fault.lint.loses_section();
        Finding {
            rule: fault.lint.rule(),
            severity: match fault.lint {
                _ if fault.is_harmless => Severity::Note,
                // Only a warning, since the module follows the proposal and it is V8 that departs
                // from it.
                Lint::PriorityLayout => Severity::Warning,
                _ if is_lost => Severity::Error,
                _ => Severity::Warning,
            },
            routine,
            scope: Some(self.scope),
            place: hint.and_then(|hint| Some(hint.frames.first()?.place)),
            title: subject.words(format!(" {}", fault.detail)),
            reasons: vec![Phrase::new(consequence)],
            priority: if is_lost {
                0.9
            } else if fault.function.is_none() {
                0.5
            } else {
                0.3
            },
            figure: section
                .hints
                .filter(|_| is_lost)
                .map(|hints| format!("{} lost", counted(hints, "hint"))),
            about: Some(About::Name(section.name)),
            hint: Some(Box::new(HintAt {
                section: section.name,
                function: fault.function,
                offset: fault.offset,
            })),
            ..Finding::default()
        }
    }

    fn stale(&self, faults: &[&Fault]) -> Finding {
        let sections =
            || self.module.sections.iter().filter(|section| section.effect == Effect::Stale);
        let names =
            sections().map(|section| crate::model::Span::Code(short_section(&section.name).into()));
        let hints: u64 = sections().filter_map(|section| section.hints).sum();
        let misplaced = faults
            .iter()
            .filter(|fault| fault.lint.is_misplacement() && !fault.is_harmless)
            .count();
        let has_stale_hint = |id: &RoutineId| {
            self.program.routine(*id).hints().iter().any(|hint| hint.effect == Effect::Stale)
        };
        Finding {
            rule: STALE,
            severity: Severity::Error,
            also_in: (0..self.module.functions.len() as u32).filter_map(|index| self.routine(index)).filter(has_stale_hint).collect(),
            scope: Some(self.scope),
            title: self.name().words(" was rewritten after its hints were made"),
            reasons: vec![
                Phrase::new("In ").list(names).words(format!(
                    ", at least {} of {} miss their place. V8 ignores those, and applies the others to whatever is there now",
                    thousands(misplaced as u64),
                    counted(hints, "hint")
                )),
                Phrase::new("Run ").code("wasm-opt").words(" and the linker first, then generate the hints from their output and add them last"),
            ],
            priority: 1.0,
            figure: Some(format!("{} stale", counted(hints, "hint"))),
            parts: self.each(faults).into(),
            ..Finding::default()
        }
    }
}

/// What the engine does about it.
fn consequence(fault: &Fault, section: &str) -> &'static str {
    use Lint::*;
    match fault.lint {
        Malformed | FunctionOrder | OffsetOrder | BadLength | BadValue | TargetsOver100
        | PriorityOffset => "V8 discards the whole section, good hints included, and says nothing",
        PriorityLayout => "V8 reads only its own flat layout, and discards the whole section",
        DuplicateSection => "V8 reads only the first, and ignores this one",
        AfterCode if section == "compilation_priority" => {
            "V8 uses it when it compiles from a buffer, but priorities have no effect when the module is streamed"
        }
        AfterCode if section == "branch_hint" => {
            "V8 uses it when it compiles from a buffer; an engine that streams the module may meet it too late"
        }
        AfterCode => {
            "V8 still uses it when it compiles from a buffer. The proposal puts it before the code"
        }
        LegacySection if section == "inline" => {
            "V8 does not read it, though Binaryen does; engines take instr_freq"
        }
        LegacySection => "V8 does not read it; it takes compilation_priority",
        FunctionImport | FunctionRange => "V8 does not use the hints for it",
        OffsetPastEnd | WrongInstruction => "V8 does not use this hint",
        OffsetMidInstruction => {
            "V8 does not use this hint, unless the byte there happens to look like a call"
        }
        FreqNotOnCall if fault.is_harmless => {
            "That is legal, but V8 uses a frequency only on the call itself, and passes none on"
        }
        FreqNotOnCall => "V8 uses a frequency only on a call, so not this one",
        FreqWithoutTargets if fault.is_harmless => {
            "V8 writes such a hint for an indirect call that never ran or had many targets, and does not inline it"
        }
        TargetsWithoutFreq | FreqWithoutTargets => {
            "V8 needs both hints to inline an indirect call, so it uses neither here"
        }
        TargetRange | TargetSignature => "V8 skips that target",
    }
}
