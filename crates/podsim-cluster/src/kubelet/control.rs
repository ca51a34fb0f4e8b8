//! What a test can do to machines and to the processes on them.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiError, ResourceId};

use super::{
    Kubelets, PodId, Task,
    container::{Container, probe_of},
    layout::{Role, Slot, slots},
    machine::Machine,
    node_writes::NodeWrite,
    outbox::{Outbox, Topic},
    pod::Worker,
};
use crate::{
    Cluster, NodeSpec,
    behavior::ProbeKind,
    frame::{Context, Key, Subject, decode},
};

/// Why a machine or a container could not be acted on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum KubeletError {
    /// No machine has this name. A Node that was created through the API has none.
    #[error("there is no kubelet on a node named {0:?}")]
    NoMachine(String),
    /// A machine already has this name.
    #[error("there is already a kubelet on the node {0:?}")]
    MachineExists(String),
    /// The API server found the machine's Node invalid. After any other refusal the kubelet tries again.
    #[error("the node {node:?} could not register: {cause}")]
    Registration {
        /// The machine's name.
        node: String,
        /// The server's answer.
        cause: ApiError,
    },
    /// There is no such pod, given as `namespace/name`.
    #[error("there is no pod {0}")]
    NoPod(String),
    /// The pod has no container of the given name, or has several and none was named.
    #[error("name one of the containers of pod {pod}: {}", names.join(", "))]
    WhichContainer {
        /// The pod, as `namespace/name`.
        pod: String,
        /// The containers that it has.
        names: Vec<String>,
    },
    /// The container has no process now.
    #[error("container {container} of pod {pod} is not running")]
    NotRunning {
        /// The pod, as `namespace/name`.
        pod: String,
        /// The container's name.
        container: String,
    },
    /// The container's spec has no such probe.
    #[error("container {container} has no {} probe", format!("{kind:?}").to_lowercase())]
    NoProbe {
        /// The container's name.
        container: String,
        /// The probe that was asked for.
        kind: ProbeKind,
    },
}

type Result<T = ()> = std::result::Result<T, KubeletError>;

impl Cluster {
    /// Starts a new machine. Its kubelet registers a Node, or takes over one of that name.
    pub fn add_node(&self, spec: NodeSpec) -> Result {
        self.with_parts(|parts, cx| parts.kubelets.add_node(spec, cx))
    }

    /// Destroys a machine with all its processes, and deletes its Node. Its pods are left to be collected.
    pub fn remove_node(&self, name: &str) -> Result {
        self.with_parts(|parts, cx| parts.kubelets.remove_node(name, cx))
    }

    /// Silences a kubelet. Its containers run on, and may exit, but nobody hears of it.
    pub fn stop_node(&self, name: &str) -> Result {
        self.with_parts(|parts, cx| parts.kubelets.stop_node(name, cx))
    }

    /// Starts a silent kubelet again, which registers anew if its Node is gone.
    pub fn start_node(&self, name: &str) -> Result {
        self.with_parts(|parts, cx| parts.kubelets.start_node(name, cx))
    }

    /// Makes a probe pass or fail from now on, until the container restarts.
    /// `container` may be left out where the pod has only one app container.
    pub fn set_probe(
        &self,
        namespace: &str,
        pod: &str,
        container: Option<&str>,
        kind: ProbeKind,
        passing: bool,
    ) -> Result {
        self.with_parts(|parts, cx| {
            parts.kubelets.with_running(
                &Key::new(namespace, pod),
                container,
                cx,
                |slot, container| {
                    probe_of(slot.spec, kind).ok_or_else(|| KubeletError::NoProbe {
                        container: slot.name().to_owned(),
                        kind,
                    })?;
                    container.force(kind, passing, cx.now);
                    Ok(())
                },
            )
        })
    }

    /// Sends a container's process SIGKILL.
    /// `container` may be left out where the pod has only one app container.
    pub fn kill_container(&self, namespace: &str, pod: &str, container: Option<&str>) -> Result {
        self.with_parts(|parts, cx| {
            parts.kubelets.with_running(&Key::new(namespace, pod), container, cx, |_, container| {
                container.process.iter_mut().for_each(|process| process.kill(cx.now));
                Ok(())
            })
        })
    }

    /// The configured behaviors and `exec` rules that nothing has followed so far.
    pub fn unmatched_behaviors(&self) -> Vec<crate::behavior::Unmatched> {
        self.with_parts(|parts, _| parts.kubelets.tools.catalog.unmatched())
    }
}

impl Kubelets {
    pub(super) fn add_node(&mut self, spec: NodeSpec, cx: &Context) -> Result {
        let name: Arc<str> = spec.name.as_str().into();
        if self.machines.contains_key(&name) {
            return Err(KubeletError::MachineExists(spec.name));
        }
        let mut machine = Machine::new(spec, self.machines_added);
        register(&mut machine, &mut self.tools.outbox, cx)?;
        self.machines_added += 1;
        self.machines.insert(Arc::clone(&name), machine);
        self.resume(&name, cx.now);
        Ok(())
    }

