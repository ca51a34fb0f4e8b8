//! One self-contained page, with a lane for each controller and object.
//!
//! The page holds the runs as JSON, and its script only ever puts their texts into text nodes.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use podsim_apiserver::{Change, ChangeKind, Object, ResourceId};
use podsim_kube::{columns::Columns, pod};
use podsim_sim::{Mask, Report, author};
use serde::Serialize;
use serde_json::Value;

/// A browser copes with this many marks. Of a longer run, the page shows the end.
const MOST_WRITES: usize = 5000;

/// A run to put on the page.
pub struct Shown<'a> {
    /// Its file or its test.
    pub name: &'a str,
    /// What it is about.
    pub description: &'a str,
    /// Its seed.
    pub seed: u64,
    /// Its report, with the history.
    pub report: &'a Report<()>,
    /// Why it has not passed.
    pub failure: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Run<'a> {
    path: &'a str,
    description: &'a str,
    seed: u64,
    end: f64,
    failure: Option<Note<'a>>,
    writes_left_out: usize,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Note<'a> {
    at: f64,
    text: &'a str,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "camelCase")]
enum LaneKind {
    Controller,
    Faults,
    Object,
    Pod,
}

#[derive(Serialize)]
struct Lane {
    kind: LaneKind,
    name: String,
    marks: Vec<Mark>,
}

/// Something that happened. One with a state starts a span that lasts until the next such.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    at: f64,
    is_fault: bool,
    state: Option<State>,
    title: String,
    detail: String,
}

