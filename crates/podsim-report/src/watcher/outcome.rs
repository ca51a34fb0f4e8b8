//! Makes the events of one pod.

use k8s_openapi::{
    api::core::v1::{ContainerStatus, Event as KubeEvent, Pod},
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;
use podsim_classify::{Context, Diagnosis, Fault};
use podsim_kube::{pod, time::whole_seconds};

use super::{course::last_exit, journal::Plan};
use crate::{
    Blame, ContainerExit, Event, EventKind, Evidence, Failure, FailureCause, PodDebugInfo, PodRef,
    Trigger, Verdict,
    checks::Finding,
    facts::{self, moment, text},
    secrets::Secrets,
    settings::Config,
};

/// The subcategories of `internal`.
pub(super) const STUCK_TERMINATING: &str = "stuck-terminating";
pub(super) const ACTIVE_DEADLINE: &str = "active-deadline";
pub(super) const EXTERNALLY_DELETED: &str = "externally-deleted";
pub(super) const POD_MISSING: &str = "pod-missing";
pub(super) const STARTED_WHILE_DELETED: &str = "issue-handler-error";
const PREEMPTED: &str = "preempted";

/// One pod, and all that is known about it at one moment.
pub(super) struct Subject<'a> {
    pub pod: &'a Pod,
    /// The Events about the pod.
    pub events: Vec<&'a KubeEvent>,
    /// The node and its Events, which go into nothing but the payload.
    pub node: Evidence<'a>,
    pub config: &'a Config,
    pub now: Timestamp,
}

/// How a run ends.
pub(super) struct Ending {
    pub plan: Plan,
    pub events: Vec<Event>,
}

impl Ending {
    pub fn new(plan: Plan, outcome: Event) -> Self {
        Self { plan, events: vec![outcome] }
    }
}

/// A label, or else an annotation.
pub(super) fn tag<'a>(pod: &'a Pod, key: &str) -> Option<&'a str> {
    let found = pod.labels().get(key).or_else(|| pod.annotations().get(key));
    found.map(String::as_str).filter(|value| !value.is_empty())
}

