//! Summary charts, drawn with plotters. The style sheet recolours them for the dark scheme.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::html::Html;
use crate::support::text;

/// Pixels.
const LONGEST_BAR: i32 = 224;
const ROW: i32 = 28;
const BAR: i32 = 15;
const CHARACTER: i32 = 7;
const FIGURES: i32 = 104;
const LABEL_CHARS: usize = 16;
const ORANGE: RGBColor = RGBColor(0xf3, 0xa8, 0x5b);
/// Text on a bar, which is light in both schemes.
const ON_BAR: RGBColor = RGBColor(0x1c, 0x1c, 0x1c);
const COLOURS: [RGBColor; 2] = [RGBColor(0x6c, 0xba, 0x88), RGBColor(0xef, 0x8a, 0x6b)];

/// A bar for each row, made of its values in the order of [`COLOURS`].
pub fn stacked(description: &str, rows: &[(&str, &[u64])]) -> Result<Html> {
    bars(
        description,
        rows,
        &Bars { label_chars: LABEL_CHARS, longest: LONGEST_BAR, colours: &COLOURS, legend: &[] },
    )
}

/// The same for one value a row, and longer labels.
pub fn histogram(description: &str, rows: &[(&str, &[u64])]) -> Result<Html> {
    bars(
        description,
        rows,
        &Bars {
            label_chars: 2 * LABEL_CHARS,
            longest: LONGEST_BAR,
            colours: &[ORANGE],
            legend: &[],
        },
    )
}

/// Nanoseconds in each state, in the colours of the flame charts.
pub fn thread_time(states: &[&str], rows: &[(&str, &[u64])]) -> Result<Html> {
    let colours = [
        ORANGE,
        COLOURS[1],
        RGBColor(0xcf, 0xb0, 0xee),
        COLOURS[0],
        RGBColor(0xa9, 0xc7, 0xec),
        RGBColor(0x88, 0x8c, 0x94),
        RGBColor(0xc9, 0xca, 0xcc),
    ];
    bars(
        "Each thread's time by state",
        rows,
        &Bars { label_chars: 12, longest: 3 * LONGEST_BAR, colours: &colours, legend: states },
    )
}

struct Bars<'b> {
    label_chars: usize,
    /// Pixels.
    longest: i32,
    colours: &'b [RGBColor],
    /// A name for each colour, in place of the figures after each bar.
    legend: &'b [&'b str],
}

fn bars(description: &str, rows: &[(&str, &[u64])], style: &Bars) -> Result<Html> {
    let Bars { label_chars, colours, legend, .. } = *style;
    let labels = CHARACTER * label_chars as i32;
    let width = labels + style.longest + FIGURES;
    let height = ROW * (rows.len() + usize::from(!legend.is_empty())) as i32;
    let longest = rows
        .iter()
        .map(|(_, values)| values.iter().fold(0, |sum: u64, value| sum.saturating_add(*value)))
        .max()
        .unwrap_or(0)
        .max(1);
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
    let font = TextStyle::from(("sans-serif", 15)).pos(Pos::new(HPos::Left, VPos::Center));
    for ((label, values), middle) in rows.iter().zip((ROW / 2..).step_by(ROW as usize)) {
        area.draw(&Text::new(text::one_line(&text::clip(label, label_chars)), (0, middle), &font))?;
        let mut left = labels;
        for (&value, colour) in values.iter().zip(colours).filter(|(value, _)| **value > 0) {
            let length = (value as f64 / longest as f64 * f64::from(style.longest)).ceil() as i32;
            area.draw(&Rectangle::new(
                [(left, middle - BAR / 2), (left + length, middle + BAR / 2)],
                colour.filled(),
            ))?;
            if !legend.is_empty() && length >= 5 * CHARACTER {
                let whole: f64 = values.iter().map(|value| *value as f64).sum();
                let share = format!("{:.0}%", 100.0 * value as f64 / whole);
                area.draw(&Text::new(share, (left + 4, middle), font.color(&ON_BAR)))?;
            }
            left += length + 1;
        }
        let figures =
            itertools::join(values.iter().map(|&value| text::compact(value as f64)), " / ");
        if legend.is_empty() {
            area.draw(&Text::new(figures, (left + 6, middle), &font))?;
        }
    }
    for ((name, colour), left) in legend.iter().zip(colours).zip((labels..).step_by(96)) {
        let middle = height - ROW / 2;
        area.draw(&Rectangle::new([(left, middle - 5), (left + 10, middle + 5)], colour.filled()))?;
        area.draw(&Text::new(*name, (left + 15, middle), &font))?;
    }
    area.present()?;
    drop(area);
    Ok(inline(
        &svg,
        if legend.is_empty() { "chart" } else { "chart wide" },
        (width, height),
        description,
    ))
}

