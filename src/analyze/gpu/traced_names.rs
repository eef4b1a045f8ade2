//! A kernel's name as a trace spells it. PyTorch's profiler spells it as c++filt does, and Nsight in its own way.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{spelling, symbols};
use crate::support::text;

/// The same for a symbol and for each tool's spelling of it.
pub fn key(name: &str) -> String {
    let name = name.trim_end_matches(" [clone .kd]").trim_end_matches(".kd");
    // Tools put `const` on either side of a type.
    plain(name).replace("true", "1").replace("false", "0").replace("const", "")
}

/// NVIDIA's tools have their own words for a lambda and for a namespace without a name.
pub fn plain(name: &str) -> String {
    static LAMBDA: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"\[lambda(\([^\[\]]*?\)) \(instance (\d+)\)\]"));
    // PyTorch's profiler leaves the longest names mangled.
    let name = symbols::qualified(name);
    let name = LAMBDA.replace_all(&name, "{lambda$1#$2}").replace("<unnamed>::", "");
    // These spaces would pass for the end of a return type.
    let name = name.replace("operator ()", "operator()").replace(" const::", "::");
    spelling::plain(&without_signatures_of_templates(&name))
}

/// What stands inside one pair of brackets. All three are offsets in the text that is kept.
#[derive(Clone, Copy)]
struct Level {
    bracket: usize,
    /// Where its latest argument starts, and where the last word of that does.
    argument: usize,
    word: usize,
}

/// A lambda is named after the function that it is in. If that is a template's instance, Nsight adds its
/// return type and writes its parameters as `T1` and `T2`. So `void f<int>(T1)::` becomes `f<int>::`.
fn without_signatures_of_templates(name: &str) -> String {
    let mut kept = String::new();
    let (mut level, mut outer) = (Level { bracket: 0, argument: 0, word: 0 }, Vec::new());
    for (at, character) in spelling::with_only_brackets(name).char_indices() {
        let (unmasked, rest) = name[at..].split_at(character.len_utf8());
        kept.push_str(unmasked);
        let end = kept.len();
        match character {
            '(' | '<' | '{' | '[' => {
                outer.push(level);
                level = Level { bracket: end - 1, argument: end, word: end };
            }
            ',' => (level.argument, level.word) = (end, end),
            ' ' => level.word = end,
            ')' | '>' | '}' | ']' => {
                let Some(around) = outer.pop() else { continue };
                let is_of_template = kept[..level.bracket].ends_with('>');
                let parameters = level.bracket;
                level = around;
                if character == ')' && is_of_template && rest.starts_with("::") {
                    kept.truncate(parameters);
                    kept.replace_range(level.argument..level.word, "");
                    level.word = level.argument;
                }
            }
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::key;

    /// The spellings are in the form of PyTorch 2.11's and of Nsight Systems 2025's.
    #[test]
    fn a_kernel_of_a_lambda_in_a_template_has_one_key() {
        // `each<2>` of the lambda in `launch<Add>(Add const&)`.
        let of_symbol = key("_Z4eachILi2EZ6launchI3AddEvRKT_EUliE_EviT0_");
        let lambda = "launch<Add>(Add const&)::{lambda(int)#1}";
        assert_eq!(key(&format!("void each<2, {lambda}>(int, {lambda})")), of_symbol);

        let of_nsight = |count, functor| {
            let lambda = format!("void launch<{functor}>(const T1 &)::[lambda(int) (instance 1)]");
            key(&format!("void each<(int){count}, {lambda}>(int, T2)"))
        };
        assert_eq!(of_nsight(2, "Add"), of_symbol);
        assert_ne!(of_nsight(4, "Add"), of_symbol);
        assert_ne!(of_nsight(2, "Multiply"), of_symbol);
    }
}
