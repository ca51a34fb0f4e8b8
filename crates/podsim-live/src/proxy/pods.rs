//! Makes a pod's spec run the script, and turns it back into what the scenario wrote.
//!
//! A command, probe or hook that is replaced carries the original as its last argument. What is added
//! comes first in its list, where admission leaves it, so rewriting a pod again changes nothing.

use std::collections::BTreeSet;

use podsim_apiserver::ResourceId;
use serde_json::{Map, Value, json};

use super::script::{self, Script};

const STATE_VOLUME: &str = "podsim-state";
const PROBES: [&str; 3] = ["startupProbe", "readinessProbe", "livenessProbe"];
const HOOKS: [&str; 2] = ["postStart", "preStop"];
const HANDLERS: [&str; 4] = ["exec", "httpGet", "tcpSocket", "grpc"];
/// In a scenario a probe takes no time, so on a busy node it must not time out.
const PROBE_TIMEOUT_SECONDS: u32 = 30;

/// What stands in for a scenario's images.
#[derive(Clone, Debug)]
pub enum Images {
    /// The nodes have a busybox for each, under its name with this before it.
    Prefixed(String),
    /// This busybox, for all.
    One(String),
}

#[derive(Debug)]
pub struct PodRewriter {
    pub script: Script,
    pub images: Images,
    /// The containers that cannot start, each with its image.
    pub unstartable: BTreeSet<(String, String)>,
}

/// Where the objects of a built-in kind keep a pod's spec. Other kinds get their pods made by the
/// controllers under test, whose requests are rewritten in turn.
pub fn pod_spec_of(resource: &ResourceId) -> Option<&'static str> {
    match (resource.group(), resource.plural()) {
        ("", "pods") => Some("/spec"),
        ("", "replicationcontrollers")
        | ("apps", "deployments" | "replicasets" | "statefulsets" | "daemonsets")
        | ("batch", "jobs") => Some("/spec/template/spec"),
        ("batch", "cronjobs") => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}

impl PodRewriter {
    pub fn rewrite(&self, resource: &ResourceId, object: &mut Value) {
        self.restore(resource, object);
        let Some(spec) = spec_in(resource, object) else { return };
        let volumes = spec.get("volumes").and_then(Value::as_array).into_iter().flatten();
        let filled: Vec<_> = volumes
            .filter_map(|volume| self.script.filled_volumes.get(volume["name"].as_str()?))
            .map(|name| json!({"name": name, "mountPath": format!("{}/{name}", script::VOLUMES)}))
            .collect();
        prepend(spec, "volumes", vec![json!({"name": STATE_VOLUME, "emptyDir": {}})]);
        for list in ["initContainers", "containers"] {
            for container in members(spec, list) {
                let is_task = match list {
                    "containers" => resource.group() == "batch",
                    _ => container.get("restartPolicy").is_none_or(|policy| policy != "Always"),
                };
                self.rewrite_container(container, is_task);
                let state = json!({"name": STATE_VOLUME, "mountPath": "/.podsim"});
                prepend(container, "volumeMounts", [&[state], &filled[..]].concat());
            }
        }
    }

