//! Writes a scenario as YAML that reads back as the same scenario. Defaults are left out.

mod tree;

use std::time::Duration;

use k8s_openapi::api::core::v1::Taint;
use podsim_cluster::behavior::{Hook, OnTerm, Run, Span};
use podsim_cluster::{Behavior, NodeSpec};
use podsim_kube::{duration, yaml};
use podsim_sim::{Settling, faults::Faults};

pub(crate) use self::tree::Yaml;
use self::tree::flow;
use crate::model::VERSION;
use crate::words::{CASCADES, PATCH_TYPES, PROBES, PULL_FAILURES, word};
use crate::{
    Action, Bounds, Cascade, Check, ControllerSpec, Expect, Expectation, Invariant, KeyChanges,
    PatchType, Refused, Scenario, Step, Subject, Which,
};

pub(crate) fn time(value: Duration) -> Yaml {
    Yaml::of(duration::format(value))
}

fn text(value: impl ToString) -> Yaml {
    Yaml::of(value.to_string())
}

impl Scenario {
    /// The scenario as a file. Manifests are written into it, so it needs no other.
    pub fn to_yaml(&self) -> Result<String, yaml::WriteError> {
        let default = Self::default();
        let budget =
            Yaml::map().with("time", time(self.budget.time)).set("writes", self.budget.writes);
        let setting = Yaml::map()
            .set("version", VERSION)
            .set("description", &self.description)
            .maybe(
                "namespace",
                (self.namespace != default.namespace).then(|| text(&self.namespace)),
            )
            .plain("seed", &self.seed)
            .unless_default("budget", &self.budget, |_| budget)
            .maybe("nodes", (self.nodes != default.nodes).then(|| Yaml::list(&self.nodes, node)))
            .unless_default("disable", &self.disabled, |parts| Yaml::list(parts, text))
            .items("behaviors", &self.behaviors, |placed| behavior(&placed.value))
            .items("controllers", &self.controllers, |placed| controller(&placed.value))
            .plain("outlastFaults", &self.outlast_faults)
            .plain("faultsMayMiss", &self.faults_may_miss);
        let story = Yaml::map().with("steps", Yaml::list(&self.steps, step)).items(
            "invariants",
            &self.invariants,
            |placed| invariant(&placed.value),
        );
        Ok(yaml::to_string(&setting)? + &faults(&self.faults) + &yaml::to_string(&story)?)
    }
}

/// A line for each fault, which spells itself.
fn faults(faults: &Faults) -> String {
    let drawn = faults.drawn().map(|kind| format!("- {kind}\n"));
    let lines: String =
        drawn.chain(faults.scripted().iter().map(|fault| format!("- {fault}\n"))).collect();
    if lines.is_empty() { lines } else { format!("faults:\n{lines}") }
}

fn controller(ControllerSpec { name, settings }: &ControllerSpec) -> Yaml {
    if settings.is_null() { text(name) } else { Yaml::map().set(name, settings) }
}

fn node(spec: &NodeSpec) -> Yaml {
    let default = NodeSpec::default();
    let resources = spec.resources.iter().map(|(name, amount)| (name.clone(), text(amount)));
    Yaml::map()
        .set("name", &spec.name)
        .maybe("cpu", (spec.cpu != default.cpu).then(|| text(spec.cpu)))
        .maybe("memory", (spec.memory != default.memory).then(|| text(spec.memory)))
        .maybe("pods", (spec.pods != default.pods).then(|| Yaml::of(spec.pods)))
        .plain("labels", &spec.labels)
        .items("taints", &spec.taints, |value| text(taint(value)))
        .unless_default("resources", &spec.resources, |_| Yaml::Map(resources.collect()))
}

fn taint(Taint { key, value, effect, .. }: &Taint) -> String {
    value
        .as_ref()
        .map_or_else(|| format!("{key}:{effect}"), |value| format!("{key}={value}:{effect}"))
}

fn behavior(Behavior { matcher, runs, pull }: &Behavior) -> Yaml {
    let matcher = Yaml::map()
        .plain("image", &matcher.image)
        .plain("container", &matcher.container)
        .plain("pod", &matcher.pod)
        .plain("namespace", &matcher.namespace)
        .plain("node", &matcher.node)
        .plain("labels", &matcher.labels);
    let pull = pull.map(|pull| {
        let fails = pull.fails.map(|failure| text(word(PULL_FAILURES, failure)));
        Yaml::map()
            .time("takes", pull.takes)
            .maybe("fails", fails)
            .plain("times", &pull.fails.and(pull.times))
    });
    Yaml::map().with("match", matcher).maybe("pull", pull).items("runs", runs, run)
}

