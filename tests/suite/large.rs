//! What comes in bulk is written compactly, and none of it is lost.

use std::collections::HashSet;

use serde_json::json;
use wasm_encoder::{
    CodeSection, CustomSection, Encode, Function, FunctionSection, Module, TypeSection,
};

use crate::links::with_packed_markup;
use crate::project::{Project, assert_contains, files, missed_loop, record, size};

#[test]
fn library_functions_with_nothing_to_say_share_their_headers_page() {
    let header = "/usr/include/c++/12/vector";
    let inlined = |callee: &str, line: usize, caller: &str, site: &str| {
        let callee = format!(
            "Callee: {callee}\n    DebugLoc: {{ File: '{header}', Line: {line}, Column: 0 }}"
        );
        record("Passed", "inline/Inlined", site, caller, &[&callee, &format!("Caller: {caller}")])
    };
    let records = (1..=150).map(|line| {
        let name = format!("helper{line}");
        inlined("leaf", 900, &name, &format!("{header}:{line}:5"))
            + &inlined(&name, line, "main", "a.c:3:1")
    });
    let own = size("a.c:1:0", "main", 50) + &size(&format!("{header}:7:0"), "helper7", 9);
    let leaf = inlined("twig", 901, "leaf", &format!("{header}:900:5"));
    let project = Project::new();
    let finding = missed_loop(&format!("{header}:8:9"), "helper8");
    project.write("a.opt.yaml", records.chain([own, leaf, finding]).collect::<String>()).build(&[]);

    let export = project.export(&[]);
    assert_eq!(export.page("helper1"), export.page("helper2"));
    assert_contains(
        project.select(export.page("helper150"), "tr").join("|"),
        "helper150line 150main",
    );
    // `main`, the one with code, the one with a finding, and two shared pages.
    assert_eq!(files(&project.path("site/function")).len(), 5);
    assert_eq!(project.select(export.page("helper7"), "h1"), ["helper7"]);

    // Each helper has `leaf` inlined into it: three are named in its row, and the others in a fold.
    let folds = |selector| project.select(export.page("leaf"), selector);
    assert_contains(folds("details > summary").join("|"), "147 more");
    assert_eq!(folds("details a").into_iter().collect::<HashSet<_>>().len(), 147);
}

#[test]
fn each_of_many_remarks_is_written_once() {
    let remark = |index: usize| {
        let place = format!("a.c:{}:1", index / 10 + 1);
        record(
            "Missed",
            "gvn/Said",
            &place,
            &format!("f{}", index / 2),
            &[&format!("String: remark {index} ends")],
        )
    };
    let project = Project::new();
    project
        .write("book.toml", "[perfsite]\nmax-pages = 5")
        .write("a.opt.yaml", (0..1_001).map(remark).collect::<String>());
    project.build(&[]);
    let site = files(&project.path("site"));
    let texts = site.iter().map(|(path, bytes)| match String::from_utf8_lossy(bytes) {
        text if path.starts_with("data") => json!(crate::links::unpack(&text)).to_string(),
        text => text.into_owned(),
    });
    let text: String = texts.collect();
    assert_eq!(regex::Regex::new(r"remark \d+ ends").unwrap().find_iter(&text).count(), 1_001);
    assert_eq!(text.matches("remark 0 ends").count(), 1);
}

#[test]
fn a_long_listing_is_packed_after_its_first_rows() {
    let (functions, calls) = (3_u32, 5_000_u32);
    let (mut types, mut declared, mut code) =
        (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    types.ty().function([], []);
    let mut hints = Vec::new();
    functions.encode(&mut hints);
    for index in 0..functions {
        let mut body = Function::new([]);
        [index, calls].iter().for_each(|number| number.encode(&mut hints));
        for _ in 0..calls {
            [body.byte_len() as u32, 1, 33].iter().for_each(|number| number.encode(&mut hints));
            body.instructions().call(0);
        }
        body.instructions().end();
        declared.function(0);
        code.function(&body);
    }
    let hints = CustomSection { name: "metadata.code.instr_freq".into(), data: hints.into() };
    let mut module = Module::new();
    module.section(&types).section(&declared).section(&hints).section(&code);
    let project = Project::new();
    project.write("a.wasm", module.finish()).build(&[]);

    let pages = files(&project.path("site/wasm"))
        .into_values()
        .map(|page| String::from_utf8(page).unwrap());
    let pages: Vec<String> = pages.collect();
    let count = |page: &str| page.matches("runs 2 to 4 times a call").count();
    assert_eq!(pages.iter().map(|page| count(page)).sum::<usize>(), 3 * 200);
    assert_eq!(pages.iter().map(|page| count(&with_packed_markup(page))).sum::<usize>(), 15_000);
}

#[test]
fn the_arguments_of_a_remark_share_one_bound() {
    let long = |letter: &str| format!("String: {}", letter.repeat(5_000));
    let remarks = [
        record("Missed", "gvn/Said", "a.c:1:1", "f", &[&long("Q")]),
        record("Missed", "gvn/Said", "a.c:2:1", "f", &[&long("Z"), &long("Q"), &long("J")]),
    ];
    let project = Project::new();
    project.write("a.opt.yaml", remarks.concat()).build(&[]);

    let rows = project.select_with_scripts(project.export(&[]).source_page("a.c"), "#remarks div");
    let letters = |row: &String| ["Z", "Q", "J"].map(|letter| row.matches(letter).count());
    assert_eq!(rows.iter().map(letters).collect::<Vec<_>>(), [[0, 5_000, 0], [5_000, 1_000, 0]]);
}

#[test]
fn past_a_thousand_findings_a_routines_folded_ones_are_packed() {
    for (in_all, without_scripts) in [(1_000, 40), (1_001, 5)] {
        let function = |line| if line <= 40 { "f" } else { "g" };
        let loops = (1..=in_all).map(|line| missed_loop(&format!("a.c:{line}:1"), function(line)));
        let project = Project::new();
        project.write("a.opt.yaml", loops.collect::<String>()).build(&[]);

        let export = project.export(&[]);
        assert_eq!(export.all("findings").len(), in_all);
        assert_eq!(project.select(export.page("f"), ".finding").len(), without_scripts);
        assert_eq!(project.select_with_scripts(export.page("f"), ".finding").len(), 40);
    }
}
