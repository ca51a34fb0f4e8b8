//! A custom kind that shares its names with a built-in one.

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};
use podsim::{Fault, Sim, Verb};
use serde_json::{Value, json};

use crate::support::Notes;

fn definition(kind: &str, plural: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// Steps that define the kind, and make one object of it.
fn one_of(kind: &str, plural: &str) -> String {
    let object = json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "own"}});
    json!([{"apply": [definition(kind, plural), object]}]).to_string()
}

#[test]
fn a_custom_kind_takes_the_bare_name_from_the_kinds_that_are_only_stored() {
    for (kind, plural, is_taken) in [
        ("DeviceClass", "deviceclasses", true),
        ("ResourceClaim", "resourceclaims", true),
        ("ResourceClaimTemplate", "resourceclaimtemplates", true),
        ("ResourceSlice", "resourceslices", true),
        ("APIService", "apiservices", true),
        ("FlowSchema", "flowschemas", true),
        ("PriorityLevelConfiguration", "prioritylevelconfigurations", true),
        ("CertificateSigningRequest", "certificatesigningrequests", true),
        ("IPAddress", "ipaddresses", true),
        ("ServiceCIDR", "servicecidrs", true),
        ("Ingress", "ingresses", false),
    ] {
        Sim::new().run(move |cluster| async move {
            let count = || cluster.read(|state| state.list_as::<Value>(plural).len());
            assert_eq!(count(), 0);
            cluster.steps(one_of(kind, plural).as_str()).await?;
            assert_eq!(count(), usize::from(is_taken), "{kind}");
            let expect = json!([{"expect": {"kind": kind, "count": usize::from(is_taken)}}]);
            cluster.steps(expect.to_string().as_str()).await
        });
    }
}

#[test]
fn a_fault_spares_the_built_in_kind_unless_it_names_the_group() {
    for (word, expected) in [
        ("ipaddresses", ["networking.k8s.io true", "example.com false"]),
        ("ipaddresses.networking.k8s.io", ["networking.k8s.io false", "example.com true"]),
    ] {
        let notes = Notes::default();
        let shared = notes.clone();
        Sim::new().faults(Fault::error(500).verb(Verb::List).kind(word)).run(move |cluster| {
            let notes = shared.clone();
            async move {
                cluster.steps(one_of("IPAddress", "ipaddresses").as_str()).await?;
                cluster.controller("reader", move |client| {
                    let notes = notes.clone();
                    async move {
                        for group in ["networking.k8s.io", "example.com"] {
                            let kind = GroupVersionKind::gvk(group, "v1", "IPAddress");
                            let resource = ApiResource::from_gvk(&kind);
                            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
                            let is_answered = api.list(&Default::default()).await.is_ok();
                            notes.add(format!("{group} {is_answered}"));
                        }
                    }
                });
                cluster.settle().await
            }
        });
        assert_eq!(notes.lines(), expected);
    }
}