fn run(run: &Run) -> Yaml {
    let hook = |hook: &Hook| Yaml::map().time("takes", hook.takes).plain("fails", &hook.fails);
    let writes = run.writes.as_ref().map(|writes| {
        Yaml::map()
            .time("after", writes.after)
            .plain("volume", &writes.volume)
            .with("size", text(writes.size))
    });
    Yaml::map()
        .maybe("exitAfter", run.exit_after.map(time))
        .plain("exitCode", &run.exit_after.map_or(0, |_| run.exit_code))
        .maybe("oomAfter", run.oom_after.map(time))
        .plain("startError", &run.start_error)
        .time("readyAfter", run.ready_after)
        .unless_default("failing", &run.failing, |failing| {
            Yaml::map()
                .items("startup", &failing.startup, span)
                .items("readiness", &failing.readiness, span)
                .items("liveness", &failing.liveness, span)
        })
        .unless_default("onTerm", &run.on_term, |on_term| match on_term {
            OnTerm::Exit { after, code } => {
                Yaml::map().time("exitAfter", *after).plain("exitCode", code)
            }
            OnTerm::Ignore => text("ignore"),
        })
        .unless_default("hooks", &run.hooks, |hooks| {
            Yaml::map().unless_default("postStart", &hooks.post_start, hook).unless_default(
                "preStop",
                &hooks.pre_stop,
                hook,
            )
        })
        .plain("logs", &run.logs)
        .plain("terminationMessage", &run.termination_message)
        .maybe("writes", writes)
        .maybe(
            "uses",
            run.uses.map(|uses| {
                Yaml::map().time("after", uses.after).with("memory", text(uses.memory))
            }),
        )
}

pub(crate) fn span(span: &Span) -> Yaml {
    text(format!(
        "{}..{}",
        duration::format(span.from),
        span.until.map(duration::format).unwrap_or_default()
    ))
}

fn step(step: &Step) -> Yaml {
    let refused = match step.refused {
        Refused::No => None,
        Refused::Yes => Some(Yaml::of(true)),
        Refused::With(code) => Some(Yaml::of(code)),
        Refused::Maybe => Some(text("maybe")),
    };
    Yaml::map()
        .with(step.action.verb(), action(&step.action))
        .plain("serverSide", &matches!(step.action, Action::Apply { server_side: true, .. }))
        .maybe("refused", refused)
}

fn action(action: &Action) -> Yaml {
    let within_pod =
        |of: &Subject, container: &Option<String>| subject(of).plain("container", container);
    match action {
        Action::Apply { manifests, .. } => match &manifests[..] {
            [only] => Yaml::of(&only.value),
            all => Yaml::list(all, |manifest| Yaml::of(&manifest.value)),
        },
        Action::Patch(of, patch) => subject(of)
            .unless_default("type", &patch.patch_type, |kind: &PatchType| {
                text(word(PATCH_TYPES, *kind))
            })
            .plain("subresource", &patch.subresource)
            .set("with", &patch.body),
        Action::SetImage { subject, container, image } => {
            within_pod(subject, container).set("image", image)
        }
        Action::Label(of, changes) | Action::Annotate(of, changes) => relabel(of, changes),
        Action::Scale { subject: of, replicas } => subject(of).set("replicas", replicas),
        Action::Undo { subject: of, to_revision } => {
            shortened(subject(of).plain("toRevision", to_revision))
        }
        Action::Delete(of, deletion) => shortened(
            subject(of)
                .maybe("gracePeriod", deletion.grace_period.map(time))
                .plain("force", &deletion.force)
                .unless_default("cascade", &deletion.cascade, |way: &Cascade| {
                    text(word(CASCADES, *way))
                }),
        ),
        Action::Evict(of) => shortened(subject(of)),
        Action::Exec { subject, container, command } => {
            within_pod(subject, container).set("command", command)
        }
        Action::Kill { subject, container } => shortened(within_pod(subject, container)),
        Action::SetProbe { subject, container, probe, .. } => {
            within_pod(subject, container).set("probe", word(PROBES, *probe))
        }
        Action::Drain { node, within } if *within == Action::DEFAULT_DRAIN_TIME => text(node),
        Action::Drain { node, within } => {
            Yaml::map().set("node", node).with("within", time(*within))
        }
        Action::Taint { node, taint: added } => {
            Yaml::map().set("node", node).set("add", taint(added))
        }
        Action::Untaint { node, key } => Yaml::map().set("node", node).set("remove", key),
        Action::AddNodes(nodes) => Yaml::list(nodes, node),
        Action::Cordon(name)
        | Action::Uncordon(name)
        | Action::StopNode(name)
        | Action::StartNode(name)
        | Action::RemoveNode(name)
        | Action::Crash(name)
        | Action::Restart(name) => text(name),
        Action::Hold { controller, kind } | Action::Release { controller, kind } => {
            Yaml::map().set("controller", controller).plain("kind", kind)
        }
        Action::Wait(duration) => time(*duration),
        Action::WaitUntil(until) => Yaml::map().with("until", time(*until)),
        Action::Expect(expect) => expectation(&expect.expectation)
            .maybe("within", (expect.within != Expect::DEFAULT_WITHIN).then(|| time(expect.within)))
            .time("for", expect.lasting)
            .plain("as", &expect.keep_as),
    }
}