impl Subject<'_> {
    /// A pod that names no run is one of its own.
    pub fn run(&self) -> &str {
        tag(self.pod, &self.config.keys.run).unwrap_or(text(&self.pod.metadata.uid))
    }

    pub fn last_change(&self) -> Timestamp {
        facts::last_change(self.pod).unwrap_or(self.now)
    }

    fn event(&self, kind: EventKind, time: Timestamp) -> Event {
        let (keys, meta) = (&self.config.keys, &self.pod.metadata);
        let owned = |key: &str| tag(self.pod, key).map(str::to_owned);
        Event {
            job: owned(&keys.job),
            job_set: owned(&keys.job_set),
            queue: owned(&keys.queue),
            pool: owned(&keys.pool),
            pod: Some(PodRef {
                namespace: text(&meta.namespace).to_owned(),
                name: text(&meta.name).to_owned(),
                uid: text(&meta.uid).to_owned(),
                number: tag(self.pod, &keys.pod_number).and_then(|number| number.parse().ok()),
            }),
            node: pod::node_name(self.pod).map(str::to_owned),
            ..Event::new(self.run(), kind, whole_seconds(time))
        }
    }

    pub fn assigned(&self) -> Event {
        let created = moment(&self.pod.metadata.creation_timestamp).unwrap_or(self.now);
        Event { node: None, ..self.event(EventKind::Assigned, created) }
    }

    /// If it runs, or has run.
    pub fn running(&self) -> Option<Event> {
        let started = pod::app_statuses(self.pod).iter().filter_map(facts::current_start).min();
        let time = match pod::phase(self.pod) {
            "Pending" => None,
            "Running" => Some(started.unwrap_or_else(|| self.last_change())),
            _ => started,
        };
        Some(self.event(EventKind::Running, time?))
    }

    fn ended_at(&self) -> Timestamp {
        last_exit(self.pod).map_or_else(|| self.last_change(), |exit| exit.at)
    }

    pub fn succeeded(&self) -> Ending {
        Ending::new(Plan::Keep, self.event(EventKind::Succeeded, self.ended_at()))
    }

    /// The pod has failed by itself. It is classified once, with every input.
    pub fn failed(&self) -> Ending {
        let retryable = self.config.failed_checks.retryable(self.pod, &self.events);
        let message = retryable.filter(|said| !said.is_empty()).map(str::to_owned);
        let mut failure = self.failure(message.unwrap_or_else(|| failure_message(self.pod)));
        let deletes = self.config.error_categories.label(&mut failure, self.pod, &self.events);
        let goes_first = deletes || retryable.is_some();
        failure.run_attempted = retryable.map(|_| true);
        let kind = if retryable.is_some() { EventKind::LeaseReturned } else { EventKind::Failed };
        let trigger = (goes_first || self.deserves_payload()).then_some(Trigger::PodFailed);
        let plan = if goes_first { Plan::DeleteThenReport { started: None } } else { Plan::Keep };
        Ending::new(plan, self.bad_news(kind, self.ended_at(), failure, trigger))
    }

    /// An app that fails at once has a bug, and its node is of no interest. A run of unknown length
    /// is not a short one.
    fn deserves_payload(&self) -> bool {
        let least = SignedDuration::try_from(self.config.debug.min_run_time).ok();
        facts::longest_run(self.pod).is_none_or(|run| least.is_some_and(|least| run >= least))
    }

    /// A pending check has given up on the pod.
    pub fn stalled(&self, finding: Finding) -> Ending {
        let is_retry = finding.verdict.0 == Verdict::Retry;
        let mut failure = Failure {
            run_attempted: is_retry.then(|| finding.was_attempted()),
            check: Some(finding.check),
            ..self.failure(finding.message)
        };
        let deletes = self.config.error_categories.label(&mut failure, self.pod, &self.events);
        let kind = if is_retry { EventKind::LeaseReturned } else { EventKind::Failed };
        let plan = match is_retry || deletes {
            true => Plan::DeleteThenReport { started: Some(facts::started_apps(self.pod)) },
            false => Plan::ReportThenDelete,
        };
        Ending::new(plan, self.bad_news(kind, self.now, failure, Some(Trigger::PodFailed)))
    }

    /// A failure that the watcher itself has found.
    pub fn internal(&self, subcategory: &str, message: String, trigger: Trigger) -> Event {
        let mut failure = internal(self.failure(message), subcategory);
        if subcategory == STUCK_TERMINATING {
            failure.diagnosis = self.diagnosis(self.now);
        }
        self.bad_news(EventKind::Failed, self.now, failure, Some(trigger))
    }

    pub fn preempted(&self) -> Ending {
        let failure = Failure { message: "The run was preempted.".into(), ..Failure::default() };
        let trigger = (facts::started_apps(self.pod) == 0).then_some(Trigger::Preempted);
        let failed =
            self.bad_news(EventKind::Failed, self.now, internal(failure, PREEMPTED), trigger);
        let events = vec![self.event(EventKind::Preempted, self.now), failed];
        Ending { plan: Plan::ReportThenDelete, events }
    }

    pub fn cancelled(&self) -> Ending {
        let has_started = facts::started_apps(self.pod) > 0;
        let evidence = (!has_started).then(|| self.debug_info(Trigger::CancelledNotStarted));
        Ending { plan: Plan::Cancel, events: Vec::from_iter(evidence.flatten()) }
    }

    /// Evidence alone, unless there is none.
    pub fn debug_info(&self, trigger: Trigger) -> Option<Event> {
        let slot = match trigger {
            Trigger::StuckTerminating => "stuck",
            Trigger::ActiveDeadlineExceeded => "overdue",
            _ => "cancelled",
        };
        Some(Event {
            id: format!("{}/{slot}", self.run()),
            debug: Some(self.payload(trigger)?),
            ..self.event(EventKind::DebugInfo, self.now)
        })
    }

    fn payload(&self, trigger: Trigger) -> Option<Box<PodDebugInfo>> {
        let evidence = self.node.clone().events(self.events.iter().copied());
        PodDebugInfo::render(self.pod, &evidence, trigger, &self.config.debug).map(Box::new)
    }

    fn bad_news(
        &self,
        kind: EventKind,
        time: Timestamp,
        failure: Failure,
        trigger: Option<Trigger>,
    ) -> Event {
        let debug = trigger.and_then(|trigger| self.payload(trigger));
        Event { failure: Some(Box::new(failure)), debug, ..self.event(kind, time) }
    }

    fn failure(&self, message: String) -> Failure {
        let secrets = Secrets::of(self.pod);
        let concealed =
            |it: ContainerExit| ContainerExit { message: secrets.conceal(&it.message), ..it };
        let containers: Vec<_> =
            facts::statuses(self.pod).filter_map(container_exit).map(concealed).collect();
        let ran_out = containers.iter().any(|it| it.cause == FailureCause::OutOfMemory);
        let cause = match pod::reason(self.pod) {
            "Evicted" => FailureCause::Evicted,
            "DeadlineExceeded" => FailureCause::DeadlineExceeded,
            _ if ran_out => FailureCause::OutOfMemory,
            _ => FailureCause::AppError,
        };
        // A pod that is seen late has not been stuck: it was waiting for the watcher.
        let due = moment(&self.pod.metadata.deletion_timestamp);
        let diagnosis = self.diagnosis(due.map_or(self.now, |due| due.min(self.now)));
        let message = secrets.conceal(&message);
        Failure { message, cause, containers, diagnosis, ..Failure::default() }
    }

    /// That of the pod as it would be without the watcher's finalizer.
    fn diagnosis(&self, time: Timestamp) -> Option<Blame> {
        let (mut pod, ours) = (self.pod.clone(), self.config.finalizer());
        pod.finalizers_mut().retain(|finalizer| *finalizer != ours);
        // Without the node, or to turn the payload off would change the event.
        let context = Context::at(time).events(self.events.iter().copied());
        let found = Diagnosis::of(&pod, &context).finding;
        let blame = Blame { cause: found.cause, fault: found.fault, retry: found.retry };
        (blame.fault != Fault::None).then_some(blame)
    }
}

