//! What the pages say about hints, and the files that go with a module.

use std::fs;

use serde_json::json;
use wasm_encoder::{CustomSection, Encode, Section};

use crate::project::{Project, assert_contains, fixture, message};

const LOOSE: &str = "compilation-hints-wasm-47127706.wasm-no-header";

pub fn bytes(path: &str) -> Vec<u8> {
    fs::read(fixture(&format!("wasm/{path}"))).unwrap()
}

pub fn with_section(mut module: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut module);
    module
}

pub fn module_page(project: &Project) -> String {
    let page = fs::read_dir(project.path("site/module")).unwrap().next().unwrap().unwrap();
    format!("module/{}", page.file_name().display())
}

#[test]
fn each_hint_is_beside_its_instruction_and_the_rest_is_folded() {
    let project = Project::of("wasm/basic");
    project.build(&[]);
    let export = project.export(&[]);
    let rows = |name| project.select(export.page(name), ".hinted").join("\n");
    assert_contains(rows("main"), "11\t  call stepruns 64 to 128 times a call V8 uses it");
    assert_contains(rows("main"), "V8 ignores it: freq-not-on-call");
    assert_contains(rows("main"), "call failnever optimize (an order, not a count)");
    assert_contains(
        rows("step"),
        "8\tcall_indirect (type 0)calls square 73%, circle 21%, others 6%",
    );
    assert_contains(rows("step"), "2 to 4 times a call, inherited from the hint at +8");
    assert_contains(rows("setup"), "runs once");
    assert_contains(
        project.select(export.page("main"), ".disassembly details pre").concat(),
        "15\t  i32.add\n16\t  local.set $sum",
    );
    assert_eq!(
        project.select(export.page("main"), ".flame a:has(.guess) title"),
        ["fail: ≈ 2 (0%), ≈ 1 of its own"]
    );

    project.build(&["--no-source"]);
    assert!(!project.publishes("local.set") && project.publishes("64 to 128 times a call"));
}

#[test]
fn the_older_scale_is_decimal() {
    let project = Project::of("wasm/legacy");
    project.build(&["pre-instr-freq.wasm"]);
    let rows =
        project.select(project.export(&["pre-instr-freq.wasm"]).page("main"), ".hinted").concat();
    for words in
        ["about 100 times", "about 0.1 times", "never inline", "hotness 100", "V8 ignores it"]
    {
        assert_contains(&rows, words);
    }
}

#[test]
fn the_module_page_counts_what_has_hints() {
    let project = Project::of("wasm/basic");
    project.build(&[]);
    let page = module_page(&project);
    // By basic.wat: `setup` and `fail` have an unhinted call each, and `walk` an unhinted `if`.
    assert_eq!(project.select(&page, "main > .tiles b"), ["8 of 10", "1 of 1", "2 of 3"]);
    assert_contains(
        project.select(&page, "tr").join("|"),
        "main0priority 10|setup0runs once|step1priority 2|fail5–",
    );
    let bars = project
        .select(&page, ".chart text")
        .iter()
        .map(|text| text.trim())
        .collect::<Vec<_>>()
        .join("|");
    assert_contains(
        bars,
        "always optimize (an order)|1|64 to 128 times a call|2|32 to 64 times a call|0",
    );
}

#[test]
fn a_rewritten_module_is_one_finding_and_is_not_charted() {
    let project = Project::of("wasm/stale-after-wasm-opt");
    project.build(&[]);
    let export = project.export(&[]);
    let stale = export.one(
        "findings",
        json!({ "rule": "wasm/stale", "severity": "error", "file": "stale.wasm" }),
    );
    assert_contains(message(stale), "add them last");
    assert_eq!(export.matching("findings", json!({ "part_of": "wasm/stale" })).len(), 14);
    assert_eq!(project.select("findings.html", "section > .finding").len(), 1);
    assert_eq!(project.select("findings.html", "details .finding").len(), 14);
    assert!(project.folded(&[]).values().all(|calls| calls.fract() == 0.0 && *calls < 4.0));
    assert_eq!(project.select(&module_page(&project), ".chart"), [""; 0]);
}

