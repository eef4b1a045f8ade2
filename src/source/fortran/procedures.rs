//! Fortran's programs, subroutines and functions.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::symbols;
use crate::source::SourceFile;
use crate::support::text::pattern;

/// A statement that starts or ends a unit or a part of one, in lower case. A procedure's heading may have
/// prefixes, such as `pure real(8)`.
static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| {
    let alternatives = [
        r"(?<end>(?:\d+\s+)?end\s*(?:(?:subroutine|function|program|procedure|module|submodule)\b.*)?$)",
        r"(?<end_of_interface>end\s*interface\b)",
        r"(?<interface>(?:abstract\s+)?interface\b[^=]*(?:\(.*\))?$)",
        r"(?<contains>contains$)",
        r"module\s+procedure\s+(?<separate>\w+)",
        r"(?:[\w*]+\s*(?:\(.*\))?\s+)*?(?:subroutine|function|program)\s+(?<procedure>\w+)",
        r"(?:module\s+|submodule\s*\(.*\)\s*)(?<module>\w+)$",
    ];
    pattern(&format!("^(?:{})", alternatives.join("|")))
});
static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|[^\s&]"));

pub struct Procedure {
    /// In lower case, after the module or the procedure that holds it, as in `heat::step`.
    pub name: String,
    /// From its heading, up to its end or to the procedures that it contains.
    pub lines: RangeInclusive<u32>,
}

/// A module or a procedure whose end has not been read.
struct OpenUnit {
    name: String,
    is_module: bool,
    heading: u32,
    contains: Option<u32>,
}

impl SourceFile {
    /// `None` in a file of another language.
    pub fn procedure_around(&self, line: u32) -> Option<&Procedure> {
        self.fortran?;
        let all = self.procedures.get_or_init(|| self.find_procedures());
        all.iter().find(|procedure| procedure.lines.contains(&line))
    }

    /// Those of interface blocks are left out, since they have no code.
    fn find_procedures(&self) -> Vec<Procedure> {
        let (mut open, mut found) = (Vec::<OpenUnit>::new(), Vec::new());
        let mut interfaces = 0_u32;
        for (line, text) in (1..).map_while(|line| Some((line, self.statements(line)?))) {
            let text = text.trim().to_lowercase();
            let Some(boundary) = BOUNDARY.captures(&text) else { continue };
            let part = |name| boundary.name(name).map(|it| it.as_str());
            interfaces += u32::from(part("interface").is_some());
            interfaces = interfaces.saturating_sub(part("end_of_interface").is_some().into());
            if interfaces > 0 {
                continue;
            }
            if let Some(own) = part("procedure").or(part("separate")).or(part("module")) {
                // A second heading, as under `#else`, is of the same procedure.
                open.pop_if(|unit| !unit.is_module && unit.contains.is_none());
                let name = open.last().map(|host| &*host.name).into_iter().chain([own]).join("::");
                let is_module = part("module").is_some();
                open.push(OpenUnit { name, is_module, heading: line, contains: None });
            } else if let Some(unit) = open.last_mut().filter(|_| part("contains").is_some()) {
                unit.contains = Some(line);
            } else if let Some(unit) = open.pop_if(|_| part("end").is_some()) {
                let lines = unit.heading..=unit.contains.unwrap_or(line);
                found.extend((!unit.is_module).then_some(Procedure { name: unit.name, lines }));
            }
        }
        found
    }

    /// Layout, case, comments and the procedure's own name do not change it.
    pub(in crate::source) fn digest_of_procedure(&self, procedure: &Procedure) -> u32 {
        let body = procedure.lines.start() + 1..*procedure.lines.end();
        let text = body.filter_map(|line| self.meaningful(line)).join(" ").to_lowercase();
        let tokens = TOKEN.find_iter(&text).map(|token| token.as_str());
        let kept = tokens.filter(|token| *token != symbols::last_part(&procedure.name));
        xxh3_64(kept.collect::<String>().as_bytes()) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::SourceFile;

    fn names(path: &str, lines: &[&str]) -> Vec<String> {
        let source = SourceFile::new(path, lines.join("\r\n").into());
        let name = |line| source.procedure_around(line).map_or(String::new(), |it| it.name.clone());
        (1..=lines.len() as u32).map(name).collect()
    }

    #[test]
    fn a_line_belongs_to_the_procedure_whose_own_code_has_it() {
        let (lines, expected): (Vec<_>, Vec<_>) = [
            ("submodule (physics) Heat", ""),
            ("  interface assignment(=)", ""),
            ("    module procedure copy", ""),
            ("  end interface", ""),
            ("contains", ""),
            ("  module procedure step", "heat::step"),
            ("  end procedure", "heat::step"),
            ("end submodule", ""),
            ("program main", "main"),
            ("  interface", "main"),
            ("    subroutine other(x)", "main"),
            ("    end subroutine", "main"),
            ("  end interface", "main"),
            ("  call step ! function call", "main"),
            ("contains", "main"),
            ("  pure real(kind=8) function twice(x)", "main::twice"),
            ("    end if", "main::twice"),
            ("  END FUNCTION twice", "main::twice"),
            ("end", ""),
        ]
        .into_iter()
        .unzip();
        assert_eq!(names("a.f90", &lines), expected);
    }

    #[test]
    fn a_procedure_may_have_two_headings() {
        let lines = ["subroutine f(a)", "#else", "subroutine f(b)", "end", "subroutine g", "end"];
        assert_eq!(names("a.F90", &lines)[2..], ["f", "f", "g", "g"]);
    }

    #[test]
    fn a_comment_of_the_fixed_form_is_no_heading() {
        let lines = ["      SUBROUTINE F", "Compute function values", "      END"];
        assert_eq!(names("a.f", &lines), ["f"; 3]);
    }

    #[test]
    fn only_an_edit_of_a_procedure_changes_its_digest() {
        let digest = |path: &str, body: &str| {
            let source = SourceFile::new(path, format!(" function f(x)\n{body}\n end\n").into());
            source.digests_of(&[1].into(), "")[0].value
        };
        let plain = digest("a.f90", "f = x + 1");
        assert_eq!(digest("a.f90", "  F = X + & ! Why.\n 1"), plain);
        assert_eq!(digest("a.f", "c\n      f = x + 1"), plain);
        for edited in ["f = x + 2", "f = fx + 1", "!$omp simd\nf = x + 1", "c = 1\nf = x + 1"] {
            assert_ne!(digest("a.f90", edited), plain, "{edited}");
        }
    }
}