    fn rewrite_container(&self, container: &mut Map<String, Value>, is_task: bool) {
        let text = |key: &str| container.get(key).and_then(Value::as_str).map(str::to_owned);
        let (name, image) = (text("name").unwrap_or_default(), text("image").unwrap_or_default());
        let message_path = text("terminationMessagePath");
        let plain = |name: &str, value: &str| {
            // The kubelet expands `$(NAME)`, and makes one `$` of two.
            json!({"name": name, "value": value.replace('$', "$$")})
        };
        let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let limit = json!({"resourceFieldRef": {"resource": "limits.memory"}});
        let mut env = vec![
            plain("PODSIM_SCRIPT", &self.script.text),
            plain("PODSIM_CONTAINER", &name),
            plain("PODSIM_NATURE", if is_task { "task" } else { "server" }),
            plain("PODSIM_MESSAGE_PATH", message_path.as_deref().unwrap_or("/dev/termination-log")),
            field("PODSIM_POD", "metadata.name"),
            field("PODSIM_NODE", "spec.nodeName"),
            json!({"name": "PODSIM_MEMORY_LIMIT", "valueFrom": limit}),
        ];
        env.extend(self.script.labels.iter().enumerate().map(|(index, key)| {
            field(&format!("PODSIM_LABEL_{index}"), &format!("metadata.labels['{key}']"))
        }));
        // Without an image, the server is to refuse it as it would.
        if !image.is_empty() {
            let real = match &self.images {
                Images::Prefixed(prefix) => format!("{prefix}{image}"),
                Images::One(real) => {
                    env.push(plain("PODSIM_IMAGE", &image));
                    real.clone()
                }
            };
            container.insert("image".into(), real.into());
        }
        prepend(container, "env", env);

        let written = container.remove("command").unwrap_or_default();
        let mut command = carrying("run", &written);
        if self.unstartable.contains(&(name, image)) {
            // Busybox has nothing under /usr, so the error can name what the scenario does.
            let own = written[0].as_str().filter(|program| program.starts_with("/usr/"));
            command[0] = own.unwrap_or("/no/such/program").into();
        }
        container.insert("command".into(), command);
        rewrite_handlers(container);
    }

    pub fn restore(&self, resource: &ResourceId, object: &mut Value) {
        let Some(spec) = spec_in(resource, object) else { return };
        remove(spec, "volumes", |volume| volume["name"] == STATE_VOLUME);
        let starts =
            |value: &Value, start: &str| value.as_str().is_some_and(|it| it.starts_with(start));
        for list in ["initContainers", "containers"] {
            for container in members(spec, list) {
                self.restore_image(container);
                remove(container, "env", |variable| starts(&variable["name"], "PODSIM_"));
                remove(container, "volumeMounts", |mount| starts(&mount["mountPath"], "/.podsim"));
                match container.get("command").and_then(carried) {
                    Some(Value::Null) => drop(container.remove("command")),
                    Some(written) => drop(container.insert("command".into(), written)),
                    None => {}
                }
                each_handler(container, |_, handler| {
                    let command = handler.get("exec").map(|exec| &exec["command"]);
                    if let Some(Value::Object(written)) = command.and_then(carried) {
                        handler.remove("exec");
                        handler.extend(written);
                    }
                });
            }
        }
    }

    fn restore_image(&self, container: &mut Map<String, Value>) {
        let image = container.get("image").and_then(Value::as_str).unwrap_or_default();
        let written = match &self.images {
            Images::Prefixed(prefix) => image.strip_prefix(prefix),
            Images::One(real) if real == image => {
                let mut env = container.get("env").and_then(Value::as_array).into_iter().flatten();
                let variable = env.find(|variable| variable["name"] == "PODSIM_IMAGE");
                variable.and_then(|variable| variable["value"].as_str())
            }
            Images::One(_) => None,
        };
        if let Some(written) = written.map(Value::from) {
            container.insert("image".into(), written);
        }
    }
}

/// Replaces the probes and hooks that a patch brings, since a probe may not have two handlers.
pub fn rewrite_patch(resource: &ResourceId, patch: &mut Value) {
    if let Some(spec) = spec_in(resource, patch) {
        for list in ["initContainers", "containers"] {
            members(spec, list).for_each(rewrite_handlers);
        }
    }
}

fn rewrite_handlers(container: &mut Map<String, Value>) {
    each_handler(container, |verb, handler| {
        let is_rewritten = handler.get("exec").is_some_and(|it| carried(&it["command"]).is_some());
        let has_one = HANDLERS.iter().any(|key| handler.get(*key).is_some_and(Value::is_object));
        if is_rewritten || !has_one {
            return;
        }
        let mut written: Map<_, _> =
            HANDLERS.iter().filter_map(|key| handler.remove_entry(*key)).collect();
        written.retain(|_, value| !value.is_null());
        if PROBES.contains(&verb) {
            let timeout = handler.insert("timeoutSeconds".into(), PROBE_TIMEOUT_SECONDS.into());
            written.insert("timeoutSeconds".into(), timeout.unwrap_or(1.into()));
        }
        handler.insert("exec".into(), json!({"command": carrying(verb, &written.into())}));
    });
}