/// Labelled points, as `(label, x, y)`, on logarithmic axes. Every value is above 0.
pub fn scatter(x_title: &str, y_title: &str, points: &[(&str, f64, f64)]) -> Result<Html> {
    const SIZE: (i32, i32) = (900, 300);
    let range = |values: Vec<f64>| {
        let (least, most) = values.iter().fold((f64::MAX, f64::MIN), |(least, most), value| {
            (least.min(*value), most.max(*value))
        });
        (0.9 * 10f64.powf((least / 1.5).log10().floor())
            ..1.1 * 10f64.powf((most * 1.5).log10().ceil()))
            .log_scale()
    };
    let mut svg = String::new();
    let area =
        SVGBackend::with_string(&mut svg, (SIZE.0 as u32, SIZE.1 as u32)).into_drawing_area();
    let mut chart = (ChartBuilder::on(&area)
        .margin(12)
        .margin_right(40)
        .x_label_area_size(44)
        .y_label_area_size(84))
    .build_cartesian_2d(
        range(points.iter().map(|point| point.1).collect()),
        range(points.iter().map(|point| point.2).collect()),
    )?;
    let grey = RGBColor(0x88, 0x8c, 0x94);
    (chart
        .configure_mesh()
        .x_desc(x_title)
        .y_desc(y_title)
        .x_labels(6)
        .y_labels(6)
        .max_light_lines(0))
    .bold_line_style(grey.mix(0.25))
    .axis_style(grey)
    .x_label_formatter(&|value| text::compact(*value))
    .y_label_formatter(&|value| text::compact(*value))
    .draw()?;
    let pixels: Vec<_> = points.iter().map(|&(_, x, y)| chart.backend_coord(&(x, y))).collect();
    chart.draw_series(points.iter().enumerate().map(|(index, &(label, x, y))| {
        let label = text::one_line(&text::clip(label, 2 * LABEL_CHARS));
        // Labels that would overlap are stacked.
        let is_near = |other: &&(i32, i32)| {
            (other.0 - pixels[index].0).abs() < 80 && (other.1 - pixels[index].1).abs() < 15
        };
        let below = 15 * pixels[..index].iter().filter(is_near).count() as i32;
        EmptyElement::at((x, y))
            + Circle::new((0, 0), 5, COLOURS[1].filled())
            + Text::new(label, (9, below - 6), ("sans-serif", 15))
    }))?;
    area.present()?;
    drop(chart);
    drop(area);
    Ok(inline(&svg, "chart wide", SIZE, &format!("{y_title} against {x_title}")))
}

/// plotters writes a whole document; a page needs only what is inside its root element.
fn inline(svg: &str, class: &str, (width, height): (i32, i32), description: &str) -> Html {
    let shapes = svg.split_once('>').map_or("", |(_, shapes)| shapes);
    let description = Html::text(description);
    Html::trusted(format!(
        r#"<svg class="{class}" viewBox="0 0 {width} {height}" role="img" aria-label="{description}">{shapes}"#
    ))
}
