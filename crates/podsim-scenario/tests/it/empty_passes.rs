//! A check that cannot fire is a mistake, and one that had nothing to look at gets a warning.

use podsim_scenario::{Diagnostic, FailureKind};

use crate::{read, run};

const STEPS: &str = r#"
behaviors:
  - {match: {pod: task}, runs: [{exitAfter: 1s, exitCode: 1}]}
  - {match: {image: "shop:*"}, pull: {fails: notFound}}
steps:
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {containers: [{name: a, image: a}]}}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: task}, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec: {selector: {matchLabels: {app: shop}}, template: {metadata: {labels: {app: shop}}, spec: {containers: [{name: a, image: "shop:1"}]}}}
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
          - name: v1
            served: true
            storage: true
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  status:
                    type: object
                    properties: {state: {type: string, enum: [Sound, Broken]}, ready: {type: integer}, note: {type: string}}
  - apply: {apiVersion: example.com/v1, kind: Widget, metadata: {name: first}, status: {state: Sound}}
  - expect: {object: pod/task, phase: Failed, as: loser}
"#;

fn with_invariant(invariant: &str) -> String {
    format!("version: 1\ninvariants: [{invariant}]{STEPS}")
}

fn with_step(step: &str) -> String {
    format!("version: 1{STEPS}  - {step}")
}

fn warnings(text: &str) -> String {
    let outcome = run(text);
    assert_eq!(outcome.failure, None);
    read(text).unwrap().warnings.iter().chain(&outcome.warnings).map(Diagnostic::line).collect()
}

#[test]
fn one_object_breaks_a_never_and_an_omitted_zero_matches() {
    for invariant in [
        "never: {kind: pod, phase: Failed}",
        "never: {object: deploy/shop, match: {status: {readyReplicas: 0}}}",
        "never: {object: deploy/shop, match: {spec: {paused: false}}}",
        "never: {object: pod/web, match: {spec: {containers: [{name: a, workingDir: ''}]}}}",
        "never: {object: pod/task, match: {metadata: {labels: {}}}}",
    ] {
        let failure = run(&with_invariant(invariant)).failure.expect(invariant);
        assert!(matches!(failure.kind, FailureKind::Check(_)), "{failure}");
    }
    // Here a missing value means `true`.
    let unset = "never: {object: pod/web, match: {spec: {automountServiceAccountToken: false}}}";
    assert_eq!(run(&with_invariant(unset)).failure, None);
}

#[test]
fn a_never_that_cannot_fire_is_a_mistake() {
    for (never, cause) in [
        ("object: widget/first, match: {status: {stat: Broken}}", "did you mean `state`?"),
        ("object: widget/first, match: {status: {state: Borken}}", "did you mean `Broken`?"),
        ("object: widget/first, match: {status: {note: true}}", "of the type string"),
        ("object: widget/first, match: {metadata: {lables: {a: b}}}", "did you mean `labels`?"),
        ("object: widget/first, phase: Failed", "`status.phase` is not in the definition's schema"),
        ("object: widget/first, ready: true", "`status.conditions` is not in"),
        ("kind: gadget, phase: Failed", "unknown kind"),
        ("kind: pod, match: {spec: {restartPolicy: Nevr}}", "did you mean `Never`?"),
        ("kind: job, status: Fail", "not a status that a Job is known to have"),
        ("kind: secret, match: {stringData: {a: b}}", "no stored Secret has `stringData`"),
        ("object: pod/web, count: {min: 2}", "never reached"),
        ("kind: pod, match: {metadata: {name: $loser}}", "cannot use the kept name"),
    ] {
        let mistakes = read(&with_invariant(&format!("never: {{{never}}}"))).expect_err(never);
        assert!(mistakes.to_string().contains(cause), "{never}: {mistakes}");
    }
}

#[test]
fn a_schema_that_only_the_run_knows_is_heeded_too() {
    let patch = "{op: remove, path: /spec/versions/0/schema/openAPIV3Schema/properties/status/properties/note}";
    let text = with_invariant("never: {kind: widget, match: {status: {note: lost}}}")
        + &format!("  - patch: {{object: crd/widgets.example.com, type: json, with: [{patch}]}}");
    assert_eq!(run(&text).failure.unwrap().kind, FailureKind::NothingChecked);
}

#[test]
fn a_check_that_looks_misspelt_gets_a_warning() {
    let of_invariants = [
        ("never: {kind: pod, selector: tier=db, phase: Failed}", "never any pod with tier=db"),
        ("never: {kind: job, count: {min: 2}}", "never any job"),
        ("never: {object: pod/wbe, absent: false}", "there was pod/web"),
        ("never: {object: pod/shop, absent: false}", "there was pod/shop-"),
        ("never: {kind: pod, namespace: defualt, absent: false}", "never any such namespace"),
        (
            "never: {object: pod/web, match: {status: {conditions: [{type: Redy}]}}}",
            "did you mean `Ready`?",
        ),
        ("never: {object: pod/web, event: {reason: Startd}}", "did you mean `Started`?"),
        ("never: {kind: pod, status: Crashing}", "not a status"),
        ("never: {kind: widget, match: {status: {ready: 0}}}", "left the field out"),
        ("stays: {kind: pod, selector: ap=web, count: {max: 1}}", "the label app=web"),
        ("always: {object: pod/wbe, absent: true}", "there was pod/web"),
    ];
    let of_steps = [
        ("expect: {object: pod/other, absent: true}", "add `for`"),
        ("expect: {object: pod/wbe, absent: true, for: 1s}", "there was pod/web"),
        ("expect: {kind: pod, selector: ap=web, count: 0}", "the label app=web"),
        ("expect: {kind: pod, namespace: defualt, count: 0}", "never any such namespace"),
    ];
    let of_invariants = of_invariants.map(|(invariant, part)| (with_invariant(invariant), part));
    for (text, part) in
        of_invariants.into_iter().chain(of_steps.map(|(step, part)| (with_step(step), part)))
    {
        let warnings = warnings(&text);
        assert!(warnings.contains(part), "{part:?} is not in {warnings:?}");
    }
}

#[test]
fn a_sound_prohibition_gets_none() {
    for text in [
        with_invariant("never: {kind: job, absent: false}"),
        with_invariant("never: {object: pod/web-2, absent: false}"),
        with_invariant("never: {kind: pod, status: CrashLoopBackOff}"),
        with_invariant(
            "never: {kind: widget, match: {spec: {anything: 1}, status: {state: Broken}}}",
        ),
        with_step("expect: {kind: job, count: 0}"),
        with_step("expect: {object: pod/other, absent: true, for: 1m}"),
        with_step("delete: pod/web\n  - wait: 1m\n  - expect: {object: pod/web, absent: true}"),
    ] {
        assert_eq!(warnings(&text), "");
    }
}
