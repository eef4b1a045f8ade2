//! What `@code_typed` prints, alone or among other output.
//!
//! ```text
//! # name
//! CodeInfo(
//!     @ /home/a/work.jl:9 within `name`
//! 1 ─ %1 =   dynamic (x + y)::Any
//! └──      return %1
//! ) => Any
//! ```

use std::sync::LazyLock;

use regex::Regex;
use ustr::Ustr;

use super::{files, statement};
use crate::discover::Origin;
use crate::model::{
    Family, Identity, IrLine, Mark, Metric, OrderedMap, Place, Position, ProblemKind, Routine,
    TypedIr, Unit,
};
use crate::support::text::pattern;
use crate::support::{limits, paths};

static GUTTER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:\d+ [─┄])?[─┄│└┌\s]*"));
static ANNOTATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^@ (.+?):(\d+) within `(.*?)`(?: @ .*)?$"));

/// A variable is assigned to only before optimization: `(s = 0.0)::Float64`.
static UNOPTIMIZED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)within `unknown scope`|^\s*(?:\d+ )?[─┄│└][─┄│└\s]*\([^\s(\x22]+ = [^,\n]*\)::")
});

/// `println(code_typed(...))` prints a vector.
fn is_start(line: &str) -> bool {
    matches!(line, "CodeInfo(" | "Any[CodeInfo(")
}

/// Finds the dumps in a text.
#[derive(Default)]
pub struct Dumps {
    /// The name in the last `# name` line. It is cleared if unrelated text follows that line.
    heading: Option<Ustr>,
    /// The dump being read, and the line that it starts in.
    open: Option<(String, u64)>,
    methods: OrderedMap<Identity, Routine>,
}

impl Dumps {
    /// True if the line is part of a dump, whose string literals may look like anything.
    pub fn add_line(&mut self, line: &str, number: u64, origin: &Origin, unit: &mut Unit) -> bool {
        let trimmed = line.trim();
        if is_start(trimmed) {
            self.abandon(unit);
            self.open = Some((String::new(), number));
        }
        let Some((text, _)) = &mut self.open else {
            if !trimmed.is_empty() && !trimmed.ends_with("}:") {
                self.heading =
                    trimmed.strip_prefix("# ").filter(|name| !name.contains(' ')).map(Ustr::from);
            }
            return false;
        };
        text.extend([line, "\n"]);
        if trimmed.starts_with(") => ") {
            let text = std::mem::take(text);
            self.add(&text, origin, unit);
        } else if text.len() > limits::RECORD_BYTES {
            self.abandon(unit);
        } else if trimmed != ")" {
            // Other output may fall between a dump's lines, or follow one that was cut.
            return is_start(trimmed) || trimmed.contains(['─', '┄', '│', '└']);
        }
        // The dump has ended. One that ends in a bare `)` is from `@code_lowered`, and is dropped
        // because it says nothing about dispatch.
        (self.open, self.heading) = (None, None);
        true
    }

    fn abandon(&mut self, unit: &mut Unit) {
        if let Some((_, start)) = self.open.take() {
            unit.damaged(
                Position::Line(start),
                "the typed IR that starts here is cut short and was skipped; save it again",
            );
        }
    }

    fn add(&mut self, text: &str, origin: &Origin, unit: &mut Unit) {
        if UNOPTIMIZED.is_match(text) {
            return unit.problem(ProblemKind::Skipped, "has IR from optimize=false, in which every call looks dynamic; save it without that option");
        }
        let (ir, first) = parse(text, None, origin);
        let stem = || paths::file_name(unit.input.path.as_str()).split('.').next().map(Ustr::from);
        let name = first.map(|(name, _)| name).or(self.heading).or_else(stem).unwrap_or_default();
        let identity = Identity::homeless(name);
        let method = self.methods.entry(identity).or_insert_with(|| {
            Routine::new(Family::Julia(Box::default()), identity, unit.input.path)
        });
        method.place = method.place.or(first.map(|(_, place)| place));
        attach(ir, method);
        unit.input.count("code_typed".into(), 1);
    }

