//! Puts one object to one check. The object is parsed only as far as the checks need.

use std::borrow::Cow;
use std::cell::OnceCell;

use k8s_openapi::api::core::v1::{Event, Node, Pod};
use podsim_apiserver::{Object, ResourceId, restore_omitted};
use podsim_kube::columns::Columns;
use podsim_sim::Mask;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{Scene, partial};
use crate::timeline::clipped;
use crate::{Check, PodFacts};

/// The kinds for which kubectl prints a STATUS column.
pub(crate) const WITH_STATUS_COLUMN: [ResourceId; 6] = [
    ResourceId::PODS,
    ResourceId::NODES,
    ResourceId::JOBS,
    ResourceId::NAMESPACES,
    ResourceId::PERSISTENT_VOLUME_CLAIMS,
    ResourceId::PERSISTENT_VOLUMES,
];

/// The fields that the shorthands read. Most expectations need no more, and this parses quickly.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Option<String>,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
}

impl Outline {
    fn condition(&self, name: &str) -> Option<&str> {
        let found = self.status.conditions.iter().find(|condition| condition.r#type == name);
        found.map(|condition| condition.status.as_str())
    }

    fn holds(&self, name: &str) -> bool {
        self.condition(name) == Some("True")
    }

    fn node_status(&self) -> String {
        let ready = match self.condition("Ready") {
            Some("True") => "Ready",
            Some(_) => "NotReady",
            None => "Unknown",
        };
        format!("{ready}{}", if self.spec.unschedulable { ",SchedulingDisabled" } else { "" })
    }
}

/// kubectl's STATUS column for a Node.
pub(crate) fn node_status(node: &Object) -> String {
    node.decode::<Outline>().unwrap_or_default().node_status()
}

/// What has been parsed of one version of an object, and of its surroundings.
#[derive(Default)]
pub(super) struct Parsed {
    outline: OnceCell<Outline>,
    value: OnceCell<Value>,
    pod: OnceCell<Pod>,
    surroundings: OnceCell<(Option<Node>, Vec<Event>)>,
    nodes: OnceCell<Vec<Node>>,
}

pub(super) struct Inspection<'a> {
    pub object: &'a Object,
    pub scene: Scene<'a>,
    /// The log that a `logs` check asks about, if it could be read.
    pub log: Option<&'a str>,
    pub parsed: &'a Parsed,
}