#[test]
fn a_hint_is_on_its_line_and_on_the_line_that_inlined_it() {
    let project = Project::of("wasm/c-dwarf");
    project.build(&[]);
    let export = project.export(&[]);
    let fold = |line| {
        project.select(export.source_page("particles.c"), &format!("#L{line} + details")).concat()
    };
    assert_contains(fold(11), "call at noisy+27");
    assert_contains(fold(18), "noisy+27, inlined here from 11:47");
    assert_eq!(export.routine("noisy")["line"], 15);
}

#[test]
fn v8s_file_is_joined_to_the_one_module_that_it_fits() {
    let appended = Project::of("wasm/v8-generated").export(&[]);
    assert_contains(
        message(appended.one("problems", json!({ "path": LOOSE }))),
        "part of particles.wasm already",
    );

    let project = Project::of("wasm/no-hints");
    project
        .write(LOOSE, bytes(&format!("v8-generated/{LOOSE}")))
        .write("basic.wasm", bytes("basic/basic.wasm"));
    for input in [".", LOOSE] {
        let export = project.export(&[input]);
        assert_eq!(
            export.matching("routines", json!({ "module": "particles.wasm" })),
            Vec::from_iter(appended.all("routines"))
        );
        assert_eq!(export.one("inputs", json!({ "path": LOOSE }))["records"], 28);
        assert_eq!(export.0["problems"], json!([]));
    }

    let refusal = |project: &Project| {
        message(project.export(&[]).one("problems", json!({ "path": LOOSE }))).to_owned()
    };
    project.write("copy.wasm", bytes("no-hints/particles.wasm"));
    assert_contains(refusal(&project), "fits copy.wasm and particles.wasm; name it after its own");
    ["copy.wasm", "particles.wasm"]
        .iter()
        .for_each(|name| fs::remove_file(project.path(name)).unwrap());
    assert_contains(refusal(&project), "fits no module");
}

#[test]
fn a_module_without_findings_says_what_takes_its_bytes() {
    let project = Project::of("wasm-recorded/program");
    let module = std::fs::read(project.path("app.wasm")).unwrap();
    let bodies =
        wasmparser::Parser::new(0).parse_all(&module).filter_map(|payload| match payload {
            Ok(wasmparser::Payload::CodeSectionEntry(body)) => Some(body.as_bytes().len()),
            _ => None,
        });
    // In the order of the module: `run`, `hot`, `warm` and `rare`, which never ran.
    let sizes: Vec<usize> = bodies.collect();
    let (code, rare) = (sizes.iter().sum::<usize>(), sizes[3]);
    let said = project.build(&[]).stdout;
    assert_contains(said, &format!("app.wasm has {code} B of code, of which {rare} B never ran"));
    let rows = project.select(&module_page(&project), "tr").join("|");
    assert_contains(&rows, &format!("rare never ran{rare} B"));
    assert_contains(&rows, &format!("app.c 4 functions{code} B100"));

    let project = Project::new();
    project.write(
        "plain.wasm",
        b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x0a\x04\x01\x02\0\x0b",
    );
    project.build(&[]);
    let page = project.select(&module_page(&project), "main").concat();
    for words in
        ["func[0]", "has no names", "What never ran is not measured", "has no source lines"]
    {
        assert_contains(&page, words);
    }
}

