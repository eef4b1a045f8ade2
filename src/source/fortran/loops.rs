//! Fortran's `do` loops. Each starts and ends with a statement.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use crate::source::SourceFile;
use crate::support::text::pattern;

/// A statement's own label, and then the start or the end of a loop, if it is one. An old loop names
/// the label of its last statement.
static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"(?<start>(?:\w+\s*:\s*)?do\b\s*(?<last>\d+)?)";
    pattern(&format!(r"(?i)^\s*(?<label>\d+)?\s*(?:{start}|(?<end>end\s*do\b))?"))
});

impl SourceFile {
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
