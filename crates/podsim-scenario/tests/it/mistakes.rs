//! What the reader says of wrong files.

use std::fs;

use podsim_scenario::Registry;

use crate::read;

#[test]
fn every_mistake_is_reported_at_once() {
    let text = r#"version: 1
behaviours: []
nodes: [{name: worker, count: 0}]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, labels: {canary: yes}}
      spec:
        contianers: [{name: web, image: "web:1"}]
  - wait: 30
  - expect: {object: pod/web, phase: Successful}
  - delete: web
    wait: 1s
  - expect: {object: deploymnet/web, ready: true, ready: false}
"#;
    insta::assert_snapshot!(read(text).unwrap_err());
}

/// Asserts that `text` has exactly one mistake, and that its message or its help holds `words`.
#[track_caller]
fn has_one_mistake(text: &str, words: &str) {
    let mistakes = read(text).err().unwrap_or_else(|| panic!("no mistake in {text}"));
    let [mistake] = &mistakes.0[..] else { panic!("{mistakes}") };
    let said = format!("{}; {}", mistake.message, mistake.help.as_deref().unwrap_or_default());
    assert!(said.contains(words), "{mistake}");
}

#[test]
fn a_wrong_step_gets_its_cause() {
    for (step, words) in [
        ("sleep: 1s", "unknown key `sleep` in a step"),
        ("wait", "expected a step"),
        ("{wait: 1s, refused: true}", "cannot stand beside `wait`"),
        ("{delete: pod/a, refused: 200}", "from 400 to 599"),
        ("{delete: pod/a, serverSide: true}", "only with `apply`"),
        ("delete: pod/web-*", "use `kind` and `selector`"),
        ("delete: pod/$victim", "add `as: victim`"),
        ("delete: {object: pod/a, selector: a=b}", "cannot stand beside `object`"),
        ("delete: {kind: pod, cascade: orphans}", "did you mean `orphan`"),
        ("evict: deploy/web", "is for pods"),
        ("undo: job/a", "not for jobs"),
        ("scale: {object: deploy/web}", "needs `replicas`"),
        ("scale: {object: deploy/web, replcas: 1}", "did you mean `replicas`"),
        ("label: {object: pod/a}", "`set` or `remove`"),
        ("taint: {node: a, add: gpu}", "write `gpu:NoSchedule`"),
        ("patch: {object: pod/a, with: [{op: remove, path: /a}]}", "add `type: json`"),
        ("patch: {object: pod/a, with: {spec: {nodename: a}}}", "did you mean `nodeName`"),
        ("crash: mine", "list it under `controllers`"),
        ("apply: []", "no object to apply"),
        ("apply: {apiVersion: v1, kind: Deployment, metadata: {name: a}}", "`apiVersion: apps/v1`"),
        ("apply: {apiVersion: v1, kind: Secret}", "needs `metadata.name`"),
        ("expect: {object: pod/a, within: 1s}", "checks nothing"),
        ("expect: {object: pod/a, match: {}}", "checks nothing"),
        ("expect: {kind: pod, count: {min: 0}}", "checks nothing"),
        ("expect: {kind: pod, count: {min: 2, max: 1}}", "less than"),
        ("expect: {object: pod/a, absent: true, ready: true}", "use `count: 0`"),
        ("expect: {object: deploy/a, ready: true}", "not for deployments"),
        ("expect: {kind: pod, selector: 'a in (b', count: 1}", "not a valid selector"),
        ("expect: {kind: pod, match: {status: {phase: Done}}}", "not a phase"),
        (
            "expect: {kind: pod, match: {status: {conditions: [{status: True}]}}}",
            "put it in quotes",
        ),
        ("expect: {kind: pod, diagnosis: {cause: OutOfMemroy}}", "did you mean `OutOfMemory`"),
        ("expect: {kind: pod, diagnosis: {container: c}}", "`name` and `role`, as a mapping"),
        ("expect: {kind: pod, diagnosis: {container: {nmae: c}}}", "did you mean `name`"),
        ("expect: {kind: pod, diagnosis: {container: {role: main}}}", "not a container's role"),
        ("expect: {object: cm/a, match: {data: {a: b, a: c}}}", "`a` is repeated"),
        ("patch: {object: cm/a, with: {data: {a: b, a: c}}}", "`a` is repeated"),
        ("exec: {object: pod/a, command: sh -c 'kill 1}", "within a quote"),
        ("expect: {kind: pod, startup: {stgae: failed}}", "did you mean `stage`"),
        ("expect: {kind: pod, ready: maybe}", "true or false"),
        ("expect: {kind: pod, count: {min: x}}", "a whole number"),
        ("expect: {kind: pod, count: 1, limit: 1}", "unknown key `limit`"),
        ("expect: {kind: pod, event: {}}", "`reason` or `message`"),
        ("expect: {ready: true}", "needs `object`, `kind` or `sink`"),
        ("delete: {object: pod/a, namespace: '*'}", "must name one namespace"),
        ("delete: {kind: pod, selector: {app: web}}", "`app=web,tier!=cache`"),
        ("patch: {object: pod/a, type: jsno, with: []}", "did you mean `json`"),
        ("taint: {node: a, add: {key: gpu, effect: NoShedule}}", "did you mean `NoSchedule`"),
        ("exec: {object: pod/a, command: []}", "is empty"),
        ("wait:", "found nothing"),
    ] {
        has_one_mistake(&format!("version: 1\nsteps:\n  - {step}\n"), words);
    }
}

