//! The comparison of two runs, from one stored measurement and a baseline that is made to differ from it.

use serde_json::{Value, json};

use crate::project::{Project, assert_contains, fixture, message, size};
use crate::spots::{CASE, line};

const BASELINE: &str = "../base/baseline.perfsite";
const MEASUREMENT: &str = "perfsite-run/run/measurement";
const COMPARED: [&str; 2] = ["--baseline", "../base"];

/// `edit` gets the baseline's workload.
fn against(edit: impl FnOnce(&mut Value)) -> Project {
    let project = Project::of(CASE);
    project.edit_baseline(MEASUREMENT, |json| {
        json["conditions"] = json!({ "command": 1, "machine": 1, "load": 0.0 });
        json["timings"] = timings([1000, 1010, 1020]);
    });
    assert_eq!(project.run(&["build", "-o", "../base"]).status, 0);
    project.edit_baseline(BASELINE, |json| edit(&mut json["workloads"][0]));
    project
}

fn timings(milliseconds: [u64; 3]) -> Value {
    let timing = |ms: u64| json!({ "wall_ns": ms * 1_000_000, "user_ns": ms * 1_000_000, "system_ns": 0, "peak_bytes": 20_000_000 });
    milliseconds.map(timing).into()
}

/// Makes a loop of the baseline run a part as often, and gives the instructions that this saves.
pub fn run_less(workload: &mut Value, comment: &str, part: f64) -> u64 {
    let less = |count: &mut Value| {
        let earlier = count.as_u64().unwrap();
        *count = ((earlier as f64 * part) as u64).into();
        earlier - count.as_u64().unwrap()
    };
    let mut saved = 0;
    let blocks = workload["ledger"]["blocks"].as_array_mut().unwrap();
    for block in blocks.iter_mut().filter(|block| block["loop_line"] == line(comment)) {
        less(&mut block["runs"]);
        saved += block["entries"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .map(|it| less(&mut it["executed"]))
            .sum::<u64>();
    }
    workload["instructions"] = (workload["instructions"].as_u64().unwrap() - saved).into();
    saved
}

fn changes(project: &Project) -> Value {
    project.export(&COMPARED).0["changes"].take()
}

fn check(project: &Project, more: &[&str]) -> (i32, String) {
    let run = project.run(&[&["check"], &COMPARED[..], more].concat());
    (run.status, run.stdout)
}

#[test]
fn a_run_has_no_change_against_itself_or_against_its_stored_baseline() {
    let project = against(|_| {});
    for is_stored in [false, true] {
        if is_stored {
            project.write(
                BASELINE,
                std::fs::read(fixture("stored/costs-2/baseline.perfsite")).unwrap(),
            );
        }
        let changes = changes(&project);
        assert_eq!(changes["costs"], json!([]));
        assert_eq!(changes["workloads"][0]["metric"], "instructions");
        assert_eq!(changes["workloads"][0]["before"], changes["workloads"][0]["after"]);
        assert_eq!(check(&project, &[]).0, 0);
    }
}

#[test]
fn a_stored_baseline_still_knows_the_same_machine_code() {
    let project = against(|_| {});
    project.write(BASELINE, std::fs::read(fixture("stored/costs-2/baseline.perfsite")).unwrap());
    project.edit_baseline(BASELINE, |json| {
        run_less(&mut json["workloads"][0], "look_up", 0.25);
        // Without the texts, only the digests of the code can tell that it is the same.
        let functions = json["workloads"][0]["ledger"]["functions"].as_array_mut().unwrap();
        functions.iter_mut().for_each(|function| function["texts"] = json!([]));
    });
    assert_eq!(changes(&project)["costs"][0]["cause"], "work");
}

#[test]
fn every_output_leads_with_the_run_and_names_the_place() {
    let mut saved = 0;
    let project = against(|workload| saved = run_less(workload, "look_up", 0.25));
    let costs = changes(&project)["costs"].take();
    let [cost] = &costs.as_array().unwrap()[..] else { panic!("{costs:#}") };
    let growth = cost["after"].as_u64().unwrap() - cost["before"].as_u64().unwrap();
    assert_eq!(
        json!([cost["routine"], cost["line"], cost["cause"], growth]),
        json!(["look_up", line("look_up"), "work", saved])
    );
    assert_contains(message(cost), "from 5.0 M to 20.0 M iterations");

    for format in ["text", "markdown", "json", "sarif"] {
        let (status, said) = check(&project, &["--format", format]);
        assert_eq!(status, 1, "{said}");
        assert_contains(&said, "more instructions, past the limit of 5%");
        assert_contains(&said, "is the same code, and runs more often");
    }
    let terminal = project.build(&COMPARED).stdout;
    for said in [
        terminal,
        project.select("changes.html", "#whole-run").concat(),
        check(&project, &["--format", "markdown"]).1,
    ] {
        ["Instructions run", "CPU time", "Elapsed", "Peak memory"]
            .iter()
            .for_each(|figure| assert_contains(&said, figure));
    }
    for page in ["changes.html", "index.html", project.export(&[]).page("look_up")] {
        assert_contains(project.select(page, ".cost").concat(), "runs more often");
    }
    assert_contains(
        project.select("changes.html", ".diff summary").concat(),
        "the same machine code",
    );
    assert_contains(project.run(&["show", "look_up", "--baseline", "../base"]).stdout, "[work]");
}

#[test]
fn the_listed_places_hold_nine_tenths_of_the_change() {
    let mut saved = 0;
    let project = against(|workload| {
        saved = ["look_up", "residues", "scale", "walk"]
            .iter()
            .map(|it| run_less(workload, it, 0.97))
            .sum();
    });
    let costs = changes(&project)["costs"].take();
    let growths = costs
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["after"].as_u64().unwrap() - it["before"].as_u64().unwrap());
    let growths: Vec<u64> = growths.collect();
    assert!(growths.is_sorted_by(|a, b| a >= b) && growths.len() > 1, "{costs:#}");
    assert!(growths.iter().sum::<u64>() * 10 >= saved * 9, "{saved}: {costs:#}");
    assert_eq!(check(&project, &[]).0, 0);
}

