//! Decides what is next for one run. Every path, from a watch, a timer or a restart, comes here.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Event as KubeEvent, Pod},
    jiff::Timestamp,
};
use kube::ResourceExt;
use podsim_kube::{duration, pod, time::after};

use super::{
    course::{Course, Witnessed, course, hangs_on_events},
    journal::{Answer, Answers, Journal, Plan, is_marked},
    outcome::{self, Ending, Subject},
};
use crate::{
    Event, Trigger,
    checks::Finding,
    facts::{self, moment},
};

/// A rejected outcome is offered again after this long.
const REJECTION_PAUSE: Duration = Duration::from_mins(1);
/// All of a pod's annotations may have 256 KiB.
const LONGEST_EVENT: usize = 48 << 10;
/// Armada's executor sets this annotation before it deletes a pod, and leaves it if it backs off.
const DELETION_REQUESTED: &str = "deletion_requested";

/// What the watcher remembers of a run, and can do without after a crash.
#[derive(Default)]
pub(super) struct Notes {
    pub answers: Answers,
    pub witnessed: Witnessed,
    /// The pod's Events, read afresh because the outcome hangs on them.
    pub fresh_events: Option<Vec<KubeEvent>>,
    /// Since when every delete has failed.
    pub undeletable_since: Option<Timestamp>,
    /// The pod has no room for a whole journal.
    pub is_lean: bool,
    /// There are too many finished pods, and this one has to go.
    pub is_surplus: bool,
    /// The outbox has its journal.
    pub is_filed: bool,
}

/// How a pod left the watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    /// The watch showed its last version.
    Seen,
    /// It is missing from a list, and may have changed before it went.
    Missed,
}

pub(super) enum Action {
    Write(Write),
    Delete { force: bool },
    File(Journal),
    ReadEvents,
}

pub(super) struct Write {
    pub journal: Journal,
    /// The events to mark as delivered.
    pub delivered: Vec<Event>,
    pub has_finalizer: bool,
}

#[derive(Default)]
pub(super) struct Next {
    pub action: Option<Action>,
    pub send: Option<Event>,
    /// Since when the pod, finished and reported, only waits to be cleaned up.
    pub kept_since: Option<Timestamp>,
}

/// The present, and the first of the deadlines asked about that is still to come.
pub(super) struct Alarm {
    now: Timestamp,
    pub next: Option<Timestamp>,
}

impl Alarm {
    pub fn new(now: Timestamp) -> Self {
        Self { now, next: None }
    }

    pub fn has_passed(&mut self, deadline: Timestamp) -> bool {
        if deadline > self.now {
            self.next = Some(self.next.map_or(deadline, |next| next.min(deadline)));
        }
        deadline <= self.now
    }
}

/// The first of `events` that the sink has not answered, or is to be asked about again.
pub(super) fn to_send<'a>(
    mut events: impl Iterator<Item = &'a Event>,
    answers: &Answers,
    alarm: &mut Alarm,
) -> Option<Event> {
    let is_due = |event: &&Event| match answers.get(&event.id) {
        None => true,
        Some(Answer::Delivered) => false,
        Some(Answer::Rejected { at }) => {
            event.kind.is_outcome() && alarm.has_passed(after(*at, REJECTION_PAUSE))
        }
    };
    events.find(is_due).cloned()
}

pub(super) struct Planner<'a> {
    subject: &'a Subject<'a>,
    pod: &'a Pod,
    notes: &'a Notes,
    alarm: &'a mut Alarm,
    exit: Option<Exit>,
    journal: Journal,
}

/// The Events have to be read before anything can be decided.
pub(super) struct EventsNeeded;

impl<'a> Planner<'a> {
    pub fn new(subject: &'a Subject<'a>, notes: &'a Notes, alarm: &'a mut Alarm) -> Self {
        let journal = Journal::of(subject.pod, subject.run(), subject.config);
        Self { subject, pod: subject.pod, notes, alarm, exit: None, journal }
    }