fn subject(Subject { kind, namespace, which }: &Subject) -> Yaml {
    let picked = match which {
        Which::Named(name) => Yaml::map().set("object", format!("{kind}/{name}")),
        Which::Selected { selector, limit } => Yaml::map()
            .set("kind", kind)
            .plain("selector", &selector.to_string())
            .plain("limit", limit),
    };
    picked.plain("namespace", namespace)
}

/// `pod/web` in place of `{object: pod/web}`.
fn shortened(step: Yaml) -> Yaml {
    match &step {
        Yaml::Map(entries) if entries.len() == 1 && entries[0].0 == "object" => {
            entries[0].1.clone()
        }
        _ => step,
    }
}

fn relabel(of: &Subject, changes: &KeyChanges) -> Yaml {
    let (set, removed): (KeyChanges, KeyChanges) =
        changes.clone().into_iter().partition(|(_, value)| value.is_some());
    subject(of).plain("set", &set).plain("remove", &removed.into_keys().collect::<Vec<_>>())
}

fn invariant(invariant: &Invariant) -> Yaml {
    match invariant {
        Invariant::Always(holds) => Yaml::map().with("always", expectation(holds)),
        Invariant::Never(holds) => Yaml::map().with("never", expectation(holds)),
        Invariant::Stays(holds) => Yaml::map().with("stays", expectation(holds)),
        Invariant::Settles(settling) => Yaml::map().with(
            "settles",
            match settling {
                Some(Settling::Within(within)) => time(*within),
                Some(Settling::Eventually) => text("eventually"),
                None => text("never"),
            },
        ),
        Invariant::EndsAsWithoutFaults => Yaml::map().set("endsAsWithoutFaults", true),
    }
}

fn expectation(Expectation { subject: of, count, checks }: &Expectation) -> Yaml {
    let checked = match &checks[..] {
        [Check::Match(partial)] if of.kind == crate::sink::KIND => Yaml::map().set("sink", partial),
        _ => checks.iter().fold(subject(of), check),
    };
    match count {
        Some(count) if checks.is_empty() && *count == Bounds::exactly(0) => {
            checked.set("absent", true)
        }
        _ => checked.maybe("count", count.map(bounds)),
    }
}

/// Adds a check's key to a mapping.
pub(crate) fn check(map: Yaml, check: &Check) -> Yaml {
    match check {
        Check::Match(partial) => map.set("match", partial),
        Check::Phase(phase) => map.set("phase", phase),
        Check::Ready(ready) => map.set("ready", ready),
        Check::Restarts(restarts) => map.with("restarts", bounds(*restarts)),
        Check::Node(node) => map.set("node", node),
        Check::Status(status) => map.set("status", status),
        Check::View { key, partial } => map.set(key, partial),
        Check::Event { reason, message } => {
            map.with("event", Yaml::map().plain("reason", reason).plain("message", message))
        }
        Check::Logs { line, container: None, previous: false } => map.set("logs", line),
        Check::Logs { line, container, previous } => map.with(
            "logs",
            Yaml::map().set("line", line).plain("container", container).plain("previous", previous),
        ),
    }
}

fn bounds(Bounds { min, max }: Bounds) -> Yaml {
    if max == Some(min) { Yaml::of(min) } else { Yaml::map().plain("min", &min).plain("max", &max) }
}

/// A step on one line, in YAML's flow style.
pub(crate) fn step_line(written: &Step) -> String {
    flow(&step(written))
}

/// An expectation on one line, in YAML's flow style.
pub(crate) fn expectation_line(written: &Expectation) -> String {
    flow(&expectation(written))
}
