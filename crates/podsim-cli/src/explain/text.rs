//! The result for people: a line for each pod that is fine, then a paragraph for each of the others.

use std::fmt::{self, Display, Write};

use anstyle::Style;
use k8s_openapi::api::core::v1::Pod;
use podsim_classify::{
    Cause, Confidence, Diagnosis, Evidence, Fault, Finding, Retry, Source, State,
};
use podsim_kube::{pod, printable};
use serde_json::Value;

use super::snapshot::{self, Explanation};
use crate::terminal::{self, BAD, GOOD, NOTABLE};

const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const LABEL_WIDTH: usize = "evidence".len();
/// That of a namespace and a name that a server accepts.
const LONGEST_TITLE: usize = 63 + 1 + 253;

const CHANGES_WITH_TIME: &str =
    "The dump cannot show how long this has lasted. If it was just taken, give `--now now`.";

#[derive(Default)]
pub struct Report {
    /// The title and the rest of each line.
    brief: Vec<(String, String)>,
    paragraphs: Vec<String>,
    counts: Vec<(State, usize)>,
}

impl Report {
    pub fn add(&mut self, pod: &Explanation<'_>) -> fmt::Result {
        let diagnosis = &pod.classification.diagnosis;
        match self.counts.iter_mut().find(|(counted, _)| *counted == diagnosis.state) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((diagnosis.state, 1)),
        }
        if is_plain(diagnosis) && !pod.changes_with_time {
            self.brief.push((title(pod), standing(pod)));
            return Ok(());
        }
        let mut paragraph = heading(&title(pod), 0, &standing(pod)) + "\n";
        details(&mut paragraph, diagnosis)?;
        field(&mut paragraph, "note", pod.changes_with_time.then(|| CHANGES_WITH_TIME.to_owned()))?;
        self.paragraphs.push(paragraph);
        Ok(())
    }

    pub fn print(&self) {
        let widths = self.brief.iter().map(|(title, _)| title.chars().count());
        let width = widths.max().unwrap_or(0).min(LONGEST_TITLE);
        self.brief.iter().for_each(|(title, rest)| terminal::print(heading(title, width, rest)));
        if !self.brief.is_empty() {
            terminal::print("");
        }
        self.paragraphs.iter().for_each(terminal::print);
        terminal::print(totals(&self.counts));
    }
}

/// Whether the state says it all.
fn is_plain(diagnosis: &Diagnosis) -> bool {
    matches!(diagnosis.finding.cause, Cause::Ready | Cause::Completed)
        && worth_adding(diagnosis).is_empty()
}

fn title(pod: &Explanation<'_>) -> String {
    one_line(&format!("{}/{}", snapshot::namespace(pod.pod), snapshot::name(pod.pod)))
}

fn heading(title: &str, width: usize, standing: &str) -> String {
    format!("{BOLD}{title:width$}{BOLD:#}  {standing}")
}

fn standing(pod: &Explanation<'_>) -> String {
    let (columns, diagnosis) = (&pod.classification.columns, &pod.classification.diagnosis);
    let style = match (diagnosis.finding.fault, diagnosis.state) {
        (Fault::None, State::Ready | State::Succeeded) => GOOD,
        (Fault::None | Fault::Disruption, _) => NOTABLE,
        _ => BAD,
    };
    let mut cells = one_line(format!("{} {}", columns.ready, columns.status).trim_end());
    if columns.restart_count != 0 {
        cells += &format!(", restarts {}", columns.restarts);
    }
    if diagnosis.finding.fault == Fault::None {
        cells.extend(last_restart(pod.pod));
    }
    format!("{style}{}{style:#}  {FAINT}{cells}{FAINT:#}", diagnosis.state)
}

/// A diagnosis forgets an exit once the container has recovered, but a reader wants to know.
fn last_restart(pod: &Pod) -> Option<String> {
    let (name, exit) = (pod::init_statuses(pod).iter().chain(pod::app_statuses(pod)))
        .filter_map(|status| Some((&status.name, pod::last_terminated(status)?)))
        .max_by_key(|(_, exit)| &exit.finished_at)?;
    let reason = exit.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    Some(one_line(&format!(", {name} last exited with code {}{reason}", exit.exit_code)))
}

