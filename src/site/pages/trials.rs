//! The remedies that `perfsite try` measured, with their patches and recipes.

use anyhow::Result;
use itertools::Itertools;
use minijinja::context;

use crate::model::Trial;
use crate::site::fragments::Rows;
use crate::site::html::Html;
use crate::site::page::Page;
use crate::site::paging::Overflow;
use crate::site::urls::TRIALS;
use crate::site::{Site, trial_rows, urls};
use crate::support::limits;
use crate::support::text::{clip, counted, one_line};

const NOTES: usize = 10;
const ON_OVERVIEW: usize = 3;

pub fn write(site: &Site) -> Result<()> {
    let trials = &site.report.trials;
    if trials.is_empty() {
        return Ok(());
    }
    for (index, trial) in trials.list.iter().enumerate().filter(|(_, it)| it.gain().is_some()) {
        let patch = trials.patch_number(index).map(urls::patch);
        if let Some((path, text)) = patch.as_ref().zip(trial.patch_to_apply()) {
            site.output.write(path, text)?;
        }
        site.output.write(&urls::recipe(index), how_to_keep(trial, patch))?;
    }
    let page = Page::new(site, TRIALS, TRIALS);
    let mut overflow = Overflow::new(&page, 120_000);
    let rows = (0..trials.list.len()).map(|index| trial_rows::whole(&page, index)).collect_vec();
    let gains = trials.list.iter().filter_map(Trial::gain);
    let notes =
        trials.notes.iter().take(NOTES).map(|note| clip(note, limits::MESSAGE_CHARS).into_owned());
    let context = context! {
        title => "Trials",
        summary => format!("{} · {}", counted(rows.len(), "trial"), counted(gains.count(), "gain")),
        notes => notes.collect_vec(),
        trials => overflow.rows(&|| "Trials".to_owned(), Rows::plain(&rows)),
    };
    page.write("trials.html", context)?;
    overflow.finish("Trials")
}

/// For the overview: the best gains that no finding shows. `None` if there are none.
pub fn in_brief(page: &Page) -> Option<Html> {
    let trials = page.site.report.trials.list.iter();
    let gains = trials.positions(|trial| trial.gain().is_some() && trial.findings.is_empty());
    let rows = gains.take(ON_OVERVIEW).map(|index| trial_rows::brief(page, index)).collect_vec();
    (!rows.is_empty()).then(|| rows.iter().collect())
}

/// A file in Markdown. `patch` is the path of the gain's patch in the site.
fn how_to_keep(trial: &Trial, patch: Option<String>) -> String {
    let patch = match (patch, trial.recipe.is_some() && trial.patch.is_none()) {
        (Some(path), _) => {
            Some(format!("In the project's root, run `git apply` on this site's `{path}`."))
        }
        (None, true) => None,
        (None, false) => Some("Make the edit that the Trials page names.".to_owned()),
    };
    let price = trial.price.as_ref().map(|price| format!("Its price: {}.", price.words()));
    let facts =
        [Some(trial.evidence()), trial.confirmation(), price].into_iter().flatten().join(" ");
    // The trials may come from anywhere, and a viewer of Markdown would obey their HTML.
    let prose = [
        format!("# {}", trial.headline()),
        format!("{}.", trial.remedy),
        facts,
        trial.condition.clone(),
    ];
    let prose = prose.map(|text| one_line(&text).replace('<', "&lt;"));
    let recipe = trial.recipe.iter().flat_map(|recipe| recipe.lines()).map(one_line).join("\n");
    prose.into_iter().chain(patch).chain([recipe]).join("\n\n").trim_end().to_owned() + "\n"
}
