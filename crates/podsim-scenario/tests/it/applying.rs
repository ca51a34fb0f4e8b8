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
