//! A wasm function's code as text. wasmprinter prints only whole modules, so each function is
//! wrapped in one of its own when its page is written.

use wasm_encoder::{CodeSection, FunctionSection, IndirectNameMap, Module, NameMap, NameSection};

use crate::model::Code;

/// One instruction.
pub struct Line<'t> {
    /// From the start of the locals.
    pub offset: u32,
    /// How many blocks it is in.
    pub depth: usize,
    pub text: &'t str,
}

/// The instructions in order, whose text `storage` holds. `None` if the code is not well formed.
pub fn lines<'t>(code: &Code, storage: &'t mut String) -> Option<Vec<Line<'t>>> {
    let (module, start) = wrapped(code);
    let mut printer = wasmprinter::Config::new();
    let printed = printer.indent_text(" ").offsets_and_lines(&module, storage).ok()?;
    let mut lines: Vec<Line> = printed
        .filter_map(|(position, line)| {
            let offset = (position? as usize)
                .checked_sub(start)
                .filter(|&offset| offset < code.body.len())?;
            let text = line.trim();
            // The module and the function take two levels. Their own lines are in brackets.
            let depth = line.bytes().take_while(|byte| *byte == b' ').count().saturating_sub(2);
            (!text.starts_with(['(', ')'])).then_some(Line { offset: offset as u32, depth, text })
        })
        .collect();
    // The text format leaves this one out, but a hint may sit on it.
    lines.push(Line { offset: code.body.len().checked_sub(1)? as u32, depth: 0, text: "end" });
    Some(lines)
}

/// The module, and where the body starts in it.
fn wrapped(code: &Code) -> (Vec<u8>, usize) {
    let mut module = Module::new();
    // It has no types, so an instruction that names one is printed with just its index.
    module.section(FunctionSection::new().function(0)).section(CodeSection::new().raw(&code.body));
    let start = module.len() - code.body.len();

    let (mut locals, mut functions, mut names) =
        (NameMap::new(), IndirectNameMap::new(), NameSection::new());
    code.local_names.iter().for_each(|(index, name)| locals.append(*index, name));
    functions.append(0, &locals);
    names.locals(&functions);
    module.section(&names);
    (module.finish(), start)
}
