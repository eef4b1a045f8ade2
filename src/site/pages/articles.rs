//! The guide and the project's own pages, with a list of each.

use anyhow::{Context, Result};
use itertools::Itertools;
use minijinja::context;

use crate::site::content::Article;
use crate::site::fragments::{Cell, Column, Inline, Rows, table_row};
use crate::site::html::Html;
use crate::site::page::{Page, clip_name};
use crate::site::urls::{GUIDE, NOTES};
use crate::site::{Site, paging, parts, urls};
use crate::support::limits;

pub fn write_all(site: &Site) -> Result<()> {
    for (name, disk) in &site.content.attachments {
        let bytes = std::fs::read(disk).with_context(|| {
            format!("cannot read {}, which a page in content/ uses", disk.display())
        })?;
        site.output.write(name, bytes)?;
    }
    write_section(site, GUIDE, "Guide", "What each rule means, and how to fix what it finds")?;
    write_section(site, NOTES, "Notes", "The project's own pages")
}

fn write_section(site: &Site, tab: &str, title: &str, summary: &str) -> Result<()> {
    let articles = site
        .content
        .articles
        .iter()
        .filter(|article| article.is_guide == (tab == GUIDE))
        .collect_vec();
    if articles.is_empty() {
        return Ok(());
    }
    for (position, article) in articles.iter().enumerate() {
        let parts =
            parts::split(article.blocks.iter().map(Html::len), usize::MAX, limits::PAGE_BYTES);
        for (index, blocks) in parts.iter().enumerate() {
            let path = urls::part(&article.page, index);
            let page = Page::new(site, &path, tab);
            let neighbour = |position: Option<usize>| {
                let Article { page: to, title, .. } = articles.get(position?)?;
                Some(context! { href => page.href(to).to_string(), title => clip_name(title) })
            };
            let context = context! {
                previous => neighbour(position.checked_sub(1)),
                next => neighbour(Some(position + 1)),
                title => clip_name(&article.title),
                body => article.blocks[blocks.clone()].iter().collect::<Html>(),
                pager => paging::pager(&page, &article.page, index, parts.len(), |index| (index + 1).to_string()),
            };
            page.write("article.html", context)?;
        }
    }
    let page = Page::new(site, tab, tab);
    let rows = articles.iter().map(|article| {
        let link = Inline::Text(clip_name(&article.title), Some(page.href(&article.page)));
        table_row(&[Cell::Inline(link), Cell::words(clip_name(&article.summary))])
    });
    let rows = Rows { columns: &["Page", "About"].map(Column::text), rows: &rows.collect_vec() };
    paging::write_list(&page, "table.html", context! { title, summary, is_index => true }, rows)
}
