//! Workloads, with the pods that they make and what each looks like once it has recovered.

use std::collections::BTreeMap;

use podsim_story::behavior::Matcher;
use podsim_story::{Behavior, Check, Expectation, Selector, Subject, Which};
use proptest::{option, prelude::*, sample::select};
use serde_json::{Value, json};

use super::behaviors::behavior;

pub(super) const MOST_REPLICAS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
}

#[derive(Clone, Debug)]
pub(super) struct Workload {
    pub name: String,
    kind: Kind,
    replicas: u32,
    /// What is particular to its kind, merged into its spec.
    settings: Value,
    /// Merged into its pods' spec, and into their main container.
    pod_extras: Vec<Value>,
    container_extras: Vec<Value>,
    main: Behavior,
    /// The behavior of an init container, and whether that is a sidecar.
    helper: Option<(Behavior, bool)>,
    max_unavailable: Option<u32>,
}

pub(super) fn workload() -> impl Strategy<Value = Workload> {
    select(&[Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::Job][..]).prop_flat_map(
        |kind| {
            let helper =
                any::<bool>().prop_flat_map(|is_sidecar| (behavior(!is_sidecar), Just(is_sidecar)));
            let some_of = |all: Vec<Value>| prop::sample::subsequence(all, 0..=3);
            let extras =
                (select(settings(kind)), some_of(pod_extras()), some_of(container_extras(kind)));
            let conduct = (behavior(kind == Kind::Job), option::weighted(0.3, helper));
            (1..=MOST_REPLICAS, extras, conduct, option::weighted(0.3, 0..2u32)).prop_map(
                move |(
                    replicas,
                    (settings, pod_extras, container_extras),
                    (main, helper),
                    max_unavailable,
                )| Workload {
                    name: String::new(),
                    kind,
                    replicas,
                    settings,
                    pod_extras,
                    container_extras,
                    main,
                    helper,
                    max_unavailable,
                },
            )
        },
    )
}

