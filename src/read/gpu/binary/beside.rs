//! The code of a binary as text, from the files beside it.

use std::path::Path;

use super::super::code::{self, Functions, saved};
use crate::model::{Assembly, Problem, ProblemKind, Unit};
use crate::support::{limits, reads, text};

/// What the compiler itself may leave under the binary's name, and the directive that names its target.
const COMPILERS: [(&str, Assembly, &str); 3] = [
    ("ptx", Assembly::Ptx, ".target"),
    ("amdgcn", Assembly::Amd, ".amdgcn_target"),
    ("s", Assembly::Amd, ".amdgcn_target"),
];

#[derive(Default)]
pub struct Texts {
    /// Each with the line that names its target.
    compilers: Vec<(Assembly, String, String)>,
    /// What `collect` saved.
    saved: foldhash::HashMap<saved::Key, String>,
}

impl Texts {
    pub fn beside(binary: &Path, unit: &mut Unit) -> Self {
        let read = |file: &Path| {
            file.metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= limits::MODULE_BYTES as u64)?;
            reads::note(file);
            text::read_to_string(file).ok()
        };
        let compilers = COMPILERS.into_iter().filter_map(|(ending, assembly, directive)| {
            let text = read(&binary.with_extension(ending))?;
            let target = text.lines().find(|line| line.trim_start().starts_with(directive))?;
            Some((assembly, target.to_owned(), text))
        });
        let mut texts = Texts { compilers: compilers.collect(), ..Texts::default() };
        match read(&saved::beside(binary)).as_deref().map(saved::texts) {
            Some(Some(saved)) => texts.saved.extend(saved.into_iter().map(|(key, text)| (key, text.to_owned()))),
            Some(None) => unit.problems.push(Problem::new(
                saved::beside(Path::new(&*unit.input.path)).to_string_lossy().as_ref().into(),
                ProblemKind::Damaged,
                "is cut short or of another perfsite, so its kernels' code is not shown; delete it, and collect again",
            )),
            None => {}
        }
        texts
    }

    /// The compiler's own text says more than a disassembler's, so it comes first.
    pub fn text(&self, assembly: Assembly, target: &str, image: &[u8]) -> Option<&str> {
        let model = target.split(':').next().unwrap_or(target);
        let own = self.compilers.iter().find(|it| it.0 == assembly && it.1.contains(model));
        let saved =
            || (!self.saved.is_empty()).then(|| self.saved.get(&saved::key(assembly, image)))?;
        own.map(|(.., text)| text).or_else(saved).map(String::as_str)
    }

    pub fn functions(&self, assembly: Assembly, target: &str, image: &[u8]) -> Functions {
        self.text(assembly, target, image)
            .map(|text| code::parse(assembly, text))
            .unwrap_or_default()
    }
}