    /// What to do about a pod that exists.
    pub fn next(mut self) -> Next {
        let stored = self.journal.clone();
        let may_go = |event: &&Event| match stored.plan {
            Plan::Leave => false,
            Plan::DeleteThenReport { .. } => !event.kind.is_outcome(),
            _ => true,
        };
        let send = to_send(stored.sendable().filter(may_go), &self.notes.answers, self.alarm);
        if self.advance().is_err() {
            return Next { action: Some(Action::ReadEvents), send, kept_since: None };
        }
        let delivered = match stored.plan {
            Plan::Leave => Vec::new(),
            _ => self.journal.settle(&self.notes.answers),
        };
        if self.is_ready_to_leave() {
            self.journal.plan = Plan::Leave;
        }
        let has_finalizer = self.wants_finalizer();
        let mut kept_since = None;
        let action = if self.journal != stored || has_finalizer != self.has_finalizer() {
            Some(Action::Write(Write { journal: self.journal, delivered, has_finalizer }))
        } else if stored.plan == Plan::Leave {
            (!self.notes.is_filed).then_some(Action::File(self.journal))
        } else {
            kept_since = self.kept_since();
            self.deletion(kept_since)
        };
        Next { action, send, kept_since }
    }

    /// What is left to send of a pod that is gone.
    pub fn last_words(mut self, exit: Exit) -> Result<Journal, EventsNeeded> {
        self.exit = Some(exit);
        self.advance()?;
        self.journal.settle(&self.notes.answers);
        Ok(self.journal)
    }

    /// Adds to the journal what has happened since it was written.
    fn advance(&mut self) -> Result<(), EventsNeeded> {
        let is_undecided =
            matches!(self.journal.plan, Plan::Open | Plan::DeleteThenReport { started: Some(_) });
        if is_undecided {
            if hangs_on_events(self.pod, self.notes.witnessed) && self.notes.fresh_events.is_none()
            {
                return Err(EventsNeeded);
            }
            self.note(Some(self.subject.assigned()));
            self.note(self.subject.running());
        }
        if let Plan::DeleteThenReport { started: Some(started) } = self.journal.plan {
            self.reconsider(started);
        }
        if self.journal.plan == Plan::Open
            && let Some(ending) = self.ending()
        {
            self.end(ending);
        }
        if self.exit.is_none() {
            self.watch_own_deletion();
        }
        Ok(())
    }

    fn note(&mut self, event: Option<Event>) {
        let Some(mut event) = event else { return };
        let is_known = self.journal.has(event.slot())
            || is_marked(self.pod, event.slot(), &event.run, self.subject.config);
        let room = if self.notes.is_lean { 0 } else { LONGEST_EVENT };
        // Evidence alone cannot be shortened, and must not keep a verdict from being written.
        if !is_known && (event.encode_within(room).len() <= room || event.debug.is_none()) {
            self.journal.add(event);
        }
    }

    fn end(&mut self, Ending { plan, events }: Ending) {
        self.journal.plan = plan;
        events.into_iter().for_each(|event| self.note(Some(event)));
    }

    fn course(&self) -> Course {
        course(self.pod, self.notes.witnessed, &self.subject.events)
    }

    fn ending(&mut self) -> Option<Ending> {
        let (subject, course) = (self.subject, self.course());
        let own = || match course {
            Course::Succeeded => Some(subject.succeeded()),
            Course::Failed => Some(subject.failed()),
            Course::Unfinished => None,
        };
        if course != Course::Unfinished {
            // The phase, and with it the kubelet's reason, is worth a wait if it can still come.
            let is_last_word = pod::is_terminal(self.pod)
                || self.is_as_good_as_gone()
                || self.alarm.has_passed(after(subject.last_change(), self.patience()));
            return own().filter(|_| is_last_word);
        }
        match self.pod.annotations().get(&subject.config.key("request")).map(String::as_str) {
            Some("cancel") => Some(subject.cancelled()),
            Some("preempt") => Some(subject.preempted()),
            _ if self.is_going() && self.pod.annotations().contains_key(DELETION_REQUESTED) => {
                Some(subject.cancelled())
            }
            _ if self.is_going() => self.interruption(),
            _ => self.overrun().or_else(|| self.due_finding().map(|it| subject.stalled(it))),
        }
    }