#[test]
fn a_source_map_is_read_only_from_disk_and_only_if_it_fits() {
    let mut address = Vec::new();
    "https://example.org/maps/lines.map?v=2".encode(&mut address);
    // The fixture's own section is renamed, so that this one counts.
    let mut module = bytes("binaryen/annotated.wasm");
    let own = module.windows(16).position(|name| name == b"sourceMappingURL").unwrap();
    module[own] = b'x';
    let module = with_section(module, "sourceMappingURL", &address);
    let project = Project::new();
    assert_contains(project.write("a.wasm", &module).run(&["export"]).stderr, "follows no address");

    project.write("lines.map", bytes("binaryen/annotated.wasm.map"));
    assert_eq!(project.export(&[]).routine("entry")["line"], 3);

    let shifted =
        [with_section(module[..8].to_vec(), "added", &[0; 23]), module[8..].to_vec()].concat();
    let export = project.write("a.wasm", shifted).export(&[]);
    assert_contains(message(&export.all("problems")[0]), "does not match its code");
    assert_eq!(export.routine("entry")["line"], json!(null));
}

#[test]
fn an_assemblyscript_function_is_in_its_own_file_although_it_starts_with_a_librarys_code() {
    let mut address = Vec::new();
    "./app.wasm.map".encode(&mut address);
    let module = crate::wasm_changes::module(&[("assembly/index/run", 3)]);
    let first_nop = module.windows(4).position(|code| code == [1, 1, 1, 0x0b]).unwrap() as u32;
    let mut map = sourcemap::SourceMapBuilder::new(None);
    map.set_source_root(Some("./app"));
    map.add(0, first_nop, 59, 0, Some("~lib/map.ts"), None, false);
    map.add(0, first_nop + 1, 1, 0, Some("assembly/index.ts"), None, false);
    let mut text = Vec::new();
    map.into_sourcemap().to_writer(&mut text).unwrap();

    let project = Project::new();
    project
        .write("build/app.wasm", with_section(module, "sourceMappingURL", &address))
        .write("build/app.wasm.map", text)
        .write("assembly/index.ts", "export function run(): void {\n  new Map<i32, i32>();\n}\n");
    project.export(&[]).one("routines", json!({ "file": "assembly/index.ts", "line": 2 }));
}

#[test]
fn a_target_fits_if_its_type_is_equal_or_a_subtype() {
    use wasm_encoder::*;
    let mut types = TypeSection::new();
    // 0 is the call's, 1 is equal to it, 2 is its subtype, and 3 has only the same shape.
    for (is_final, supertype) in [(false, None), (false, None), (true, Some(0)), (true, None)] {
        let inner = CompositeInnerType::Func(FuncType::new([], []));
        let composite_type =
            CompositeType { inner, shared: false, descriptor: None, describes: None };
        types.ty().subtype(&SubType {
            is_final,
            supertype_idxs: Vec::from_iter(supertype),
            composite_type,
        });
    }
    let (mut functions, mut code, mut body) =
        (FunctionSection::new(), CodeSection::new(), Function::new([]));
    body.instructions().i32_const(0).call_indirect(0, 0).end();
    for index in 0..4 {
        functions.function(index);
        code.function(&body);
    }
    let custom = |name: &'static str, data: &'static [u8]| CustomSection {
        name: name.into(),
        data: data.into(),
    };
    let mut module = Module::new();
    module.section(&types).section(&functions);
    module.section(&custom("metadata.code.instr_freq", &[1, 0, 1, 3, 1, 32]));
    module.section(&custom("metadata.code.call_targets", &[1, 0, 1, 3, 6, 1, 30, 2, 30, 3, 30]));
    module.section(&code);
    let export = Project::new().write("a.wasm", module.finish()).export(&[]);
    assert_contains(message(export.one("findings", json!({}))), "names function 3");
}

#[test]
fn calls_that_v8_did_not_count_are_not_measured() {
    let project = Project::of("wasm-recorded/uncounted");
    project.build(&[]);
    let export = project.export(&[]);
    let sites = export.routine("run")["call_sites"].as_array().unwrap();
    assert!(sites.len() >= 2 && sites.iter().all(|site| site["basis"] == "assumed"), "{sites:?}");
    let rows = project.select(export.page("run"), ".hinted").concat();
    assert_eq!(rows.matches("not measured").count(), sites.len());
    assert!(!rows.contains("never"), "{rows}");
    assert!(project.folded(&[]).values().all(|calls| *calls >= 1.0));
    assert_contains(project.select(&module_page(&project), ".chart").concat(), "not measured");
}