    fn remove_node(&mut self, name: &str, cx: &Context) -> Result {
        self.stop_node(name, cx)?;
        self.machines.remove(name);
        for id in self.ids_on(name) {
            self.tools.outbox.discard(&Topic::Pod(id));
            match self.workers.get_mut(&id).filter(|worker| !worker.gone) {
                Some(worker) => {
                    **worker = Worker::new(Arc::clone(&worker.object), Arc::clone(&worker.node))
                }
                None => self.forget(id),
            }
        }
        self.tools.outbox.write_node(&name.into(), NodeWrite::Delete, cx);
        Ok(())
    }

    fn stop_node(&mut self, name: &str, cx: &Context) -> Result {
        let Some(renewed) = machine(&mut self.machines, name)?.stop(cx.now) else { return Ok(()) };
        for id in self.ids_on(name) {
            self.tools.outbox.pause(&Topic::Pod(id));
        }
        let name: Arc<str> = name.into();
        self.tools.outbox.discard(&Topic::Node(name.clone()));
        self.tools.outbox.write_node(&name, NodeWrite::LapseLease(renewed), cx);
        Ok(())
    }

    fn start_node(&mut self, name: &str, cx: &Context) -> Result {
        let machine = machine(&mut self.machines, name)?;
        if machine.is_up() {
            return Ok(());
        }
        machine.pressure.clear();
        register(machine, &mut self.tools.outbox, cx)?;
        self.tools.recorder.normal(
            cx,
            &Subject::node(name).host(name),
            "Starting",
            "Starting kubelet.",
        );
        self.tools.queue.add(Task::Usage(name.into()), cx.now);
        self.resume(name, cx.now);
        Ok(())
    }

    pub(super) fn ids_on(&self, node: &str) -> Vec<PodId> {
        self.pods_on(node).map(|(id, _)| id).collect()
    }

    /// Has a kubelet that has just started look at all its pods.
    fn resume(&mut self, node: &str, now: Timestamp) {
        for id in self.ids_on(node) {
            self.workers.get_mut(&id).into_iter().for_each(|worker| worker.restart(now));
            self.tools.outbox.unpause(Topic::Pod(id), now);
            self.wake(id, now);
        }
    }

    /// Acts on a container that has a process, and lets its worker see the consequences.
    pub(super) fn with_running<T>(
        &mut self,
        key: &Key,
        name: Option<&str>,
        cx: &Context,
        act: impl FnOnce(Slot<'_>, &mut Container) -> Result<T>,
    ) -> Result<T> {
        let object =
            cx.get(&ResourceId::PODS, key).ok_or_else(|| KubeletError::NoPod(key.to_string()))?;
        let spec = decode::pod(&object).and_then(|pod| pod.spec).unwrap_or_default();
        let is_meant = |slot: &Slot<'_>| match name {
            Some(name) => slot.name() == name,
            None => slot.role == Role::App && spec.containers.len() == 1,
        };
        let slot = slots(&spec).find(is_meant).ok_or_else(|| KubeletError::WhichContainer {
            pod: key.to_string(),
            names: slots(&spec).map(|slot| slot.name().to_owned()).collect(),
        })?;
        let not_running =
            || KubeletError::NotRunning { pod: key.to_string(), container: slot.name().to_owned() };
        let id = *self.by_uid.get(&object.meta.uid).ok_or_else(not_running)?;
        let container =
            self.workers.get_mut(&id).and_then(|worker| worker.containers.get_mut(slot.index));
        let container = container
            .filter(|container| container.running(cx.now).is_some())
            .ok_or_else(not_running)?;
        let outcome = act(slot, container)?;
        self.wake(id, cx.now);
        Ok(outcome)
    }
}

fn machine<'a>(
    machines: &'a mut BTreeMap<Arc<str>, Machine>,
    name: &str,
) -> Result<&'a mut Machine> {
    machines.get_mut(name).ok_or_else(|| KubeletError::NoMachine(name.to_owned()))
}

/// Starts a kubelet, unless the server finds its Node invalid.
fn register(machine: &mut Machine, outbox: &mut Outbox, cx: &Context) -> Result {
    let name: Arc<str> = machine.spec.name.as_str().into();
    let registration = NodeWrite::Register(Box::new(machine.registration(cx)));
    if let Some(cause) = outbox.write_node(&name, registration, cx)
        && cause.reason == "Invalid"
    {
        outbox.discard(&Topic::Node(name.clone()));
        return Err(KubeletError::Registration { node: name.to_string(), cause });
    }
    outbox.write_node(&name, NodeWrite::RenewLease, cx);
    machine.start(cx.now);
    Ok(())
}