    /// Someone else is deleting the pod, or has.
    fn interruption(&mut self) -> Option<Ending> {
        let internal =
            |why, message: &str, trigger| self.subject.internal(why, message.to_owned(), trigger);
        if self.exit == Some(Exit::Missed) && !pod::is_terminating(self.pod) {
            let message = "The pod is gone, and its end was not seen.";
            let outcome = internal(outcome::POD_MISSING, message, Trigger::ExternallyDeleted);
            return Some(Ending::new(Plan::Keep, outcome));
        }
        if pod::is_terminal(self.pod) || self.is_as_good_as_gone() {
            let message = "The pod was deleted before it had finished.";
            let outcome =
                internal(outcome::EXTERNALLY_DELETED, message, Trigger::ExternallyDeleted);
            return Some(Ending::new(Plan::Keep, outcome));
        }
        let stuck = Trigger::StuckTerminating;
        (self.is_overdue_by(self.patience()) && self.gives_up(stuck)).then(|| {
            let patience = duration::format(self.patience());
            let message = format!("The pod has not stopped {patience} after its grace period.");
            let outcome = self.subject.internal(outcome::STUCK_TERMINATING, message, stuck);
            Ending::new(Plan::ReportThenForce, outcome)
        })
    }

    /// Whether a pod that should have stopped has failed. One that is left in place may yet turn
    /// out to have succeeded, when its node is heard from again, so the sink gets only the evidence.
    fn gives_up(&mut self, trigger: Trigger) -> bool {
        let is_over = self.subject.config.kill_after.is_some() || self.has_stopped();
        if !is_over {
            self.note(self.subject.debug_info(trigger));
        }
        is_over
    }

    /// The kubelet should have ended the pod at its deadline.
    fn overrun(&mut self) -> Option<Ending> {
        let spec = self.pod.spec.as_ref()?;
        let started = moment(&self.pod.status.as_ref()?.start_time)?;
        let deadline = spec.active_deadline_seconds?;
        let seconds = deadline.saturating_add(spec.termination_grace_period_seconds.unwrap_or(30));
        let allowed = Duration::from_secs(seconds.unsigned_abs()).saturating_add(self.patience());
        let trigger = Trigger::ActiveDeadlineExceeded;
        (self.alarm.has_passed(after(started, allowed)) && self.gives_up(trigger)).then(|| {
            let message = format!("The pod has outlived its deadline of {deadline}s.");
            let outcome = self.subject.internal(outcome::ACTIVE_DEADLINE, message, trigger);
            Ending::new(Plan::ReportThenDelete, outcome)
        })
    }

    fn due_finding(&mut self) -> Option<Finding> {
        let findings = self.subject.config.pending_checks.findings(self.pod, &self.subject.events);
        findings.into_iter().filter(|finding| self.alarm.has_passed(finding.due)).min()
    }

    /// The pod is to be deleted for not starting, and nothing of that has been sent. Has it started?
    fn reconsider(&mut self, started: usize) {
        let is_mistaken = match self.is_going() {
            true => facts::started_apps(self.pod) > started && self.course() != Course::Unfinished,
            false => self.due_finding().is_none(),
        };
        if is_mistaken {
            self.journal.take_outcome();
            self.journal.plan = Plan::Open;
        } else if self.is_going() && facts::started_apps(self.pod) > started {
            let preface = "The pod started while it was being deleted.";
            self.revise(outcome::STARTED_WHILE_DELETED, preface, Trigger::PodFailed);
        }
    }

    /// Puts a failure in the place of the outcome that was held back.
    fn revise(&mut self, subcategory: &str, preface: &str, trigger: Trigger) {
        let held = self.journal.take_outcome().and_then(|event| event.failure).unwrap_or_default();
        let message = format!("{preface} The reason for deleting it: {}", held.message);
        self.end(Ending::new(
            Plan::ReportThenDelete,
            self.subject.internal(subcategory, message, trigger),
        ));
    }

    /// A pod that the watcher deletes may not go.
    fn watch_own_deletion(&mut self) {
        let config = self.subject.config;
        if self.is_deleted_on_purpose()
            && self.journal.plan != Plan::ReportThenForce
            && !pod::is_terminal(self.pod)
            && !self.is_as_good_as_gone()
            && self.is_overdue_by(self.patience().max(config.kill_after.unwrap_or_default()))
        {
            self.note(self.subject.debug_info(Trigger::StuckTerminating));
        }
        if !matches!(self.journal.plan, Plan::DeleteThenReport { .. }) {
            return;
        }
        let is_held = self.has_stopped() && !self.is_as_good_as_gone();
        let refused = self.notes.undeletable_since.map(|since| after(since, self.patience()));
        if (is_held && self.is_overdue_by(self.patience()))
            || refused.is_some_and(|deadline| self.alarm.has_passed(deadline))
        {
            self.revise(
                outcome::STUCK_TERMINATING,
                "The pod cannot be deleted.",
                Trigger::Undeletable,
            );
        }
    }

