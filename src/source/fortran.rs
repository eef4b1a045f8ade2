//! The procedures and `do` loops of Fortran, for which there is no grammar here. Each starts and ends with a statement.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use super::SourceFile;
use crate::model::Language;
use crate::support::text::pattern;

/// A statement's own label, and then the start or the end of a loop, if it is one. An old loop names
/// the label of its last statement.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?<start>(?:\w+\s*:\s*)?do\b\s*(?<last>\d+)?)";
    pattern(&format!(r"(?i)^\s*(?<label>\d+)?\s*(?:{start}|(?<end>end\s*do\b))?"))
});

/// The first statement of a procedure, after any prefixes such as `pure real(8)`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\s*(?:[\w*]+\s*(?:\(.*\))?\s+)*?(?:subroutine|function|program)\s+(?<name>\w+)")
});
static ENDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\s*(?:\d+\s+)?end\s*(?:(?:subroutine|function|program)\b.*)?$")
});

/// Strings and comments. The fixed form also has comments that start a line with `C` or `*`.
static NOT_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"'[^']*'|"[^"]*"|!.*|^(?:[cC]\s|\*).*"#));

pub struct Procedure {
    /// In lower case, as compilers spell it.
    pub name: String,
    /// From its heading, up to its end or to the procedures that it contains.
    pub lines: RangeInclusive<u32>,
}

impl SourceFile {
    /// The innermost. `None` in a file of another language.
    pub fn procedure_around(&self, line: u32) -> Option<&Procedure> {
        let all = self.procedures.get_or_init(|| self.find_procedures());
        all.iter().find(|procedure| procedure.lines.contains(&line))
    }

    /// In the order of their ends, so an inner one comes before its host.
    fn find_procedures(&self) -> Vec<Procedure> {
        let is_fortran = self.language == Some(Language::Other);
        let lines =
            (1..).map_while(|line| Some((line, self.statements(line).filter(|_| is_fortran)?)));
        // For each that has started: its name, its first line, and the line of its `contains`.
        let mut open: Vec<(String, u32, Option<u32>)> = Vec::new();
        let mut found = Vec::new();
        for (line, text) in lines {
            if ENDING.is_match(&text) {
                found.extend(open.pop().map(|(name, first, contains)| Procedure {
                    name,
                    lines: first..=contains.unwrap_or(line),
                }));
            } else if let Some(heading) = HEADING.captures(&text) {
                open.push((heading["name"].to_lowercase(), line, None));
            } else if let Some((.., contains)) = open.last_mut()
                && text.trim().eq_ignore_ascii_case("contains")
            {
                *contains = Some(line);
            }
        }
        found
    }

    /// Layout, case, comments and the procedure's own name do not change it.
    pub(super) fn digest_of_procedure(&self, procedure: &Procedure) -> u32 {
        let body = procedure.lines.start() + 1..*procedure.lines.end();
        let text = body.filter_map(|line| self.statements(line)).join(" ").to_lowercase();
        let tokens = text.split_inclusive(|it: char| !it.is_alphanumeric() && it != '_');
        let kept = tokens.map(|token| token.strip_prefix(&procedure.name).unwrap_or(token));
        let mut kept: String = kept.collect();
        kept.retain(|character| !character.is_whitespace() && character != '&');
        xxh3_64(kept.as_bytes()) as u32
    }

    /// A line without its strings and comments.
    fn statements(&self, line: u32) -> Option<String> {
        Some(NOT_CODE.replace_all(&self.text_of_line(line)?, "").into_owned())
    }

    /// The lines below `head`, up to the end of the loop that starts there.
    pub fn body_of_do(&self, head: u32) -> Option<RangeInclusive<u32>> {
        // For each loop that has started, the label that ends it.
        let mut open: Vec<Option<String>> = Vec::new();
        for line in head.. {
            for statement in self.statements(line)?.split(';') {
                let statement = STATEMENT.captures(statement)?;
                let part = |name| statement.name(name).map(|it| it.as_str().to_owned());
                let label = part("label");
                if part("start").is_some() {
                    open.push(part("last"));
                } else if label.is_some() && open.last() == Some(&label) {
                    open.retain(|last| *last != label);
                } else if part("end").is_some() {
                    open.pop();
                }
            }
            if open.is_empty() {
                return (line > head).then(|| head + 1..=line);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::SourceFile;

    #[test]
    fn a_loop_ends_at_its_own_end_or_label() {
        let lines = [
            "rows: do j = 1, m",
            "  DO WHILE (done)",
            "    double = 2 ! end do",
            "  ENDDO",
            "  do 10 i = 1, n",
            "  do 10, k = 1, n",
            "10 continue",
            "end do rows",
            "do i = 1, n",
        ];
        let source = SourceFile::new("a.f90", lines.join("\r\n").into());
        let bodies = [1, 2, 3, 5, 6, 9].map(|head| source.body_of_do(head));
        assert_eq!(bodies, [Some(2..=8), Some(3..=4), None, Some(6..=7), Some(7..=7), None]);
    }

    #[test]
    fn a_line_belongs_to_the_procedure_whose_own_code_has_it() {
        let lines = [
            "program Main",
            "  interface",
            "    subroutine other(x)",
            "    end subroutine",
            "  end interface",
            "  call step ! function call",
            "contains",
            "  pure real(kind=8) function twice(x)",
            "    if (x > 0) then",
            "    end if",
            "  END FUNCTION twice",
            "end",
        ];
        let source = SourceFile::new("a.f90", lines.join("\r\n").into());
        let around =
            |line| source.procedure_around(line).map(|it| (it.name.clone(), it.lines.clone()));
        assert_eq!(around(6), Some(("main".into(), 1..=7)));
        for line in 8..=11 {
            assert_eq!(around(line), Some(("twice".into(), 8..=11)));
        }
    }

    #[test]
    fn only_an_edit_of_a_procedure_changes_its_digest() {
        let digest = |text: &str| {
            let source = SourceFile::new("a.f90", text.into());
            source.digests_of(&[2].into(), "")[0].value
        };
        let plain = digest("function f(x)\nf = x + 1\nend\n");
        assert_eq!(digest("FUNCTION G(X)\n  G = X + & ! Why.\n 1\nend function\n"), plain);
        assert_ne!(digest("function f(x)\nf = x + 2\nend\n"), plain);
    }

    #[test]
    fn a_line_may_hold_several_statements() {
        let lines = [
            "do j = 1, m",
            "  do i = 1, n; a(i) = 0; end do",
            "  print *, 'a; do it!'; do i = 1, n ! not; end do",
            "  a(i) = 1; end do",
            "end do",
            "end do",
        ];
        let source = SourceFile::new("a.f90", lines.join("\n").into());
        assert_eq!([1, 2, 3].map(|head| source.body_of_do(head)), [Some(2..=5), None, Some(4..=4)]);
    }
}
