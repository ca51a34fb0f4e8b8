//! Each kind of check can fail, and says why.

use std::time::Duration;

use podsim_scenario::Failure;

use crate::run;

/// A pod that is ready within seconds, and whose first process exits after ten.
const PRELUDE: &str = r#"version: 1
behaviors:
  - {match: {pod: web}, runs: [{exitAfter: 10s, exitCode: 1, logs: [hello]}, {}]}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, labels: {app: web}}
      spec: {containers: [{name: web, image: "web:1"}]}
"#;

fn failure(rest: &str) -> Failure {
    run(&format!("{PRELUDE}{rest}\n")).failure.unwrap_or_else(|| panic!("it passed: {rest}"))
}

#[test]
fn a_failure_shows_the_step_the_differences_and_what_came_before() {
    let step = "  - expect:\n      kind: pod\n      restarts: 3\n      within: 1m\n      \
                match: {status: {conditions: [{type: Ready, status: \"False\"}]}}";
    insta::assert_snapshot!(failure(step).report());
}

#[test]
fn every_step_and_check_can_fail() {
    for (step, words) in [
        ("expect: {object: pod/web, phase: Failed}", "phase: expected Failed, found Running"),
        (
            "expect: {object: pod/web, status: Completed}",
            "status: expected Completed, found Running",
        ),
        ("expect: {object: pod/web, node: other}", "node: expected other, found node-1"),
        ("expect: {object: pod/web, event: {reason: Killing}}", "event: expected Killing"),
        (
            "expect: {object: pod/web, event: {reason: Started, message: x*}}",
            "event: expected Started",
        ),
        ("expect: {object: pod/web, logs: goodbye, within: 5s}", r#"found "hello\n""#),
        (
            "expect: {object: pod/web, startup: {stage: creating}, within: 5s}",
            "startup.stage: expected",
        ),
        ("expect: {object: pod/web, absent: true}", "found:\n  pod/web"),
        (
            "expect: {object: pod/wbe, ready: true}",
            "found no pod/wbe; of that kind there is:\n  pod/web",
        ),
        ("expect: {kind: pod, selector: app=db, ready: true}", "pod/web app=web"),
        ("expect: {kind: pod, count: 2}", "found 1, expected 2"),
        ("expect: {object: pod/web, ready: true, for: 1m}", "not for 1m"),
        (
            "expect: {object: pod/web, ready: true, within: 1s}",
            "at 1s: this did not hold within 1s",
        ),
        ("expect: {kind: job, count: 0, as: none}", "none to keep"),
        ("delete: pod/other", "refused with 404"),
        ("delete: {kind: pod, selector: app=db}", "there is no pod with app=db"),
        ("{delete: pod/web, refused: true}", "was accepted"),
        ("{delete: pod/other, refused: 409}", "with 404, not 409"),
        ("setImage: {object: pod/web, container: wbe, image: a}", "did you mean `web`"),
        ("exec: {object: pod/web, command: kill 1}", "container not found"),
        ("taint: {node: node-1, remove: gpu}", "has no taint `gpu`"),
        ("stopNode: node-9", "node-9"),
        ("wait: 20000h", "beyond the run's budget"),
    ] {
        let said = failure(&format!("  - {step}")).report();
        assert!(said.contains(words) && said.contains("story.yaml:10"), "{step}\n{said}");
    }
}

#[test]
fn every_invariant_can_fail() {
    for (invariant, words) in [
        ("always: {object: pod/web, restarts: 0}", "restarts: expected 0, found 1"),
        ("always: {object: pod/other, restarts: 0}", "never came to apply"),
        ("always: {kind: pod, namespace: x, status: Error, count: 0}", "never came to apply"),
        ("never: {kind: pod, status: Error, count: {min: 1}}", "was broken"),
        ("stays: {object: pod/web, ready: true}", "ready: expected true, found false"),
        ("stays: {object: pod/web, phase: Failed}", "never came to apply"),
    ] {
        let failure = failure(&format!("  - wait: 1m\ninvariants:\n  - {invariant}"));
        let said = failure.to_string();

        assert!(said.contains(words) && said.contains("story.yaml:12"), "{invariant}\n{said}");
    }
}

#[test]
fn a_state_that_lasts_no_time_is_seen() {
    let unbound = "{object: pod/web, match: {spec: {nodeName: null}}}";
    assert_eq!(run(&format!("{PRELUDE}  - expect: {unbound}\n")).failure, None);
    assert_eq!(failure(&format!("invariants: [never: {unbound}]")).at, Duration::ZERO);
}

#[test]
fn a_run_ends_at_its_budget_of_writes() {
    let text = PRELUDE.replace(", {}]", "]") + "  - wait: 1000h\nbudget: {writes: 10}\n";
    let failure = run(&text).failure.unwrap();
    assert!(failure.to_string().contains("budget of 10 writes"), "{failure}");
}

#[test]
fn warnings_name_their_line() {
    let text = PRELUDE
        .replace("{pod: web}", "{pod: wbe}")
        .replace("name: web, labels", "name: a.b, labels");
    let warnings = run(&(text + "  - wait: 5s\n")).warnings;
    let found: Vec<_> =
        warnings.iter().map(|it| (it.origin.place().unwrap().line, &it.message[..21])).collect();
    assert_eq!(found, [(5, "metadata.name: this i"), (3, "this behavior matched")]);
}

#[test]
fn an_exec_rule_that_no_command_followed_gets_a_warning() {
    let text = PRELUDE.replace("runs: [", "exec: [{command: 'ls*'}, {command: ls -l}], runs: [")
        + "  - expect: {object: pod/web, ready: true}\n  - exec: {object: pod/web, command: ls -l}\n";
    let warnings = run(&text).warnings;
    let found: Vec<_> =
        warnings.iter().map(|it| (it.origin.place().unwrap().line, &*it.message)).collect();
    assert_eq!(found, [(3, "`exec` rule 2 of this behavior matched no command")]);
}

#[test]
fn an_invariant_is_broken_by_time_alone() {
    let stuck = PRELUDE.replace("labels:", "finalizers: [example.com/hold], labels:");
    let never = "never: {object: pod/web, diagnosis: {cause: StuckTerminating}}";
    for step in ["wait: 30m", "expect: {kind: pod, count: 1, for: 30m}"] {
        let text =
            format!("{stuck}  - wait: 5s\n  - delete: pod/web\n  - {step}\ninvariants: [{never}]");
        let failure = run(&text).failure.unwrap();
        assert!(failure.to_string().contains("was broken"), "{failure}");
        assert!(failure.at < Duration::from_mins(29), "{failure}");
    }
}

#[test]
fn a_check_that_passes_for_a_misspelt_name_is_a_warning() {
    let warnings = |rest: &str| {
        let outcome = run(&format!("{PRELUDE}  - wait: 5s\n{rest}\n"));
        assert_eq!(outcome.failure, None);
        outcome.warnings.iter().map(ToString::to_string).collect::<String>()
    };
    for (rest, words) in [
        ("invariants: [never: {object: pod/wbe, phase: Failed}]", "never any pod/wbe"),
        ("  - {evict: pod/wbe, refused: true}", "`refused: 404`"),
        (
            "  - {exec: {object: pod/web, container: wbe, command: ls}, refused: true}",
            "`refused: 400`",
        ),
    ] {
        assert!(warnings(rest).contains(words), "{rest}");
    }
    for rest in [
        "invariants: [never: {object: pod/web, phase: Failed}]",
        "invariants: [never: {object: pod/other, absent: false}]",
        "invariants: [always: {object: pod/other, absent: true}]",
        "  - {evict: pod/other, refused: 404}",
    ] {
        assert_eq!(warnings(rest), "");
    }
}

#[test]
fn a_kept_name_stands_for_its_value_in_match() {
    let steps = "  - expect: {kind: pod, ready: true, as: it}\n  \
                 - expect: {kind: pod, match: {metadata: {name: $it}, spec: {nodeName: $it.node}}}";
    assert_eq!(run(&format!("{PRELUDE}{steps}")).failure, None);
}

#[test]
fn a_command_is_split_as_by_a_shell() {
    let steps = "  - wait: 1m\n  - exec: {object: pod/web, command: sh -c 'kill 1'}\n  \
                 - expect: {object: pod/web, restarts: 2}";
    assert_eq!(run(&format!("{PRELUDE}{steps}")).failure, None);
}

#[test]
fn a_command_that_fails_fails_its_step_with_its_code_and_its_errors() {
    let rule = "exec: {command: check, stderr: no quorum, exitCode: 2}";
    let prelude = PRELUDE.replace("runs:", &format!("{rule}, runs:"));
    let steps = "  - wait: 1m\n  - exec: {object: pod/web, command: check}";
    let said = run(&format!("{prelude}{steps}")).failure.unwrap().report();
    assert!(said.contains("exit code 2") && said.contains("no quorum"), "{said}");
}

#[test]
fn a_slow_command_escapes_neither_the_budget_nor_an_invariant() {
    let prelude = PRELUDE.replace("runs:", "exec: {command: dump, takes: 2h}, runs:");
    let other = "{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: \
                 {spec: {restartPolicy: Never, containers: [{name: once, image: once}]}}}}";
    let steps =
        format!("  - wait: 1m\n  - apply: {other}\n  - exec: {{object: pod/web, command: dump}}");
    for (setting, words) in [
        ("budget: {time: 1h}", "at 1h: this goes beyond the run's budget"),
        ("invariants: [{never: {object: job/once, status: Complete}}]", "error: at 1m"),
    ] {
        let said = run(&format!("{prelude}{steps}\n{setting}")).failure.unwrap().report();
        assert!(said.contains(words), "{said}");
    }
}