#[test]
fn a_budget_sets_another_limit() {
    for (part, budget, expected) in [
        (0.25, "max-growth = '100%'", 0),
        (0.25, "max = 1e12", 1),
        (0.97, "max-growth = '0.1%'", 1),
    ] {
        let project = against(|workload| _ = run_less(workload, "look_up", part));
        project.write(
            "perfsite.toml",
            format!("[[perfsite.budget]]\nmetric = 'run_events'\n{budget}"),
        );
        let (status, said) = check(&project, &[]);
        assert_eq!(status, expected, "{budget}: {said}");
        assert!(
            expected == 0
                || said.lines().any(|it| it.contains("error:") && it.contains("`look_up`")),
            "{said}"
        );
    }
}

#[test]
fn a_narrowed_check_fails_for_growth_in_its_focus() {
    let project = against(|workload| _ = run_less(workload, "look_up", 0.25));
    for config in ["", "[[perfsite.budget]]\nmetric = 'run_events'\nmax-growth = '1%'"] {
        project.write("perfsite.toml", config);
        let focuses = [["--file", "**"], ["--routine", "look_up"], ["--routine", "walk"]];
        assert_eq!(focuses.map(|focus| check(&project, &focus).0), [1, 1, 0], "{config}");
    }
}

#[test]
fn a_routines_instructions_can_be_budgeted_in_a_run_that_is_weighed_by_time() {
    let project = against(|_| {});
    let export = project.export(&[]);
    assert!(export.routine("walk")["metrics"]["self_time"].is_object());
    // Its loop runs 1.5 million times, with a few instructions each.
    for (limit, expected) in [(1_500_000, 1), (30_000_000, 0)] {
        let budget =
            format!("[[perfsite.budget]]\nmetric = 'self_events'\nroutine = 'walk'\nmax = {limit}");
        assert_eq!(check(project.write("perfsite.toml", budget), &[]).0, expected);
    }
}

#[test]
fn only_an_idle_machine_of_one_kind_is_called_slower() {
    for (times, conditions, is_edited, outcome, words) in [
        ([500, 505, 510], json!({ "machine": 1, "load": 0.0 }), true, "slower", "about 100%"),
        ([2000, 2020, 2040], json!({ "machine": 1, "load": 0.0 }), true, "faster", "about 50%"),
        (
            [900, 905, 910],
            json!({ "machine": 1, "load": 0.0 }),
            true,
            "inconclusive",
            "within the doubt",
        ),
        (
            [300, 500, 1500],
            json!({ "machine": 1, "load": 0.0 }),
            true,
            "inconclusive",
            "within the doubt",
        ),
        ([2000, 2020, 2040], json!({ "machine": 1, "load": 0.5 }), true, "inconclusive", "busy"),
        (
            [500, 505, 510],
            json!({ "machine": 2, "load": 0.0 }),
            true,
            "inconclusive",
            "machines differ",
        ),
        ([700, 705, 710], json!({ "machine": 1, "load": 0.0 }), true, "inconclusive", "confirms"),
        ([500, 505, 510], json!({}), true, "inconclusive", "not known"),
        (
            [500, 505, 510],
            json!({ "machine": 1, "load": 0.0 }),
            false,
            "inconclusive",
            "the same code ran",
        ),
    ] {
        let project = against(|workload| {
            (workload["timings"], workload["conditions"]) = (timings(times), conditions);
            if is_edited {
                workload["ledger"]["functions"][0]["texts"] = json!([1]);
            }
        });
        let time = &changes(&project)["workloads"][1];
        assert_eq!([&time["metric"], &time["outcome"]], ["cpu_ns", outcome], "{time}");
        assert_contains(message(time), words);
        assert_eq!(check(&project, &[]).0, 0);
    }
}

