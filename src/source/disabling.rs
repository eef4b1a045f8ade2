//! Edits by which some code does nothing. A build with them shows whether a result depends on that code.

use memchr::memmem;

use super::{Edit, Function, SourceFile, words};
use crate::model::{Language, Place};

impl SourceFile {
    /// For the loop of C or C++ at `place`.
    pub fn skipping_loop(&self, place: Place) -> Option<Edit> {
        match self.directive_of_loop(place) {
            Some((directive, _)) => self.line_above(directive, "while (0)"),
            // This one moves no line.
            None => Some(Edit::insert(self.start_of_loop(place)?, "while (0) ".to_owned())),
        }
    }

    /// For each function whose text is not in `later`, a later version of this file.
    pub fn emptying_functions_edited_in(&self, later: &[u8]) -> Vec<Edit> {
        let is_edited = |function: &Function| {
            memmem::find(later, &self.bytes[function.head.start..function.end]).is_none()
        };
        let has_braces = |it: &Function| self.bytes.get(it.end_of_declaration) == Some(&b'{');
        let edited = self.functions().filter(has_braces).filter(is_edited);
        edited
            .map(|it| Edit::insert(it.end_of_declaration + 1, self.return_from(&it).into()))
            .collect()
    }

    /// It does not compile for every type of result.
    fn return_from(&self, function: &Function) -> &'static str {
        let head = self.text(function.head.clone());
        let is_void = words(&head).any(|word| word == "void") && !head.contains('*');
        match self.language {
            Some(Language::Rust) => "return Default::default();",
            _ if is_void => "return;",
            Some(Language::Cpp) => "return {};",
            _ => "return 0;",
        }
    }
}
