//! A gain of `perfsite try` is one whose result was compared.

#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::guide_steps::{shell, succeed};
use crate::project::{Project, assert_contains};
use crate::trials::{BUILD, INSTRUCTIONS, SUM, only_trial, summing, trials};

/// The one trial of the sum. `report` replaces the line that prints it.
#[track_caller]
fn reporting(report: &str, flags_and_workload: &str) -> Value {
    let project = Project::new();
    let source = SUM.replace(r#"printf("%.0f\n", sum);"#, report).replace("EFFECT", "");
    let rest = format!("{INSTRUCTIONS} {flags_and_workload}");
    let [trial] = trials(project.write("a.c", source), BUILD, &rest).try_into().unwrap();
    trial
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn standard_error_and_written_files_are_compared() {
    for (effect, place) in [
        (r#"fprintf(stderr, "%d\n", MOVED)"#, "its standard error"),
        (r#"fprintf(fopen("out.txt", "w"), "%d\n", MOVED)"#, "the file out.txt"),
        (r#"if (MOVED) fopen("extra", "w")"#, "the file extra"),
        (r#"printf("%.2f m/s\n", MOVED ? 9.89 : 9.81)"#, "its standard output"),
        (
            r#"int symlink(const char *, const char *); symlink(MOVED ? "a" : "b", "best")"#,
            "the file best",
        ),
    ] {
        let trial = only_trial(effect, INSTRUCTIONS);
        assert_eq!(trial["outcome"], "changed-output", "{effect}");
        assert_contains(trial["detail"].as_str().unwrap(), place);
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn every_run_gets_the_standard_input_and_the_files_of_the_first() {
    let checks = r#"if (getchar() != 'x' || fopen("seen", "r")) return 1; fopen("seen", "w")"#;
    for input in ["< <(echo x)", "<<< x"] {
        let rest = format!("{INSTRUCTIONS} -- ./app {input}");
        assert_eq!(trials(&summing(checks), BUILD, &rest)[0]["outcome"], "faster", "{input}");
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn lines_in_a_varying_order_are_compared() {
    for (last, outcome) in [("1", "faster"), ("MOVED", "changed-output")] {
        let report =
            format!(r#"for (int i = 0; i < 20; i++) printf("%d %.0f %d\n", i, sum, {last});"#);
        assert_eq!(reporting(&report, "-- sh -c './app | shuf'")["outcome"], outcome);
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_promise_is_unchecked_unless_the_result_depends_on_it_or_verify_passes() {
    for (report, flags, outcome) in [
        ("sink = sum;", "", "unchecked"),
        (r#"sink = sum; puts("done 3000 rounds");"#, "", "unchecked"),
        ("sink = sum;", "--verify ./app", "faster"),
        ("sink = sum;", "--verify '! grep -q pragma a.c'", "changed-output"),
    ] {
        let trial = reporting(report, &format!("{flags} -- ./app"));
        assert_eq!(trial["outcome"], outcome, "{report} {flags}: {trial}");
    }
}

#[test]
#[ignore = "needs clang-22"]
fn a_workload_that_fails_unchanged_is_refused_inside_a_script_too() {
    for (effect, workload, why) in [
        ("return 3", "./app", "exit status: 3"),
        ("return 3", "sh -c './app | cat'", "`app` ended with status 3"),
        ("*(volatile int *)0 = 1", "sh -c './app; echo done'", "`app` crashed with SIGSEGV"),
    ] {
        let project = summing(effect);
        let output = shell(&project, &format!("perfsite try --build '{BUILD}' -- {workload}"), &[]);
        assert_eq!(output.status.code(), Some(2));
        assert_contains(String::from_utf8_lossy(&output.stderr), why);
    }
}

#[test]
#[ignore = "needs clang-22 and valgrind"]
fn a_noisy_run_is_inconclusive_and_erases_no_earlier_gain() {
    // Each run waits for another time, so that no series can show a difference.
    let noise = "int getpid(), usleep(); usleep(getpid() * 2654435761u % 97 * 1000)";
    let project = summing(noise);
    project.write("a.c", project.read("a.c").replace("round < 3000", "round < 100"));
    let compilers = "clang-22 -std=c99 -w -O2 -c a.c && clang-22 a.o -o app";
    for measure in ["instructions", "time"] {
        succeed(
            &project,
            &format!(
                "perfsite try --measure {measure} --skip settings --build '{compilers}' -- ./app"
            ),
        );
    }
    let export = project.export(&[]);
    let outcomes: Vec<_> = export.all("trials").iter().map(|it| &it["outcome"]).collect();
    assert_eq!(outcomes, ["faster", "inconclusive"]);
}
