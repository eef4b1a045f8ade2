//! A routine's own findings, then those in code that it shares, and then those that name it.

use super::Sections;
use crate::model::{Finding, Kind, Phrase};
use crate::site::fragments::{Mention, WithMentions};
use crate::site::html::Html;
use crate::site::mentions::Tie;
use crate::site::rows::{self, Detail};

const WITH_EXCERPT: usize = 5;

impl Sections<'_> {
    pub fn findings(&mut self) -> Option<Html> {
        let site = self.page.site;
        let (mut rows, mut mentions) = (Vec::new(), Vec::new());
        for (tie, rank) in site.mentions.on_page_of(self.members, site.report) {
            let finding = &site.report.findings[rank];
            let is_note = finding.severity.is_note();
            let detail = match rows.len() {
                // A large build has thousands of notes and copies, and each links to its line.
                _ if site.defers_remarks && is_note => Detail::Listed,
                _ if site.defers_remarks && tie == Tie::Copy => Detail::Full,
                0 => Detail::WithExcerpt,
                ..WITH_EXCERPT if !is_note => Detail::WithExcerpt,
                _ => Detail::Full,
            };
            match tie {
                Tie::Own | Tie::Named => rows.push(rows::finding(self.page, finding, detail)),
                Tie::Copy => rows.push(rows::finding(self.page, &self.as_its_own(finding), detail)),
                Tie::Mentioned => mentions.push(self.mention(finding)),
            }
        }
        let own = self.overflow.table("finding", &[], &rows, WITH_EXCERPT);
        match self.overflow.table("note", &[], &mentions, WITH_EXCERPT) {
            Some(mentions) => Some(Html::of(&WithMentions { own, mentions })),
            None => own,
        }
    }

    /// A finding that is worded for another routine, made to start with this one.
    fn as_its_own(&self, finding: &Finding) -> Finding {
        let (report, routine) = (self.page.site.report, self.routines[0]);
        if let Some(own) = finding.wordings.iter().find(|it| self.members.contains(&it.routine)) {
            let shared =
                Phrase::new("Another function has the same code: ").and(finding.title.clone());
            let reasons = vec![own.reason.clone().words(". ").and(shared)];
            return Finding { title: own.title.clone(), reasons, figure: None, ..finding.clone() };
        }
        let is_caller = routine.kind() == Kind::Kernel
            && report.holder(finding).is_some_and(|holder| holder.kind() != Kind::Kernel);
        let tie = if is_caller { " runs this code: " } else { " has a copy of this code: " };
        let name = Phrase::default().then(report.mention(routine.identity));
        Finding { title: name.words(tie).and(finding.title.clone()), ..finding.clone() }
    }

    /// One line, since a callee may be named by thousands.
    fn mention(&self, finding: &Finding) -> Html {
        let title = self.page.phrase(&finding.title, self.page.site.report.holder(finding));
        Html::of(&Mention { title, place: finding.place.map(|place| self.page.place(place)) })
    }
}
