//! A build's name, with links to its commit and to its lines as they were.

use askama::Template;
use itertools::Itertools;
use minijinja::{Value, context};

use super::Site;
use super::html::Html;
use super::page::clip_name;
use super::urls::HISTORY;
use crate::analyze::history::History;
use crate::analyze::summary::Build;
use crate::model::Place;

/// Text that may link to an address outside the site.
#[derive(Template)]
#[template(path = "external.html")]
pub struct External<'a> {
    pub text: &'a str,
    pub url: Option<String>,
}

pub fn name(site: &Site, build: &Build) -> Html {
    let url = site.repository.as_ref().and_then(|it| it.commit(build.commit_id()?));
    Html::of(&External { text: &clip_name(&build.to_string()), url })
}

/// The name of the earlier build, with a link to the commits that followed it.
pub fn since(site: &Site, earlier: &Build, build: &Build) -> Html {
    let ids = earlier.commit_id().zip(build.commit_id()).filter(|(since, id)| since != id);
    let url = site.repository.as_ref().zip(ids).and_then(|(it, (since, id))| it.commits(since, id));
    Html::of(&External { text: &clip_name(&format!("changes since {earlier}")), url })
}

/// The line links to the commit's file, unless that had been edited.
pub fn place(site: &Site, build: &Build, place: Place) -> Html {
    let commit = build.commit_id().filter(|_| !build.is_edited());
    let url = site.repository.as_ref().and_then(|it| it.line_in(commit?, place));
    Html::of(&External { text: &clip_name(&Place { column: 0, ..place }.to_string()), url })
}

/// The variable of `build.html`. `None` if nothing is known of the build.
pub fn own(site: &Site) -> Option<Value> {
    let (summary, changes) = (&site.report.summary, site.report.changes.as_ref());
    let build = &summary.build;
    let compilers = Some(summary.compiler_versions().iter().join(", ")).filter(|it| !it.is_empty());
    let tree = (build.commit.is_some() && build.has_changes.is_none())
        .then(|| "uncommitted changes could not be looked for".to_owned());
    let facts = [tree, build.day(), compilers.map(|it| clip_name(&it).into_owned())];
    let facts = facts.into_iter().flatten().collect_vec();
    let name = match build.is_named() {
        true => [Html::text("Built from "), name(site, build)].iter().collect(),
        false => Html::text("A build without a commit or a label"),
    };
    let baseline = changes.map(|changes| self::name(site, &changes.before.build));
    let is_repeat = build.commit.is_some()
        && !build.is_edited()
        && changes.is_some_and(|changes| changes.before.build.is_same_as(build));
    let own_steps = site.history().filter(|_| is_repeat).and_then(own_steps);
    (build.is_named() || baseline.is_some() || !facts.is_empty())
        .then(|| context! { name, facts, baseline, is_repeat, own_steps })
}

/// Of a build's steps on the History page.
pub fn anchor(build: usize) -> String {
    format!("b{}", build + 1)
}

/// A link to the steps that the site's own commit made, if those are the last.
fn own_steps(history: &History) -> Option<Value> {
    let steps = history.steps();
    let is_last = steps.last()?.at == history.own.entry;
    let step = steps.iter().find(|step| is_last && step.at == history.own.entry)?;
    let text = format!("{} {}", step.change(), clip_name(&step.series.title()));
    Some(context! { url => format!("{HISTORY}#{}", anchor(step.at)), text })
}
