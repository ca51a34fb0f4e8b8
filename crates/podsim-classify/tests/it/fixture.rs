//! Objects from short YAML, in which `T-90` stands for the time 90 seconds before [`NOW`].

use jsonpath_rust::JsonPath;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_classify::{Context, Diagnosis, Finding, Source};
use podsim_kube::yaml;
use serde_json::{Value, json};

pub const NOW: Timestamp = Timestamp::constant(1_767_268_800, 0);

pub fn at(seconds_from_now: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds_from_now)
}

pub fn parse(text: &str) -> Value {
    let mut value = yaml::read(text.as_bytes()).unwrap().remove(0).root.to_json();
    resolve_times(&mut value);
    value
}

fn resolve_times(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(resolve_times),
        Value::Object(fields) => fields.values_mut().for_each(resolve_times),
        Value::String(text) => {
            if let Some(Ok(seconds)) = text.strip_prefix('T').map(str::parse) {
                *text = at(seconds).to_string();
            }
        }
        _ => {}
    }
}

/// A pod from the fields of its status, among which `metadata` and `spec` may stand.
///
/// `init` and `apps` are the container statuses. Unless it is given, the spec mirrors them, and an
/// init container named `sidecar…` is one.
pub fn pod_from(mut status: Value) -> Pod {
    let mut take = |key| status.as_object_mut().unwrap().remove(key);
    let mut pod = json!({
        "metadata": {"name": "web", "uid": "own", "creationTimestamp": at(-30).to_string()},
        "spec": {"nodeName": "node-1", "restartPolicy": "Always"},
    });
    let (init, apps) = (take("init"), take("apps"));
    for (list, statuses) in [("initContainers", &init), ("containers", &apps)] {
        let specs = statuses.iter().flat_map(|all| all.as_array().unwrap()).map(|status| {
            let is_sidecar = status["name"].as_str().unwrap().starts_with("sidecar");
            json!({"name": status["name"], "restartPolicy": is_sidecar.then_some("Always")})
        });
        pod["spec"][list] = specs.collect();
    }
    for part in ["metadata", "spec"] {
        for (key, value) in take(part).iter().flat_map(|given| given.as_object().unwrap()) {
            pod[part][key] = value.clone();
        }
    }
    status["initContainerStatuses"] = json!(init);
    status["containerStatuses"] = json!(apps);
    pod["status"] = status;
    serde_json::from_value(pod).unwrap()
}

pub fn pod(text: &str) -> Pod {
    pod_from(parse(text))
}

/// All that a diagnosis can be given.
#[derive(Clone, Debug)]
pub struct Situation {
    pub pod: Pod,
    /// `Some(None)` if it is gone.
    pub node: Option<Option<Node>>,
    pub nodes: Vec<Node>,
    pub events: Vec<Event>,
}

impl Situation {
    /// From a `pod` (see [`pod_from`]), and perhaps `events`, the cluster's `nodes`, and the pod's
    /// `node` as its `Ready` status or `gone`.
    pub fn from_case(case: &Value) -> Self {
        let node = case["node"].as_str().map(|status| {
            let conditions = json!([{"type": "Ready", "status": status}]);
            let node =
                json!({"metadata": {"name": "node-1"}, "status": {"conditions": conditions}});
            (status != "gone").then(|| serde_json::from_value(node).unwrap())
        });
        let events = case["events"].as_array().into_iter().flatten().map(|event| {
            let field_path = event["container"].as_str().map(|name| format!("spec.containers{{{name}}}"));
            let event = json!({
                "metadata": {"name": "web.1"},
                "involvedObject": {"uid": event["uid"].as_str().unwrap_or("own"), "fieldPath": field_path},
                "reason": event["reason"], "message": event["message"], "count": event["count"],
                "reportingComponent": event["from"],
                "firstTimestamp": event["at"], "lastTimestamp": event["until"],
            });
            serde_json::from_value(event).unwrap()
        });
        let nodes = case.get("nodes").map(|nodes| serde_json::from_value(nodes.clone()).unwrap());
        Self {
            pod: pod_from(case["pod"].clone()),
            node,
            nodes: nodes.unwrap_or_default(),
            events: events.collect(),
        }
    }

    pub fn diagnose(&self) -> Diagnosis {
        let mut context = Context::at(NOW).nodes(&self.nodes).events(&self.events);
        if let Some(node) = &self.node {
            context = context.node(node.as_ref());
        }
        Diagnosis::of(&self.pod, &context)
    }

    /// Asserts, with an independent JSONPath engine, that each quotation stands where it says.
    pub fn check_evidence(&self, diagnosis: &Diagnosis) {
        let pod = json!([self.pod]);
        let nodes = json!(Vec::from_iter(self.node.iter().flatten().chain(&self.nodes)));
        let events = json!(self.events);
        for evidence in findings(diagnosis).flat_map(|finding| &finding.evidence) {
            let objects = match evidence.source {
                Source::Pod => &pod,
                Source::Node => &nodes,
                _ => &events,
            };
            let is_named = |object: &&Value| {
                evidence.source == Source::Pod || object["metadata"]["name"] == json!(evidence.name)
            };
            let path = format!("${}", evidence.path);
            let mut named = objects.as_array().unwrap().iter().filter(is_named);
            let is_there = named.any(|o| o.query(&path).unwrap().contains(&&evidence.value));
            assert!(is_there, "{evidence:?} is not in {objects}");
        }
    }
}

pub fn findings(diagnosis: &Diagnosis) -> impl Iterator<Item = &Finding> {
    [&diagnosis.finding].into_iter().chain(&diagnosis.also)
}