#[derive(Serialize)]
struct State {
    label: String,
    tone: Tone,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Tone {
    Waiting,
    Good,
    Bad,
    Leaving,
    Done,
    Gone,
}

/// The page, which opens with the first run that has not passed.
pub fn render<'a>(runs: impl IntoIterator<Item = Shown<'a>>) -> serde_json::Result<String> {
    let mut runs: Vec<_> = runs.into_iter().map(Run::of).collect();
    runs.sort_by_key(|run| run.failure.is_none());
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(&runs)?.replace('<', r"\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    Ok(format!(include_str!("page.html"), style = style, script = script, data = data))
}

impl<'a> Run<'a> {
    fn of(Shown { name, description, seed, report, failure }: Shown<'a>) -> Self {
        let failed_at = report.outcome.as_ref().err().map_or(report.elapsed, |failure| failure.at);
        let writes: Vec<_> = report.writes().filter(|change| is_news(change)).collect();
        let writes_left_out = writes.len().saturating_sub(MOST_WRITES);
        let mut lanes = Lanes::default();
        lanes.add_controllers(report);
        for change in &writes[writes_left_out..] {
            let change = report.secrets.masked(change, Mask::Numbered);
            lanes.add_write(&change, change.at.duration_since(report.start).unsigned_abs());
        }
        Self {
            path: name,
            description,
            seed,
            end: report.elapsed.as_secs_f64(),
            failure: failure.map(|text| Note { at: failed_at.as_secs_f64(), text }),
            writes_left_out,
            lanes: lanes.finish(),
        }
    }
}

/// Leaves out what every cluster does for itself.
fn is_news(change: &Change) -> bool {
    let resource = &change.object.resource;
    let was_there_at_the_start = change.writer.is_empty();
    let is_routine = [ResourceId::EVENTS, ResourceId::LEASES].contains(resource)
        || was_there_at_the_start
        || change.object.meta.namespace.starts_with("kube-")
        || change.object.meta.name == "kube-root-ca.crt"
        || *resource == ResourceId::SERVICE_ACCOUNTS && change.object.meta.name == "default";
    !is_routine || author(change).is_some()
}

#[derive(Default)]
struct Lanes(BTreeMap<(LaneKind, String), Vec<Mark>>);

impl Lanes {
    fn mark(&mut self, kind: LaneKind, lane: &str, at: Duration, title: String) -> &mut Mark {
        let marks = self.0.entry((kind, lane.to_owned())).or_default();
        marks.push_mut(Mark {
            at: at.as_secs_f64(),
            is_fault: false,
            state: None,
            title,
            detail: String::new(),
        })
    }

    fn add_controllers(&mut self, report: &Report<()>) {
        for life in report.lives() {
            let (title, label, tone) = if life.is_up {
                ("started", "up", Tone::Good)
            } else {
                ("crashed", "down", Tone::Bad)
            };
            self.mark(LaneKind::Controller, &life.instance.controller, life.at, title.into())
                .state = Some(State { label: label.into(), tone });
        }
        for strike in &report.strikes {
            let (kind, lane) = strike
                .controller
                .as_deref()
                .map_or((LaneKind::Faults, "faults"), |name| (LaneKind::Controller, name));
            let mark = self.mark(kind, lane, strike.at, strike.to_string());
            (mark.is_fault, mark.detail) = (true, strike.fault.to_string());
        }
        for log in &report.logs {
            if let Some(name) = &log.controller {
                self.mark(
                    LaneKind::Controller,
                    name,
                    log.at,
                    format!("{} {}", log.level, log.text),
                );
            }
        }
    }

    fn add_write(&mut self, change: &Change, at: Duration) {
        let Object { resource, meta, .. } = &*change.object;
        let place = if matches!(meta.namespace.as_str(), "" | "default") {
            String::new()
        } else {
            format!(" ({})", meta.namespace)
        };
        let name = format!("{}/{}{place}", change.object.kind().to_lowercase(), meta.name);
        let verb = match change.kind {
            ChangeKind::Added => "created",
            ChangeKind::Modified => "changed",
            ChangeKind::Deleted => "removed",
        };
        let title = format!("{} {verb} {name}", author(change).unwrap_or(&change.writer));
        let detail = difference(change);
        if let Some(controller) = author(change) {
            self.mark(LaneKind::Controller, controller, at, title.clone())
                .detail
                .clone_from(&detail);
        }
        let kind = if *resource == ResourceId::PODS { LaneKind::Pod } else { LaneKind::Object };
        let mark = self.mark(kind, &name, at, title);
        (mark.state, mark.detail) = (Some(state(change)), detail);
    }

    fn finish(self) -> Vec<Lane> {
        let lane = |((kind, name), mut marks): (_, Vec<Mark>)| {
            marks.sort_by(|one, other| one.at.total_cmp(&other.at));
            Lane { kind, name, marks }
        };
        self.0.into_iter().map(lane).collect()
    }
}

fn state(change: &Change) -> State {
    let object = &change.object;
    let plain = |label: &str, tone| State { label: label.to_owned(), tone };
    if change.kind == ChangeKind::Deleted {
        return plain("", Tone::Gone);
    }
    let pod = (object.resource == ResourceId::PODS).then(|| object.decode::<Pod>().ok()).flatten();
    let Some(pod) = pod else {
        return if object.meta.is_terminating() {
            plain("Terminating", Tone::Leaving)
        } else {
            plain("", Tone::Done)
        };
    };
    let columns = Columns::of(&pod, Timestamp::MIN);
    let is_starting =
        ["Pending", "ContainerCreating", "PodInitializing", "Running", "SchedulingGated"]
            .contains(&&*columns.status)
            || columns.status.contains('/');
    let tone = match pod::phase(&pod) {
        "Succeeded" => Tone::Done,
        "Failed" => Tone::Bad,
        _ if pod::is_terminating(&pod) => Tone::Leaving,
        _ if pod::is_ready(&pod) => Tone::Good,
        _ if is_starting => Tone::Waiting,
        _ => Tone::Bad,
    };
    State { label: format!("{} {}", columns.status, columns.ready), tone }
}

/// A line for each field that the write added, removed or changed.
fn difference(change: &Change) -> String {
    let fields = |object: Option<&Object>| {
        let mut fields = BTreeMap::new();
        flatten(&object.map(Object::value).unwrap_or_default(), "", &mut fields);
        fields
    };
    if change.kind == ChangeKind::Deleted {
        return String::new();
    }
    let (before, after) = (fields(change.previous.as_deref()), fields(Some(&change.object)));
    let removed = before
        .iter()
        .filter(|(path, value)| after.get(*path) != Some(value))
        .map(|(path, value)| (path, '-', value));
    let added = after
        .iter()
        .filter(|(path, value)| before.get(*path) != Some(value))
        .map(|(path, value)| (path, '+', value));
    let mut lines: Vec<_> = removed.chain(added).collect();
    lines.sort_by_key(|(path, ..)| *path);
    lines.into_iter().map(|(path, sign, value)| format!("{sign} {path}: {value}\n")).collect()
}

fn flatten(value: &Value, path: &str, fields: &mut BTreeMap<String, String>) {
    const NOISE: [&str; 3] = [
        "metadata.managedFields",
        "metadata.resourceVersion",
        "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
    ];
    match value {
        _ if NOISE.contains(&path) => {}
        Value::Null => {}
        Value::Object(entries) => {
            let dot = if path.is_empty() { "" } else { "." };
            entries
                .iter()
                .for_each(|(key, value)| flatten(value, &format!("{path}{dot}{key}"), fields));
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Conditions change places, so their type names them better than their index.
                let key = item["status"]
                    .as_str()
                    .and(item["type"].as_str())
                    .map_or_else(|| index.to_string(), str::to_owned);
                flatten(item, &format!("{path}[{key}]"), fields);
            }
        }
        leaf => drop(fields.insert(path.to_owned(), leaf.to_string())),
    }
}
