//! What `apply` takes that is too large to keep under `scenarios/`.

use serde_json::json;

use crate::run;

#[test]
fn a_definition_too_large_for_the_annotation_is_applied_and_applied_again() {
    let schema = json!({"type": "object", "description": "word ".repeat(60_000)});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "tomes.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Cluster",
            "names": {"kind": "Tome", "plural": "tomes"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    });
    let tome = json!({"apiVersion": "example.com/v1", "kind": "Tome", "metadata": {"name": "a"}});
    let steps = json!([{"apply": [definition, tome]}, {"apply": definition}, {"expect": {"kind": "tome", "count": 1}}]);
    assert_eq!(run(&json!({"version": 1, "steps": steps}).to_string()).failure, None);
}

#[test]
fn an_invariant_follows_a_name_to_the_custom_kind_that_takes_it() {
    let failure = |kind: &str| {
        let story = format!("
version: 1
invariants: [never: {{kind: {kind}, namespace: '*', absent: false}}]
steps:
  - apply:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {{name: ipaddresses.ipam.example.com}}
      spec:
        group: ipam.example.com
        scope: Namespaced
        names: {{kind: IPAddress, plural: ipaddresses}}
        versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
  - apply: {{apiVersion: ipam.example.com/v1, kind: IPAddress, metadata: {{name: own}}}}");
        run(&story).failure.map(|failure| failure.to_string())
    };
    assert!(failure("ipaddress").unwrap().contains("ipaddress/own"));
    assert_eq!(failure("ipaddresses.networking.k8s.io"), None);
}
