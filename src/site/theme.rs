//! The built-in theme: minijinja layouts for whole pages, and the files that they load.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use minijinja::{Environment, UndefinedBehavior, Value};

use super::html;
use super::output::Output;

static LAYOUTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes/default/layouts");
static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes/default/assets");

pub struct Theme(Environment<'static>);

impl Theme {
    /// Every layout sees `site`.
    pub fn new(site: Value) -> Result<Self> {
        let mut layouts = Environment::new();
        layouts.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        layouts.set_formatter(|out, _, value| {
            Ok(match value.as_str() {
                Some(markup) if value.is_safe() => out.write_str(markup),
                Some(text) => html::escape(out, text),
                None => html::escape(out, &value.to_string()),
            }?)
        });
        for file in LAYOUTS.files() {
            if let (Some(name), Some(source)) = (file.path().to_str(), file.contents_utf8()) {
                layouts.add_template(name, source)?;
            }
        }
        layouts.add_global("site", site);
        Ok(Theme(layouts))
    }

    pub fn render(&self, layout: &str, context: Value) -> Result<String> {
        Ok(self.0.get_template(layout)?.render(context)?)
    }
}

pub fn write_assets(output: &Output) -> Result<()> {
    // Stops GitHub Pages from running the site through Jekyll.
    output.write(".nojekyll", "")?;
    ASSETS.files().try_for_each(|file| {
        output.write(&format!("assets/{}", file.path().display()), file.contents())
    })
}
