//! The comparison of two builds of a module. Each function is a known number of `nop`s.

use itertools::Itertools;
use serde_json::json;
use wasm_encoder::{
    CodeSection, Function, FunctionSection, Instruction, Module, NameMap, NameSection, TypeSection,
};

use crate::project::{Project, Run, assert_contains};

/// A function with an empty name has none.
pub fn module(functions: &[(&str, usize)]) -> Vec<u8> {
    let (mut types, mut declared) = (TypeSection::new(), FunctionSection::new());
    let (mut code, mut names, mut name_section) =
        (CodeSection::new(), NameMap::new(), NameSection::new());
    types.ty().function([], []);
    for (index, (name, nops)) in (0..).zip(functions) {
        let mut function = Function::new([]);
        (0..*nops).for_each(|_| _ = function.instruction(&Instruction::Nop));
        declared.function(0);
        code.function(function.instruction(&Instruction::End));
        if !name.is_empty() {
            names.append(index, name);
        }
    }
    name_section.functions(&names);
    let mut module = Module::new();
    module.section(&types).section(&declared).section(&code).section(&name_section);
    module.finish()
}

fn check(project: &Project, before: &[(&str, usize)], after: &[(&str, usize)]) -> Run {
    project.write("perfsite.toml", "[[perfsite.budget]]\nmetric = 'code_bytes'\nmax-growth = '5%'");
    project.write("a.wasm", module(before)).build(&[]);
    project.write("a.wasm", module(after)).run(&["check", "--baseline", "site"])
}

#[test]
fn a_small_function_is_compared_although_it_has_no_page() {
    let names = (0..20).map(|number| format!("big{number}")).collect_vec();
    let with =
        |nops| names.iter().map(|it| (it.as_str(), 100)).chain([("parse", nops)]).collect_vec();
    for nops in [48, 498] {
        let project = Project::new();
        let run = check(&project, &with(8), &with(nops));
        assert_eq!(run.status, 1);
        assert_contains(run.stdout, &format!("`parse` went from 10 B to {} B", nops + 2));
        let export = project.export(&["--baseline", "site"]);
        let changes = &export.0["changes"];
        assert_eq!((&changes["added"], &changes["removed"]), (&json!([]), &json!([])));
        assert_eq!(export.routine("parse")["page"].is_null(), nops < 100);
        assert_eq!(project.path("site/wasm").read_dir().unwrap().count(), 20);
        assert_eq!(project.folded(&[]).len(), 20);
    }
}

#[test]
fn changed_functions_without_names_are_paired_only_while_their_indices_hold() {
    let nameless = |sizes: &[usize]| sizes.iter().map(|nops| ("", *nops)).collect_vec();
    let run = check(&Project::new(), &nameless(&[8, 40, 400]), &nameless(&[38, 398]));
    assert_eq!(run.status, 1, "the budget has nothing to compare with");
    assert!(!run.stdout.contains("went from"), "{}", run.stdout);
    assert_contains(run.stdout + &run.stderr, "could not be paired");

    // The second has grown to the size of the third.
    let run = check(&Project::new(), &nameless(&[8, 40, 78]), &nameless(&[8, 78, 78]));
    assert_contains(&run.stdout, "`func[1]` went from 42 B to 80 B");
    assert_eq!(run.stdout.matches("went from").count(), 1, "{}", run.stdout);
}

#[test]
fn another_releases_baseline_is_named_and_gives_no_added_or_removed_function() {
    let project = Project::new();
    project.write("a.wasm", module(&[("f", 1), ("g", 1)])).build(&[]);
    project.edit_baseline("site/baseline.perfsite", |json| json["readers"]["wasm"] = json!(1));
    project.write("a.wasm", module(&[("f", 100), ("h", 2)]));
    let changes = project.export(&["--baseline", "site"]).0["changes"].take();
    assert_eq!((&changes["added"], &changes["removed"]), (&json!([]), &json!([])));
    assert_contains(changes.to_string(), "some figures could not be compared");
}

#[test]
fn hints_of_an_earlier_build_fail_the_check_and_fix_nothing() {
    let project = Project::of("wasm-recorded/program");
    project.build(&[]);
    project.write("app.wasm", module(&[("run", 1)]));
    let run = project.run(&["check", "--baseline", "site"]);
    assert_eq!(run.status, 1);
    assert_contains(run.stdout, "was built again after its hints were recorded");
    assert_eq!(project.run(&["check", "--strict"]).status, 1);

    std::fs::remove_file(project.path("app.wasm-no-header")).unwrap();
    assert_eq!(project.run(&["check", "--strict"]).status, 0);
}
