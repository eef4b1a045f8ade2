//! A routine's own findings, then those in code that it shares, and then those that name it.

use super::Sections;
use crate::analyze::FindingView;
use crate::model::{Kind, Phrase};
use crate::site::fragments::{Mention, Rows, WithMentions};
use crate::site::html::Html;
use crate::site::mentions::Relation;
use crate::site::rows::{self, Detail};

const WITH_EXCERPT: usize = 5;
/// In a build with more findings, those in a fold are packed, which saves a twentieth of its site.
const MANY_FINDINGS: usize = 1_000;

impl Sections<'_> {
    pub fn findings(&mut self) -> Option<Html> {
        let site = self.page.site;
        let (mut rows, mut mentions) = (Vec::new(), Vec::new());
        for (relation, rank) in site.mentions.on_page_of(self.members, site.report) {
            let finding = &site.report.findings[rank];
            let is_note = finding.severity.is_note();
            let detail = match rows.len() {
                // A build can have thousands of notes and copies, and each links to its line.
                _ if is_note => Detail::Listed,
                ..WITH_EXCERPT if relation != Relation::Copy => Detail::WithExcerpt,
                _ => Detail::Full,
            };
            match relation {
                Relation::Own | Relation::Named => {
                    rows.push(rows::finding(self.page, finding, detail))
                }
                Relation::Copy => {
                    rows.push(rows::finding(self.page, &self.as_its_own(finding), detail))
                }
                Relation::Mentioned => mentions.push(self.mention(finding)),
            }
        }
        let mut table = |noun, rows: &[Html]| match site.report.findings.len() > MANY_FINDINGS {
            true => self.overflow.bulk_table(noun, Rows::plain(rows), WITH_EXCERPT),
            false => self.overflow.table(noun, &[], rows, WITH_EXCERPT),
        };
        let own = table("finding", &rows);
        match table("note", &mentions) {
            Some(mentions) => Some(Html::of(&WithMentions { own, mentions })),
            None => own,
        }
    }

    /// A finding that is worded for another routine, made to start with this one.
    fn as_its_own(&self, finding: &FindingView) -> FindingView {
        let (report, routine) = (self.page.site.report, self.routines[0]);
        if let Some(own) = finding.wordings.iter().find(|it| self.members.contains(&it.routine)) {
            let shared =
                Phrase::new("Another function has the same code: ").and(finding.title.clone());
            let reasons = vec![own.reason.clone().words(". ").and(shared)];
            return FindingView {
                title: own.title.clone(),
                reasons,
                figure: None,
                ..finding.clone()
            };
        }
        let is_caller = routine.kind() == Kind::Kernel
            && report.holder(finding).is_some_and(|holder| holder.kind() != Kind::Kernel);
        let relation = if is_caller { " runs this code: " } else { " has a copy of this code: " };
        let name = Phrase::default().then(report.mention(routine.identity));
        FindingView { title: name.words(relation).and(finding.title.clone()), ..finding.clone() }
    }

    /// One line, since a callee may be named by thousands.
    fn mention(&self, finding: &FindingView) -> Html {
        let title = self.page.phrase(&finding.title, self.page.site.report.holder(finding));
        Html::of(&Mention { title, place: finding.place.map(|place| self.page.place(place)) })
    }
}
