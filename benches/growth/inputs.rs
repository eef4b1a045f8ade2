//! Each case's files for a size n.

use serde_json::json;
use wasm_encoder::{
    CodeSection, CustomSection, Encode, Function, FunctionSection, Module, TypeSection,
};

pub const PROFILE: &str = "profile.stacks";

type Files = Vec<(String, Vec<u8>)>;
/// A description, the smaller n, and the files.
type Case = (&'static str, usize, fn(usize) -> Files);

pub const CASES: [Case; 7] = [
    ("n functions inline one helper, into which n were inlined", 500, inlined_hub),
    ("One function with n inlined callees and n loops", 1_000, inlined_loops),
    ("n kernels reach the same n device functions", 500, kernels_share_chain),
    ("n instantiations, and a profile with n other spellings", 500, instantiations),
    ("n Julia recordings of the same methods", 500, julia_runs),
    ("n wasm functions call one that calls n", 500, wasm_hub),
    ("One kernel n times in a log, with other figures each time", 1_000, kernel_in_log),
];

fn record(tag: &str, pass_and_name: &str, function: &str, line: usize, args: &[String]) -> String {
    let (pass, name) = pass_and_name.split_once('/').unwrap_or_default();
    let args: String = args.iter().map(|arg| format!("  - {arg}\n")).collect();
    format!(
        "--- !{tag}\nPass: {pass}\nName: {name}\n{}\nFunction: {function}\nArgs:\n{args}...\n",
        place(line)
    )
}

fn place(line: usize) -> String {
    format!("DebugLoc: {{ File: a.c, Line: {line}, Column: 3 }}")
}

fn size(function: &str, line: usize) -> String {
    record(
        "Analysis",
        "asm-printer/InstructionCount",
        function,
        line,
        &["NumInstructions: '10'".into()],
    )
}

fn inlined(caller: &str, callee: &str, line: usize) -> String {
    let args = [format!("Callee: {callee}\n    {}", place(line)), format!("Caller: {caller}")];
    record("Passed", "inline/Inlined", caller, line, &args)
}

/// A loop that a call of `g` keeps from being vectorized.
fn blocked_loop(function: &str, line: usize) -> String {
    let refusal = [
        "Callee: g".into(),
        format!("Caller: {function}"),
        "Cost: '300'".into(),
        "Threshold: '250'".into(),
    ];
    let reason = ["String: call instruction cannot be vectorized".into()];
    record("Missed", "inline/TooCostly", function, line, &refusal)
        + &record("Analysis", "loop-vectorize/CantVectorizeLibcall", function, line, &reason)
        + &record(
            "Missed",
            "loop-vectorize/MissedDetails",
            function,
            line,
            &["String: loop not vectorized".into()],
        )
}

fn with_source(name: &str, records: impl Iterator<Item = String>, lines: usize) -> Files {
    let source = "  for (int i = 0; i < n; i++) x[i] = g(y[i]);\n".repeat(lines + 5);
    vec![(name.into(), records.collect::<String>().into()), ("a.c".into(), source.into())]
}

fn inlined_hub(n: usize) -> Files {
    let leaves = (0..n).map(|index| inlined("hub", &format!("leaf{index}"), 2));
    let callers = (0..n).map(|index| {
        let (name, line) = (format!("f{index}"), index + 3);
        inlined(&name, "hub", 2) + &blocked_loop(&name, line) + &size(&name, line)
    });
    with_source("a.opt.yaml", leaves.chain(callers), n)
}

fn inlined_loops(n: usize) -> Files {
    let loops = (0..n)
        .map(|index| inlined("f", &format!("h{index}"), index + 3) + &blocked_loop("f", index + 3));
    with_source("a.opt.yaml", loops.chain([size("f", 2), size("g", 1)]), n)
}

fn kernels_share_chain(n: usize) -> Files {
    let call = |caller: &str, callee: &str, line| {
        let words = [
            "in ",
            "function",
            " ",
            "''",
            caller,
            "''",
            ", ",
            "direct call",
            ", callee is ",
            "''",
            callee,
            "''",
        ];
        let args = words.map(|word| format!("String: '{word}'"));
        record("Passed", "kernel-info/DirectCallToDefinedFunction", caller, line, &args)
    };
    let records = (0..n).map(|index| {
        let (kernel, function, line) = (format!("k{index}"), format!("d{index}"), index + 3);
        let figures = [
            ("FunctionName", kernel.as_str()),
            ("NumVGPR", "20"),
            ("Occupancy", "2"),
            ("VGPRSpill", "3"),
        ];
        let figures = figures.map(|(name, value)| {
            record(
                "Analysis",
                &format!("kernel-resource-usage/{name}"),
                &kernel,
                line,
                &[format!("{name}: '{value}'")],
            )
        });
        let calls = call(&kernel, "d0", line) + &call(&function, &format!("d{}", index + 1), line);
        figures.concat() + &calls + &size(&kernel, line) + &size(&function, line)
    });
    with_source("a-hip-amdgcn-amd-amdhsa-gfx90a.opt.yaml", records, n)
}

fn instantiations(n: usize) -> Files {
    let records = (0..n).map(|index| {
        let argument = format!("T{index}");
        let symbol = format!("_Z1fI{}{argument}Evv", argument.len());
        blocked_loop(&symbol, 3) + &size(&symbol, 2)
    });
    let stacks: String =
        (0..n).map(|index| format!("main;f<U{index}>;g 10\nmain;f<U{index}> 10\n")).collect();
    let mut files = with_source("a.opt.yaml", records.chain([size("g", 1)]), 0);
    files.push((PROFILE.into(), stacks.into()));
    files
}

fn julia_runs(n: usize) -> Files {
    let mut lines = vec![
        json!({ "t": "header", "format": "perfsite-dispatch", "version": 1, "runtime": "julia",
        "runtime_version": "1.12.5", "label": "w", "threads": 1, "runs": 1, "alloc_rate": 1.0 }),
    ];
    let signature = |id: u32, argument: &str| format!("Tuple{{typeof(Main.m{id}), {argument}}}");
    for id in 1..=3 {
        let name = format!("m{id}");
        lines.push(json!({ "t": "method", "id": id, "name": name, "scope": "Main", "file": "a.jl", "line": id, "sig": signature(id, "Any") }));
        lines.push(json!({ "t": "frame", "id": id, "name": name, "file": "a.jl", "line": id, "method": id }));
    }
    for id in 1..=2 {
        lines.push(json!({ "t": "call", "site": [id], "callee": id + 1, "sig": signature(id + 1, "Float64"), "count": { "v": 20_000, "q": "exact" } }));
        lines.push(json!({ "t": "sample", "thread": 1, "state": "run", "stack": [id, id + 1], "ns": { "v": 68_000_000, "q": "sampled", "n": 60 } }));
    }
    lines.push(json!({ "t": "end", "records": lines.len() }));
    let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
    (0..n).map(|index| (format!("{index}.dispatch.jsonl"), text.clone().into())).collect()
}

fn wasm_hub(n: usize) -> Files {
    let (mut types, mut functions, mut code) =
        (TypeSection::new(), FunctionSection::new(), CodeSection::new());
    types.ty().function([], []);
    let (hub, mut hints) = (n as u32, Vec::new());
    (2 * hub + 1).encode(&mut hints);
    for index in 0..=2 * hub {
        let callees = match index.cmp(&hub) {
            std::cmp::Ordering::Less => 0..0,
            std::cmp::Ordering::Equal => 0..hub,
            std::cmp::Ordering::Greater => hub..hub + 1,
        };
        let mut body = Function::new([]);
        [index, callees.len() as u32].iter().for_each(|number| number.encode(&mut hints));
        for callee in callees {
            [body.byte_len() as u32, 1, 33].iter().for_each(|number| number.encode(&mut hints));
            body.instructions().call(callee);
        }
        body.instructions().end();
        functions.function(0);
        code.function(&body);
    }
    let hints = CustomSection { name: "metadata.code.instr_freq".into(), data: hints.into() };
    let mut module = Module::new();
    module.section(&types).section(&functions).section(&hints).section(&code);
    vec![("a.wasm".into(), module.finish())]
}

fn kernel_in_log(n: usize) -> Files {
    let compiles = (0..n).map(|index| {
        format!(
            "ptxas info    : Compiling entry function '_Z1kPf' for 'sm_80'\n\
             ptxas info    : Function properties for _Z1kPf\n    \
             {index} bytes stack frame, {index} bytes spill stores, 8 bytes spill loads\n\
             ptxas info    : Used 32 registers, 360 bytes cmem[0]\n"
        )
    });
    vec![("build.log".into(), compiles.collect::<String>().into())]
}