#[test]
fn a_wrong_setting_gets_its_cause() {
    for (setting, words) in [
        ("namespace: My_App", "not valid as a namespace"),
        ("nodes: [{name: a, count: 2}, {name: a-2}]", "already a node `a-2`"),
        ("nodes: [{name: a, count: 1000000000}]", "from 1 to 10000"),
        ("nodes: 3", "`{name: node, count: 3}`"),
        ("nodes: [{name: a, memory: 2GB}]", "a quantity"),
        ("disable: [schedular]", "did you mean `scheduler`"),
        ("controllers: [mine]", "unknown controller `mine`"),
        ("behaviors: [{runs: [{exitCode: 1}]}]", "without `exitAfter`"),
        ("behaviors: [{runs: [{failing: {liveness: [9s..3s]}}]}]", "does not end after it starts"),
        ("invariants: [{always: {kind: pod, count: 1, for: 1s}}]", "no place in an invariant"),
        ("nodes: [{name: a, labels: {'a b': c}}]", "not valid as a label's key"),
        ("behaviors: [{runs: [{exitAfter: }]}]", "found nothing"),
        ("behaviors: [{runs: [{onTerm: ignor}]}]", "`ignore` or a mapping"),
        ("behaviors: [{exec: [{stdout: ok}]}]", "a rule for exec needs `command`"),
        ("behaviors: [{exec: [{command: ''}]}]", "the command is empty"),
        ("behaviors: [{exec: [{command: sh -c 'ls}]}]", "within a quote"),
        ("behaviors: [{exec: [{command: ls, exitCode: 256}]}]", "from 0 to 255"),
        ("behaviors: [{exec: [{command: ls, stdot: a}]}]", "did you mean `stdout`"),
        ("behaviors: [{exec: [{command: ls, stdout: [a]}]}]", "expected text"),
        ("behaviors: [{exec: [{command: ls, takes: 5}]}]", "unit"),
        ("faults: [latncy]", "did you mean `latency`?"),
        ("faults: [{eror: 500}]", "did you mean `error`?"),
        ("faults: [{error: 200}]", "from 400 to 599"),
        ("faults: [{error: 500, lag: 1s}]", "`lag` cannot stand beside `error`"),
        ("faults: [{error: 500, down: 1s}]", "`down` has no effect"),
        ("faults: [{dropWatch: true, down: 1s}]", "without `down`"),
        ("faults: [{error: 500, verb: crate}]", "did you mean `create`?"),
        ("faults: [{error: 500, nth: 0}]", "from 1 to"),
        ("faults: [{lag: 5}]", "unit"),
        ("faults: [{lag: 5s, verb: create}]", "can never strike a create"),
        ("faults: [{lag: 5s, during: 5s..1s}]", "end after it starts"),
        ("faults: [{killPod: force, verb: get}]", "strikes no request"),
    ] {
        has_one_mistake(&format!("version: 1\n{setting}\nsteps: [{{wait: 1s}}]\n"), words);
    }
}

#[test]
fn one_mistake_in_a_step_neither_hides_nor_causes_another() {
    let text = "version: 1
steps:
  - expect: {kind: pod, phase: Done, within: 30, as: victim}
  - delete: pod/$victim";
    let mistakes = read(text).unwrap_err().0;
    let places: Vec<_> = mistakes.iter().map(|it| it.origin.place().unwrap()).collect();
    assert_eq!(
        places.iter().map(|it| (it.line, it.column)).collect::<Vec<_>>(),
        [(3, 32), (3, 46)]
    );
}

