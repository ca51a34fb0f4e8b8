//! Reads what the cluster is made of: nodes, and the behaviors of containers.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Taint;
use podsim_cluster::behavior::{
    Failing, Hook, Hooks, Matcher, OnTerm, Pull, Run, Span, Uses, Writes,
};
use podsim_cluster::{Behavior, NodeSpec};
use podsim_kube::{duration, names};

use super::cursor::Cursor;
use crate::words::PULL_FAILURES;

/// Twice what Kubernetes supports.
pub(super) const MAX_NODES: usize = 10_000;

const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// The nodes of a list, or of one entry, with each `count` expanded.
pub(super) fn nodes(at: Cursor<'_>) -> Option<Vec<NodeSpec>> {
    let mut all = BTreeMap::new();
    at.one_or_more(|entry| {
        if all.len() > MAX_NODES {
            return None;
        }
        for node in node_group(entry)? {
            let name = node.name.clone();
            if all.insert(name.clone(), (all.len(), node)).is_some() {
                return entry.wrong(format!("there is already a node `{name}`"));
            }
        }
        if all.len() > MAX_NODES {
            entry.wrong(format!("more than {MAX_NODES} nodes"))
        } else {
            Some(())
        }
    })?;
    let in_order: BTreeMap<_, _> = all.into_values().collect();
    Some(in_order.into_values().collect())
}

fn node_group(at: Cursor<'_>) -> Option<Vec<NodeSpec>> {
    let node_name = |at: Cursor<'_>| at.valid("a node's name", names::dns_subdomain);
    if at.node.as_str().is_some() {
        return Some(vec![NodeSpec::named(node_name(at)?)]);
    }
    let keys = ["name", "count", "cpu", "memory", "pods", "labels", "taints", "resources"];
    let fields = at.fields("a node", &keys)?;
    let default = NodeSpec::default();
    let spec = NodeSpec {
        cpu: fields.optional("cpu", Cursor::quantity).unwrap_or(default.cpu),
        memory: fields.optional("memory", Cursor::quantity).unwrap_or(default.memory),
        pods: fields.optional("pods", Cursor::whole).unwrap_or(default.pods),
        labels: fields.or_default("labels", labels),
        taints: fields.or_default("taints", |at| at.one_or_more(taint)),
        resources: fields.or_default("resources", |at| at.map(Cursor::quantity)),
        ..default
    };
    let count = fields.get("count").map(|at| at.between::<u64>("a count", 1, MAX_NODES as u64));
    let name = fields.required("name", node_name)?;
    let Some(count) = count else { return Some(vec![NodeSpec { name, ..spec }]) };
    Some((1..=count?).map(|n| NodeSpec { name: format!("{name}-{n}"), ..spec.clone() }).collect())
}

fn labels(at: Cursor<'_>) -> Option<BTreeMap<String, String>> {
    let labels = at.map(|value| value.valid("a label's value", names::label_value))?;
    match labels.keys().find_map(|key| Some((key, names::qualified_name(key).into_iter().next()?)))
    {
        Some((key, rule)) => at.advise(format!("`{key}` is not valid as a label's key"), rule),
        None => Some(labels),
    }
}

/// A taint as kubectl writes it, `key=value:Effect`, or as a Node does.
pub(super) fn taint(at: Cursor<'_>) -> Option<Taint> {
    let (key, value, effect) = if at.is_map() {
        let fields = at.fields("a taint", &["key", "value", "effect"])?;
        let value = fields.or_default("value", Cursor::text);
        (fields.required("key", Cursor::text)?, value, fields.required("effect", Cursor::text)?)
    } else {
        let text = at.text()?;
        let Some((pair, effect)) = text.rsplit_once(':') else {
            return at.advise(
                format!("the taint `{text}` has no effect"),
                format!("write `{text}:NoSchedule`"),
            );
        };
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        (key.to_owned(), value.to_owned(), effect.to_owned())
    };
    if !EFFECTS.contains(&effect.as_str()) {
        let help = crate::diagnostic::alternatives(&effect, EFFECTS);
        return at.advise(format!("`{effect}` is not an effect of a taint"), help);
    }
    if let Some(rule) =
        names::qualified_name(&key).into_iter().chain(names::label_value(&value)).next()
    {
        return at.advise("this taint's key or value is not valid", rule);
    }
    Some(Taint {
        key,
        value: Some(value).filter(|value| !value.is_empty()),
        effect,
        time_added: None,
    })
}

pub(super) fn behavior(at: Cursor<'_>) -> Option<Behavior> {
    let fields = at.fields("a behavior", &["match", "runs", "pull"])?;
    Some(Behavior {
        matcher: fields.or_default("match", matcher),
        runs: fields.or_default("runs", |at| at.list(run)),
        pull: fields.optional("pull", pull),
    })
}

fn matcher(at: Cursor<'_>) -> Option<Matcher> {
    let keys = ["image", "container", "pod", "namespace", "node", "labels"];
    let fields = at.fields("a behavior's match", &keys)?;
    let glob = |key| fields.optional(key, Cursor::text);
    Some(Matcher {
        image: glob("image"),
        container: glob("container"),
        pod: glob("pod"),
        namespace: glob("namespace"),
        node: glob("node"),
        labels: fields.or_default("labels", labels),
    })
}