/// As after a change of a macro or a type, which leaves each function's text alone.
fn change_machine_code(project: &Project) {
    project.edit_baseline(BASELINE, |json| {
        let routines = json["routines"].as_array_mut().unwrap().iter_mut();
        routines.filter_map(|it| it.get_mut("digest")).for_each(|digest| *digest = 1.into());
    });
}

#[test]
fn a_doubled_time_is_never_headed_as_no_change() {
    let project = against(|workload| workload["timings"] = timings([400, 405, 410]));
    assert_contains(project.build(&COMPARED).stdout, "no change that can be confirmed");
    change_machine_code(&project);
    assert_contains(check(&project, &[]).1, "Passed: more CPU time, no new warnings");

    let project = against(|workload| {
        let runs = workload["timings"].as_array_mut().unwrap();
        runs.iter_mut().for_each(|run| run["wall_ns"] = 5_000_000_000_u64.into());
    });
    change_machine_code(&project);
    assert_contains(check(&project, &[]).1, "Passed: less elapsed time, no new warnings");
}

#[test]
fn a_gain_in_instructions_does_not_hide_a_loss_in_time() {
    let project = against(|workload| {
        let instructions = workload["instructions"].as_u64().unwrap();
        workload["instructions"] = (instructions * 2).into();
        workload["timings"] = timings([400, 405, 410]);
    });
    assert_contains(check(&project, &[]).1, "Passed: more CPU time, 50.0% fewer instructions");
}

#[test]
fn a_time_is_in_the_headline_if_it_grew_far_more_than_the_instructions() {
    for (times, headline) in [
        ([700, 705, 710], "Failed: 25.0% more"),
        ([100, 101, 102], "Failed: more CPU time, 25.0% more"),
    ] {
        let project = against(|workload| {
            workload["instructions"] = (workload["instructions"].as_u64().unwrap() * 4 / 5).into();
            workload["timings"] = timings(times);
        });
        assert_contains(check(&project, &[]).1, headline);
    }
}

#[test]
fn a_workload_that_lost_its_counts_is_said_to_be_left_out() {
    let project = against(|_| {});
    project.edit_baseline(MEASUREMENT, |json| json["counts"] = Value::Null);
    assert_contains(check(&project, &[]).1, "left out: the cost of 1 workload");
}

#[test]
fn a_smaller_change_of_time_needs_the_instructions_to_agree() {
    for (times, outcome) in [([700, 705, 710], "slower"), ([1400, 1405, 1410], "inconclusive")] {
        let project = against(|workload| {
            run_less(workload, "look_up", 0.25);
            workload["timings"] = timings(times);
        });
        assert_eq!(changes(&project)["workloads"][1]["outcome"], outcome);
    }
}

#[test]
fn a_loop_with_the_same_iterations_is_not_said_to_run_more_often() {
    for (more_moves, cause) in [(0, "work"), (1, "other")] {
        let project = against(|workload| {
            let blocks = workload["ledger"]["blocks"].clone();
            run_less(workload, "look_up", 0.8);
            let edited = workload["ledger"]["blocks"].as_array_mut().unwrap();
            for (block, earlier) in edited.iter_mut().zip(blocks.as_array().unwrap()) {
                block["runs"] = earlier["runs"].clone();
                block["size"] = (earlier["size"].as_u64().unwrap() + more_moves).into();
            }
        });
        let cost = changes(&project)["costs"][0].take();
        assert_eq!(cost["cause"], cause);
        assert!(!message(&cost).contains("more often"), "{cost}");
    }
}

#[test]
fn another_workload_gets_a_notice_and_no_comparison() {
    for (pointer, value, notice) in [
        ("/name", json!("other"), "has no workload `run`"),
        ("/conditions/command", json!(2), "had another command"),
    ] {
        let project = against(|workload| {
            run_less(workload, "look_up", 0.25);
            *workload.pointer_mut(pointer).unwrap() = value;
        });
        let changes = changes(&project);
        assert_contains(changes["notices"].to_string(), notice);
        assert_eq!(
            [&changes["costs"], &changes["workloads"], &changes["loops"]],
            [&Value::Null; 3]
        );
        let (status, said) = check(&project, &[]);
        assert_eq!(status, 0);
        assert_contains(said, "left out: the cost of 1 workload");
        project.build(&[&COMPARED[..], &["--label", "next"]].concat());
        assert_contains(project.read("site/changes.html"), "Partly compared");
        let newest = project.select("history.html", "#builds tbody tr").remove(0);
        assert_eq!(newest.contains('†'), pointer == "/conditions/command", "{newest}");
    }
}

