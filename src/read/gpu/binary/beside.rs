//! The code of a binary as text, from the files beside it.

use std::path::Path;

use super::super::code::{self, Functions, saved};
use crate::model::{Assembly, Problem, ProblemKind, Unit};
use crate::support::{limits, text};

/// What the compiler itself may leave under the binary's name, and the directive that names its target.
const COMPILERS: [(&str, Assembly, &str); 3] = [
    ("ptx", Assembly::Ptx, ".target"),
    ("amdgcn", Assembly::Amd, ".amdgcn_target"),
    ("s", Assembly::Amd, ".amdgcn_target"),
];

#[derive(Default)]
pub struct Texts {
    compilers: Vec<CompilersText>,
    /// What `collect` saved.
    saved: foldhash::HashMap<saved::Key, String>,
}

struct CompilersText {
    ending: &'static str,
    assembly: Assembly,
    /// The line that names it.
    target: String,
    text: String,
}

impl Texts {
    /// Triton writes all of a kernel's files at once, so they are always of one build.
    pub fn beside(binary: &Path, is_tritons: bool, unit: &mut Unit) -> Self {
        let read = |file: &Path| {
            file.metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= limits::MODULE_BYTES as u64)?;
            text::read_to_string(file).ok()
        };
        let compilers = COMPILERS.into_iter().filter_map(|(ending, assembly, directive)| {
            let file = binary.with_extension(ending);
            let text =
                read(&file).filter(|text| is_tritons || !is_older_than_a_source(&file, text))?;
            let target = text.lines().find(|line| line.trim_start().starts_with(directive));
            Some(CompilersText {
                ending,
                assembly,
                target: target.unwrap_or_default().to_owned(),
                text,
            })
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

    /// AMD's compiler says more than a disassembler does. Saved PTX is certain to be of this binary.
    pub fn text(&self, assembly: Assembly, target: &str, image: &[u8]) -> Option<&str> {
        let model = target.split(':').next().unwrap_or(target);
        let names_it =
            |line: &str| line.split([' ', '\t', ',', '"', ':']).any(|word| word.ends_with(model));
        let own = self.compilers.iter().find(|it| it.assembly == assembly && names_it(&it.target));
        let own = own.map(|it| &it.text);
        let saved = (!self.saved.is_empty())
            .then(|| self.saved.get(&saved::key(assembly, image)))
            .flatten();
        if assembly == Assembly::Amd { own.or(saved) } else { saved.or(own) }.map(String::as_str)
    }

    /// For a binary whose compiler always writes the text of its kernel.
    pub fn report_lost_code(&self, unit: &mut Unit) {
        for CompilersText { ending, assembly, .. } in &self.compilers {
            let mut listings = unit.routines.iter().flat_map(|routine| routine.kernel_code());
            if !unit.routines.is_empty() && !listings.any(|code| code.assembly == *assembly) {
                let path = Path::new(&*unit.input.path).with_extension(ending);
                let reason = "is cut short, so its kernel's code is not shown; delete its folder, and Triton compiles it again";
                unit.problems.push(Problem::new(
                    path.to_string_lossy().as_ref().into(),
                    ProblemKind::Damaged,
                    reason,
                ));
            }
        }
    }

    pub fn functions(&self, assembly: Assembly, target: &str, image: &[u8]) -> Functions {
        self.text(assembly, target, image)
            .map(|text| code::parse(assembly, text))
            .unwrap_or_default()
    }
}

fn is_older_than_a_source(file: &Path, text: &str) -> bool {
    let written = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
    let sources =
        code::files(text).into_values().map(|source| file.with_file_name("").join(&*source));
    sources.filter_map(|source| written(&source)).max() > written(file)
}