fn settings(kind: Kind) -> Vec<Value> {
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    match kind {
        Kind::Deployment => vec![
            json!({}),
            json!({"strategy": {"type": "Recreate"}}),
            json!({"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}, "minReadySeconds": 10}),
            json!({"revisionHistoryLimit": 0, "progressDeadlineSeconds": 30}),
        ],
        Kind::StatefulSet => vec![
            json!({}),
            json!({"podManagementPolicy": "Parallel", "minReadySeconds": 10}),
            json!({"volumeClaimTemplates": [claim]}),
            json!({"volumeClaimTemplates": [claim], "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"}}),
        ],
        Kind::DaemonSet => vec![
            json!({}),
            json!({"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}),
        ],
        Kind::Job => vec![
            json!({"backoffLimit": 2}),
            json!({"completionMode": "Indexed", "backoffLimit": 3, "podReplacementPolicy": "Failed"}),
            json!({"activeDeadlineSeconds": 60}),
            json!({"template": {"spec": {"restartPolicy": "OnFailure"}}}),
        ],
    }
}

fn pod_extras() -> Vec<Value> {
    let unreachable = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 10});
    vec![
        json!({"priorityClassName": "urgent"}),
        json!({"terminationGracePeriodSeconds": 5}),
        json!({"tolerations": [unreachable]}),
    ]
}

fn container_extras(kind: Kind) -> Vec<Value> {
    let (probe, hook) =
        (json!({"tcpSocket": {"port": 80}}), json!({"exec": {"command": ["true"]}}));
    let mut extras = vec![
        json!({"readinessProbe": probe}),
        json!({"livenessProbe": probe, "startupProbe": {"tcpSocket": {"port": 80}, "failureThreshold": 10}}),
        json!({"lifecycle": {"postStart": hook, "preStop": hook}}),
    ];
    // A daemon has no other node to go to, so it must always fit.
    if kind != Kind::DaemonSet {
        extras
            .push(json!({"resources": {"requests": {"cpu": "700m"}, "limits": {"memory": "1Gi"}}}));
    }
    extras
}

impl Workload {
    pub fn subject(&self) -> Subject {
        Subject::named(format!("{:?}", self.kind).to_lowercase(), &self.name)
    }

    pub fn is_job(&self) -> bool {
        self.kind == Kind::Job
    }

    pub fn has_replicas(&self) -> bool {
        matches!(self.kind, Kind::Deployment | Kind::StatefulSet)
    }

    pub fn hands_claims_to_pods(&self) -> bool {
        self.settings["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete"
    }

    fn labels(&self) -> BTreeMap<String, String> {
        [("app".to_owned(), self.name.clone())].into()
    }

    pub fn pods(&self, limit: Option<usize>) -> Subject {
        let which = Which::Selected { selector: Selector::from_labels(&self.labels()), limit };
        Subject { kind: "pod".to_owned(), namespace: None, which }
    }

    pub fn behaviors(&self) -> impl Iterator<Item = Behavior> {
        let behaviors = [
            ("main", Some(&self.main)),
            ("helper", self.helper.as_ref().map(|(behavior, _)| behavior)),
        ];
        behaviors.into_iter().filter_map(|(container, behavior)| {
            let container = Some(container.to_owned());
            let matcher = Matcher { container, labels: self.labels(), ..Matcher::default() };
            Some(Behavior { matcher, ..behavior?.clone() })
        })
    }

    pub fn manifests(&self) -> Vec<Value> {
        let labels = self.labels();
        let mut main = json!({"name": "main", "image": format!("{}:1", self.name)});
        self.container_extras.iter().for_each(|extra| json_patch::merge(&mut main, extra));
        let mut pod = json!({"containers": [main]});
        self.pod_extras.iter().for_each(|extra| json_patch::merge(&mut pod, extra));
        if let Some((_, is_sidecar)) = self.helper {
            let mut helper = json!({"name": "helper", "image": format!("{}-helper:1", self.name)});
            json_patch::merge(
                &mut helper,
                &json!({"restartPolicy": is_sidecar.then_some("Always")}),
            );
            pod["initContainers"] = json!([helper]);
        }
        let selector = json!({"matchLabels": labels});
        let (api_version, mut spec) = match self.kind {
            Kind::Job => (
                "batch/v1",
                json!({"completions": self.replicas, "parallelism": 2, "template": {"spec": {"restartPolicy": "Never"}}}),
            ),
            Kind::DaemonSet => ("apps/v1", json!({"selector": selector})),
            _ => ("apps/v1", json!({"selector": selector, "replicas": self.replicas})),
        };
        json_patch::merge(
            &mut spec,
            &json!({"template": {"metadata": {"labels": labels}, "spec": pod}}),
        );
        json_patch::merge(&mut spec, &self.settings);
        let object = |api_version, kind: &str, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.name}, "spec": spec});
        let budget = self.max_unavailable.filter(|_| self.has_replicas());
        let budget = budget.map(|most| {
            object(
                "policy/v1",
                "PodDisruptionBudget",
                json!({"selector": selector, "maxUnavailable": most}),
            )
        });
        [object(api_version, &format!("{:?}", self.kind), spec)].into_iter().chain(budget).collect()
    }

    /// The expectation that it has come to be as its manifest asks.
    pub fn recovered(&self) -> Expectation {
        let all = self.replicas;
        let status = match self.kind {
            // A Job may well have failed; it must have ended.
            Kind::Job => {
                json!({"active": null, "terminating": 0, "conditions": [{"status": "True"}]})
            }
            Kind::DaemonSet => json!({"numberUnavailable": null, "numberMisscheduled": 0}),
            _ => json!({"replicas": all, "updatedReplicas": all, "availableReplicas": all}),
        };
        Expectation::new(self.subject(), [Check::Match(json!({"status": status}))])
    }
}
