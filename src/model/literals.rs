//! Takes the program's strings and numbers out of the code that remarks quote, for `--no-source`.
//!
//! ```text
//! statement clobbers memory: query ("SELECT name FROM t", _5, 42);
//! statement clobbers memory: query ("…", _5, …);
//! ```

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Arg, Compiler, Family, KernelCode, Message, Outcome, Remark, Routine, Run};
use crate::support::text::pattern;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = [
        // Neither compiler's escapes can be relied on in assembly, so all that follows goes.
        r#"(?<assembly>\b(?:__asm__|asm)[\w ]*[("]).*"#,
        // A name may hold digits, as `_5` and `f.part.0` do.
        r"(?<name>[\p{Alphabetic}_$%][\w.$]*)",
        r#"(?<string>")(?:[^"\\]|\\.?)*"?"#,
        r"\d[\w.]*(?:[+-]\d+)?",
    ];
    pattern(&format!("(?s){}", tokens.join("|")))
});

impl Routine {
    /// A remark keeps its fact, so the findings stay the same.
    pub fn withhold_literals(&mut self) {
        self.gpu_mut()
            .into_iter()
            .flat_map(|gpu| &mut gpu.code)
            .for_each(KernelCode::withhold_text);
        let is_gccs = matches!(self.family, Family::Cpu(Compiler::Gcc));
        for remark in self.remarks.iter_mut().filter(|remark| may_quote_code(remark, is_gccs)) {
            let public = remark.message.args().iter().map(|arg| match arg.key.as_str() {
                "String" | "Stmt" | "Inst" | "InfavorOfValue" | "Target" => {
                    Arg { value: without_literals(&arg.value).as_ref().into(), ..**arg }
                }
                _ => **arg,
            });
            remark.message = Message::new(&public.collect::<Vec<_>>());
        }
    }
}

impl Run {
    /// Its description begins with the code that was recorded, and goes on with the runtime.
    pub fn withhold_literals(&mut self) {
        let start_of_runtime = self.runtime.and_then(|it| self.description.rfind(it.as_str()));
        let (code, rest) =
            self.description.split_at(start_of_runtime.unwrap_or(self.description.len()));
        self.description = format!("{}{rest}", without_literals(code));
    }
}

fn may_quote_code(remark: &Remark, is_gccs: bool) -> bool {
    // GCC mixes code with its own figures, and a snapshot does not say which is which.
    if is_gccs && remark.outcome != Outcome::Applied {
        return true;
    }
    // In a log, only these first words tell LLVM's reasons from GCC's.
    let may_be_gccs_reason = remark.is_from_vectorizer()
        && remark.outcome == Outcome::Info
        && !remark.message.text().starts_with("loop not ");
    may_be_gccs_reason || remark.prints_code()
}

fn without_literals(code: &str) -> Cow<'_, str> {
    TOKEN.replace_all(code, |token: &Captures| match token.name("assembly") {
        Some(start) => format!("{}…", start.as_str()),
        None if token.name("name").is_some() => token[0].to_owned(),
        None if token.name("string").is_some() => "\"…\"".to_owned(),
        None => "…".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_and_literals_go() {
        for (code, public) in [
            (r#"f.part.0 ("a \"b\" 1\\", _5, "c");"#, r#"f.part.0 ("…", _5, "…");"#),
            ("x_2 = n_7(D) * 2.5e-3 + 0x1f;", "x_2 = n_7(D) * … + …;"),
            ("MEM[p_1 + 48B] = { 1, 2 };", "MEM[p_1 + …] = { …, … };"),
            (r#"puts ("cut sho"#, r#"puts ("…""#),
            ("__asm__ __volatile__(\".ascii \"key\"\n\");", "__asm__ __volatile__(…"),
            (r#"%5 = call i32 asm sideeffect "nop", ""()"#, r#"%5 = call i32 asm sideeffect "…"#),
        ] {
            assert_eq!(super::without_literals(code), public);
        }
    }
}
