//! Which files of a folder are scenarios.

use std::fs;

use podsim_scenario::{Found, Registry, find};

const SOUND: &str = "version: 1\nsteps: [wait: 1s]\n";

fn found_beside_a_scenario(files: &[(&str, &str)]) -> Found {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("sound.yaml", SOUND)].iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    find(&[folder.path()], &Registry::default())
}

#[test]
fn the_files_of_other_tools_are_passed_over() {
    let found = found_beside_a_scenario(&[
        ("values.yaml", "namespace: shop\nversion: 1.4.0\nnodes: 3\ncontrollers: {main: {}}"),
        ("comments.yaml", "# All is as by default."),
        ("Chart.yaml", "apiVersion: v2\nname: shop\ndescription: A shop.\nversion: 1.0.0"),
        ("kustomization.yaml", "namespace: shop\nresources: [web.yaml]"),
        ("patch.yaml", "- {op: replace, path: /spec/replicas, value: 2}"),
        ("template.yaml", "{{- if .Values.on }}\nkind: {{ .Values.kind }}\n{{- end }}\n  bad: ["),
        ("cloudbuild.yaml", "steps:\n  - {name: builder, args: [build]}"),
        ("compose.yaml", "version: '3'\nservices: {}"),
        ("package.json", r#"{"name": "shop", "version": "1.0.0", "description": "A shop."}"#),
        ("tsconfig.json", "{\n  // Strict.\n  \"strict\": true,,\n}"),
    ]);
    assert_eq!(
        (found.scenarios.len(), found.mistakes.len(), found.warnings.len()),
        (1, 0, 0),
        "{found:?}"
    );
}

#[test]
fn a_scenario_in_json_is_found() {
    let found =
        found_beside_a_scenario(&[("other.JSON", r#"{"version": 1, "steps": [{"wait": "1s"}]}"#)]);
    assert_eq!(found.scenarios.len(), 2);
}

#[test]
fn a_scenario_with_a_mistake_is_never_taken_for_another_file() {
    for text in [
        "steps: [wait: 1s]",
        "version: 1\nstep: [wait: 1s]",
        "version: 1\nsteps: [wiat: 1s]",
        "version: 2\nsteps: [wait: 1s]",
        "version: 1\ndescription: It ends too soon.",
        "version: 1\nsteps: [wait: 1s",
        "steps:\n  - expect: {object: pod/web\n",
        "- expect: {object: pod/web, ready: true}",
        "{apiVersion: v1, kind: ConfigMap}\n---\nversion: 1\nsteps: [wait: 1s]",
        "apiVersion: v1\nkind: Scenario\nsteps: [wait: 1s]",
        r#"{"version": 1, "steps": [{"wait": "1s"}]"#,
    ] {
        assert_eq!(found_beside_a_scenario(&[("other.yaml", text)]).mistakes.len(), 1, "{text}");
    }
}

#[test]
fn a_hidden_or_an_empty_one_gets_a_warning() {
    let found = found_beside_a_scenario(&[
        (".draft.yaml", SOUND),
        ("lost.yaml", ""),
        (".yamllint.yaml", "rules: {}"),
    ]);
    let reasons: Vec<_> =
        found.warnings.iter().map(|it| it.message.rsplit("because ").next().unwrap()).collect();
    assert_eq!((found.scenarios.len(), reasons), (1, vec!["it is hidden", "it is empty"]));
}