impl Inspection<'_> {
    pub fn passes(&self, check: &Check) -> bool {
        match check {
            Check::Match(wanted) => partial::contains(&self.value_for(wanted), wanted),
            Check::Phase(phase) => self.outline().status.phase.as_ref() == Some(phase),
            Check::Ready(ready) => self.outline().holds("Ready") == *ready,
            Check::Restarts(bounds) => bounds.contains(self.columns().restart_count.unsigned_abs()),
            Check::Node(node) => self.outline().spec.node_name.as_ref() == Some(node),
            Check::Status(status) => self.status() == *status,
            Check::View { key, partial } => partial::contains(&self.view(key), partial),
            Check::Event { reason, message } => {
                self.scene.objects.events_about(self.object).any(|event| {
                    reason.as_ref().is_none_or(|reason| *reason == event.fields.reason)
                        && message
                            .as_ref()
                            .is_none_or(|glob| WildMatch::new(glob).matches(&event.fields.message))
                })
            }
            Check::Logs { line, .. } => {
                let glob = WildMatch::new(line);
                self.log.is_some_and(|log| log.lines().any(|line| glob.matches(line)))
            }
            _ => false,
        }
    }

    /// How the object differs from what `check` asks for; nothing if it passes.
    pub fn differences(&self, check: &Check) -> Vec<String> {
        let or_nothing = |text: Option<&str>| text.unwrap_or("nothing").to_owned();
        let (key, wanted, found) = match check {
            _ if self.passes(check) => return Vec::new(),
            Check::Match(wanted) => return self.mismatches(wanted),
            Check::View { key, partial } => {
                return partial::differences(key, &self.view(key), partial);
            }
            Check::Phase(phase) => {
                ("phase", phase.clone(), or_nothing(self.outline().status.phase.as_deref()))
            }
            Check::Ready(ready) => ("ready", ready.to_string(), (!ready).to_string()),
            Check::Restarts(bounds) => {
                ("restarts", bounds.to_string(), self.columns().restart_count.to_string())
            }
            Check::Node(node) => {
                ("node", node.clone(), or_nothing(self.outline().spec.node_name.as_deref()))
            }
            Check::Status(status) => ("status", status.clone(), self.status()),
            Check::Event { reason, message } => {
                let wanted =
                    reason.iter().cloned().chain(message.iter().map(|glob| format!("{glob:?}")));
                ("event", wanted.collect::<Vec<_>>().join(" "), "none such".to_owned())
            }
            Check::Logs { line, .. } => {
                let shown =
                    |log| format!("{:?}", clipped(&self.scene.objects.secrets.hide(log), 400));
                let found = self.log.map_or("no log".to_owned(), shown);
                ("logs", format!("a line {line:?}"), found)
            }
            _ => return vec![format!("the runner has no way to check `{}`", check.key())],
        };
        vec![format!("{key}: expected {wanted}, found {found}")]
    }

    fn mismatches(&self, wanted: &Value) -> Vec<String> {
        let mut both = [self.value_for(wanted).into_owned(), wanted.clone()];
        let is_secret = self.object.resource == ResourceId::SECRETS;
        both.iter_mut()
            .for_each(|it| self.scene.objects.secrets.mask(it, is_secret, Mask::Numbered));
        partial::differences("", &both[0], &both[1])
    }

    /// The object, with those zeros of `wanted` that Kubernetes omits from it.
    fn value_for(&self, wanted: &Value) -> Cow<'_, Value> {
        let mut value = Cow::Borrowed(self.value());
        if partial::has_zero(wanted) {
            restore_omitted(value.to_mut(), wanted);
        }
        value
    }

    fn outline(&self) -> &Outline {
        self.parsed.outline.get_or_init(|| self.object.decode().unwrap_or_default())
    }

    fn value(&self) -> &Value {
        self.parsed.value.get_or_init(|| self.object.value())
    }

    fn pod(&self) -> &Pod {
        self.parsed.pod.get_or_init(|| self.object.decode().unwrap_or_default())
    }

    fn columns(&self) -> Columns {
        Columns::of(self.pod(), self.scene.now)
    }

    fn status(&self) -> String {
        let (resource, terminating) = (&self.object.resource, self.object.meta.is_terminating());
        if *resource == ResourceId::PODS {
            return self.columns().status;
        }
        let outline = self.outline();
        if *resource == ResourceId::NODES {
            return outline.node_status();
        }
        let first = |names: &[&'static str]| names.iter().copied().find(|name| outline.holds(name));
        let status = if *resource == ResourceId::JOBS {
            first(&["Complete", "Failed"])
                .or(terminating.then_some("Terminating"))
                .or_else(|| first(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
                .or(Some("Running"))
        } else {
            terminating.then_some("Terminating").or(outline.status.phase.as_deref())
        };
        status.unwrap_or_default().to_owned()
    }

    fn view(&self, key: &str) -> Value {
        let Scene { objects, registry, now } = self.scene;
        let Some(view) = registry.view(key) else { return Value::Null };
        let stored_node = || {
            podsim_kube::pod::node_name(self.pod())
                .and_then(|name| objects.get(&ResourceId::NODES, "", name))
        };
        let events_about = |object: &Object| -> Vec<Event> {
            objects.events_about(object).filter_map(|event| event.object.decode().ok()).collect()
        };
        let (node, events) = self.parsed.surroundings.get_or_init(|| {
            (stored_node().and_then(|node| node.decode().ok()), events_about(self.object))
        });
        let asked_about = view.reads_node_events.then(stored_node).flatten();
        let node_events = &asked_about.map(|node| events_about(node)).unwrap_or_default();
        let nodes = self.parsed.nodes.get_or_init(|| {
            let is_refused = self.outline().condition("PodScheduled") == Some("False");
            let nodes = is_refused.then(|| objects.list(&ResourceId::NODES, None));
            nodes.into_iter().flatten().filter_map(|node| node.decode().ok()).collect()
        });
        let node = node.as_ref();
        (view.describe)(&PodFacts { pod: self.pod(), node, nodes, events, node_events, now })
    }
}
