//! Executables and libraries: ELF and Mach-O, for x86-64 and AArch64.
//!
//! One that is named as an input gives the loops of all its functions. A profile reads the
//! functions that it has samples in.

mod arm;
mod blocks;
mod debug;
pub(super) mod decoded;
mod digest;
mod failures;
pub(super) mod flow;
mod function;
mod object_file;
mod program;
mod side_entries;
mod x86;
mod x86_callees;
mod x86_operation;

use std::io;

use super::head::{Head, Recognition};
use super::open;
use crate::discover::{Candidate, Origin};
use crate::model::{Content, Format, ProblemKind, Unit};
pub use debug::{DebugFile, unstripped_name};
pub use function::{Detail, Reading};
pub use object_file::ObjectFile;
pub use program::{Program, Symbol};

pub const FORMAT: Format = Format { name: "binary", content: Content::Other };

/// Only a file that the user names is read, since a build folder holds many that do not matter.
pub fn recognise(head: &Head) -> Option<Recognition> {
    let is_binary = head.file.named && program::has_magic(&head.file.disk);
    is_binary.then(|| head.too_large().unwrap_or(Recognition::Ours))
}

pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Unit> {
    let mut unit = Unit::new(file.path, FORMAT);
    let bytes = open::read_whole(open::bytes(&file.disk)?)?;
    let mut program = match Program::parse(&bytes) {
        Ok(program) => program,
        Err(refusal) => {
            unit.problem(refusal.kind, refusal.reason);
            return Ok(unit);
        }
    };
    let debug = DebugFile::find(&file.disk, &mut program);
    let reading =
        Reading { program: &program, debug: &debug, name: file.path, origin, moved: None };
    let wanted: Vec<_> = program.functions().map(|symbol| (symbol, Detail::Loops)).collect();
    unit.code = reading.functions(&wanted).into_iter().flatten().collect();
    unit.code.retain(|function| function.start().is_some());
    if unit.code.is_empty() {
        unit.problem(
            ProblemKind::Missing,
            format!("gives no loops, because {}", reading.why_no_lines()),
        );
    } else {
        unit.input.count("function".into(), unit.code.len() as u64);
    }
    Ok(unit)
}
