//! Summary charts, drawn with plotters. The style sheet recolours them for the dark scheme.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::html::Html;
use crate::text;

/// Pixels.
const WIDTH: i32 = 440;
const ROW: i32 = 28;
const BAR: i32 = 15;
const LABELS: i32 = 112;
const FIGURES: i32 = 104;
const LABEL_CHARS: usize = 16;
const COLOURS: [RGBColor; 2] = [RGBColor(0x6c, 0xba, 0x88), RGBColor(0xef, 0x8a, 0x6b)];

/// A bar for each row, made of its values in the order of [`COLOURS`].
pub fn stacked(description: &str, rows: &[(&str, &[u64])]) -> Result<Html> {
    let height = ROW * rows.len() as i32;
    let longest =
        rows.iter().map(|(_, values)| values.iter().sum::<u64>()).max().unwrap_or(0).max(1);
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    let font = TextStyle::from(("sans-serif", 15)).pos(Pos::new(HPos::Left, VPos::Center));
    for ((label, values), middle) in rows.iter().zip((ROW / 2..).step_by(ROW as usize)) {
        area.draw(&Text::new(text::one_line(&text::clip(label, LABEL_CHARS)), (0, middle), &font))?;
        let mut left = LABELS;
        for (&value, colour) in values.iter().zip(COLOURS).filter(|(value, _)| **value > 0) {
            let length =
                (value as f64 / longest as f64 * f64::from(WIDTH - LABELS - FIGURES)).ceil() as i32;
            area.draw(&Rectangle::new(
                [(left, middle - BAR / 2), (left + length, middle + BAR / 2)],
                colour.filled(),
            ))?;
            left += length + 1;
        }
        let figures =
            itertools::join(values.iter().map(|&value| text::compact(value as f64)), " / ");
        area.draw(&Text::new(figures, (left + 6, middle), &font))?;
    }
    area.present()?;
    drop(area);
    // plotters writes a whole document; a page needs only what is inside its root element.
    let shapes = svg.split_once('>').map_or("", |(_, shapes)| shapes);
    let description = Html::text(description);
    Ok(Html::trusted(format!(
        r#"<svg class="chart" viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{description}">{shapes}"#
    )))
}
