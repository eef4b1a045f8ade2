//! One finding for each loop pragma that the compiler could not carry out.

use foldhash::HashMap;
use itertools::Itertools;

use super::weight::Weight;
use super::{Survey, loop_not_vectorized};
use crate::analyze::copies::{self, Account, Copies, CopyCost, Found, Nouns};
use crate::analyze::loops::SourceLoop;
use crate::analyze::occurrence::{self, Occurrence, group_copies};
use crate::analyze::rules::{Comparing, Find, Rule};
use crate::analyze::{Evidence, Program};
use crate::model::{About, Fact, Finding, Phrase, Place, Remark, Request, Span};

pub const RULE: Rule = Rule {
    name: "pragma-ignored",
    tag: "pragma",
    revision: 1,
    find: Find::WithCopies(find),
    comparing: Comparing { follows_source: true, ..Comparing::USUAL },
    ..Rule::USUAL
};

fn request(remark: &Remark) -> Option<Request> {
    if let Fact::PragmaIgnored(request) = remark.fact { Some(request) } else { None }
}

/// Completes "The loop is not".
fn words(request: Request) -> &'static str {
    match request {
        Request::Vectorize => "vectorized",
        Request::Interleave => "interleaved",
        Request::Distribute => "distributed",
        Request::UnrollAndJam => "unrolled and jammed",
        Request::Unroll => "unrolled",
        Request::Other => "transformed",
    }
}

fn find<'p>(survey: &Survey<'p>) -> Vec<Found<'p>> {
    let &Survey { program, loops, .. } = survey;
    let groups = group_copies(program, |_, remark| request(remark)).collect_vec();
    let mut refused = HashMap::default();
    for source_loop in loops.iter().filter(|_| !groups.is_empty()) {
        refused.extend(
            source_loop.refused.iter().map(|copy| ((copy.id, copy.remark.place), source_loop)),
        );
    }
    let mut found = Vec::new();
    for copies in groups {
        let Some(request) = request(copies[0].remark) else { continue };
        let same_place = refused.get(&(copies[0].id, copies[0].remark.place));
        let scalar_loop = same_place.copied().filter(|_| request == Request::Vectorize);
        let pragma = IgnoredPragma { copies, request, scalar_loop };
        let finding = pragma.finding(program);
        found.push(Found { finding, copies: Some(Box::new(pragma)) });
    }
    found
}

struct IgnoredPragma<'p> {
    copies: Vec<Occurrence<'p>>,
    request: Request,
    scalar_loop: Option<&'p SourceLoop<'p>>,
}

impl Copies for IgnoredPragma<'_> {
    fn all(&self) -> &[Occurrence<'_>] {
        &self.copies
    }

    fn title(&self, lead: usize, program: &Program) -> Phrase {
        let ending = format!(" is not {} as its pragma asks", words(self.request));
        self.copies[lead].loop_name(program).words(ending)
    }

    fn place(&self, lead: usize, program: &Program) -> Option<Place> {
        self.copies[lead].users_place(std::iter::empty(), program)
    }

    fn account(&self, lead: usize, program: &Program) -> Option<Account> {
        let figure = Weight::of(&self.copies).figure;
        Some(Account { reasons: self.reasons_of(lead, program), figure, section: None })
    }

    fn measure(&self, evidence: Evidence) -> (Vec<CopyCost>, Nouns) {
        let of_copy = |copy: &Occurrence| {
            let loops = copy.remark.place.map(|place| evidence.built.loops_at(copy.id, place));
            CopyCost::of_loops(copy, &loops.unwrap_or_default(), evidence)
        };
        (self.copies.iter().map(of_copy).collect(), copies::LOOP)
    }
}

impl IgnoredPragma<'_> {
    fn reasons_of(&self, copy: usize, program: &Program) -> Vec<Phrase> {
        let routine = self.copies[copy].id;
        let obstacles =
            self.scalar_loop.map(|it| loop_not_vectorized::reasons(it, routine, program));
        obstacles.filter(|reasons| !reasons.is_empty()).unwrap_or_else(|| {
            let own = self.copies.iter().filter(|other| other.id == routine);
            vec![compilers_reason(&own.copied().collect_vec())]
        })
    }

    fn finding(&self, program: &Program) -> Finding {
        let (first, weight) = (self.copies[0], Weight::of(&self.copies));
        Finding {
            rule: RULE.name,
            routine: Some(first.id),
            also_in: occurrence::other_holders(&self.copies).into(),
            place: self.place(0, program),
            title: self.title(0, program),
            reasons: self.reasons_of(0, program),
            weight: weight.amount.map(Box::new),
            has_remedy: !first.is_from_library(program),
            // Whoever wrote the pragma knew that the loop matters.
            priority: if first.is_from_library(program) { 0.3 } else { 0.9 },
            figure: weight.figure,
            about: Some(About::Pragma {
                function: first.source_function(program),
                request: self.request,
            }),
            blames: self.scalar_loop.map(loop_not_vectorized::blames).unwrap_or_default().into(),
            ..Finding::default()
        }
    }
}

/// The `Failure` itself only says that it failed, so another pass's words are better.
fn compilers_reason(copies: &[Occurrence]) -> Phrase {
    let Occurrence { routine, remark, .. } = copies[0];
    let is_about_distribution =
        |other: &&Remark| other.place == remark.place && other.says_why_not_distributed();
    let reason = match request(remark) {
        Some(Request::Distribute) => routine.remarks.iter().find(is_about_distribution),
        _ => copies.iter().map(|copy| copy.remark).find(|other| !other.is_bare_failure()),
    };
    let words = reason.unwrap_or(remark).message.text();
    Phrase::new("The compiler could not do it")
        .then(Span::Quote(words.trim_end_matches('.').into()))
}