fn details(out: &mut String, diagnosis: &Diagnosis) -> fmt::Result {
    let finding = &diagnosis.finding;
    writeln!(out, "  {}", one_line(&finding.summary))?;
    if finding.fault != Fault::None {
        let hedge = if finding.confidence == Confidence::Certain { "" } else { " (inferred)" };
        field(out, "cause", [format!("{}{hedge}", finding.cause)])?;
        field(out, "fault", [glossed(finding.fault, whose(finding.fault))])?;
        field(out, "retry", [glossed(finding.retry, prospect(finding.retry))])?;
        field(out, "evidence", quote(&finding.evidence))?;
    }
    let others = worth_adding(diagnosis).into_iter();
    field(out, "also", others.map(|other| format!("{}: {}", other.cause, one_line(&other.summary))))
}

fn field(
    out: &mut String,
    mut label: &str,
    lines: impl IntoIterator<Item = String>,
) -> fmt::Result {
    for line in lines {
        writeln!(out, "  {FAINT}{label:LABEL_WIDTH$}{FAINT:#}  {line}")?;
        label = "";
    }
    Ok(())
}

fn glossed(word: impl Display, gloss: Option<&str>) -> String {
    gloss.map_or_else(|| word.to_string(), |gloss| format!("{word}: {gloss}"))
}

fn whose(fault: Fault) -> Option<&'static str> {
    match fault {
        Fault::Workload => Some("the program"),
        Fault::Configuration => Some("the spec, or what it refers to"),
        Fault::Infrastructure => Some("a node, the network, a registry or capacity"),
        Fault::Disruption => Some("the cluster chose to remove it"),
        _ => None,
    }
}

fn prospect(retry: Retry) -> Option<&'static str> {
    match retry {
        Retry::Wait => Some("it may clear in place"),
        Retry::Replace => Some("a new pod of the same spec should work"),
        Retry::Change => Some("repeating it will not help"),
        _ => None,
    }
}

/// The lesser findings, but for those that only retell one above them.
fn worth_adding(diagnosis: &Diagnosis) -> Vec<&Finding> {
    let mut told = vec![&diagnosis.finding];
    for other in &diagnosis.also {
        let is_symptom = matches!(other.cause, Cause::NotReady | Cause::StartStalled)
            && diagnosis.finding.fault != Fault::None;
        let is_retold =
            other.container.is_some() && told.iter().any(|f| f.container == other.container);
        if other.fault != Fault::None && !is_symptom && !is_retold {
            told.push(other);
        }
    }
    told.split_off(1)
}

/// The evidence, with neighbouring fields under their common path.
fn quote(evidence: &[Evidence]) -> Vec<String> {
    let mut lines = Vec::new();
    for group in evidence.chunk_by(|a, b| locate(a).0 == locate(b).0) {
        lines.extend(group.first().map(|first| one_line(&locate(first).0)));
        for item in group {
            let key = one_line(locate(item).1);
            let text = match &item.value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            // Further lines are indented, so that a message cannot pass for another pod's report.
            for (index, line) in text.trim_end().lines().enumerate() {
                let lead = if index == 0 { format!("{key}:") } else { " ".repeat(key.len() + 1) };
                lines.push(format!("  {lead} {}", printable(line)).trim_end().to_owned());
            }
        }
    }
    lines
}

/// Where a field is, in short, and its name: `status.conditions[Ready]` and `reason`.
fn locate(evidence: &Evidence) -> (String, &str) {
    let (parent, key) = evidence.path.rsplit_once('.').unwrap_or(("", &evidence.path));
    let mut parent = parent.trim_start_matches('.').to_owned();
    if let Some((list, filter)) = parent.split_once("[?(@.")
        && let Some((_, item)) = filter.split_once("==\"")
    {
        parent = format!("{list}[{}", item.replacen("\")]", "]", 1));
    }
    if evidence.source != Source::Pod {
        let name = evidence.name.as_deref().unwrap_or_default();
        parent = format!("{}/{name} {parent}", evidence.source).trim_end().to_owned();
    }
    (parent, key)
}

fn totals(counts: &[(State, usize)]) -> String {
    let states: Vec<_> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    match counts.iter().map(|(_, count)| count).sum::<usize>() {
        0 => "No pods found.".to_owned(),
        1 => format!("1 pod: {}", states.join(", ")),
        total => format!("{total} pods: {}", states.join(", ")),
    }
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}
