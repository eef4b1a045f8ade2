//! What GCC's `-fopt-info` says about loops.
//!
//! ```text
//! a.c:2:21: optimized: loop vectorized using 16 byte vectors
//! a.c:6:21: missed: couldn't vectorize loop
//! a.c:6:38: missed: statement clobbers memory: _5 = weigh (_4);
//! ```

use crate::model::dialect::VECTORIZER;
use crate::model::{Fact, Message, Place, Remark, Verdict};
use crate::read::gcc::{REFUSED, is_about_outer_loop, reason_name, success};
use crate::read::wording::plain;

/// Whether a remark is a verdict in GCC's words.
pub fn is_verdict(remark: &Remark) -> bool {
    match remark.fact {
        Fact::Verdict(Verdict::Vectorized) => remark.message.arg("VectorBytes").is_some(),
        Fact::Verdict(_) => remark.message.text().starts_with(REFUSED),
        _ => false,
    }
}

#[derive(Default)]
pub struct Lines {
    /// GCC gives a reason after its verdict, and LLVM before. So a verdict waits for the next line.
    verdict: Option<Remark>,
    /// The remainder of a vectorized loop is reported at the same place.
    last_vectorized: Option<Place>,
}

impl Lines {
    /// The remarks that this line completes. `None` if it is not one of GCC's.
    pub fn add(
        &mut self,
        place: impl FnOnce() -> Option<Place>,
        said: &str,
    ) -> Option<Vec<Remark>> {
        let (kind, text) =
            said.split_once(": ").filter(|(kind, _)| matches!(*kind, "optimized" | "missed"))?;
        let (place, text, waiting) = (place(), text.trim(), self.verdict.take());
        let remark = |kind: &str, pass: &str, name: &str, message| {
            Remark::new(kind.into(), pass.into(), name.into(), place, message)
        };
        let mut remarks = Vec::new();
        if kind == "optimized" {
            remarks.extend(waiting);
            let applied = success(text).filter(|_| self.last_vectorized != place);
            let applied =
                applied.map(|(pass, name, args)| remark("Passed", pass, name, Message::new(&args)));
            if applied.as_ref().is_some_and(|applied| applied.says_vectorized()) {
                self.last_vectorized = place;
            }
            remarks.extend(applied);
        } else if text.starts_with(REFUSED) {
            remarks.extend(waiting);
            self.verdict = Some(remark("Missed", VECTORIZER, "MissedDetails", plain(text)));
        } else if let Some(verdict) = waiting.filter(|_| !is_about_outer_loop(text)) {
            remarks
                .extend([remark("Analysis", VECTORIZER, reason_name(text), plain(text)), verdict]);
        }
        Some(remarks)
    }

    pub fn finish(self) -> Option<Remark> {
        self.verdict
    }
}