fn run(at: Cursor<'_>) -> Option<Run> {
    let keys = [
        "exitAfter",
        "exitCode",
        "oomAfter",
        "startError",
        "readyAfter",
        "failing",
        "onTerm",
        "hooks",
        "logs",
        "terminationMessage",
        "writes",
        "uses",
    ];
    let fields = at.fields("a run", &keys)?;
    if fields.get("exitAfter").is_none() && !fields.has_unknown_keys() {
        fields.forbid(
            "exitCode",
            "has no effect without `exitAfter`; for the code after SIGTERM, use `onTerm`",
        );
    }
    Some(Run {
        exit_after: fields.optional("exitAfter", Cursor::duration),
        exit_code: fields.or_default("exitCode", exit_code),
        oom_after: fields.optional("oomAfter", Cursor::duration),
        start_error: fields.or_default("startError", Cursor::flag),
        ready_after: fields.or_default("readyAfter", Cursor::duration),
        failing: fields.or_default("failing", failing),
        on_term: fields.or_default("onTerm", on_term),
        hooks: fields.or_default("hooks", hooks),
        logs: fields.or_default("logs", |at| at.one_or_more(Cursor::text)),
        termination_message: fields.optional("terminationMessage", Cursor::text),
        writes: fields.optional("writes", writes),
        uses: fields.optional("uses", uses),
    })
}

fn exit_code(at: Cursor<'_>) -> Option<i32> {
    at.between("an exit code", 0, 255)
}

fn failing(at: Cursor<'_>) -> Option<Failing> {
    let fields = at.fields("`failing`", &["startup", "readiness", "liveness"])?;
    let spans = |key| fields.or_default(key, |at| at.one_or_more(span));
    Some(Failing {
        startup: spans("startup"),
        readiness: spans("readiness"),
        liveness: spans("liveness"),
    })
}

/// A stretch of time, `20s..40s`, of which either end may be left out.
pub(crate) fn span(at: Cursor<'_>) -> Option<Span> {
    let Some((from, until)) = at.node.as_str().and_then(|text| text.split_once("..")) else {
        return at.expected("a span such as `20s..40s` or `30s..`");
    };
    let end = |text: &str| {
        Some(text.trim()).filter(|text| !text.is_empty()).map(duration::parse).transpose()
    };
    match (end(from), end(until)) {
        (Err(cause), _) | (_, Err(cause)) => at.wrong(cause),
        (Ok(from), Ok(until)) if until.is_some_and(|until| until <= from.unwrap_or_default()) => {
            at.wrong("this span does not end after it starts")
        }
        (Ok(from), Ok(until)) => Some(Span { from: from.unwrap_or_default(), until }),
    }
}

fn on_term(at: Cursor<'_>) -> Option<OnTerm> {
    if at.node.as_str() == Some("ignore") {
        return Some(OnTerm::Ignore);
    }
    if !at.is_map() {
        return at.expected("`ignore`, or a mapping such as `{exitAfter: 3s}`");
    }
    let fields = at.fields("`onTerm`", &["exitAfter", "exitCode"])?;
    let after = fields.or_default("exitAfter", Cursor::duration);
    Some(OnTerm::Exit { after, code: fields.or_default("exitCode", exit_code) })
}

fn hooks(at: Cursor<'_>) -> Option<Hooks> {
    let hook = |at: Cursor<'_>| {
        let fields = at.fields("a hook", &["takes", "fails"])?;
        let takes = fields.or_default("takes", Cursor::duration);
        Some(Hook { takes, fails: fields.or_default("fails", Cursor::flag) })
    };
    let fields = at.fields("`hooks`", &["postStart", "preStop"])?;
    Some(Hooks {
        post_start: fields.or_default("postStart", hook),
        pre_stop: fields.or_default("preStop", hook),
    })
}

fn writes(at: Cursor<'_>) -> Option<Writes> {
    let fields = at.fields("`writes`", &["after", "volume", "size"])?;
    Some(Writes {
        after: fields.or_default("after", Cursor::duration),
        volume: fields.optional("volume", Cursor::text),
        size: fields.required("size", Cursor::quantity)?,
    })
}

fn uses(at: Cursor<'_>) -> Option<Uses> {
    let fields = at.fields("`uses`", &["after", "memory"])?;
    let after = fields.or_default("after", Cursor::duration);
    Some(Uses { after, memory: fields.required("memory", Cursor::quantity)? })
}

fn pull(at: Cursor<'_>) -> Option<Pull> {
    let fields = at.fields("`pull`", &["takes", "fails", "times"])?;
    if fields.get("fails").is_none() && !fields.has_unknown_keys() {
        fields.forbid("times", "has no effect without `fails`");
    }
    Some(Pull {
        takes: fields.or_default("takes", Cursor::duration),
        fails: fields.optional("fails", |at| at.choice("a way for a pull to fail", PULL_FAILURES)),
        times: fields.optional("times", Cursor::whole),
    })
}