#[test]
fn a_check_does_not_hold_a_measurement_against_itself() {
    let project = against(|workload| {
        run_less(workload, "look_up", 0.25);
        workload["timings"] = timings([500, 510, 520]);
    });
    project.build(&[]);
    let run = project.run(&["check", "--baseline", "site"]);
    assert_eq!(run.status, 0);
    assert_contains(&run.stdout, "this very measurement");
    assert_contains(&run.stdout, "left out: the cost of 1 workload");

    // Now the site has found a regression, which a check against it could not see.
    project.build(&COMPARED);
    let run = project.run(&["check", "--baseline", "site"]);
    assert_eq!(run.status, 2);
    assert_contains(run.stderr, "this run's own site");
}

#[test]
fn without_counts_only_the_times_are_given() {
    let project = against(|workload| {
        (workload["instructions"], workload["ledger"]) = (Value::Null, Value::Null)
    });
    let (status, said) = check(&project, &[]);
    assert_eq!(status, 0);
    assert_contains(&said, "CPU time");
    assert_contains(&said, "Instructions were not counted in both builds");
}

#[test]
fn no_source_keeps_the_machine_code_out_and_the_cause_in() {
    let project = against(|workload| _ = run_less(workload, "residues", 0.25));
    let has_code = |flags: &[&str]| {
        project.build(&[&COMPARED[..], flags].concat());
        assert_contains(project.select("changes.html", ".cost").concat(), "runs more often");
        let mut stored = String::new();
        project.edit_baseline("site/baseline.perfsite", |json| stored = json.to_string());
        [stored.contains("%eax"), project.read("site/changes.html").contains("%eax")]
    };
    assert_eq!([has_code(&[]), has_code(&["--no-source"])], [[true; 2], [false; 2]]);
}

#[test]
fn a_ledger_that_was_changed_by_hand_is_refused() {
    for pointer in [
        "/blocks/0/owner",
        "/blocks/0/outer",
        "/blocks/0/routine",
        "/calls/0/block",
        "/calls/0/callee",
        "/calls/0/path/0",
    ] {
        let project =
            against(|workload| *workload["ledger"].pointer_mut(pointer).unwrap() = 9999.into());
        let run = project.run(&["check", "--baseline", "../base"]);
        assert_eq!(run.status, 2, "{pointer}");
        assert_contains(run.stderr, "damaged");
    }
}

fn profiled(before: &str, after: &str) -> (Project, String) {
    let project = Project::new();
    project.write(
        "a.opt.yaml",
        size("a.c:1:0", "f", 5) + &size("a.c:5:0", "g", 5) + &size("a.c:9:0", "h", 5),
    );
    project.write("../before", before).write("../after", after);
    assert_eq!(project.run(&["build", "--profile", "../before", "-o", "../base"]).status, 0);
    let said = project.build(&["--profile", "../after", "--baseline", "../base"]).stdout;
    (project, said)
}

#[test]
fn sampled_code_that_nobody_touched_has_not_improved() {
    let (project, said) = profiled("f 1000\ng 1000\nh 1000\n", "f 7000\ng 1000\nh 1000\n");
    let frames =
        |tone: &str| project.select("changes.html", &format!("figure:first-of-type .{tone}"));
    assert_eq!([frames("grown").len(), frames("shrunk").len()], [1, 0]);
    assert_contains(&said, "3.0 times as long");
    assert_contains(&said, "cannot tell the code from the machine");
    // A frame leads to its function's page.
    assert_contains(
        project.read("site/changes.html").split("</figure>").next().unwrap(),
        project.export(&[]).page("g"),
    );
}

#[test]
fn profiles_of_different_events_get_a_notice() {
    let (_, said) = profiled("events: Ir\nfn=f\n1 500\n", "f 7000\ng 1000\n");
    assert_contains(&said, "The baseline's profile is of counts of instructions");
    assert!(!said.contains("as long"), "{said}");
}

#[test]
fn a_routines_sampled_time_counts_only_if_the_run_changed_too() {
    for (earlier_ms, is_listed) in [([1000, 1010, 1020], false), ([400, 410, 420], true)] {
        let project = against(|workload| workload["timings"] = timings(earlier_ms));
        project.edit_baseline(BASELINE, |json| {
            let routines = json["routines"].as_array_mut().unwrap().iter_mut();
            for time in routines.filter_map(|it| it["metrics"].get_mut("self_time")) {
                time["value"] = (time["value"].as_f64().unwrap() / 3.0).into();
            }
            // An edit, without which no change of time is believed.
            json["workloads"][0]["ledger"]["functions"][0]["texts"] = json!([1]);
        });
        let printed = check(&project, &[]).1;
        assert_eq!(printed.contains(": self_time"), is_listed, "{printed}");
    }
}
