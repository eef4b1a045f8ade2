//! GitHub's workflow commands, which annotate the lines of a pull request. They need no token, so they
//! work for a fork too.
//!
//! ```text
//! ::error file=src/a.c,line=10,title=perfsite%3A loop-not-vectorized::The loop in `blur` is not vectorized.
//! ```

use std::io::{self, Write};

use itertools::Itertools;

use super::checkout::Checkout;
use super::place_of;
use crate::analyze::check::Check;
use crate::analyze::compare::left_out::NOTHING_COMPARED;
use crate::config::Settings;
use crate::discover::public_path;
use crate::model::Place;
use crate::support::limits;
use crate::support::text::{clip, one_line};

/// GitHub shows this many annotations of each level for a step.
const SHOWN: usize = 10;

struct Annotation<'c> {
    title: &'c str,
    place: Option<Place>,
    message: String,
}

pub fn write(check: &Check, settings: &Settings, mut out: impl Write) -> io::Result<()> {
    let report = check.report;
    let finding = |&rank: &usize| {
        let finding = &report.findings[rank];
        Annotation {
            title: finding.rule,
            place: place_of(finding, report),
            message: finding.message(),
        }
    };
    let config = settings.config.as_ref().map(|file| public_path(file, &settings.project));
    let growths = check.growths.iter().map(|breach| (None, breach));
    let breaches = growths.chain(check.breaches().map(|(line, breach)| (Some(line), breach)));
    let breaches = breaches.map(|(line, breach)| {
        let in_config = config.as_deref().zip(line);
        let in_config =
            in_config.map(|(file, line)| Place { file: file.into(), line: line as u32, column: 0 });
        Annotation {
            title: "budget",
            place: breach.place.or(in_config),
            message: format!("{}.", breach.message),
        }
    });
    let left_out =
        check.failing_left_out().map(|entry| (entry.place, format!("{}.", entry.message())));
    let nothing = check.fails_for_nothing_compared().then(|| (None, NOTHING_COMPARED.to_owned()));
    let left_out = left_out.chain(nothing).map(|(place, message)| Annotation {
        title: "not compared",
        place,
        message,
    });
    let errors = breaches.chain(check.failing.iter().map(finding)).chain(left_out).collect_vec();

    let losses = check.costs.iter().filter(|(_, cost)| cost.executed.growth() > 0.0);
    let losses = losses.map(|(_, cost)| Annotation {
        title: cost.cause.name(),
        place: cost.place(),
        message: format!("{}: {}", cost.figures(), cost.message()),
    });
    let (notes, warnings): (Vec<usize>, Vec<usize>) =
        check.others.iter().partition(|rank| report.findings[**rank].severity.is_note());
    let warnings = losses.chain(warnings.iter().map(finding)).collect_vec();

    let verdict = Annotation { title: "check", place: None, message: check.headline() };
    let caveats = check.caveats().into_iter().map(|message| Annotation {
        title: "check",
        place: None,
        message,
    });
    let notices =
        [verdict].into_iter().chain(caveats).chain(notes.iter().map(finding)).collect_vec();

    let checkout = Checkout::new(report, &settings.project);
    for (level, annotations) in [("error", errors), ("warning", warnings), ("notice", notices)] {
        // All errors are written, since the log shows those that get no annotation.
        let most = if level == "error" { usize::MAX } else { SHOWN };
        for Annotation { title, place, message } in annotations.into_iter().take(most) {
            let file = place.map(|place| format!("file={}", property(&checkout.path(place.file))));
            let line =
                place.filter(|place| place.line > 0).map(|place| format!("line={}", place.line));
            let title = format!("title={}", property(&format!("perfsite: {title}")));
            let properties = file.into_iter().chain(line).chain([title]).join(",");
            writeln!(out, "::{level} {properties}::{}", data(&message))?;
        }
    }
    Ok(())
}

/// A line break would let the input start a command of its own.
fn data(text: &str) -> String {
    one_line(&clip(text, limits::MESSAGE_CHARS)).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