    pub fn finish(mut self, unit: &mut Unit) {
        self.abandon(unit);
        unit.routines.extend(self.methods.into_values());
    }
}

/// Of several specializations, the one with the most dynamic calls gives the method's figure.
pub fn attach(ir: TypedIr, method: &mut Routine) {
    let sites =
        ir.dynamic_sites().max(method.metrics.value(Metric::DynamicSites).unwrap_or(0.0) as usize);
    method.metrics.set_exact(Metric::DynamicSites, sites as u64);
    if let Some(method) = method.julia_mut() {
        method.ir.push(ir);
    }
}

/// A constant may print itself on several lines, as the algorithms of `sort` do. The later ones have no
/// gutter, and would pass for calls.
fn with_one_line_for_each_statement(text: &str) -> String {
    let has_gutter = |line: &str| line.contains(['─', '┄', '│', '└', '┌']);
    let (mut joined, mut open) = (String::with_capacity(text.len()), 0);
    for line in text.lines() {
        let is_other_line =
            has_gutter(line) || line.trim_start().starts_with("@ ") || line.starts_with(") => ");
        let continues = open > 0 && !is_other_line;
        let depth = line.matches('(').count() as isize - line.matches(')').count() as isize;
        if continues {
            joined.pop();
            joined.push_str(line.trim_start());
            open += depth;
        } else {
            joined.push_str(line);
            open = if has_gutter(line) { depth } else { 0 };
        }
        joined.push('\n');
    }
    joined
}

/// The dump, and the name and line of its first annotation.
pub fn parse(
    text: &str,
    signature: Option<Ustr>,
    origin: &Origin,
) -> (TypedIr, Option<(Ustr, Place)>) {
    let text = with_one_line_for_each_statement(text);
    let (mut lines, mut first, mut block_start) = (Vec::<IrLine>::new(), None, 0);
    // The method's own line, then those inlined into it.
    let mut frames: Vec<Place> = Vec::new();
    let mut statements = statement::Statements::default();
    for line in text.lines() {
        let (gutter, content) = line.split_at(GUTTER.find(line).map_or(0, |gutter| gutter.end()));
        if gutter.contains(|character: char| character.is_ascii_digit()) {
            block_start = lines.len();
        }
        // A block that ends in `unreachable` throws, so its dynamic calls run at most once.
        if content.trim_end() == "unreachable" {
            let calls =
                lines[block_start..].iter_mut().filter(|line| line.mark == Some(Mark::Dynamic));
            calls.for_each(|line| line.mark = Some(Mark::DynamicThrow));
            block_start = lines.len();
        }
        let mut line = IrLine { text: line.trim_end().to_owned(), mark: None, place: None };
        if let Some(found) = ANNOTATION.captures(content.trim_end()) {
            if !gutter.contains('┌') {
                frames.pop();
            }
            let place =
                files::place(origin, &found[1], found[2].parse().unwrap_or(0), !frames.is_empty());
            first = first.or(Some((Ustr::from(&origin.private().hide(&found[3])), place)));
            frames.push(place);
            if paths::is_absolute(&found[1].replace('\\', "/")) {
                line.text = line.text.replace(&found[1], &place.file);
            }
        } else if content.is_empty() {
            frames.truncate(frames.len().saturating_sub(gutter.matches('└').count()));
        } else if !is_start(content.trim_end()) {
            line.mark = statements.classify(content.trim_end());
            let own = || {
                frames
                    .iter()
                    .take(limits::INLINED_FRAMES)
                    .rfind(|place| !origin.is_library(place.file))
                    .or(frames.first())
                    .copied()
            };
            let is_placed = match line.mark {
                Some(mark) => mark != Mark::Fallback,
                None => content.contains("invoke "),
            };
            line.place = is_placed.then(own).flatten().filter(|place| place.line > 0);
        }
        lines.push(IrLine { text: origin.private().hide(&line.text).into_owned(), ..line });
    }
    (TypedIr { signature, lines, facts: None }, first)
}
