//! The recorder for `node -r`, with real Node. `.ci/run` installs the programs.

use std::fs;

use serde_json::json;

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains, fixture, repository};
use crate::toolchain::examples;

const RECORD: &str = "node -r ./perfsite-wasm.cjs";

fn with_recorder() -> Project {
    let project = Project::new();
    for name in ["app.c", "app.js", "app.wasm"] {
        project.write(name, fs::read(fixture("wasm-recorded/program").join(name)).unwrap());
    }
    project.run(&["init", "--wasm"]);
    project
}

fn output(project: &Project, commands: &str) -> (Option<i32>, String, String) {
    let output = shell(project, commands, &[]);
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
#[ignore = "needs Node 26"]
fn the_guides_steps_find_the_hot_function_and_give_a_module_that_runs() {
    let (project, steps) = (with_recorder(), examples("wasm", "sh"));
    succeed(&project, &steps[0]);
    let export = project.export(&["app.wasm", "--profile", "perfsite.cpuprofile"]);
    assert_eq!(export.0["profile"]["functions"][0]["routine"], "hot");
    succeed(&project, &steps[3]);
    assert_eq!(project.export(&["dist"]).0["findings"], json!([]));

    let (_, expected, _) = output(&project, "node app.js");
    assert_eq!(output(&project, &format!("{RECORD} app.js")).1, expected);
    let hinted = "cp app.js dist/ && node --experimental-wasm-compilation-hints dist/app.js";
    assert_eq!(output(&project, hinted), (Some(0), expected, String::new()));
}

#[test]
#[ignore = "needs Node 26 and Chromium"]
fn each_engine_that_the_guide_names_compiles_by_the_hints() {
    let project = Project::of("wasm-recorded/program");
    succeed(&project, "perfsite export app.wasm --format wasm --priorities -o out.wasm");
    // Nothing is called, so only a hint can make V8 compile a function.
    let module = fs::read(project.path("out.wasm")).unwrap();
    let script = format!(
        "new WebAssembly.Module(new Uint8Array({module:?})); for (const end = Date.now() + 500; Date.now() < end;);"
    );
    project.write("a.js", &script).write("a.html", format!("<script>{script}</script>"));
    let guide = fs::read_to_string(repository().join("content/guide/wasm.md")).unwrap();
    let command = |engine: &str| {
        guide.lines().find(|line| line.starts_with(engine)).unwrap().split('`').nth(1).unwrap()
    };
    let trace = "--trace-wasm-compilation-times";
    let browser = "--headless --no-sandbox --user-data-dir=browser --dump-dom a.html";
    for (commands, compiles) in [
        (format!("node {trace} a.js"), false),
        (format!("{} {trace} a.js", command("| Node 26")), true),
        (format!("{}' {trace}' {browser} 2>&1", command("| Chromium")), true),
    ] {
        assert_eq!(
            output(&project, &commands).1.contains("Compiled function"),
            compiles,
            "{commands}"
        );
    }
}

#[test]
#[ignore = "needs Node 26"]
fn any_way_to_load_a_module_and_to_exit_is_recorded() {
    let prelude = r#"import fs from "node:fs"; import { readFile } from "node:fs/promises";
        const [imports, file] = [{ env: { log() {} } }, new URL("lib/app.wasm", import.meta.url)];
        const run = (instance) => console.log(instance.exports.run(1000, 0), instance instanceof WebAssembly.Instance);"#;
    let response = r#"new Response(fs.readFileSync(file), { headers: { "content-type": "application/wasm" } })"#;
    for (program, status) in [
        (
            "run((await WebAssembly.instantiate(await readFile(file), imports)).instance)"
                .to_owned(),
            0,
        ),
        (
            format!(
                "run((await WebAssembly.instantiateStreaming({response}, imports)).instance); process.exit(3)"
            ),
            3,
        ),
        (
            format!(
                "run(await WebAssembly.instantiate(await WebAssembly.compileStreaming({response}), imports)); throw 1"
            ),
            1,
        ),
        (
            "const module = await WebAssembly.compile(fs.readFileSync(file)); process.chdir('lib');
            process.on('exit', () => run(new WebAssembly.Instance(module, imports)))"
                .to_owned(),
            0,
        ),
        (
            "run(new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(file)), imports));
            (await import('node:net')).createServer().listen(0, '127.0.0.1');
            (await import('node:child_process')).exec(`kill -TERM ${process.pid}`)"
                .to_owned(),
            143,
        ),
    ] {
        let project = with_recorder();
        project.write("main.mjs", format!("{prelude}\n{program}"));
        let (_, expected, _) = output(&project, "mkdir lib; mv app.wasm lib/; node main.mjs");
        let (code, printed, said) = output(&project, &format!("{RECORD} main.mjs || exit $?"));
        assert!(expected.contains("true"), "{program}");
        assert_eq!((code, printed), (Some(status), expected), "{program}\n{said}");
        assert_eq!(
            project.export(&["lib/app.wasm"]).routine("run")["hints"].as_array().unwrap().len(),
            5
        );
        assert!(project.path("perfsite.cpuprofile").is_file());
    }
}

#[test]
#[ignore = "needs Node 26"]
fn a_module_that_never_ran_gets_no_hints_and_one_without_a_file_is_saved() {
    let project = with_recorder();
    let module = fs::read(project.path("app.wasm")).unwrap();
    fs::remove_file(project.path("app.wasm")).unwrap();
    project.write("a.js", format!("new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array({module:?})), {{ env: {{ log() {{}} }} }})"));
    // V8 leaves a section's size unwritten here. This makes glibc fill new memory with 34, the one
    // byte that reads as the size that leads to the next section.
    let (code, _, said) = output(&project, &format!("MALLOC_PERTURB_=221 {RECORD} a.js"));
    assert_eq!(code, Some(0), "{said}");
    assert_contains(said, "there are no hints");
    succeed(&project, "cat module-*.wasm > copy && ! ls *-no-header");
    assert!(fs::read(project.path("copy")).unwrap() == module, "the saved module differs");
}

#[test]
#[ignore = "needs Node 26"]
fn the_busiest_process_and_instance_are_recorded_and_a_signal_stops_a_computation() {
    let project = with_recorder();
    let start = "const bytes = require('fs').readFileSync(`${__dirname}/app.wasm`);
        const make = () => new WebAssembly.Instance(new WebAssembly.Module(bytes), { env: { log() {} } }).exports;";
    project.write("child.js", format!("{start} make().run(50000, 1); make().run(10, 0);"));
    project.write(
        "parent.js",
        format!("{start} make().run(1, 0); require('child_process').fork('child.js');"),
    );
    let spawn = "require('child_process').spawnSync(process.execPath, [`${__dirname}/child.js`]";
    project.write("spawns.js", format!("{spawn})"));
    project.write("spawns-apart.js", format!("{spawn}, {{ cwd: '/', env: {{}} }})"));
    for program in ["parent.js", "--test child.js", "spawns.js", "spawns-apart.js"] {
        succeed(&project, &format!("rm -f *.cpuprofile *-no-header; {RECORD} {program}"));
        let export = project.export(&["app.wasm", "--profile", "perfsite.cpuprofile"]);
        assert_eq!(
            (&export.0["profile"]["functions"][0]["routine"], &export.0["findings"]),
            (&json!("rare"), &json!([]))
        );
    }

    project.write(
        "endless.js",
        format!("{start} setTimeout(() => {{ for (;;) make().run(1000, 0); }}, 300);"),
    );
    assert_eq!(
        output(&project, &format!("timeout -s INT -k 20 2 {RECORD} endless.js")).0,
        Some(124)
    );
}

#[test]
#[ignore = "needs Node 20, as OLD_NODE"]
fn a_node_without_hints_says_so_and_gives_the_profile() {
    let project = with_recorder();
    let (code, _, said) = output(&project, "\"${OLD_NODE:?}\" -r ./perfsite-wasm.cjs app.js");
    assert_contains(said, "cannot give hints");
    assert_eq!((code, project.path("app.wasm-no-header").exists()), (Some(0), false));
    let export = project.export(&["--profile", "perfsite.cpuprofile"]);
    assert_eq!(export.0["profile"]["functions"][0]["routine"], "hot");
}

#[test]
#[ignore = "needs clang-22 and Node 26"]
fn functions_and_calls_are_at_their_lines_the_hottest_first() {
    let project = with_recorder();
    let source = "volatile int sink;
        __attribute__((noinline))
        int hot(int x)
        {
          return x * x + sink;
        }
        __attribute__((export_name(\"run\"))) int run(int n) {
          int sum = hot(3);
          for (int i = 0; i < n; i++)
            sum += hot(i);
          return sum;
        }";
    project.write("app.c", source);
    let compile =
        "clang-22 --target=wasm32 -O2 -g -fno-unroll-loops --no-wasm-opt -nostdlib -Wl,--no-entry";
    succeed(&project, &format!("{compile} app.c -o app.wasm && {RECORD} app.js"));
    project.build(&["app.wasm"]);
    let export = project.export(&["app.wasm"]);
    assert_eq!(["hot", "run"].map(|name| &export.routine(name)["line"]), [3, 7]);
    let callers = project.select_with_scripts(export.page("hot"), "tr").join("|");
    assert_contains(callers, "called at 10:20, 8:21");
}

#[test]
#[ignore = "needs Node 26"]
fn children_behave_as_without_the_recorder_and_each_module_gets_its_hints() {
    let project = with_recorder();
    let parent = r#"const { execFile, execSync, spawnSync } = require("child_process");
        const node = (...words) => { const { status, stderr } = spawnSync(process.execPath, words); console.log(status, `${stderr}`); };
        console.log(`${execSync("echo $HOME", { env: Object.create(process.env) })}`);
        node("--permission", "-e", "1"); node("--jitless", "-e", "1");
        node("app.js"); node("app.js", "rare");
        require("util").promisify(execFile)(process.execPath, ["other/app.js"], { env: {} });"#;
    succeed(project.write("parent.js", parent), "mkdir other; cp app.js app.wasm other/");
    let unrecorded = output(&project, "node parent.js").1;
    assert_eq!(output(&project, &format!("{RECORD} parent.js")).1, unrecorded);
    // Two processes ran this module, and only one of them called `rare`.
    assert!(!project.build(&["app.wasm"]).stdout.contains("never ran"));
    assert_contains(project.build(&["other/app.wasm"]).stdout, "never ran");
}