    /// An outcome that waits for the pod to go needs the outbox. So does a sink that is down, or
    /// the finalizer would hold up a drain or a replacement.
    fn is_ready_to_leave(&mut self) -> bool {
        self.is_as_good_as_gone()
            && match self.journal.plan {
                Plan::Open | Plan::Leave => false,
                Plan::DeleteThenReport { .. } => true,
                _ => !self.journal.pending.is_empty() && self.is_overdue_by(self.patience()),
            }
    }

    fn wants_finalizer(&self) -> bool {
        let is_needed = match self.journal.plan {
            Plan::Open | Plan::DeleteThenReport { .. } => true,
            Plan::Leave => !self.notes.is_filed,
            Plan::Keep => !self.journal.pending.is_empty(),
            Plan::ReportThenDelete | Plan::ReportThenForce | Plan::Cancel => {
                !self.journal.pending.is_empty() || !self.has_stopped()
            }
        };
        let is_allowed = self.subject.config.hold_pods
            || matches!(self.journal.plan, Plan::DeleteThenReport { .. });
        // A pod that is terminating takes no new finalizer.
        is_needed && (self.has_finalizer() || (is_allowed && !pod::is_terminating(self.pod)))
    }

    fn is_deleted_on_purpose(&self) -> bool {
        match self.journal.plan {
            Plan::Cancel | Plan::DeleteThenReport { .. } => true,
            Plan::ReportThenDelete | Plan::ReportThenForce => {
                self.journal.outcome().is_none_or(|it| self.notes.answers.contains_key(&it.id))
            }
            Plan::Open | Plan::Keep | Plan::Leave => false,
        }
    }

    fn kept_since(&self) -> Option<Timestamp> {
        let is_done = self.journal.plan == Plan::Keep
            && self.journal.pending.is_empty()
            && (pod::is_terminal(self.pod) || self.course() != Course::Unfinished);
        is_done.then(|| self.subject.last_change())
    }

    fn deletion(&mut self, kept_since: Option<Timestamp>) -> Option<Action> {
        let config = self.subject.config;
        if !self.is_deleted_on_purpose() {
            let (since, is_going) = (kept_since?, self.is_going());
            let age = config.clean_up.age_for(pod::phase(self.pod));
            let is_expired = |age| is_going || self.alarm.has_passed(after(since, age));
            if !(self.notes.is_surplus || age.is_some_and(is_expired)) {
                return None;
            }
        }
        if !pod::is_terminating(self.pod) {
            return Some(Action::Delete { force: false });
        }
        let is_stuck = !self.has_stopped() && self.is_overdue_by(config.kill_after?);
        is_stuck.then_some(Action::Delete { force: true })
    }

    fn patience(&self) -> Duration {
        self.subject.config.stuck_terminating_after
    }

    fn is_overdue_by(&mut self, time: Duration) -> bool {
        let due = moment(&self.pod.metadata.deletion_timestamp);
        due.is_some_and(|due| self.alarm.has_passed(after(due, time)))
    }

    fn has_finalizer(&self) -> bool {
        self.pod.finalizers().contains(&self.subject.config.finalizer())
    }

    fn is_going(&self) -> bool {
        self.exit.is_some() || pod::is_terminating(self.pod)
    }

    /// Whether nothing but finalizers keeps the pod.
    fn has_stopped(&self) -> bool {
        pod::is_terminating(self.pod)
            && self.pod.metadata.deletion_grace_period_seconds.is_none_or(|grace| grace == 0)
    }

    /// Whether it is gone, or would be but for the watcher.
    fn is_as_good_as_gone(&self) -> bool {
        self.exit.is_some()
            || (self.has_stopped() && self.pod.finalizers() == [self.subject.config.finalizer()])
    }
}
