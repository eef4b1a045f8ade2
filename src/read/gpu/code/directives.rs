//! The `.file` and `.loc` directives, with which PTX and AMD's assembly give source lines.

use foldhash::HashMap;
use itertools::Itertools;
use ustr::Ustr;

use super::{Function, Position, RecordedLine};
use crate::support::{limits, paths};

/// A file's number, a line and a column.
type Location = (u32, u32, u32);

pub struct Lines {
    files: HashMap<u32, Ustr>,
    /// The last chain that ended at each location, for a later `inlined_at` to name.
    chains: HashMap<Location, Vec<RecordedLine>>,
    pub current: Position,
}

impl Lines {
    /// PTX lists its files after its code.
    pub fn of(text: &str) -> Self {
        Lines { files: files(text), chains: HashMap::default(), current: Position::Unknown }
    }

    /// Takes what follows `.loc`. nvcc names the caller with `inlined_at`, and LLVM in a comment
    /// such as `lib.py:7:1 @[ kernel.py:20:5 ]`.
    pub fn follow(&mut self, operands: &str, comment: &str, function: &mut Function) {
        let Some(own) = location(operands) else { return };
        let caller = operands.split_once("inlined_at").and_then(|(_, rest)| location(rest));
        let mut chain = match caller {
            Some(caller) => {
                let known = self.chains.get(&caller).cloned();
                known.unwrap_or_else(|| Vec::from_iter(self.recorded(caller)))
            }
            None => {
                let callers = comment.split_once("@[").map_or("", |(_, callers)| callers);
                callers.rsplit("@[").filter_map(|it| self.named(it)).collect()
            }
        };
        chain.truncate(limits::INLINED_FRAMES);
        chain.extend(self.recorded(own));
        self.chains.insert(own, chain.clone());
        self.current = Position::Chain(function.chains.len());
        function.chains.push(chain);
    }

    fn recorded(&self, (file, line, _): Location) -> Option<RecordedLine> {
        Some((*self.files.get(&file)?, line)).filter(|_| line > 0)
    }

    /// From `kernel.py:20:5`, if only one of the files has that name.
    fn named(&self, words: &str) -> Option<RecordedLine> {
        let (name, line, _column) = words
            .trim_matches([' ', ']'])
            .rsplitn(3, ':')
            .collect_vec()
            .into_iter()
            .rev()
            .collect_tuple()?;
        let is_it = |file: &&Ustr| paths::file_name(file) == paths::file_name(name);
        let file = self.files.values().filter(is_it).all_equal_value().ok()?;
        Some((*file, line.parse().ok().filter(|line| *line > 0)?))
    }
}

/// By their numbers.
pub fn files(text: &str) -> HashMap<u32, Ustr> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), ".file");
    starts.filter_map(|start| file(text[start..].lines().next()?)).collect()
}

/// From `.file 1 "FOLDER" "NAME"` or `.file 1 "PATH"`.
fn file(line: &str) -> Option<(u32, Ustr)> {
    let mut pieces = line.strip_prefix(".file")?.split('"');
    let number = pieces.next()?.trim().parse().ok()?;
    let path: std::path::PathBuf =
        pieces.step_by(2).take(2).map(|it| it.replace(r"\\", "/")).collect();
    Some((number, paths::with_slashes(&path).into()))
}

fn location(text: &str) -> Option<Location> {
    let words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    words.map_while(|word| word.parse().ok()).next_tuple()
}
