//! A routine's own findings, then those in code that it shares, and then those that name it.

use super::Sections;
use crate::model::{Finding, Kind, Phrase};
use crate::site::fragments::{Inline, Mention, WithMentions};
use crate::site::html::Html;
use crate::site::mentions::Tie;
use crate::site::rows::{self, Detail};

const WITH_EXCERPT: usize = 5;

impl Sections<'_> {
    pub fn findings(&mut self) -> Option<Html> {
        let site = self.page.site;
        let (mut rows, mut mentions) = (Vec::new(), Vec::new());
        for (tie, rank) in site.mentions.on_page_of(self.members) {
            let finding = &site.report.findings[rank];
            let is_note = finding.severity.is_note();
            let detail = match rows.len() {
                // A large build has thousands of notes, and each links to its line.
                _ if is_note && site.defers_remarks => Detail::Listed,
                0 => Detail::WithExcerpt,
                ..WITH_EXCERPT if !is_note => Detail::WithExcerpt,
                _ => Detail::Full,
            };
            match tie {
                Tie::Copy => rows.push(rows::finding(self.page, &self.as_its_own(finding), detail)),
                Tie::Named if is_note && !self.is_written_here(finding) => {
                    mentions.push(self.mention(finding))
                }
                Tie::Own | Tie::Named => rows.push(rows::finding(self.page, finding, detail)),
            }
        }
        let own = self.overflow.table("finding", &[], &rows, WITH_EXCERPT);
        match self.overflow.table("note", &[], &mentions, WITH_EXCERPT) {
            Some(mentions) => Some(Html::of(&WithMentions { own, mentions })),
            None => own,
        }
    }

    /// Whether the finding is about a loop in this routine's source, wherever that was compiled.
    fn is_written_here(&self, finding: &Finding) -> bool {
        finding.source_loop.is_some_and(|index| self.loops.is_written_in(index, self.members))
    }

    /// A finding that is worded for another routine, with a first sentence about this one.
    fn as_its_own(&self, finding: &Finding) -> Finding {
        let (report, routine) = (self.page.site.report, self.routines[0]);
        let own = finding.titles_elsewhere.iter().find(|(id, _)| self.members.contains(id));
        let is_caller = routine.kind() == Kind::Kernel
            && report.holder(finding).is_some_and(|holder| holder.kind() != Kind::Kernel);
        let name = Phrase::default().then(report.mention(routine.identity));
        let title = match own {
            Some((_, title)) => title.clone(),
            None if is_caller => name.words(" runs the code of this finding"),
            None => name.words(" has a copy of the code of this finding"),
        };
        let lead = Phrase::new(if own.is_some() { "It shares that code with this: " } else { "" });
        Finding {
            title,
            reasons: [lead.and(finding.title.clone())]
                .into_iter()
                .chain(finding.reasons.clone())
                .collect(),
            figure: finding.figure.clone().filter(|_| own.is_none()),
            ..finding.clone()
        }
    }

    /// One line, since a callee may be named by thousands.
    fn mention(&self, finding: &Finding) -> Html {
        let title = self.page.phrase(&finding.title, self.page.site.report.holder(finding));
        let place: Option<Inline> = finding.place.map(|place| self.page.place(place));
        Html::of(&Mention { title, place })
    }
}