#[test]
fn what_is_no_scenario_is_told_apart() {
    has_one_mistake("# nothing\n", "empty");
    has_one_mistake("apiVersion: v1\nkind: Pod\n", "a manifest, not a scenario");
    has_one_mistake("version: 2\nchapters: []\n", "unknown version 2");
    has_one_mistake("steps: [{wait: 1s}]\n", "needs `version`");
    has_one_mistake("a: b\nc:\u{a0}d\ne: f\n", "line 2 has a no-break space");
    has_one_mistake("version: 1\nsteps:\n", "at least one step");
    has_one_mistake("version: 1\nsteps: [{wait: 1s}]\n---\na: b\n", "second document");
}

#[test]
fn a_step_that_expects_a_refusal_may_be_wrong() {
    let step =
        "{apply: {apiVersion: v1, kind: Secret, metadata: {name: a}, dtaa: {}}, refused: 400}";
    assert_eq!(crate::run(&format!("version: 1\nsteps: [{step}]")).failure, None);
}

#[test]
fn a_mistake_in_a_manifest_is_shown_in_its_own_file() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndtaa: {}\n";
    fs::write(folder.path().join("secret.yaml"), manifest).unwrap();
    let text = "version: 1\nsteps:\n  - apply: secret.yaml\n  - apply: secrets.yaml\n";
    let mistakes =
        podsim_scenario::parse(&folder.path().join("story.yaml"), text, &Registry::default());
    let said = mistakes.unwrap_err().to_string();
    for words in
        ["story.yaml:4", "did you mean `secret.yaml`", "secret.yaml:4", "did you mean `data`"]
    {
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn what_is_allowed_but_doubtful_is_a_warning() {
    let text = "version: 1\nsteps:\n  - apply: {apiVersion: v1, kind: Secret, metadata: {name: a, name: b}}";
    let warnings: Vec<_> =
        read(text).unwrap().warnings.into_iter().map(|warning| warning.message).collect();
    assert_eq!(warnings, ["`name` is repeated, and its value on line 3 is lost"]);
}

#[test]
fn a_value_that_can_hardly_match_is_a_warning() {
    let warnings = |expectation: &str| {
        let loaded = read(&format!("version: 1\nsteps:\n  - expect: {expectation}\n")).unwrap();
        loaded.warnings.iter().map(ToString::to_string).collect::<String>()
    };
    for (expectation, words) in [
        ("{kind: pod, status: CrashLoopBackoff}", "did you mean `CrashLoopBackOff`"),
        ("{kind: pod, status: 'Init:Eror'}", "did you mean `Error`"),
        ("{kind: job, status: Completed}", "did you mean `Complete`"),
        ("{kind: pod, match: {spec: {nodeName: $victim.node}}}", "is compared as text"),
    ] {
        assert!(warnings(expectation).contains(words), "{expectation}");
    }
    for expectation in [
        "{kind: pod, status: 'Init:0/2'}",
        "{kind: node, status: 'Ready,SchedulingDisabled'}",
        "{kind: deploy, match: {status: {readyReplicas: 0}}}",
        "{kind: cm, match: {data: {path: $HOME}}}",
        "{kind: pod, diagnosis: {container: {name: c}}}",
    ] {
        assert_eq!(warnings(expectation), "");
    }
}

#[test]
fn a_probe_or_a_hook_that_the_container_lacks_is_a_warning() {
    let warnings = |behavior: &str, more: &str| {
        let text = format!(
            "version: 1
behaviors: [{behavior}]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {{name: web}}
      spec:
        containers:
          - {{name: bare, image: bare}}
          - name: full
            image: full
            readinessProbe: {{tcpSocket: {{port: 80}}}}
            lifecycle: {{preStop: {{sleep: {{seconds: 1}}}}}}
{more}"
        );
        read(&text).unwrap().warnings.iter().map(ToString::to_string).collect::<String>()
    };
    let unready = "runs: [{}, {failing: {readiness: 5s..}}]";
    for (behavior, field) in [
        (&*format!("{{match: {{image: 'ba*'}}, {unready}}}"), "readinessProbe"),
        ("{runs: [{failing: {liveness: 5s..}}]}", "livenessProbe"),
        ("{runs: [{hooks: {postStart: {fails: true}}}]}", "postStart"),
        ("{match: {container: bare}, runs: [{hooks: {preStop: {takes: 1s}}}]}", "preStop"),
    ] {
        let said = warnings(behavior, "");
        assert!(said.contains(&format!("has a `{field}`")) && said.contains(".yaml:2:"), "{said}");
    }
    let set_image = "  - setImage: {object: pod/web, container: full, image: bare}";
    for (behavior, more) in [
        (&*format!("{{{unready}}}"), ""),
        ("{match: {image: full}, runs: [{hooks: {preStop: {takes: 1s}}}]}", ""),
        (&format!("{{match: {{image: bare}}, {unready}}}"), set_image),
    ] {
        assert_eq!(warnings(behavior, more), "");
    }
}