fn each_handler(
    container: &mut Map<String, Value>,
    mut visit: impl FnMut(&str, &mut Map<String, Value>),
) {
    for probe in PROBES {
        if let Some(Value::Object(handler)) = container.get_mut(probe) {
            visit(probe, handler);
        }
    }
    for hook in HOOKS {
        if let Some(Value::Object(handler)) =
            container.get_mut("lifecycle").and_then(|it| it.get_mut(hook))
        {
            visit(hook, handler);
        }
    }
}

fn carrying(verb: &str, written: &Value) -> Value {
    script::command(verb).into_iter().chain([written.to_string()]).collect()
}

fn carried(command: &Value) -> Option<Value> {
    (command[3] == "podsim").then(|| serde_json::from_str(command[5].as_str()?).ok())?
}

fn spec_in<'a>(resource: &ResourceId, object: &'a mut Value) -> Option<&'a mut Map<String, Value>> {
    let spec = object.pointer_mut(pod_spec_of(resource)?)?.as_object_mut()?;
    // An Eviction or a Scale comes by the same path.
    (spec.contains_key("containers") || spec.contains_key("initContainers")).then_some(spec)
}

fn members<'a>(
    parent: &'a mut Map<String, Value>,
    list: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    let items = parent.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
    items.filter_map(Value::as_object_mut)
}

fn prepend(parent: &mut Map<String, Value>, list: &str, first: Vec<Value>) {
    match parent.entry(list).or_insert(Value::Null) {
        Value::Array(items) => drop(items.splice(..0, first)),
        missing @ Value::Null => *missing = first.into(),
        // The server says what is wrong with it.
        _ => {}
    }
}

fn remove(parent: &mut Map<String, Value>, list: &str, is_ours: impl Fn(&Value) -> bool) {
    let Some(Value::Array(items)) = parent.get_mut(list) else { return };
    items.retain(|item| !is_ours(item));
    if items.is_empty() {
        parent.remove(list);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job() -> Value {
        json!({"spec": {"template": {"spec": {
            "volumes": [{"name": "data", "emptyDir": {}}],
            "initContainers": [{"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}],
            "containers": [{
                "name": "main", "image": "web:1", "command": ["serve", "$(PORT)"],
                "env": [{"name": "PORT", "value": "80"}],
                "readinessProbe": {"httpGet": {"port": 80}, "periodSeconds": 2, "timeoutSeconds": 3},
                "lifecycle": {"preStop": {"sleep": {"seconds": 5}}, "postStart": {"exec": {"command": ["hi"]}}},
            }],
        }}}})
    }

    #[test]
    fn restoring_gives_back_what_was_written_and_rewriting_twice_is_as_once() {
        for images in [Images::Prefixed("run/".into()), Images::One("busybox".into())] {
            let script = Script { filled_volumes: ["data".into()].into(), ..Script::default() };
            let pods = PodRewriter { script, images, unstartable: BTreeSet::new() };
            let mut rewritten = job();
            pods.rewrite(&ResourceId::JOBS, &mut rewritten);
            let spec = &rewritten["spec"]["template"]["spec"];
            let main = &spec["containers"][0];
            assert_ne!(main["image"], "web:1");
            assert_eq!(main["readinessProbe"]["exec"]["command"][4], "readinessProbe");
            assert_eq!(main["readinessProbe"]["httpGet"], Value::Null);
            assert_eq!(main["lifecycle"]["preStop"], json!({"sleep": {"seconds": 5}}));
            assert_eq!(main["volumeMounts"][1]["mountPath"], "/.podsim-volumes/data");
            assert_eq!(main["env"][2]["value"], "task");
            assert_eq!(spec["initContainers"][0]["env"][2]["value"], "server");

            let mut again = rewritten.clone();
            pods.rewrite(&ResourceId::JOBS, &mut again);
            assert_eq!(again, rewritten);
            pods.restore(&ResourceId::JOBS, &mut again);
            assert_eq!(again, job());
        }
    }
}
