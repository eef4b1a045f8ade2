//! The `profile` of the JSON export. Each list has the largest share first, and leaves out code that
//! has none.

use serde::Serialize;
use ustr::Ustr;

use crate::analyze::Report;

#[derive(Serialize)]
pub struct Profile {
    /// Inlined code counts for the line where it is written, and not for the line of the call.
    lines: Vec<Line>,
    /// Once for each routine that holds the loop. A share includes the inner loops.
    loops: Vec<Loop>,
    functions: Vec<Function>,
    outside: Vec<Outside>,
    summary: String,
}

#[derive(Serialize)]
struct Line {
    file: Ustr,
    line: u32,
    share: f64,
}

#[derive(Serialize)]
struct Loop {
    routine: Ustr,
    file: Ustr,
    line: u32,
    share: f64,
    innermost: bool,
    verdict: Option<String>,
}

#[derive(Serialize)]
struct Function {
    routine: Ustr,
    share: f64,
}

#[derive(Serialize)]
struct Outside {
    name: Ustr,
    share: f64,
}

pub fn of(report: &Report) -> Option<Profile> {
    let profile = report.costs()?;
    let name = |id| report.names.qualified(report.routine(id).identity.symbol);
    let lines = profile.hottest_lines().into_iter().map(|(place, share)| Line {
        file: place.file,
        line: place.line,
        share,
    });
    let loops = profile.hottest_loops().into_iter().map(|(index, share)| {
        let built = &report.built.loops[index];
        Loop {
            routine: name(built.routine),
            file: built.place.file,
            line: built.place.line,
            share,
            innermost: built.is_innermost,
            verdict: built.verdict.as_ref().map(|verdict| verdict.words.to_string()),
        }
    });
    let functions = profile
        .hottest_routines()
        .into_iter()
        .map(|(id, share)| Function { routine: name(id), share });
    let outside =
        profile.outside().into_iter().map(|part| Outside { name: part.label, share: part.share });
    Some(Profile {
        lines: lines.collect(),
        loops: loops.collect(),
        functions: functions.collect(),
        outside: outside.collect(),
        summary: profile.summary(),
    })
}