#[test]
fn many_equal_notes_are_one_finding() {
    use wasm_encoder::*;
    let (mut types, mut functions, mut code) =
        (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    types.ty().function([], []);
    let (mut body, mut hints) = (Function::new([]), vec![100]);
    body.instructions().i32_const(0).call_indirect(0, 0).end();
    for index in 0..100 {
        functions.function(0);
        code.function(&body);
        hints.extend([index, 1, 3, 1, 1]);
    }
    let hints = CustomSection { name: "metadata.code.instr_freq".into(), data: hints.into() };
    let mut module = Module::new();
    module.section(&types).section(&functions).section(&hints).section(&code);
    let export = Project::new().write("a.wasm", module.finish()).export(&[]);
    assert_contains(
        message(export.one("findings", json!({}))),
        "100 harmless hints of one kind, in 100 functions",
    );
}

#[test]
fn no_page_says_that_v8_uses_what_it_refuses() {
    let project = Project::of("wasm/truncated");
    project.build(&["cut-in-code.wasm"]);
    assert!(!project.publishes("V8 uses it") && !project.publishes("No hint has a fault"));
    assert_contains(project.select(&module_page(&project), ".notice").concat(), "damaged");

    let export = Project::of("wasm/linked").export(&[]);
    let of_section = export.matching("findings", json!({ "section": "metadata.code.instr_freq" }));
    assert_eq!(of_section.len(), 2);
    assert!(
        of_section.iter().all(|finding| message(finding).contains("discard")),
        "{of_section:?}"
    );
}

#[test]
fn a_call_has_its_line_and_offset_and_a_row_names_its_module() {
    let project = Project::of("wasm/c-dwarf");
    project.build(&[]);
    let export = project.export(&[]);
    let calls = project.select(export.page("noisy"), "tr").join("|");
    assert!(
        calls.split('|').any(|row| row.contains("called at 11:47") && row.contains("offset +27")),
        "{calls}"
    );
    let rows = project.select("wasm.html", "tbody tr");
    assert!(rows.len() > 1 && rows.iter().all(|row| row.contains("particles.wasm")), "{rows:?}");
}

#[test]
fn the_strip_of_modules_counts_those_that_it_leaves_out() {
    let project = Project::new();
    (0..15).for_each(|copy| _ = project.write(format!("{copy}.wasm"), bytes("basic/basic.wasm")));
    project.build(&[]);
    let links = project.select("wasm.html", "nav[aria-label=Modules] a");
    assert_eq!((links.len(), links[12].as_str()), (13, "and 3 more"));
}

#[test]
fn no_changed_byte_breaks_a_build() {
    let project = Project::new();
    for name in ["basic/basic.wasm", "gc-eh/gc.wasm", "component/two.wasm"] {
        let whole = bytes(name);
        for (at, value) in (8..whole.len()).zip([0x00, 0x7f, 0xff, 0x0b].into_iter().cycle()) {
            project.write(
                format!("{name}-{at}.wasm"),
                [&whole[..at], &[value], &whole[at + 1..]].concat(),
            );
        }
    }
    assert_eq!(project.run(&["build", "-q"]).status, 0);
}

#[test]
fn a_priority_cut_in_its_second_number_loses_its_section() {
    let module = with_section(
        bytes("no-hints/particles.wasm"),
        "metadata.code.compilation_priority",
        &[1, 2, 0, 2, 1, 0x80],
    );
    let export = Project::new().write("a.wasm", module).export(&[]);
    export.one("findings", json!({ "rule": "wasm/bad-length", "severity": "error" }));
}