fn internal(failure: Failure, subcategory: &str) -> Failure {
    Failure { category: Some("internal".into()), subcategory: Some(subcategory.into()), ..failure }
}

fn container_exit(status: &ContainerStatus) -> Option<ContainerExit> {
    let exit = pod::terminated(status)?;
    let reason = text(&exit.reason).to_owned();
    let ran_out = reason == "OOMKilled";
    Some(ContainerExit {
        name: status.name.clone(),
        exit_code: exit.exit_code,
        cause: if ran_out { FailureCause::OutOfMemory } else { FailureCause::AppError },
        reason,
        message: text(&exit.message).to_owned(),
    })
}

fn failure_message(pod: &Pod) -> String {
    let line = |ContainerExit { name, exit_code, reason, message, .. }| {
        let said = [reason, message].into_iter().filter(|words: &String| !words.is_empty());
        let start = format!("Container {name} exited with code {exit_code}");
        said.fold(start, |line, words| format!("{line}: {}", words.trim_end()))
    };
    let failed = facts::statuses(pod).filter_map(container_exit).filter(|it| it.exit_code != 0);
    match (pod::message(pod), failed.map(line).collect::<Vec<_>>()) {
        ("", lines) if lines.is_empty() => "The pod failed, and does not say why.".to_owned(),
        ("", lines) => lines.join("\n"),
        (message, _) => message.to_owned(),
    }
}
